"""`train.py --sb3`: MaskablePPO against a chosen agent, or against its own snapshots."""

import copy
import math
import time
from pathlib import Path
from typing import Any

import numpy as np
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from bezique_env import BeziqueError, Rules, encoding
from bezique_env.batch.game_array import REWARDS
from bezique_env.errors import one_of, require, whole_number

require("sb3", "sb3_contrib")

import torch  # noqa: E402
from sb3_contrib import MaskablePPO  # noqa: E402
from stable_baselines3.common.callbacks import BaseCallback  # noqa: E402

from agents.sb3.agent import SB3Agent  # noqa: E402
from agents.sb3.export import Description, export  # noqa: E402
from agents.sb3.policy import ActionScoringPolicy  # noqa: E402
from agents.sb3.scorer import ActionScorer  # noqa: E402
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
) -> None:
    """Train until the first budget is spent, and leave `model.zip` and `model.json` in `out`.

    `opponent` is "pool" for the learner's recent snapshots, or anything that `agents.load` takes.
    Ctrl-C saves the model before it is passed on.
    """
    _check_budget(minutes, steps)
    seed = whole_number("seed", seed, 0, 2**32 - 1)
    reward = one_of("reward", reward, REWARDS)
    path = Path(out) / "model.zip"
    if path.exists():
        raise BeziqueError(f"{path} already exists: choose another folder")
    pool = _new_pool(rules) if opponent == "pool" else []
    settings = {"opponent": pool or opponent, "episode": episode, "reward": reward}
    env = BeziqueVecEnv(GAMES, rules, seed=seed, encoding="features", **settings)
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
    for snapshot in pool:
        _copy_learner(model, snapshot)
    _compile(env, seed)
    _save(model, path)  # a folder that cannot be written should fail now, not at the end
    columns = BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress("MaskablePPO", *columns, TextColumn("{task.description}")) as bar:
        try:
            model.learn(steps or 2**62, _Coach(minutes, steps, pool, bar, path))
        finally:
            _save(model, path)


class _Coach(BaseCallback):
    """Before each rollout: follows the budget and schedules, refreshes the pool, and saves."""

    def __init__(
        self,
        minutes: float | None,
        steps: int | None,
        pool: list[SB3Agent],
        bar: Progress,
        path: Path,
    ) -> None:
        super().__init__()
        self.seconds, self.steps = 60 * (minutes or math.inf), steps or math.inf
        self.pool, self.bar, self.path = pool, bar, path
        self.task = bar.add_task("", total=1)
        self.began = self.saved = time.monotonic()
        self.rollouts, self.spent = 0, 0.0

    def _on_rollout_start(self) -> None:
        model: Any = self.model
        self._measure()
        model.ent_coef = float(np.interp(self.spent, (0, 1), ENTROPY))
        model.learning_rate = float(np.interp(self.spent, (0, 1), LEARNING_RATE))
        model._setup_lr_schedule()
        taken, since = divmod(self.rollouts, ROLLOUTS_A_SNAPSHOT)
        if self.pool and since == 0:
            _copy_learner(model, self.pool[taken % len(self.pool)])
        self.rollouts += 1
        if time.monotonic() - self.saved > SECONDS_A_SAVE:
            _save(model, self.path)
            self.saved = time.monotonic()

    def _on_step(self) -> bool:
        return self.spent < 1 or self.rollouts == 1

    def _on_training_end(self) -> None:
        self._measure()

    def _measure(self) -> None:
        steps = self.model.num_timesteps
        self.spent = max((time.monotonic() - self.began) / self.seconds, steps / self.steps)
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
    network, description = ActionScorer(HIDDEN), Description(rules, encoding("features", rules))
    return [SB3Agent(copy.deepcopy(network), description, name="pool") for _ in range(POOL_SIZE)]


def _copy_learner(model: MaskablePPO, snapshot: SB3Agent) -> None:
    snapshot.network.load_state_dict(model.policy.mlp_extractor.state_dict())


def _compile(env: BeziqueVecEnv, seed: int) -> None:
    """Run every kernel once before the clock starts, then rewind the games."""
    env.reset()
    env.step(env.action_masks().argmax(axis=1))
    env._table.games.results()
    env.seed(seed)


def _save(model: MaskablePPO, path: Path) -> None:
    try:
        export(model, path)
    except OSError as error:
        raise BeziqueError(f"cannot write {path}: {error.strerror}") from None
