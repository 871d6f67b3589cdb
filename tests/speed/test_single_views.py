"""The scorer reuses its arrays for single views, which must change no answer."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from safetensors.numpy import load_file

import bezique_env as bz
from agents.policy.inference import NumpyScorer
from agents.policy.pretrained import weights_for


@pytest.fixture(scope="module")
def scorer():
    return NumpyScorer(load_file(weights_for(bz.Rules())))


def test_views_one_at_a_time_in_several_threads_score_as_they_do_together(scorer):
    observations = bz.rollout("two_player", "random", 8, encoding="compact").observations
    with ThreadPoolExecutor(4) as pool:
        singles = list(pool.map(scorer, observations[:, None]))
    logits, values = map(np.concatenate, zip(*singles, strict=True))
    together = scorer(observations)
    assert np.array_equal(logits, together[0])
    np.testing.assert_allclose(values, together[1], atol=1e-6)


def test_a_single_observation_of_another_encoding_is_refused(scorer):
    with pytest.raises(bz.BeziqueError, match="this is another"):
        scorer(np.full((1, bz.encoding("compact").size), 59, np.float32))
