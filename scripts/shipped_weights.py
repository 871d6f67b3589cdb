"""Makes a version of the shipped weights, and measures each file against the version before.

    python -m scripts.shipped_weights --version 3        # in about five CPU-hours
    python -m scripts.shipped_weights --version 2        # all, in about 90 CPU-minutes
    python -m scripts.shipped_weights two_player midi --version 2

Budgets are in steps. Rounding differs between processors, so expect files as strong, not the same.
"""

from pathlib import Path
from typing import Any, NamedTuple

import tyro

from agents.arena.duel import duel
from agents.policy.pretrained import LATEST, Pretrained
from agents.training.trainer import train
from bezique_env.errors import one_of, whole_number
from bezique_env.rules import as_rules
from scripts.varied_starts import VariedStarts

_FIRST = "pretrained:version=1"
_UNSEEN = 2027  # the seed of the measuring deals
# Trained weights gain from returns with little bias, and so need the critic that removes luck.
_SHARED: dict[str, Any] = {
    "games": 256,
    "minibatch": 4096,
    "learning_rate": 0.004,
    "entropy": (0.02, 0.003),
    "gae_lambda": 0.95,
    "threads": 1,
    "eval_deals": 0,
    "exact_steps": False,
}
_FOR_PPO = _SHARED | {"critic": "state"}


class Training(NamedTuple):
    """How one file is made. `init` is an earlier row's name, or else what the trainer takes."""

    rules: str
    init: str | None
    steps: int
    varied: float  # the share of the games that have varied starts
    settings: dict[str, Any]


# Plain training would lose more to noise in usual positions than it gains in the rare ones.
_ANCHORED = {
    "algorithm": "mmd",
    "algorithm_args": {"magnet": "start"},
    "entropy": (0.03, 0.03),
    "games": 1024,
    "minibatch": 8192,
    "learning_rate": 0.0007,
    "gae_lambda": 0.9,
}
_LARGE = {"games": 1024, "minibatch": 8192, "learning_rate": 0.008, "entropy": (0.025, 0.003)}
_SMALL_GAME = {"width": 64, "games": 4096, "learning_rate": 0.02, "entropy": (0.3, 0.02)}
_LONG = {
    "width": 128,
    "games": 2048,
    "minibatch": 8192,
    "learning_rate": 0.0025,
    "entropy": (0.06, 0.002),
    "gae_lambda": 0.9,
    "threads": 2,
}
# Once the policy is good, returns with less bias are worth the larger batches that they need.
_REFINING = {
    "games": 4096,
    "minibatch": 16384,
    "learning_rate": 0.0008,
    "entropy": (0.012, 0.002),
    "threads": 2,
}
_SECOND = {
    "two_player": Training("two_player", _FIRST, 2_500_000, 0.6, _ANCHORED),
    "midi": Training("midi", None, 3_000_000, 0, _SMALL_GAME),
    "three_player": Training("three_player", "two_player", 13_000_000, 0.1, {}),
    "four_pack_3": Training("four_pack:players=3", "three_player", 6_000_000, 0.1, {}),
    "partnership": Training("partnership", _FIRST, 50_000_000, 0.1, _LARGE),
    "four_pack_4": Training("four_pack:players=4", "partnership", 20_000_000, 0.1, {}),
    "four_pack_2": Training("four_pack:players=2", _FIRST, 12_000_000, 0.3, {}),
    "rubicon": Training("rubicon", _FIRST, 20_000_000, 0.1, {"learning_rate": 0.006}),
    "six_pack": Training("six_pack", "rubicon", 4_000_000, 0.1, {"games": 128}),
}
_THIRD = {
    "first_stage": Training("two_player", None, 600_000_000, 0.05, _LONG),  # is not shipped
    "two_player": Training("two_player", "first_stage", 170_000_000, 0.1, _REFINING),
}
RECIPES = {2: _SECOND, 3: _THIRD}


def main(
    names: tyro.conf.Positional[tuple[str, ...]] = (),
    version: int = LATEST,
    out: Path = Path("runs/shipped"),
    deals: int = 10_000,
) -> None:
    """Train or resume each run in `out`/VERSION, and put its weights beside it.

    Args:
        names: Which files to make; by default, all. Those that they start from must be there.
        version: Whose recipes to follow.
        out: A folder for the runs, and for the files that belong in agents/policy/weights.
        deals: Fresh mirrored deals against the version before.
    """
    files, out = RECIPES[whole_number("version", version, 2, max(RECIPES))], out / str(version)
    for name in [one_of("file", name, files) for name in names or files]:
        rules, init, steps, varied, settings = files[name]
        run = train(
            resume=True,
            out=out / name,
            rules=rules,
            init=str(out / f"{init}.safetensors") if init in files else init,
            steps=steps,
            starts=VariedStarts(as_rules(rules), varied) if varied else None,
            **(_SHARED if "algorithm" in settings else _FOR_PPO) | settings,
        )
        if run.interrupted or run.policy is None:
            return
        run.policy.save(out / f"{name}.safetensors")
        lead = duel(run.policy, Pretrained(version=version - 1), rules, deals, _UNSEEN).points
        print(f"{name} leads the version before by {lead.mean:+.1f} ± {lead.high - lead.mean:.1f}")


if __name__ == "__main__":
    tyro.cli(main)
