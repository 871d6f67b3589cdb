"""`Game`: one game, with the referee's sight."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, SupportsIndex

import numpy as np

from bezique_env.core import kernels
from bezique_env.core.layout import NONE, STATE, VIEW, Array
from bezique_env.core.rng import seed_key
from bezique_env.core.spec import spec_of
from bezique_env.errors import BeziqueError, IllegalAction, one_of
from bezique_env.game.position import state_from_position
from bezique_env.game.refusals import refusal
from bezique_env.game.table import Table
from bezique_env.game.view import Origin, View, Views
from bezique_env.observations import privileged
from bezique_env.rules import Rules, RulesLike, as_rules
from bezique_env.rules.actions import action_id, action_names
from bezique_env.rules.cards import CARDS, card_id, card_ids, counted_names

EPISODES = ("match", "deal")
DRAWS = ("order", "seat")
_ONLY_ROW = np.zeros(1, np.int64)


@dataclass
class Log:
    """What a record needs beyond the state."""

    first_dealer: int
    decks: list[bytes] = field(default_factory=list)  # of the finished deals, in the order drawn
    moves: list[tuple[int, bool]] = field(default_factory=list)  # action id, and whether fined


class Game(Table):
    """A match or a single deal. `game.view(seat)` is what a player may see of it.

    `deck` fixes the first shuffle: each hand in full from the dealer's left, then the turn-up,
    then the stock from the top. With `draw="outside"` nothing is shuffled: whenever `phase` is
    `deal` or `draw`, the game waits for `supply`.
    """

    _log: Log | None  # None for a game that did not start from a deal

    def __init__(
        self,
        rules: RulesLike = "two_player",
        seed: int | None = None,
        *,
        episode: str = "match",
        draw: str = "order",
        deck: Sequence[str] | None = None,
        dealer: int | None = None,
    ) -> None:
        self._adopt(as_rules(rules), np.zeros(1, STATE))
        draw = one_of("draw", draw, (*DRAWS, "outside"))
        self._table["single_deal"] = one_of("episode", episode, EPISODES) == "deal"
        self._state["draw_by_seat"], self._state["outside_draws"] = (
            draw == "seat",
            draw == "outside",
        )
        self._planned_decks = [] if deck is None else [checked_deck(self.rules, deck)]
        kernels.seed_streams(self._states, seed_key(seed), 0)
        self._start_episode(None if dealer is None else self._seat(dealer))

    @classmethod
    def from_position(
        cls,
        rules: RulesLike,
        hands: Sequence[Sequence[str]],
        stock: Sequence[str] = (),
        turn_up: str | None = None,
        trump: str | None = None,
        leader: int = 0,
        scores: Sequence[int] | None = None,
        declared: Sequence[Sequence[str]] | None = None,
    ) -> Game:
        """One deal from the start of a trick. Cards that are not listed count as played."""
        rules = as_rules(rules)
        states = state_from_position(rules, hands, stock, turn_up, trump, leader, scores, declared)
        return cls._from_state(rules, states)

    def hand(self, seat: int) -> list[str]:
        return counted_names(self._state["hands"][self._seat(seat)]["count"])

    @property
    def stock(self) -> list[str]:
        """The hidden stock from the top, without the turn-up."""
        cards = self._state["deck"][self._state["next_card"] : len(self.rules.deck)]
        return [CARDS[card] for card in cards]

    @property
    def margins(self) -> list[float]:
        """Each side's lead over the mean of the others; at the end, any settlement or forfeit."""
        margins = np.empty((1, self.rules.sides))
        scores, winner = np.empty(margins.shape, np.int64), np.empty(1, np.int64)
        kernels.read_results(self._specs, self._states, scores, margins, winner)
        return margins[0].tolist()

    @property
    def forfeited_by(self) -> int | None:
        """The side that forfeited the game, if one did."""
        side = int(self._table["forfeited_by"])
        return None if side == NONE else side

    def legal(self) -> list[str]:
        return action_names(int(self._state["legal"]))

    def play(self, action: str | SupportsIndex) -> None:
        """Make a move, or raise `IllegalAction` and change nothing."""
        self._move(action_id(action), kernels.RAISE)

    def play_or_fine(self, action: str | SupportsIndex) -> bool:
        """Make a move; if it is illegal, fine the mover, move for it, and return True."""
        return self._move(action_id(action), kernels.PENALIZE)

    def forfeit(self, seat: int) -> None:
        """End the game against a seat."""
        if self.over:
            raise IllegalAction("the game is over")
        kernels.forfeit_seat(self._specs, self._states, 0, self._seat(seat))

    def supply(self, card: str) -> None:
        """Under `draw="outside"`, name the next card to be dealt or drawn: any in `stock`."""
        number = card_id(card)
        if self.phase not in ("deal", "draw"):
            raise IllegalAction("no card is due now")
        if number not in self._state["deck"][self._state["next_card"] : len(self.rules.deck)]:
            raise IllegalAction(f"no {CARDS[number]} is left in the stock")
        kernels.supply_card(self._specs, self._states, number)

    def view(self, seat: int) -> View:
        records = np.empty(1, VIEW)
        kernels.view_one(self._states, self._seat(seat), records)
        return View(Views(self.rules, self._specs, records, self._origin, _ONLY_ROW, _ONLY_ROW))

    def state(self, seat: int = 0) -> Array:
        """The whole state, hidden cards included, relative to a seat. For critics only."""
        out = np.empty((1, privileged.state_encoding(self.rules).size), np.int8)
        privileged.encode_states(self._specs, self._states, np.array([self._seat(seat)]), out)
        return out[0]

    def copy(self) -> Game:
        twin = object.__new__(type(self))
        states = np.frombuffer(bytearray(self._states.tobytes()), STATE)  # NumPy's fastest copy
        twin._adopt(self.rules, states, self._specs)
        twin._planned_decks = list(self._planned_decks)
        if log := self._log:
            twin._log = Log(log.first_dealer, list(log.decks), list(log.moves))
        return twin

    __copy__ = copy

    def __deepcopy__(self, memo: dict[int, Any]) -> Game:
        return self.copy()

    def __getstate__(self) -> tuple[Any, ...]:
        return self.rules, self._states.tobytes(), self._planned_decks, self._log

    def __setstate__(self, saved: tuple[Any, ...]) -> None:
        self._adopt(saved[0], np.frombuffer(bytearray(saved[1]), STATE))
        self._planned_decks, self._log = saved[2:]

    def __repr__(self) -> str:
        turn = "over" if self.over else f"seat {self.to_move} to {self.phase}"
        return f"<Game {self.rules.name}, {turn}, scores {self.scores}>"

    # The rest is for this package's environments, batches and records.

    @classmethod
    def _from_state(cls, rules: Rules, states: Array) -> Game:
        game = object.__new__(cls)
        game._adopt(rules, states)
        untouched = game._table["event_count"] == 0 and game.deal_number == 0
        if untouched and sorted(game._deck()) == card_ids(rules.deck):
            game._log = Log(game.dealer)
        return game

    def _adopt(self, rules: Rules, states: Array, specs: Array | None = None) -> None:
        self.rules = rules
        self._specs = spec_of(rules) if specs is None else specs
        self._states, self._state = states, states[0]
        self._table = self._state["table"]
        self._origin = Origin()
        self._planned_decks = []
        self._log = None

    def _start_episode(self, dealer: int | None = None) -> None:
        """Begin the next episode of this game's random stream."""
        kernels.start_episodes(self._specs, self._states, _ONLY_ROW, False)
        if dealer is not None:
            self._table["dealer"] = dealer
        self._origin, self._log = Origin(), Log(self.dealer)
        self._deal()

    def _deck(self) -> bytes:
        return self._state["deck"][: len(self.rules.deck)].tobytes()

    def _deal(self) -> None:
        shuffled = not self._planned_decks
        if not shuffled:
            self._state["deck"][: len(self.rules.deck)] = list(self._planned_decks.pop(0))
        kernels.deal_one(self._specs, self._states, shuffled)

    def _move(self, action: int, on_illegal: int) -> bool:
        """Move under one of the kernels' three modes, and tell whether the action was illegal."""
        legal = int(self._state["legal"])
        is_illegal = not legal >> action & 1
        if is_illegal and (on_illegal == kernels.RAISE or not legal):
            raise IllegalAction(refusal(self.view(self.to_move), action))
        deal_is_due = kernels.move_one(self._specs, self._states, action, on_illegal)
        if self._log and not (is_illegal and on_illegal == kernels.FORFEIT):
            self._log.moves.append((action, is_illegal))
            if deal_is_due:
                self._log.decks.append(self._deck())
        if deal_is_due:
            self._deal()
        return is_illegal

    def _collect_rewards(self, by_points: bool) -> list[float]:
        """What each seat has earned since the last call, which is made once after each move."""
        rewards = np.empty((1, self.rules.players))
        kernels.pay_one(self._specs, self._states, by_points, rewards)
        return rewards[0].tolist()


def checked_deck(rules: Rules, deck: Sequence[str]) -> bytes:
    cards = card_ids(deck)
    given, due = Counter(CARDS[card] for card in cards), Counter(rules.deck)
    for name in given | due:
        if given[name] != due[name]:
            raise BeziqueError(
                f"the deck must be the {len(rules.deck)} cards of {rules.name}: "
                f"it has {given[name]} {name}, not {due[name]}"
            )
    return bytes(cards)
