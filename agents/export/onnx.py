"""A policy as an ONNX file, which runs with neither torch nor Python."""

import json
import logging
import os
import warnings
from pathlib import Path
from typing import cast

import bezique_env as bz
from agents.loading import load
from agents.policy import Policy
from agents.policy.pretrained import Pretrained, weights_for
from bezique_env.errors import require
from bezique_env.files import check_replaceable, write_atomically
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
    also takes `state` and gives `next_state`; or, for a state of several tensors, `state_0`,
    `next_state_0` and so on, each with a row a view. The metadata names the encoding and the rules.

    Args:
        policy: a checkpoint, a saved SB3 model, `pretrained` or a `TorchPolicy`; or its name.
        path: the file to write. An earlier export is replaced, and any other file is refused.
        rules: what it will play, which fixes the size; by default what it learned, or `two_player`.
    """
    require("onnx", "torch", "onnx", "onnxscript")
    import torch
    from onnxscript.ir.passes.common import ClearMetadataAndDocStringPass

    from agents.export.playing import Playing, no_network
    from agents.policy.calling import plain_attention

    path = Path(path).expanduser()
    check_replaceable(path, "an earlier ONNX export", _is_export)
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
    observation, mask = torch.tensor(layout(views)).float(), torch.tensor(views.mask)
    first = module.call.initial_state(2, mask.device)
    state = [part.detach().clone(memory_format=torch.contiguous_format) for part in first]
    parts = ["state"] if len(state) == 1 else [f"state_{index}" for index in range(len(state))]
    rows = {0: "n"}
    about = {
        f"initial_{name}": json.dumps(part[0].tolist())
        for name, part in zip(parts, state, strict=True)
    }

    # The exporter reports on libraries that are missing and on its own deprecations.
    log, level = logging.getLogger("torch.onnx"), logging.getLogger("torch.onnx").level
    log.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), plain_attention:
            program = torch.onnx.export(
                module,
                (observation, mask, state) if state else (observation, mask),
                input_names=["observation", "mask", *parts],
                output_names=["action", "logits", "value", *(f"next_{name}" for name in parts)],
                dynamic_shapes=[rows, rows, [rows] * len(state)] if state else [rows, rows],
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
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, program.model_proto.SerializeToString())
    return path


def _is_export(path: Path) -> bool:
    import onnx
    from google.protobuf.message import DecodeError

    try:
        about = onnx.load_model_from_string(path.read_bytes()).metadata_props
    except DecodeError:
        return False
    return any((one.key, one.value) == ("format", FORMAT) for one in about)
