"""Time to a given strength: our trainer beside stock MaskablePPO, and beside another checkout."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

import tyro

import agents
from agents.arena.duel import duel
from bezique_env import Agent

HERE = Path(__file__).resolve().parents[1]
_UNSEEN = 2026  # the seed of the measuring deals
_TOURNAMENT = """
import sys, time, agents
players = ["pretrained", "pretrained"]
for deals in (200, int(sys.argv[1])):
    began = time.perf_counter()
    agents.evaluate(players, deals=deals, jobs=1)
print(time.perf_counter() - began)
"""


class Stage(NamedTuple):
    """A learner at a tenth of its budget."""

    seconds: float
    steps: int
    policy: Agent


def python_in(checkout: Path, *arguments: object) -> str:
    command = [sys.executable, *map(str, arguments)]
    environment = {**os.environ, "PYTHONPATH": str(checkout.resolve())}
    return subprocess.check_output(command, cwd=checkout, env=environment, text=True)


def trainer(checkout: Path, seconds: float, seed: int, out: Path) -> Iterator[Stage]:
    """The default settings, less the reports."""
    flags = "--minutes", seconds / 60, "--seed", seed, "--out", out, "--eval-deals", 0, "--quiet"
    python_in(checkout, "train.py", *flags)
    rows = map(json.loads, (out / "metrics.jsonl").read_text(encoding="utf-8").splitlines())
    for row in rows:
        if (file := out / f"checkpoints/step_{row['steps']:012}.safetensors").exists():
            yield Stage(row["seconds"], row["steps"], agents.load(file))


def maskable_ppo(seconds: float, seed: int, out: Path) -> Iterator[Stage]:
    """Its own MLP and default settings, on `planes`, against `heuristic`."""
    from sb3_contrib import MaskablePPO

    from agents.sb3.export import export
    from bezique_env.envs.sb3 import BeziqueVecEnv

    env = BeziqueVecEnv(64, opponent="heuristic", episode="deal", reward="points")
    model = MaskablePPO("MlpPolicy", env, n_steps=32, seed=seed)  # the usual 2048 steps per update
    model.learn(1)  # loads the kernels
    spent = 0.0
    for tenth in range(1, 11):
        while spent < seconds * tenth / 10:
            began = time.perf_counter()
            model.learn(1, reset_num_timesteps=False)
            spent += time.perf_counter() - began
        saved = export(model, out / f"{tenth}.zip")
        yield Stage(spent, model.num_timesteps, agents.load(saved, temperature=0))


def measured(stages: list[Stage], deals: int) -> tuple[float, float, float, float]:
    """Decisions per second, seconds until it surely beat `greedy`, and its final lead ± error."""
    greedy, last = agents.load("greedy"), stages[-1]
    ahead = (s for s in stages if duel(s.policy, greedy, deals=min(deals, 300)).points.low > 0)
    first = next((stage.seconds for stage in ahead), float("inf"))
    lead = duel(last.policy, agents.load("heuristic"), deals=deals, seed=_UNSEEN).points
    return last.steps / last.seconds, first, lead.mean, lead.high - lead.mean


def main(
    seconds: float = 30, seeds: int = 3, deals: int = 4000, against: Path | None = None
) -> None:
    """Train each learner in turn on all cores, seed by seed, and print a table.

    Args:
        seconds: Our trainer's budget. The others get twice as much.
        seeds: Runs of each.
        deals: Fresh mirrored deals against `heuristic`, the same for all.
        against: Another checkout of this project. Its trainer races too, and so does its
            tournament of `pretrained` against itself.
    """
    learners: dict[str, Callable[[int, Path], Iterator[Stage]]] = {
        f"bezique train, {seconds:g} s": partial(trainer, HERE, seconds),
        f"stock MaskablePPO, {2 * seconds:g} s": partial(maskable_ppo, 2 * seconds),
    }
    if against is not None:
        learners[f"the other checkout, {2 * seconds:g} s"] = partial(trainer, against, 2 * seconds)
    results: dict[str, list[tuple[float, ...]]] = {name: [] for name in learners}
    for seed in range(seeds):
        for name, learner in learners.items():
            with tempfile.TemporaryDirectory() as folder:
                results[name].append(measured(list(learner(seed, Path(folder, "run"))), deals))
    print(
        "| | Decisions per second | Beats `greedy` by | Lead over `heuristic`, each seed | Mean |"
    )
    print("|---|--:|--:|--:|--:|")
    for name, runs in results.items():
        rates, times, leads, errors = zip(*runs, strict=True)
        when = f"{median(times):.0f} s" if median(times) < float("inf") else "never"
        each = ", ".join(f"{a:+.0f} ± {b:.0f}" for a, b in zip(leads, errors, strict=True))
        print(f"| {name} | {median(rates):,.0f} | {when} | {each} | {mean(leads):+.1f} |")
    if against is not None:
        ratios = []
        for _ in range(seeds):
            ours, other = (python_in(one, "-c", _TOURNAMENT, deals) for one in (HERE, against))
            ratios.append(float(other) / float(ours))
        print(f"\nA tournament's speed is {median(ratios):.2f} times the other checkout's")


if __name__ == "__main__":
    tyro.cli(main)
