"""A policy as an ONNX file, which runs with neither torch nor Python."""

import json
import logging
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import cast

import bezique_env as bz
from agents.loading import load
from agents.policy import Policy
from agents.policy.pretrained import Pretrained, weights_for
from bezique_env.errors import require
from bezique_env.files import write_atomically
from bezique_env.rules import RulesLike, as_rules

FORMAT, VERSION = "bezique-onnx", 1


def to_onnx(
    policy: bz.Agent | str | os.PathLike[str],
    path: str | os.PathLike[str],
    rules: RulesLike | None = None,
) -> Path:
    """Write a policy's network as an ONNX file, and return its path.

    The inputs are `observation` (float32 [n, size]) and `mask` (bool [n, 59]). The outputs are
    `action`, the best legal one; `logits`, -1e9 where illegal; and `value`. A recurrent network
    also takes `state` and gives `next_state`. The file's metadata names the encoding and the rules.

    Args:
        policy: a checkpoint, a saved SB3 model, `pretrained` or a `TorchPolicy`; or its name.
        path: the file to write.
        rules: what it will play, which fixes the size; by default what it learned, or `two_player`.
    """
    require("onnx", "torch", "onnx", "onnxscript")
    import torch
    from onnxscript.ir.passes.common import ClearMetadataAndDocStringPass

    from agents.export.playing import Playing, no_network

    agent = load(policy)
    if not isinstance(agent, Policy):
        raise no_network(agent)
    rules = as_rules(rules or agent.trained_on or "two_player")
    agent.check_rules(rules)
    if isinstance(agent, Pretrained):
        agent = cast(Policy, load(weights_for(rules, agent.version)))
    module = Playing.of(agent)
    layout, game = bz.encoding(agent.encoding, rules), bz.Game(rules, 0)
    views = bz.Views.concatenate([game.view(game.to_move)] * 2)
    inputs = {"observation": torch.tensor(layout(views)).float(), "mask": torch.tensor(views.mask)}
    outputs, about = ["action", "logits", "value"], {}
    if agent.recurrent:
        initial_state = cast(Callable[[int], torch.Tensor], module.network.initial_state)
        inputs["state"] = initial_state(2).detach().clone()
        outputs.append("next_state")
        about["initial_state"] = json.dumps(inputs["state"][0].tolist())

    # The exporter reports on libraries that are missing and on its own deprecations.
    log, level = logging.getLogger("torch.onnx"), logging.getLogger("torch.onnx").level
    log.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                module,
                tuple(inputs.values()),
                input_names=list(inputs),
                output_names=outputs,
                dynamic_shapes=[{0: "n"}] * len(inputs),
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise bz.BeziqueError(f"torch cannot export {agent.name} to ONNX: {cause}") from error
    finally:
        log.setLevel(level)
    assert program is not None  # only the older exporter returns nothing
    # Each node would otherwise carry a stack trace, with the paths of the exporting machine.
    ClearMetadataAndDocStringPass()(program.model)
    program.model.metadata_props.update(
        about,
        format=FORMAT,
        version=str(VERSION),
        rules=rules.name,
        encoding=layout.name,
        encoding_version=str(layout.version),
        reward=agent.reward,
        actions=" ".join(bz.ACTIONS),
    )
    path = Path(path).expanduser()
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, program.model_proto.SerializeToString())
    return path
