"""A language model as a player: any function from a prompt to an answer."""

from __future__ import annotations

import contextlib
import logging
import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import astuple, dataclass
from numbers import Real
from typing import Any, Protocol

import numpy as np

from agents._support.runtime.process import one_line
from bezique_env import Agent, BeziqueError, IllegalAction, Rules, View, Views, action_id
from bezique_env.agent import as_agent
from bezique_env.core.layout import Array
from bezique_env.errors import whole_number
from bezique_env.game.protocols import AgentLike
from bezique_env.language import describe_rules, describe_view, parse_action

__all__ = ["Call", "CutOff", "LanguageAgent", "ModelError", "Usage", "default_prompt"]

MOST_RETRIES, MOST_AT_ONCE = 100, 1024
_QUOTED = 300  # characters from the end of a refused answer that its retry repeats
_CUT_OFF = "the answer was cut off at the token limit: be briefer"


class ModelError(BeziqueError):
    """The model gave no answer at all. That is not a move, so no game is decided by it."""


class CutOff(str):
    """An answer that the token limit ended. Return it as `CutOff(text)`, and it is asked again."""


@dataclass
class Call:
    """One prompt, its answer, and what came of it.

    Attributes:
        row: The game's row in its batch.
        seat: The seat that was to move.
        attempt: 0 for a decision's first prompt, and 1 or more for a retry.
        prompt: What the model was given.
        answer: What it gave.
        errors: How often the model raised an error before it gave this answer.
        refusal: Why the answer was refused, or None.
        action: The move that was made, or None if a retry follows. After a refusal, it is the
            fallback's move.
    """

    row: int
    seat: int
    attempt: int
    prompt: str
    answer: str
    errors: int = 0
    refusal: str | None = None
    action: str | None = None


@dataclass
class Usage:
    """How much a model was asked, and how often its answers were of no use.

    Attributes:
        decisions: The moves that were put to it. Forced moves are not.
        calls: The prompts that it answered, retries included.
        retries: The prompts that followed a refused answer.
        fallbacks: The decisions that the fallback made for it.
        errors: The errors that it raised, after each of which it was asked again.
        cut_off: The answers that were refused because the token limit ended them.
    """

    decisions: int = 0
    calls: int = 0
    retries: int = 0
    fallbacks: int = 0
    errors: int = 0
    cut_off: int = 0

    @classmethod
    def of(cls, calls: Sequence[Call]) -> Usage:
        """The counts of some calls."""
        retries = sum(call.attempt > 0 for call in calls)
        fallbacks = sum(bool(call.refusal and call.action) for call in calls)
        errors = sum(call.errors for call in calls)
        cut_off = sum(call.refusal == _CUT_OFF for call in calls)
        return cls(len(calls) - retries, len(calls), retries, fallbacks, errors, cut_off)

    def __add__(self, other: Usage) -> Usage:
        return Usage(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))


class Witness(Protocol):
    """Follows every `LanguageAgent` in a context, even one inside another bot."""

    def waiting(self) -> contextlib.AbstractContextManager[None]:
        """Encloses the time that a model takes."""

    def note(self, call: Call) -> None:
        """Takes each call, once its outcome is known."""


_WITNESS: ContextVar[Witness | None] = ContextVar("witness", default=None)


@contextlib.contextmanager
def witnessed_by(witness: Witness) -> Iterator[None]:
    token = _WITNESS.set(witness)
    try:
        yield
    finally:
        _WITNESS.reset(token)


def default_prompt(view: View) -> str:
    """The rules, the position with its legal moves, and how to answer.

    The rules come first and never vary, so a server can cache that part.
    """
    return (
        f"You are playing Bezique. These are the rules.\n\n"
        f"{describe_rules(view.rules, view.episode)}\n\n"
        f"THE POSITION\n{describe_view(view)}\n\n"
        "Choose one of the legal moves. You may reason first. "
        'End with a line that has "Answer:" and your move, and nothing else.'
    )


class LanguageAgent(Agent):
    """Plays by asking a language model. See docs/language.md.

    A forced move is made without asking. An answer that is unreadable, ambiguous or illegal is
    sent back with the reason, and when the retries are used up the fallback moves instead.

    Args:
        model: A function from a prompt to an answer: a `str`, a `CutOff`, or None for an empty one.
        prompt: A function from a view to a prompt.
        retries: How often to ask again after a refused answer.
        fallback: The agent that moves when every answer was refused. `random` adds no skill.
        batch_size: If set, `model` takes a list of at most so many prompts, from different
            games, and returns a list of answers.
        threads: How many calls of `model` may be under way at once.
        waits: The seconds to wait after each error that `model` raises in a row. One more error
            raises `ModelError`.
        keep_transcript: Keep every `Call` in `transcript`.
        name: Its name in results. By default, that of the function.
        seed: Fixes the fallback's choices.
    """

    name = "language_model"

    def __init__(
        self,
        model: Callable[[Any], Any],
        *,
        prompt: Callable[[View], str] = default_prompt,
        retries: int = 2,
        fallback: AgentLike = "random",
        batch_size: int | None = None,
        threads: int = 1,
        waits: Iterable[float] = (1, 5, 20),
        keep_transcript: bool = False,
        name: str | None = None,
        seed: int | None = None,
    ) -> None:
        for what, function in (("model", model), ("prompt", prompt)):
            if not callable(function):
                raise BeziqueError(f"{what} must be a function, not {type(function).__name__}")
        self.model, self.prompt, self.fallback = model, prompt, as_agent(fallback, seed)
        self.retries = whole_number("retries", retries, 0, MOST_RETRIES)
        # These change no move. Private attributes are left out of a fingerprint.
        self._batch_size = (
            None if batch_size is None else whole_number("batch_size", batch_size, 1, MOST_AT_ONCE)
        )
        self._threads = whole_number("threads", threads, 1, MOST_AT_ONCE)
        self._waits, self._keeps = _checked_waits(waits), keep_transcript
        self._usage = Usage()
        self._transcript: list[Call] = []
        own_name = getattr(model, "__name__", "")
        if name or (own_name.isidentifier() and type(self) is LanguageAgent):
            self.name = name or own_name
        super().__init__(seed)

    @property
    def usage(self) -> Usage:
        """This object's counts so far. A tournament may play a copy, and reports its own."""
        return self._usage

    @property
    def transcript(self) -> list[Call]:
        """This object's calls so far, if `keep_transcript` is set."""
        return self._transcript

    def reset(self, seed: int | None = None) -> None:
        """Reseed the fallback. The counts and the transcript stay."""
        super().reset(seed)
        self.fallback.reset(seed)

    def check_rules(self, rules: Rules) -> None:
        """Raise `BeziqueError` if the fallback cannot play under these rules."""
        self.fallback.check_rules(rules)

    def retry_prompt(self, prompt: str, answer: str, reason: str) -> str:
        """The prompt that follows a refused answer. A subclass may word it otherwise."""
        end = answer.strip()
        end = end if len(end) <= _QUOTED else f"...{end[-_QUOTED:]}"
        return (
            f"{prompt}\n\nYou answered: {end}\nThat was refused: {reason}\n"
            'Try again, and end with a line that has only "Answer:" and one legal move.'
        )

    def act(self, views: Views) -> Array:
        """An action id for each view. All the games that await an answer are asked together."""
        mask, seats = views.mask, views.seats
        actions = mask.argmax(axis=1)
        asked = {int(index): views[index] for index in np.flatnonzero(mask.sum(axis=1) > 1)}
        prompts = {index: self.prompt(view) for index, view in asked.items()}
        for attempt in range(self.retries + 1):
            answers = zip(prompts.items(), self._answers([*prompts.values()]), strict=True)
            calls = {
                index: Call(int(views.rows[index]), int(seats[index]), attempt, prompt, *answer)
                for (index, prompt), answer in answers
            }
            prompts = {}
            for index, call in calls.items():
                try:
                    if isinstance(call.answer, CutOff):
                        raise IllegalAction(_CUT_OFF)
                    call.action = parse_action(call.answer, asked[index])
                except IllegalAction as error:
                    call.refusal = str(error)
                    if attempt == self.retries:
                        call.action = self.fallback.choose(asked[index])
                    else:
                        prompts[index] = self.retry_prompt(call.prompt, call.answer, call.refusal)
                if call.action:
                    actions[index] = action_id(call.action)
            self._note([*calls.values()])
        return actions

    def _note(self, calls: list[Call]) -> None:
        self._usage += Usage.of(calls)
        if self._keeps:
            self._transcript += calls
        if witness := _WITNESS.get():
            for call in calls:
                witness.note(call)

    def _answers(self, prompts: list[str]) -> list[tuple[str, int]]:
        """Each prompt's answer, and the number of errors that came before it."""
        if not prompts:
            return []
        size, witness = self._batch_size or 1, _WITNESS.get()
        batches = [prompts[start : start + size] for start in range(0, len(prompts), size)]
        with witness.waiting() if witness else contextlib.nullcontext():
            if self._threads == 1:
                return [answer for batch in batches for answer in self._persevere(batch)]
            pool = ThreadPoolExecutor(self._threads)
            try:
                return [answer for some in pool.map(self._persevere, batches) for answer in some]
            finally:
                pool.shutdown(wait=False, cancel_futures=True)

    def _persevere(self, prompts: list[str]) -> list[tuple[str, int]]:
        """Call the model until it answers. A batch's errors are booked to its first prompt."""
        errors = 0
        while True:
            try:
                given = self.model(prompts) if self._batch_size else [self.model(prompts[0])]
                break
            except Exception as error:
                cause = one_line(f"{type(error).__name__}: {error}")
                if errors == len(self._waits):
                    times = f" {errors + 1} times in a row" if errors else ""
                    raise ModelError(f"the model failed{times}, with {cause}") from error
                message = "%s failed with %s; asking again in %g s"
                logging.getLogger("bezique").warning(message, self.name, cause, self._waits[errors])
                time.sleep(self._waits[errors])
                errors += 1
        if not isinstance(given, list | tuple) or len(given) != len(prompts):
            raise ModelError(f"the model must return a list of {len(prompts)}, one for each prompt")
        given = ["" if answer is None else answer for answer in given]
        for answer in given:
            if not isinstance(answer, str):
                raise ModelError(f"the model must answer with a str, not {type(answer).__name__}")
        return [(answer, errors * (place == 0)) for place, answer in enumerate(given)]


def _checked_waits(waits: Iterable[float]) -> tuple[float, ...]:
    listed = tuple(waits) if isinstance(waits, Iterable) else (math.nan,)
    if not all(isinstance(wait, Real) and 0 <= float(wait) < math.inf for wait in listed):
        raise BeziqueError(f"waits must be a list of seconds, such as [1, 5, 20], not {waits!r}")
    return listed
