"""`train.py --sb3`: MaskablePPO against a chosen agent, or against its own snapshots."""

import math
import os
import time
from pathlib import Path
from typing import Any, cast

import msgspec
import numpy as np
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from agents._support.identity import agent_fingerprint
from agents._support.references.fingerprint import History
from agents._support.references.observing import completed
from agents._support.runtime.output_folder import OutputFolder
from bezique_env import BeziqueError, Rules, encoding
from bezique_env.errors import one_of, require, whole_number
from bezique_env.game.rewards import REWARDS

require("sb3", "sb3_contrib")

import torch  # noqa: E402
from sb3_contrib import MaskablePPO  # noqa: E402
from stable_baselines3.common.callbacks import BaseCallback  # noqa: E402
from torch import nn  # noqa: E402

from agents.sb3.agent import SB3Agent  # noqa: E402
from agents.sb3.export import save  # noqa: E402
from agents.sb3.loading import read_model  # noqa: E402
from agents.sb3.networks import ActionScorer, ActorCritic  # noqa: E402
from agents.sb3.policy import ActionScoringPolicy  # noqa: E402
from bezique_env.envs.sb3 import BeziqueVecEnv  # noqa: E402

__all__ = ["train"]

GAMES = 256
ROLLOUT_STEPS = 32
MINIBATCH = 1024
HIDDEN = 64
LEARNING_RATE = (3e-3, 1e-4)  # at the start of the budget, and at its end
ENTROPY = (0.03, 0.003)
# Points arrive trick by trick; a win must be traced back from the very end.
GAE_LAMBDA = {"points": 0.8, "win": 0.95}
POOL_SIZE = 3
ROLLOUTS_A_SNAPSHOT = 5
SECONDS_A_SAVE = 60


def train(
    *,
    rules: Rules,
    out: Path,
    minutes: float | None,
    steps: int | None,
    seed: int,
    opponent: str,
    episode: str,
    reward: str,
    device: str,
    resume: bool = False,
    allow_changes: bool = False,
) -> None:
    """Train until the first budget is spent, and leave `model.zip` and `model.json` in `out`.

    Ctrl-C saves the model before it is passed on.

    Args:
        rules: the game.
        out: the folder.
        minutes: a budget for the whole run, earlier sittings included.
        steps: the same, in the learner's moves.
        seed: fixes the deals and the first weights.
        opponent: `pool` for the learner's recent snapshots, or anything that `agents.load` takes.
        episode: `deal` or `match`.
        reward: `points` or `win`.
        device: as torch names it, or `auto`.
        resume: go on from the model in `out`, if there is one. The games start anew.
        allow_changes: resume although the opponent has changed. `model.json` will say so.
    """
    if "RANK" in os.environ and os.environ.get("WORLD_SIZE", "1") != "1":
        raise BeziqueError("--sb3 trains in one process: start it without torchrun")
    _check_budget(minutes, steps)
    seed = whole_number("seed", seed, 0, 2**32 - 1)
    reward = one_of("reward", reward, REWARDS)
    settings = {"opponent": str(opponent), "episode": episode, "reward": reward, "seed": seed}
    known = {} if opponent == "pool" else agent_fingerprint(opponent, rules)
    notes: dict[str, Any] = {"settings": settings, "seconds": 0.0, "opponent": known}
    pool = _new_pool(rules) if opponent == "pool" else []
    env = BeziqueVecEnv(
        GAMES, rules, opponent=pool or opponent, episode=episode, reward=reward, encoding="compact"
    )
    rollout = ROLLOUT_STEPS if steps is None else min(ROLLOUT_STEPS, math.ceil(steps / GAMES))
    model = MaskablePPO(
        ActionScoringPolicy,
        env,
        policy_kwargs={"hidden": HIDDEN},
        n_steps=rollout,
        batch_size=math.gcd(MINIBATCH, rollout * GAMES),
        n_epochs=1,
        gamma=1.0,
        gae_lambda=GAE_LAMBDA[reward],
        stats_window_size=2000,
        seed=seed,
        device=_checked_device(device),
    )
    path = Path(out).expanduser() / "model.zip"
    try:
        with OutputFolder(out, "run", path.name) as folder:
            if folder.claim(resume, "add --resume, or choose another folder", shared=True):
                notes = _restore(model, path, rules, notes, allow_changes)
            folder.create()
            seconds = notes["seconds"]
            budget = 60 * (minutes or math.inf), steps or math.inf
            if seconds < budget[0] and model.num_timesteps < budget[1]:
                _learn(model, _Schedule(*budget, seconds, pool, path, notes), seed)
    except OSError as error:
        raise BeziqueError(f"cannot write {path}: {error.strerror}") from None


def _restore(
    model: MaskablePPO, path: Path, rules: Rules, notes: dict[str, Any], allow_changes: bool
) -> dict[str, Any]:
    """Take up an earlier sitting's weights, optimiser and steps. Returns the notes to keep."""
    settings = notes["settings"]
    try:
        _, _, description = read_model(path)
        if description is None or description.normalization is not None:
            raise BeziqueError("--sb3 did not make it")
        if (trained_on := Rules.from_dict(description.rules)) != rules:
            raise BeziqueError(f"it was trained on {trained_on.name}, not {rules.name}")
        earlier = description.training
        for name, value in earlier.get("settings", {}).items():
            is_compared = name == "opponent" and notes["opponent"] and earlier.get("opponent")
            if settings.get(name) != value and not is_compared:
                raise BeziqueError(f"it was trained with {name} {value}, not {settings.get(name)}")
        history, before = msgspec.convert(earlier, History), earlier.get("opponent")
        now, when = completed(notes["opponent"], before or {}), f"after {description.steps:,} steps"
        cure = "start a new run"
        history.refuse_or_note("its opponent", before or now, now, when, cure, allow_changes)
        model.set_parameters(str(path), device=model.device)  # reads only tensors
    except (ValueError, RuntimeError) as error:
        cause = error if isinstance(error, BeziqueError) else "--sb3 did not make it"
        raise BeziqueError(f"cannot resume {path}: {cause}") from None
    model.num_timesteps = description.steps
    return notes | {"seconds": earlier.get("seconds", 0.0), "opponent": now, **vars(history)}


def _learn(model: MaskablePPO, schedule: "_Schedule", seed: int) -> None:
    env = cast(BeziqueVecEnv, model.get_env())
    for snapshot in schedule.pool:
        _copy_learner(model, snapshot)
    # Every kernel runs once before the clock starts.
    env.reset()
    env.step(env.action_masks().argmax(axis=1))
    schedule.save(model)  # a folder that cannot be written should fail now, not at the end
    env.seed(seed + (model.num_timesteps << 32))  # a later sitting gets new deals
    with schedule.bar:
        try:
            left = min(schedule.most_steps - model.num_timesteps, 2**62)
            model.learn(int(left), schedule, reset_num_timesteps=False)
        finally:
            schedule.save(model)


class _Schedule(BaseCallback):
    """Before each rollout: follows the budget and schedules, refreshes the pool, and saves."""

    def __init__(
        self,
        most_seconds: float,
        most_steps: float,
        seconds: float,
        pool: list[SB3Agent],
        path: Path,
        notes: dict[str, Any],
    ) -> None:
        super().__init__()
        self.most_seconds, self.most_steps, self.seconds = most_seconds, most_steps, seconds
        self.pool, self.path, self.notes = pool, path, notes
        columns = BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
        self.bar = Progress("MaskablePPO", *columns, TextColumn("{task.description}"))
        self.task = self.bar.add_task("", total=1)
        self.rollouts, self.spent = 0, 0.0

    def save(self, model: MaskablePPO) -> None:
        save(model, self.path, self.notes | {"seconds": self.seconds})
        self.saved = self.seconds

    def _on_training_start(self) -> None:
        self.began = time.monotonic() - self.seconds

    def _on_rollout_start(self) -> None:
        model = cast(MaskablePPO, self.model)
        self._measure()
        model.ent_coef = float(np.interp(self.spent, (0, 1), ENTROPY))
        rate = model.learning_rate = float(np.interp(self.spent, (0, 1), LEARNING_RATE))
        model.lr_schedule = lambda _: rate
        taken, since = divmod(self.rollouts, ROLLOUTS_A_SNAPSHOT)
        if self.pool and since == 0:
            _copy_learner(model, self.pool[taken % len(self.pool)])
        self.rollouts += 1
        if self.seconds - self.saved > SECONDS_A_SAVE:
            self.save(model)

    def _on_step(self) -> bool:
        return self.spent < 1 or self.rollouts == 1

    def _on_training_end(self) -> None:
        self._measure()

    def _measure(self) -> None:
        steps, self.seconds = self.model.num_timesteps, time.monotonic() - self.began
        self.spent = max(self.seconds / self.most_seconds, steps / self.most_steps)
        text = f"{steps:,} steps"
        if returns := [episode["r"] for episode in self.model.ep_info_buffer or ()]:
            text += f", mean return {np.mean(returns):+.2f}"
        self.bar.update(self.task, completed=min(self.spent, 1), description=text)


def _check_budget(minutes: float | None, steps: int | None) -> None:
    if minutes is None and steps is None:
        raise BeziqueError("give a budget in minutes or steps")
    if minutes is not None and not 0 < minutes < math.inf:
        raise BeziqueError(f"minutes must be above 0, not {minutes}")
    if steps is not None:
        whole_number("steps", steps, 1, None)


def _checked_device(device: str) -> str:
    try:
        if device != "auto":
            torch.empty(0, device=device)
    except (RuntimeError, AssertionError):  # a CPU build of torch asserts
        raise BeziqueError(f"torch has no device {device!r} here: try cpu") from None
    return device


def _new_pool(rules: Rules) -> list[SB3Agent]:
    networks = (ActorCritic(ActionScorer(HIDDEN), nn.Linear(HIDDEN, 1)) for _ in range(POOL_SIZE))
    return [SB3Agent(network, encoding("compact", rules), rules) for network in networks]


def _copy_learner(model: MaskablePPO, snapshot: SB3Agent) -> None:
    snapshot.network.body.load_state_dict(model.policy.mlp_extractor.state_dict())
