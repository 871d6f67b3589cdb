"""How exploitable an agent is: at least what a trained best response wins against it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agents.arena.duel import duel
from agents.loading import load
from agents.statistics.estimates import Estimate
from agents.training.processes import is_leader
from agents.training.trainer import train
from bezique_env.errors import whole_number
from bezique_env.files import write_json
from bezique_env.rules import as_rules

FORMAT, VERSION = "bezique-exploitability", 2
_MOST_DEALS = 100_000_000


@dataclass(frozen=True)
class Exploitation:
    """Results against the agent, on deals that training never saw."""

    agent: str
    rules: str
    episode: str
    before: Estimate  # points a deal of `pretrained`, which the response starts from
    after: Estimate  # the response's: a lower bound on exploitability
    wins_before: Estimate
    wins_after: Estimate
    deals: int
    steps: int
    seconds: float
    cpu_seconds: float


def exploit(
    agent: str, rules: str, out: Path, deals: int, seed: int, episode: str = "deal", **settings: Any
) -> Exploitation | None:
    """Train against a frozen agent, for points in a deal or to win a match; then measure.

    None if the training was interrupted, and in every process but the leader.
    """
    whole_number("deals", deals, 2, _MOST_DEALS)
    target, checked = load(agent), as_rules(rules)
    run = train(
        rules=checked,
        out=out,
        seed=seed,
        episode=episode,
        reward="points" if episode == "deal" else "win",
        opponents=(agent,),
        init="pretrained",
        games=1024 if episode == "deal" else 256,
        eval_deals=0,
        **settings,
    )
    if run.interrupted or not is_leader():
        return None
    players = load("pretrained"), run.policy
    before, after = (duel(player, target, checked, deals, seed, episode) for player in players)
    estimates = before.points, after.points, before.win_rate, after.win_rate
    cpu_seconds = run.metrics[-1]["cpu_seconds"] if run.metrics else 0.0
    found = Exploitation(
        agent, checked.name, episode, *estimates, deals, run.steps, run.seconds, cpu_seconds
    )
    fields = {k: v._asdict() if isinstance(v, Estimate) else v for k, v in vars(found).items()}
    summary = {"format": FORMAT, "version": VERSION, **fields, "seed": seed}
    write_json(run.folder / "exploitability.json", summary)
    return found
