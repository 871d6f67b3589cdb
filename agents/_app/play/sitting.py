"""`Sitting`: one game between a person and an agent, which takes every other seat."""

from collections.abc import Callable
from dataclasses import asdict, replace

import agents
from agents._app.play.saved_game import NOTE, Seating, seating_of
from agents._support.identity import agent_fingerprint, versioned
from agents._support.references.fingerprint import what_changed
from agents._support.references.observing import completed
from agents._support.references.reference import Reference
from agents.analysis.judge import Price, ranking
from bezique_env import ACTIONS, Agent, BeziqueError, IllegalAction, Rules, View, action_id
from bezique_env.batch.rollout import player_seed
from bezique_env.game.refusals import refusal
from bezique_env.records import Record
from bezique_env.render.story import Frame, narrate
from bezique_env.render.writing import Spelling


def agent_seed(seed: int | None) -> int | None:
    """A seed for an agent that follows from the shuffle's, but does not lead back to it."""
    return None if seed is None else player_seed(seed, 0)


def seated(seating: Seating, rules: Rules, latest: Seating | None = None) -> tuple[Seating, Agent]:
    """Load the opponent, and note in the seating what it is now.

    A trial of its play takes time, so `latest` is trusted while none of its files has changed.
    """
    reference, known = Reference.of(seating.agent), latest and latest.fingerprint
    fingerprint = None
    if known and not what_changed(known, known | completed(versioned(reference), known)):
        fingerprint = known
    elif reference.kind != "name":
        fingerprint = agent_fingerprint(reference, rules)
    agent = agents.load(reference, seed=agent_seed(seating.seed))
    version = agent.version if type(agent.version) is int else None
    return replace(seating, agent_version=version, fingerprint=fingerprint), agent


def _change(before: Seating, now: Seating) -> str | None:
    if before.fingerprint and now.fingerprint:
        return what_changed(before.fingerprint, completed(now.fingerprint, before.fingerprint))
    if before.agent != now.agent:
        return f"it was {before.agent}, and is now {now.agent}"
    if before.agent_version not in (None, now.agent_version):
        return f"its version was {before.agent_version}, and is now {now.agent_version}"
    return None


class Sitting:
    """Goes on from where `start` ends. `keep` is given the game's record after every change."""

    def __init__(
        self,
        start: Record,
        seating: Seating,
        name: str,
        agent: Agent,
        keep: Callable[[Record], None],
    ) -> None:
        agent.check_rules(start.rules)
        self.seating, saved = seating, seating_of(start, "the game")
        self.change = saved and _change(saved, self.seating)  # of the opponent, since it was saved
        if self.change:
            self.seating = replace(self.seating, changed_at=len(start.actions))
        self.seat, self.agent, self.keep = seating.seat, agent, keep
        self.players = [agent.name] * start.rules.players
        self.players[self.seat] = name
        self.turn = 0  # the person's moves; a count of everybody's would betray a private `pass`
        self._moves = 0
        self._seen: list[Frame] = []  # since the start of the deal in which the person last moved
        self._last = 0  # where that move is among them
        for game, action in start.walk(seating.seed):
            self.game = game
            if action:
                self._note(Frame(game.copy(), action))
                if game.to_move != self.seat and getattr(agent, "recurrent", False):
                    agent.act(game.view(game.to_move).as_batch())  # to rebuild its memory

    @property
    def view(self) -> View:
        return self.game.view(self.seat)

    def record(self) -> Record:
        return Record.from_game(self.game, self.players, {NOTE: asdict(self.seating)})

    def play(self, action: str, spell: Spelling) -> None:
        """Make the person's move, or raise `IllegalAction` in words for them."""
        number = action_id(action)
        if ACTIONS[number] not in self.view.legal:
            raise IllegalAction(refusal(self.view, number, spell, you=True))
        self._move(ACTIONS[number])

    def let_agent_play(self) -> None:
        """Play on until the person is to move. Show nothing meanwhile: it may be a `pass`."""
        while not self.game.over and self.game.to_move != self.seat:
            view = self.game.view(self.game.to_move)
            try:
                self._move(ACTIONS[action_id(self.agent.choose(view))])
            except IllegalAction as error:
                raise BeziqueError(f"{self.agent.name} cannot go on: {error}") from None

    def hint(self) -> list[Price]:
        """What each legal move gives up and why, the best first. The record notes it."""
        prices = ranking(self.view)
        if self._moves not in self.seating.hints:
            self.seating = replace(self.seating, hints=(*self.seating.hints, self._moves))
            self.keep(self.record())
        return prices

    def news(self, names: list[str], spell: Spelling) -> list[Frame]:
        """What the person has seen from their last move on, ending with the table as it is."""
        steps = [*self._seen[self._last :], Frame(self.game, None)]
        frames = list(narrate(steps, names, self.seat, spell))
        return frames[1:] if self.turn else frames

    def story(self, names: list[str], spell: Spelling) -> list[Frame]:
        """The `news`, after all that came before it in the same deal."""
        return list(narrate([*self._seen, Frame(self.game, None)], names, self.seat, spell))

    def _move(self, action: str) -> None:
        before = Frame(self.game.copy(), action)
        self.game.play(action)
        self._note(before)
        self.keep(self.record())

    def _note(self, move: Frame) -> None:
        if move.game.to_move == self.seat:
            deal = move.game.deal_number
            if self._seen and self._seen[0].game.deal_number != deal:
                self._seen = [one for one in self._seen if one.game.deal_number == deal]
            self.turn, self._last = self.turn + 1, len(self._seen)
        self._moves += 1
        self._seen.append(move)
