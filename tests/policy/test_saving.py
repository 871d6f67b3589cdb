"""A checkpoint replaces only a checkpoint, and its two files never disagree."""

import numpy as np
import pytest
import safetensors.numpy

import agents
import bezique_env as bz
from agents.policy import checkpoint
from agents.policy.networks import Scorer, TorchPolicy


def policy(rules="two_player"):
    return TorchPolicy(Scorer(width=2), "compact", rules)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("mine.json", b'{"preset": "mini"}'),
        ("mine.json", b"\xff not text"),
        ("mine.safetensors", safetensors.numpy.save({"w": np.zeros(2)})),
    ],
    ids=["rules", "not text", "other weights"],
)
def test_another_file_is_replaced_only_when_asked(tmp_path, name, content):
    (other := tmp_path / name).write_bytes(content)
    with pytest.raises(bz.BeziqueError, match=f"{name} exists, and is not a checkpoint"):
        policy().save(tmp_path / "mine.safetensors")
    assert list(tmp_path.iterdir()) == [other] and other.read_bytes() == content
    policy().save(tmp_path / "mine.safetensors", overwrite=True)
    saved = policy("mini").save(tmp_path / "mine.safetensors")
    assert agents.load(saved).trained_on.name == "mini"


def test_new_weights_are_never_left_with_an_old_description(tmp_path, monkeypatch):
    def full(*_):
        raise OSError("no space left")

    policy().save(tmp_path)
    monkeypatch.setattr(checkpoint, "write_json", full)
    with pytest.raises(OSError, match="no space"):
        policy("mini").save(tmp_path)
    assert agents.load(tmp_path).trained_on.name == "mini"
