"""The whole fingerprint of what a user names: what it is, what it touches and what it does."""

import contextlib
import io
import itertools
import random
import sys
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np

import bezique_env as bz
from agents._support.protocol.client import ProgramAgent, digest_of_play
from agents._support.references.fingerprint import MOVES, PYTHON, UNKNOWN, Fingerprint, digest
from agents._support.references.observing import Observation
from agents._support.references.ownership import is_users_module
from agents._support.references.probes import probe_of
from agents._support.references.reference import Reference
from agents._support.references.snapshot import Snapshot
from agents._support.references.spec import EXEC
from agents._support.runtime.process import Limits
from agents.language import witnessed_by
from agents.loading import load, shipped_class
from bezique_env.agent import BatchedBot, ChoosingAgent, RandomAgent
from bezique_env.game.protocols import LiveModel, supports
from bezique_env.mixture import Mixture

_PATIENT = Limits(60.0, 60.0)
_CARDS_PLAYED, _MOST_TURNS = 64, 200  # by both sides, in one trial of an agent's play
_TRIAL_SEED = 0x7219_0000_0000_0000  # of deals that are played nowhere else
_UNREPEATED = "it does not repeat itself in fixed positions"


def agent_reference(given: object) -> Reference:
    """A program that has been loaded is known by its command."""
    reference = Reference.of(given)
    is_program = isinstance(reference.given, ProgramAgent)
    return Reference.of(f"{EXEC}{vars(reference.given)['command']}") if is_program else reference


def is_users(reference: Reference) -> bool:
    """Whether playing an agent runs code that is not this project's or a library's."""
    given = reference.given
    if reference.kind != "object":
        return reference.spec.runs_code
    if type(given) is Mixture:
        return any(is_users(Reference.of(member)) for member in given.members)
    kind = given if isinstance(given, type) else type(given)
    if not issubclass(kind, bz.Agent):
        return not supports(given, LiveModel)
    holds_a_bot = kind is bz.Agent or issubclass(kind, ChoosingAgent | BatchedBot)
    is_shipped = kind.__module__.startswith(("agents.", "bezique_env."))
    return holds_a_bot or not is_shipped or is_users_module(kind.__module__)


def versioned(reference: Reference) -> Fingerprint:
    """What is known of an agent without running it, with the version of what is shipped in it."""
    parts = dict(reference.fingerprint)
    if shipped := reference.spec.versioned_as:
        parts["its version"] = parts.pop("the option version", str(shipped_class(shipped).version))
    elif isinstance(reference.given, bz.Agent):
        parts["its version"] = str(reference.given.version)
    return parts


def agent_fingerprint(given: object, rules: bz.Rules, limits: Limits = _PATIENT) -> Fingerprint:
    """A user's agent is loaded and played for it: Python in this process, a program in its own."""
    reference = agent_reference(given)
    parts = versioned(reference)
    if reference.kind == "program":
        moves = digest_of_play(reference.spec.source, rules, limits)
        return parts | ({MOVES: moves} if moves else {UNKNOWN: _UNREPEATED})
    if not (is_users(reference) or PYTHON in parts):  # as one of ours that holds their function
        return parts
    with contextlib.ExitStack() as stack:
        tried = reference
        if reference.kind == "object":  # the user's own is left as it is
            try:
                tried = Reference.of(stack.enter_context(Snapshot(reference.given).copy()))
            except Exception:
                return parts | {UNKNOWN: "it cannot be copied for a trial of its play"}
        with Observation() as seen:
            parts |= play_of(load(tried), rules)
    return parts | reference.parts_of(seen.touched)


def code_fingerprint(
    reference: Reference, outputs: Callable[[Any], np.ndarray] | None = None
) -> Fingerprint:
    """Of a reward, a network or other code. `outputs` tries it in fixed positions."""
    parts = dict(reference.fingerprint)
    with reference.in_use(), Observation() as seen:
        code = reference.load()
        probe = probe_of(lambda: outputs(code)) if outputs else None
    if probe:  # rounded, since another processor may differ in the last digits
        length, *sums = probe
        parts[MOVES] = digest([f"{length:.4g}", *(f"{one / (length or 1):z.4f}" for one in sums)])
    elif outputs:
        parts[UNKNOWN] = _UNREPEATED
    return parts | reference.parts_of(seen.touched)


def play_of(agent: bz.Agent, rules: bz.Rules, tick: Callable[[], object] = bool) -> Fingerprint:
    """Its moves in a fixed deal against random play. `tick` is called before each turn."""

    def moves() -> str:
        seed_globals(0)
        count = max(_CARDS_PLAYED // len(rules.deck), 1)
        games = bz.GameArray(rules, count, _TRIAL_SEED, episode="deal", illegal="forfeit")
        games.restart()
        seating = (np.arange(count)[:, None] + np.arange(rules.players)) % rules.players > 0
        made: list[object] = []
        try:
            tick()
            agent.reset(0)
            turns = bz.turns(games, [agent, RandomAgent(0)], seating.astype(np.int64))
            for turn in itertools.islice(turns, _MOST_TURNS):
                made.append(turn.actions.tolist())
                tick()
        except (Exception, SystemExit) as error:
            made.append(type(error).__name__)
        return digest(made)

    try:
        with witnessed_by(_NoCalls()), _globals_kept(), contextlib.redirect_stdout(io.StringIO()):
            first, again = moves(), moves()
    except _WouldCall:
        return {UNKNOWN: "it asks a language model, which is not called for a trial"}
    return {MOVES: first} if first == again else {UNKNOWN: _UNREPEATED}


def seed_globals(seed: int) -> None:
    """Users' code often draws on the global generators."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seed)


@contextlib.contextmanager
def _globals_kept() -> Iterator[None]:
    torch = sys.modules.get("torch")
    states = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        with torch.random.fork_rng(devices=[]) if torch else contextlib.nullcontext():
            yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])  # noqa: NPY002


class _WouldCall(BaseException):
    """A call may cost money. This is no `Exception`, so that a bot's own handler lets it pass."""


class _NoCalls:
    def waiting(self) -> NoReturn:
        raise _WouldCall

    def note(self, call: object) -> None:
        """None is ever made."""
