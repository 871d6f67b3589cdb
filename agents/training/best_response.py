"""How exploitable an agent is: at least what the best of some responses wins against it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agents._support.references.reference import Reference
from agents._support.statistics.estimates import Estimate, as_json
from agents.arena.duel import duel
from agents.exact.tree import check_size
from agents.loading import load, rules_for
from agents.search.champion import Champion
from agents.training.processes import is_leader
from agents.training.trainer import train
from bezique_env import Agent, BeziqueError, Rules
from bezique_env.errors import whole_number
from bezique_env.files import write_json

FORMAT, VERSION = "bezique-exploitability", 3
SCRATCH = "scratch"
_MOST_DEALS = 100_000_000
_DEALS_A_SEARCHED_ONE = 10  # search is slow, so it plays this many times fewer
_DEALS_A_TRIAL = 3  # and choosing a candidate takes this many times fewer than measuring it
# A small game's weak spots are in positions that good play avoids, so the response must explore.
_EXPLORING = {"games": 4096, "entropy": (0.3, 0.01)}


@dataclass(frozen=True)
class Exploitation:
    """Results against the agent, on deals that served neither to train nor to choose."""

    agent: str
    rules: str
    episode: str
    before: Estimate  # points per deal of `pretrained`
    after: Estimate  # the chosen response's: a lower bound on exploitability
    wins_before: Estimate
    wins_after: Estimate
    deals: int  # on which the chosen response was measured
    steps: int
    seconds: float
    cpu_seconds: float
    response: str  # which of the candidates was chosen
    candidates: dict[str, Estimate]  # each one's points or wins, on the deals that chose it


def exploit(
    agent: str,
    rules: str | None,
    out: Path,
    deals: int,
    seed: int,
    episode: str = "deal",
    search: bool = True,
    **settings: Any,
) -> Exploitation | None:
    """Train against a frozen agent, choose the best of that and other candidates, and measure it.

    None if the training was interrupted, and in every process but the leader.
    """
    whole_number("deals", deals, 2, _MOST_DEALS)
    reference, checked = Reference.of(agent), rules_for([agent], rules)
    given = {k: v for k, v in settings.items() if v is not None}
    run = train(
        rules=checked,
        out=out,
        seed=seed,
        episode=episode,
        reward="points" if episode == "deal" else "win",
        opponents=(reference,),
        eval_deals=0,
        **_with_defaults(
            given, checked, episode, is_stored=(Path(out).expanduser() / "config.json").is_file()
        ),
    )
    if run.interrupted or run.policy is None or not is_leader():
        return None

    players: dict[str, tuple[Agent, int]] = {
        "the trained response": (run.policy, deals),
        "pretrained": (load("pretrained"), deals),
    }
    if search:
        few = max(deals // _DEALS_A_SEARCHED_ONE // (1 if episode == "deal" else 5), 2)
        players["champion"] = Champion(), few
        if not run.policy.recurrent:
            players["the trained response with search"] = Champion(policy=run.policy), few
    print(f"Trying {len(players)} responses, and then measuring the best", flush=True)
    candidates = {}
    for name, (player, count) in players.items():
        # The next seed's deals are fresh, so the luck that wins this choice is not in the result.
        trial = duel(player, reference, checked, max(count // _DEALS_A_TRIAL, 2), seed + 1, episode)
        candidates[name] = trial.points if episode == "deal" else trial.win_rate
    chosen = max(candidates, key=lambda name: candidates[name].mean)
    before, after = (
        duel(players[name][0], reference, checked, players[name][1], seed, episode)
        for name in ("pretrained", chosen)
    )
    estimates = before.points, after.points, before.win_rate, after.win_rate
    spent = run.steps, run.seconds, run.metrics[-1]["cpu_seconds"] if run.metrics else 0.0
    found = Exploitation(
        agent, checked.name, episode, *estimates, players[chosen][1], *spent, chosen, candidates
    )
    fields = {k: as_json(v) if isinstance(v, Estimate) else v for k, v in vars(found).items()}
    fields["candidates"] = {name: as_json(figure) for name, figure in candidates.items()}
    summary = {"format": FORMAT, "version": VERSION, **fields, "seed": seed}
    write_json(run.folder / "exploitability.json", summary)
    return found


def _with_defaults(
    given: dict[str, Any], rules: Rules, episode: str, is_stored: bool
) -> dict[str, Any]:
    """A large game is too hard to learn anew, so there the response starts from `pretrained`."""
    init = given.pop("init", None)
    if is_stored and init is None:  # a run that is resumed keeps its own settings
        return given
    is_small = _is_small(rules)
    init = init or (SCRATCH if is_small or "network" in given else "pretrained")
    init = None if str(init).lower() == SCRATCH else init
    defaults: dict[str, Any] = {"games": 1024 if episode == "deal" else 256}
    if init is None and is_small and episode == "deal":
        takes_entropy = given.get("algorithm", "ppo") in ("ppo", "mmd")
        defaults = {k: v for k, v in _EXPLORING.items() if k != "entropy" or takes_entropy}
    return defaults | {"init": init} | given


def _is_small(rules: Rules) -> bool:
    try:
        check_size(rules)
    except BeziqueError:
        return False
    return True
