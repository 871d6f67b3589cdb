"""What a resumed run takes from its folder, and what it may not change."""

from dataclasses import replace
from typing import Any

from agents._support.references.labels import holds_label
from agents._support.references.spec import EXEC, parse
from agents.training.algorithm import Algorithm
from agents.training.config import AGENTS, KINDS, Config, flattened, overridden
from agents.training.named_parts import FILES, carried_on, comparisons
from agents.training.run_folder import Progress, StoredRun
from bezique_env import BeziqueError

_BUDGET = ("minutes", "steps", "clock")
_FREE_ON_RESUME = {
    *("out", *_BUDGET, "eval_deals", "device", "quiet", "callbacks", "skip_network_check")
}


def resumed_config(stored: dict[str, Any], given: dict[str, Any]) -> Config:
    """The stored settings under the given ones. Objects and commands must be given again."""
    given = {name: value for name, value in given.items() if value is not None or name not in KINDS}
    given = flattened(given) | {name: given[name] for name in given.keys() - KINDS.keys()}
    # An algorithm's objects may be its defaults. If they are not, the comparison will ask for them.
    kept = {
        name: value for name, value in stored.items() if name in KINDS or not holds_label(value)
    }
    if not given["algorithm_args"]:
        del given["algorithm_args"]
    if given.get("precision") == "auto":
        del given["precision"]
    if stored.get("init"):
        given.pop("width", None)  # which the checkpoint brought
    if isinstance(given.get("algorithm"), Algorithm):  # it has its own settings, to be compared
        kept = {k: v for k, v in kept.items() if k in KINDS and k != "algorithm_args"}
    kept["callbacks"] = [one for one in kept.get("callbacks", ()) if not holds_label(one)]
    for name in kept.keys() - given.keys():
        if holds_label(kept[name]) or (name in AGENTS and _has_command(kept[name])):
            raise BeziqueError(
                f"the run has {name} {str(kept[name])[:200]}, which its folder cannot bring back: "
                f"give {name} again"
            )
    return Config.of(overridden(kept, {"out": Config.out, **given}))


def with_true_budget(before: StoredRun, now: StoredRun, progress: Progress) -> StoredRun:
    """A budget that the run has already passed is not the one that it had, so it is not stored."""
    minutes, steps, clock = (now.config[name] for name in _BUDGET)
    seconds = progress.cpu_seconds if clock == "cpu" else progress.seconds
    if progress.steps < steps if minutes is None else seconds < 60 * minutes:
        return now
    budget = {name: before.config[name] for name in _BUDGET if name in before.config}
    return replace(now, config=now.config | budget)


def compare(before: StoredRun, now: StoredRun, steps: int, allow_changes: bool) -> None:
    """Refuse a run that is not the same as it was `steps` in, or note that in `now`."""
    now.changes, now.doubts = before.changes, before.doubts
    now.fingerprints = carried_on(before.fingerprints, now.fingerprints)
    # A run has done with the files that it started from, unless others are named.
    spent = [name for name in FILES if before.config.get(name) == now.config[name]]
    settings = before.config, before.fingerprints, now.config, now.fingerprints
    found = list(comparisons(*settings, {*_FREE_ON_RESUME, *spent}))
    for name, was, _, is_plain in found:
        if is_plain:
            [value] = was.values()
            again = f"give {name} again, or " if holds_label(value) else ""
            raise BeziqueError(
                f"the run has {name} {value:.200}, which --resume cannot change: "
                f"{again}start a new one from its weights with --init"
            )
    when, cure = f"after {steps:,} decisions", "start a new run from its weights with --init"
    for name, was, parts, _ in found if steps else ():
        now.refuse_or_note(f"the run's {name}", was, parts, when, cure, allow_changes)
    now.fingerprints |= {
        key: before.fingerprints[key] for key in before.fingerprints.keys() & spent
    }


def _has_command(agents: object) -> bool:
    listed = agents if isinstance(agents, list) else [agents]
    return any(isinstance(one, str) and parse(one).prefix == EXEC for one in listed)
