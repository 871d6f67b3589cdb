"""What a resumed run takes from its folder, and what it may not change."""

import os
from dataclasses import replace
from typing import Any

from agents._support.references.fingerprint import OVERRIDE, what_changed
from agents._support.references.labels import holds_label
from agents._support.references.spec import EXEC, parse
from agents.training.algorithm import Algorithm
from agents.training.config import AGENTS, KINDS, OPTIONAL, Config, flattened, overridden
from agents.training.run_folder import Progress, StoredRun
from bezique_env import BeziqueError
from bezique_env.rules import as_rules

_BUDGET = ("minutes", "steps", "clock")
_FREE_ON_RESUME = {
    *("out", *_BUDGET, "eval_deals", "device", "quiet", "callbacks", "skip_network_check")
}


def resumed_config(stored: dict[str, Any], given: dict[str, Any]) -> Config:
    """The stored settings under the given ones. Objects and commands must be given again."""
    given = {
        name: value
        for name, value in given.items()
        if value is not None or not (name in KINDS or name in OPTIONAL)
    }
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


def changes_on_resuming(
    before: StoredRun, now: StoredRun, steps: int, are_allowed: bool
) -> list[str]:
    """Refuse a run that is not the same as it was `steps` in. Returns every doubt so far."""
    _check_settings(before.config, now.config)
    changes = list(before.changes)
    for name, parts in (now.fingerprints or {}).items() if steps else ():
        stored = (before.fingerprints or {}).get(name)
        if stored is None or before.config.get(name) != now.config[name]:
            # The run is older than fingerprints, or an object now stands for `file.py:Name`.
            if not _is_plain(now.config[name]):
                changes.append(
                    f"{name} could not be compared after {steps:,} decisions, "
                    "so a change to it may not have been seen"
                )
        elif change := what_changed(stored, parts):
            if not are_allowed:
                raise BeziqueError(
                    f"the run's {name} has changed ({change}): start a new run from its weights "
                    f"with --init, {OVERRIDE}"
                )
            changes.append(f"{name} changed after {steps:,} decisions ({change})")
    return changes


def _is_plain(value: object) -> bool:
    """Whether a stored setting names none of the user's code, weights or programs."""
    if isinstance(value, list | dict):
        return all(map(_is_plain, value.values() if isinstance(value, dict) else value))
    if not isinstance(value, str):
        return True
    spec = parse(value)
    is_own = holds_label(value) or spec.runs_code or os.path.exists(spec.source)
    return bool(spec.built_in) or not is_own


def _has_command(agents: object) -> bool:
    listed = agents if isinstance(agents, list) else [agents]
    return any(isinstance(one, str) and parse(one).prefix == EXEC for one in listed)


def _check_settings(stored: dict[str, Any], now: dict[str, Any]) -> None:
    defaults = Config().to_dict()
    now = {name: None for name, value in stored.items() if holds_label(value)} | now
    for name in now.keys() - _FREE_ON_RESUME:
        before = stored.get(
            name, now[name] if name == "encoding" else defaults.get(name, now[name])
        )
        if name == "rules" and as_rules(before) == as_rules(now[name]):
            continue
        if before != now[name] and not _same_code(before, now[name]):
            raise BeziqueError(
                f"the run has {name} {str(before)[:200]}, which --resume cannot change: "
                + f"give {name} again, or " * holds_label(before)
                + "start a new one from its weights with --init"
            )


def _same_code(before: object, now: object) -> bool:
    """Whether one is an object's label, and the other a reference to something of its name."""
    if not (isinstance(before, str) and isinstance(now, str) and holds_label([before, now])):
        return False
    return len({one.strip("<>").rpartition(":")[2] for one in (before, now)}) == 1
