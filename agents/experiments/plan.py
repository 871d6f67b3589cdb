"""A plan: its tables, checked, and multiplied out into arms."""

import itertools
import math
import os
import tomllib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from numbers import Real
from typing import Any, NamedTuple

from agents._support.references.fingerprint import Fingerprint, digest
from agents._support.references.labels import label, short_name
from agents._support.references.observing import Observation
from agents._support.references.ownership import described
from agents._support.references.reference import Reference
from agents._support.references.snapshot import Snapshot
from agents.arena.blocks import EXPERIMENT_DEALS
from agents.experiments.measures import (
    FIELD,
    Against,
    Exploitability,
    Measure,
    OwnMeasure,
    function_of,
)
from agents.policy.agent import checked_temperature
from agents.policy.pretrained import LATEST
from agents.training.config import Config, flattened, is_schedule, overridden
from agents.training.named_parts import (
    TOUCHED,
    fingerprints_of,
    fingerprints_of_arguments,
    other_parts,
    with_references,
)
from bezique_env import BeziqueError, Rules
from bezique_env.errors import MissingExtra, did_you_mean, one_of, whole_number
from bezique_env.files import read_text
from bezique_env.rules import as_rules

VERSION = 1
MOST_RUNS = 10_000
MOST_DEALS = 10_000_000
LONGEST_NAME = 200
_LARGEST_FILE = 2_000_000  # bytes, which is room for as many arms as there may be runs
TENTHS = tuple(range(1, 11))  # of the budget: the trainer keeps a checkpoint at each
DEFAULTS: dict[str, Any] = {"quiet": True, "eval_deals": 0}  # unlike the trainer's
_GROUP_KEYS = ("train", "grid", "arms", "evaluate")
_EVALUATE_KEYS = (
    *("against", "deals", "curve_deals", "seed", "episode", "exploitability", "measures"),
    *("checkpoints", "temperature", "rules", "partner"),
)
_RESERVED = {
    "seed": "give seeds at the top of the plan",
    "seeds": "it goes at the top of the plan, above the first table",
    "out": "the experiment names each run's folder",
    "resume": "an experiment always resumes",
}
Table = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Arm:
    """One way to train, and how its checkpoints are measured."""

    group: str  # arms are compared within a group; "" in a plan with none
    name: str
    settings: Snapshot[Table]  # for `agents.train`; each run gets an untouched copy
    stated: tuple[str, ...]  # the names of those that the plan gives
    varied: dict[str, str]  # its place in the grid
    identity: Table  # every setting of the trainer, as JSON
    fingerprints: dict[str, Fingerprint]  # of what those settings name
    evaluation: Table  # the plan's `evaluate`, as JSON
    rules: Rules  # those under which it is measured
    temperature: float
    tenths: tuple[int, ...]
    measures: dict[str, Measure]  # by a hash of all that their figures depend on
    curve_measures: dict[str, Measure]  # the same, for the checkpoints before the last

    @property
    def label(self) -> str:
        return f"{self.group}: {self.name}" if self.group else self.name

    def measures_at(self, tenth: int) -> dict[str, Measure]:
        return self.measures if tenth == TENTHS[-1] else self.curve_measures


@dataclass(frozen=True)
class ExperimentPlan:
    seeds: tuple[int, ...]
    arms: tuple[Arm, ...]


@dataclass(frozen=True)
class Basis:
    """What a folder fixes as it is made, so that an experiment goes on as it began."""

    defaults: Table = field(default_factory=dict)  # of the trainer, where they are not today's
    first_seed: int = EXPERIMENT_DEALS  # to which the `seed` of `evaluate` is added
    sealed: bool = True  # whether a user's opponent has a copy for each seat
    pretrained: int = LATEST  # the version of it, and of `champion`, that measures
    temperatures: dict[str, float] = field(default_factory=dict)  # as benchmark entries stated them


class BenchmarkSeed(int):
    """As the `seed` of `evaluate`, it names a benchmark task's deals, which no number does."""

    @property
    def deals(self) -> int:
        return 0xE7A1_0000_0000 + self


class _Draft(NamedTuple):
    """An arm whose settings have not been checked."""

    group: str
    name: str
    layers: list[Table]
    varied: dict[str, str]
    evaluate: Table


def read_plan(
    source: str | os.PathLike[str] | Mapping[str, Any],
    basis: Basis | None = None,
    /,
    **changes: Any,
) -> ExperimentPlan:
    """Check a TOML file or a dict of the same shape. `changes` are laid over its tables."""
    basis = basis or Basis()
    if isinstance(source, Mapping):
        return _plan(_merged(_table("the plan", source), changes), basis)
    if not isinstance(source, str | os.PathLike):
        raise BeziqueError(f"a plan is a TOML file's path or a dict, not {source!r}")
    with within(os.fspath(source)):
        try:
            # Text pasted from a web page may have no-break spaces.
            tables = tomllib.loads(read_text(source, most_bytes=_LARGEST_FILE).replace("\xa0", " "))
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise BeziqueError(f"not valid TOML: {error}") from None
        return _plan(_merged(_table("the plan", tables), changes), basis)


def _plan(tables: Table, basis: Basis) -> ExperimentPlan:
    _refuse_unknown(tables, ("version", "seeds", "groups", *_GROUP_KEYS))
    if whole_number("version", tables.pop("version", VERSION), 1, None) > VERSION:
        raise BeziqueError("this plan is in a later format: upgrade bezique to read it")
    if "seeds" not in tables:
        raise BeziqueError(
            "say how many runs each arm gets, as in seeds = 5, above the first table"
        )
    seeds = _seeds(tables.pop("seeds"))
    # Checking an arm builds its network, so all of them are counted first.
    drafts: list[_Draft] = []
    groups = _named("group", tables.pop("groups", {}))
    for group, own in (groups or {"": {}}).items():
        with within(group and f"group {group}"):
            _refuse_unknown(own, _GROUP_KEYS)
            drafts += _drafts(group, tables, own, MOST_RUNS // len(seeds) - len(drafts))
    arms = []
    for draft in drafts:
        with within(draft.group and f"group {draft.group}"), within(f"arm {draft.name}"):
            arms.append(_arm(draft, basis))
    return ExperimentPlan(seeds, tuple(arms))


def _seeds(given: object) -> tuple[int, ...]:
    if not isinstance(given, list | tuple | range):
        return tuple(range(whole_number("seeds", given, 1, MOST_RUNS)))
    whole_number("the number of seeds", len(given), 1, MOST_RUNS)
    seeds = tuple(whole_number("a seed", seed, 0, (1 << 32) - 1) for seed in given)
    if len(set(seeds)) < len(seeds):
        raise BeziqueError("seeds lists a seed twice, which would count one run as two")
    return seeds


def _drafts(group: str, shared: Table, own: Table, room: int) -> list[_Draft]:
    """A setting is taken from the last of: train, the group's, the arm, the group's, the grid."""

    def layers(key: str) -> list[Table]:
        return [_table(key, tables.get(key, {})) for tables in (shared, own)]

    named = [_named("arm", tables.get("arms", {})) for tables in (shared, own)]
    arms: dict[str, _Draft] = {}
    for name in named[0] | named[1] or [""]:
        with within(name and f"arm {name}"):
            changes = [dict(tables.get(name, {})) for tables in named]
            grids = [*layers("grid"), *(_table("grid", one.pop("grid", {})) for one in changes)]
            evaluations = [_table("evaluate", one.pop("evaluate", {})) for one in changes]
            if set().union(*evaluations) - {"temperature"}:
                raise BeziqueError(
                    "an arm's own evaluate may set only temperature, so that arms are measured "
                    "alike: put arms that are measured differently in different groups"
                )
            evaluate = {k: v for one in (*layers("evaluate"), *evaluations) for k, v in one.items()}
            axes = {path: values for grid in grids for path, values in _axes(grid)}
            if math.prod(map(len, axes.values())) > room - len(arms):
                raise BeziqueError(f"an experiment may have at most {MOST_RUNS:,} runs")
        for values in itertools.product(*axes.values()):
            point = dict(zip(axes, values, strict=True))
            varied = {".".join(path): short_name(value) for path, value in point.items()}
            words = [name, *(f"{key}={word}" for key, word in varied.items())]
            full_name = " ".join(filter(None, words)) or "default"
            with within(f"arm {full_name}"):
                if full_name in arms:
                    raise BeziqueError("two arms have this name: is a value in the grid twice?")
                tables = [*layers("train"), *changes, *itertools.starmap(_nested, point.items())]
                arms[full_name] = _Draft(group, full_name, tables, varied, evaluate)
    return list(arms.values())


def _axes(
    grid: Mapping[str, Any], path: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], list[object]]]:
    """Each setting's path and values. `rules.hand_size` may be one key, or tables in tables."""
    for key, values in grid.items():
        inner = (*path, *str(key).split("."))
        if isinstance(values, Mapping):
            yield from _axes(values, inner)
        elif isinstance(values, list | tuple | range) and values:
            whole_number("the number of values in a grid", len(values), 1, MOST_RUNS)
            yield inner, list(values)
        else:
            raise BeziqueError(f"the grid needs a list for {'.'.join(inner)}, not {values!r}")


def _nested(path: tuple[str, ...], value: object) -> Table:
    return {path[0]: _nested(path[1:], value) if path[1:] else value}


def _settings(layers: list[Table]) -> Table:
    """Later layers win. A table of rules with no preset changes the rules so far."""
    settings: Table = {}
    for layer in layers:
        for key, advice in _RESERVED.items():
            if key in layer:
                raise BeziqueError(f"{key} cannot be set here: {advice}")
        changes = dict(layer)
        for key in flattened(changes).keys() - changes.keys() - {"algorithm_args"}:
            settings.pop(key, None)  # this layer sets it under algorithm_args
        if "rules" in changes:
            changes["rules"] = _changed_rules(settings.get("rules", Rules()), changes["rules"])
        changes |= {key: _merged(settings[key], changes[key]) for key in changes.keys() & settings}
        settings = overridden(settings, changes)
    if settings.get("minutes") is None and settings.get("steps") is None:
        raise BeziqueError("give each run a budget: steps or minutes, under [train]")
    return settings


def _changed_rules(rules: Any, given: Any) -> Any:
    """`Rules`; or a list of them, or a function that draws them, as the trainer takes."""
    if isinstance(given, list | tuple):
        return [_changed_rules(rules, one) for one in given]
    if isinstance(given, Mapping) and "preset" not in (table := _table("rules", given)):
        if not isinstance(rules, Rules):
            raise BeziqueError("rules that vary cannot be changed by a table: name a preset in it")
        return as_rules(_merged(rules.to_dict(), table))
    return given if is_schedule(given) else as_rules(given)


def measure_key(rules: Rules, temperature: float, terms: object) -> str:
    """Under which a run's record keeps a measure's figures."""
    settings = {one.name: getattr(rules, one.name) for one in fields(rules)} | {"deck": rules.deck}
    return digest([label(settings), temperature, terms]).removeprefix("#")


def _arm(draft: _Draft, basis: Basis) -> Arm:
    from agents.training import check

    stated, evaluate = _settings(draft.layers), draft.evaluate
    settings = basis.defaults | stated
    config = Config.of(DEFAULTS | settings)
    with within("evaluate"):
        _refuse_unknown(evaluate, _EVALUATE_KEYS)
        rules = as_rules(_changed_rules(config.first_rules, evaluate.get("rules", {})))
        temperature = checked_temperature(evaluate.get("temperature", 0))
        tenths = _tenths(evaluate.get("checkpoints", "all"))

        def keyed(table: Table) -> dict[str, Measure]:
            found = _measures(table, rules, basis)
            return {measure_key(rules, temperature, one.terms): one for one in found}

        measures = curve_measures = keyed(evaluate)
        if "curve_deals" in evaluate:
            fewer = whole_number("curve_deals", evaluate["curve_deals"], 2, MOST_DEALS)
            curve_measures = keyed(evaluate | {"deals": fewer})
    named = vars(with_references(config))
    snapshot = Snapshot({key: named.get(key, value) for key, value in settings.items()})
    with snapshot.copy() as copy:
        fingerprints = fingerprints_of(Config.of(copy)) | fingerprints_of_arguments(Config.of(copy))
        with Observation() as seen:
            # The device and the precision that it picks are those of the machine that trains.
            filled = check(**DEFAULTS | copy | {"device": "cpu"})
        filled = replace(filled, device=config.device, precision=config.precision)
        if touched := other_parts(Config.of(copy), seen.touched, fingerprints):
            fingerprints[TOUCHED] = touched
    return Arm(
        draft.group,
        draft.name,
        snapshot,
        tuple(name for name, value in flattened(label(stated)).items() if value not in (None, {})),
        draft.varied,
        filled.to_dict(),
        fingerprints,
        label({key: value for key, value in evaluate.items() if key != "temperature"}),
        rules,
        temperature,
        tenths,
        measures,
        curve_measures,
    )


def _measures(evaluate: Table, rules: Rules, basis: Basis) -> list[Measure]:
    exact = evaluate.get("exploitability", False)
    if not isinstance(exact, bool):
        raise BeziqueError(f"exploitability must be true or false, not {exact!r}")
    deals = whole_number("deals", evaluate.get("deals", 1000), 2, MOST_DEALS)
    seed = evaluate.get("seed", 0)
    is_tasks = isinstance(seed, BenchmarkSeed)
    seed = seed.deals if is_tasks else basis.first_seed + whole_number("seed", seed, 0, None)
    episode = one_of("episode", evaluate.get("episode", "deal"), ("deal", "match"))
    opponents = evaluate.get("against", [])
    if not isinstance(opponents, Mapping):
        listed = _listed(opponents)
        opponents = {short_name(opponent): opponent for opponent in listed}
        if len(opponents) < len(listed):
            raise BeziqueError("against has two opponents of one name: give a table of names")
    if FIELD in opponents:
        raise BeziqueError(f"{FIELD!r} is the name of all the opponents together")
    partner = Reference.of(evaluate["partner"]) if "partner" in evaluate else None
    if partner and not (rules.teams and opponents):
        raise BeziqueError("a partner needs rules with teams, and opponents under against")
    measures: list[Measure] = [Exploitability(rules)] if exact else []
    terms = rules, deals, seed, episode, basis.sealed, partner, basis.pretrained
    measures += [Against(str(name), Reference.of(one), *terms) for name, one in opponents.items()]
    measures += _own_measures(evaluate.get("measures", []))
    if not measures:
        raise BeziqueError(
            'say what to measure: against = ["heuristic"], exploitability = true, or measures'
        )
    return measures


def _own_measures(given: object) -> list[Measure]:
    """From a table of names, or from a list, in which a second `<lambda>` is `<lambda>#2`."""
    named = given.items() if isinstance(given, Mapping) else ((None, one) for one in _listed(given))
    measures: dict[str, Measure] = {}
    for key, source in named:
        reference = Reference.of(source)
        own = short_name(function_of(reference))
        numbered = (f"{key or own}#{copy}".removesuffix("#1") for copy in itertools.count(1))
        name = next(one for one in numbered if one not in measures)
        measures[name] = OwnMeasure(name, reference)
    return list(measures.values())


def _tenths(given: object) -> tuple[int, ...]:
    if isinstance(given, str):
        return TENTHS if one_of("checkpoints", given, ("all", "last")) == "all" else TENTHS[-1:]
    for share in _listed(given):
        if not (isinstance(share, Real) and any(math.isclose(share, t / 10) for t in TENTHS)):
            raise BeziqueError(
                f'checkpoints must be "all", "last", or shares of the budget from 0.1, 0.2 ... 1, '
                f"not {share!r}"
            )
    return tuple(sorted({TENTHS[-1], *(round(10 * share) for share in _listed(given))}))


def _listed(given: object) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


def _table(name: str, given: object) -> Table:
    """A table with its own keys in standard form: `Learning-Rate` is `learning_rate`."""
    if not isinstance(given, Mapping):
        raise BeziqueError(f"{name} must be a table, not {given!r}")
    table = {}
    for key, value in given.items():
        word = str(key).strip().lower().replace("-", "_").replace(" ", "_")
        if word in table:
            raise BeziqueError(f"{word} is set twice in {name}")
        table[word] = value
    return table


def _named(kind: str, given: object) -> dict[str, Table]:
    """The arms or the groups, by their names as typed."""
    if not isinstance(given, Mapping):
        raise BeziqueError(f"{kind}s must be tables with names, as in [{kind}s.first]")
    for name in given:
        if not (isinstance(name, str) and name.strip() and name.isprintable()):
            raise BeziqueError(f"{name!r} cannot be the name of an arm or a group")
        whole_number("the length of a name", len(name), 1, LONGEST_NAME)
    return {name: _table(f"{kind}s.{name}", table) for name, table in given.items()}


def _merged(base: object, changes: object) -> Any:
    if not (isinstance(base, Mapping) and isinstance(changes, Mapping)):
        return changes
    return {**base, **{key: _merged(base.get(key), value) for key, value in changes.items()}}


def _refuse_unknown(table: Table, known: Collection[str]) -> None:
    for key in table:
        if key not in known:
            raise BeziqueError(f"unknown key {key!r}: {did_you_mean(key, known)}")


@contextmanager
def within(place: str) -> Iterator[None]:
    """Say where in the plan an error arose."""
    try:
        yield
    except BeziqueError as error:
        raise BeziqueError(f"{place}: {error}" if place else str(error)) from error.__cause__
    except MissingExtra:
        raise
    except (Exception, SystemExit) as error:  # of the user's own code
        raise BeziqueError(f"{place}: {described(error)}".lstrip(": ")) from error
