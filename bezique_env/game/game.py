"""`Game`: one game, with the referee's sight."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, SupportsIndex

import numpy as np

from bezique_env.compiler.memory import empty_records
from bezique_env.core import kernels
from bezique_env.core.layout import OVER, STATE, VIEW, Array
from bezique_env.core.rng import seed_key
from bezique_env.core.spec import spec_of
from bezique_env.errors import BeziqueError, IllegalAction, one_of
from bezique_env.fixed import Fixed
from bezique_env.game.position import state_from_position
from bezique_env.game.refusals import refusal
from bezique_env.game.rewards import REWARDS, RewardLike, Transition, shaped
from bezique_env.game.table import Table
from bezique_env.game.view import Origin, View, Views, is_array_of
from bezique_env.observations import privileged
from bezique_env.rules import Rules, RulesLike, as_rules
from bezique_env.rules.actions import ACTION_COUNT, ACTIONS, action_id, action_names
from bezique_env.rules.cards import CARDS, card_id, card_ids, counted_names

EPISODES = ("match", "deal")
DRAWS = ("order", "seat")
ILLEGAL_MODES = ("raise", "penalize", "forfeit")  # in the order of the kernels' constants
_FINED = 1 << 7
_LOGGED = [bytes([move]) for move in range(256)]
# A game moves by the kernel of many games, since a kernel of its own would double the compiling.
_ONLY_ROW, _UNREAD = np.zeros(1, np.int64), np.empty(1, np.bool_)
_ONLY_ACTION = [np.array([action], np.int64) for action in range(ACTION_COUNT)]


class Log(NamedTuple):
    """All that it takes to play a game again."""

    dealer: int  # of the first deal
    decks: tuple[tuple[str, ...], ...]  # one a deal, in the order dealt and drawn
    actions: tuple[str, ...]
    fined: frozenset[int]  # indices of the actions that were illegal


class _Past(NamedTuple):
    """The log as it grows. Nothing in it changes, so copies of a game share it."""

    dealer: int
    deals: tuple[tuple[bytes, bytes], ...] = ()  # each finished deal's deck and moves
    moves: bytes = b""  # this deal's action ids, with _FINED where illegal


class Game(Table):
    """A match or a single deal. `game.view(seat)` is what a player may see of it.

    Args:
        rules: a `Rules`, a preset's name or a rules file.
        seed: fixes every shuffle and the first dealer.
        episode: `match` or `deal`.
        draw: `order` draws from the top of the stock. With `seat`, each seat's draws are fixed
            whoever wins the tricks. With `outside` nothing is shuffled: whenever `phase` is
            `deal` or `draw`, the game waits for `supply`.
        deck: the first shuffle: each hand in full from the dealer's left, then the turn-up, then
            the stock from the top.
        dealer: the first dealer's seat.

    `specs` and `states` are the rules and the whole game as compiled code reads them.
    """

    rules: Fixed[Rules] = Fixed()
    _past: _Past | None  # None for a game that did not start from a deal
    _decks_to_come: tuple[bytes, ...]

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
        self._adopt(as_rules(rules), np.ndarray(1, STATE, bytearray(STATE.itemsize)))
        draw = one_of("draw", draw, (*DRAWS, "outside"))
        self._table["single_deal"] = one_of("episode", episode, EPISODES) == "deal"
        self._state["draw_by_seat"] = draw == "seat"
        self._state["outside_draws"] = draw == "outside"
        kernels.seed_streams(self.states, seed_key(seed), 0)
        self.restart(deck, dealer)

    @classmethod
    def from_decks(
        cls,
        rules: RulesLike,
        decks: Sequence[Sequence[str]],
        seed: int | None = None,
        *,
        episode: str = "match",
        dealer: int | None = None,
    ) -> Game:
        """A game whose first deals have the shuffles `decks`. `seed` shuffles any later ones."""
        game = cls(rules, seed, episode=episode, deck=decks[0] if decks else None, dealer=dealer)
        game._decks_to_come = tuple(checked_deck(game.rules, deck) for deck in decks[1:])
        return game

    @classmethod
    def from_states(cls, rules: Rules, states: Array) -> Game:
        """The game in an array of one state, as compiled code made it. The array is not copied."""
        if not is_array_of(states, STATE) or len(states) != 1:
            raise BeziqueError("states must be an array of one state, such as a game's `states`")
        if not states.flags.carray:  # a kernel could not write to it
            states = np.frombuffer(bytearray(states.tobytes()), STATE)
        game = object.__new__(cls)
        game._adopt(rules := as_rules(rules), states)
        untouched = game._table["event_count"] == 0 and game.deal_number == 0
        if untouched and sorted(game._deck()) == card_ids(rules.deck):
            game._past = _Past(game.dealer)
        return game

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
        return cls.from_states(rules, states)

    # A loop reads these two at each move, and an array gives a field faster than a record does.

    @property
    def to_move(self) -> int:
        """The seat that must decide."""
        return self.states["table"]["to_move"].item()

    @property
    def over(self) -> bool:
        """Whether the episode has ended."""
        return self.states["table"]["phase"].item() == OVER

    def hand(self, seat: int) -> list[str]:
        """A seat's cards, sorted, face-up ones included."""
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
        kernels.read_results(self.specs, self.states, scores, margins, winner)
        return margins[0].tolist()

    @property
    def log(self) -> Log | None:
        """The decks and moves so far. None for a game that did not start from a deal."""
        if self._past is None:
            return None
        deals = (*self._past.deals, (self._deck(), self._past.moves))
        moves = b"".join(moves for _, moves in deals)
        return Log(
            self._past.dealer,
            tuple(tuple(CARDS[card] for card in deck) for deck, _ in deals),
            tuple(ACTIONS[move % _FINED] for move in moves),
            frozenset(index for index, move in enumerate(moves) if move >= _FINED),
        )

    def rewards(self, reward: str = "points") -> list[float]:
        """Each seat's total so far of the reward `points` or `win`."""
        by_points = one_of("reward", reward, REWARDS) == "points"
        totals = np.empty((1, self.rules.players))
        kernels.read_rewards(self.specs, self.states, _ONLY_ROW, by_points, totals)
        return totals[0].tolist()

    def legal(self) -> list[str]:
        """The names of the mover's legal actions."""
        return action_names(self.states["legal"].item())

    def play(self, action: str | SupportsIndex) -> None:
        """Make a move, or raise `IllegalAction` and change nothing."""
        self._move(action_id(action), kernels.RAISE, False)

    def play_or_fine(self, action: str | SupportsIndex) -> bool:
        """Make a move; if it is illegal, fine the mover, move for it, and return True."""
        return self.step(action, illegal="penalize")[1]

    def step(
        self, action: str | SupportsIndex, reward: RewardLike = "win", illegal: str = "raise"
    ) -> tuple[list[float], bool]:
        """Make a move, and return each seat's reward for it and whether it was illegal.

        Args:
            action: a name or an id.
            reward: `win`, `points`, or a function of a `Transition`.
            illegal: `raise`, `penalize` or `forfeit`.
        """
        number = action_id(action)
        on_illegal = ILLEGAL_MODES.index(one_of("illegal", illegal, ILLEGAL_MODES))
        if not callable(reward):
            by_points = one_of("reward", reward, REWARDS) == "points"
            rewards, was_illegal = self._move(number, on_illegal, by_points)
            return rewards.tolist()[0], was_illegal
        seat = self.to_move
        before = self.view(seat).as_batch()
        points, was_illegal = self._move(number, on_illegal, True)
        after, win = self.view(seat).as_batch(), np.array([self.rewards("win")])
        done = np.array([self.over])
        move = Transition(before, np.array([number]), after, after.seats, done, points, win)
        return shaped(reward, move)[0].tolist(), was_illegal

    def restart(self, deck: Sequence[str] | None = None, dealer: int | None = None) -> None:
        """Begin the next episode of this game's seed. `deck` and `dealer` are as for `Game`."""
        decks = () if deck is None else (checked_deck(self.rules, deck),)
        dealer = None if dealer is None else self._seat(dealer)
        kernels.start_episodes(self.specs, self.states, _ONLY_ROW, False)
        if dealer is not None:
            self._table["dealer"] = dealer
        self._origin, self._past, self._decks_to_come = Origin(), _Past(self.dealer), decks
        self._deal()

    def forfeit(self, seat: int) -> None:
        """End the game against a seat."""
        if self.over:
            raise IllegalAction("the game is over")
        kernels.forfeit_seat(self.specs, self.states, 0, self._seat(seat))

    def supply(self, card: str) -> None:
        """Under `draw="outside"`, name the next card to be dealt or drawn: any in `stock`."""
        number = card_id(card)
        if self.phase not in ("deal", "draw"):
            raise IllegalAction("no card is due now")
        if number not in self._state["deck"][self._state["next_card"] : len(self.rules.deck)]:
            raise IllegalAction(f"no {CARDS[number]} is left in the stock")
        kernels.supply_card(self.specs, self.states, number)

    def view(self, seat: int) -> View:
        """A copy of what a seat can see now."""
        records, (rows, episodes) = empty_records(1, VIEW), np.zeros((2, 1), np.int64)
        kernels.view_one(self.states, self._seat(seat), records)
        return View(Views(self.rules, self.specs, records, self._origin, rows, episodes))

    def state(self, seat: int = 0) -> Array:
        """The whole state, hidden cards included, relative to a seat. For critics only."""
        out = np.empty((1, privileged.state_encoding(self.rules).size), np.int8)
        privileged.encode_states(self.specs, self.states, np.array([self._seat(seat)]), out)
        return out[0]

    def copy(self, episode: str | None = None) -> Game:
        """A twin that plays on by itself. With `episode="deal"` it stops when this deal ends."""
        twin = object.__new__(type(self))
        states = np.frombuffer(bytearray(self.states.tobytes()), STATE)  # NumPy's fastest copy
        twin._adopt(self.rules, states, self.specs)
        twin._past, twin._decks_to_come = self._past, self._decks_to_come
        if episode is not None and one_of("episode", episode, EPISODES) != self.episode:
            twin._table["single_deal"] = not self._table["single_deal"]
            twin._past = None if self.deal_number or self.over else self._past
        return twin

    __copy__ = copy

    def __deepcopy__(self, memo: dict[int, object]) -> Game:
        return self.copy()

    def __getstate__(self) -> tuple[Rules, bytes, tuple[bytes, ...], _Past | None]:
        return self.rules, self.states.tobytes(), self._decks_to_come, self._past

    def __setstate__(self, saved: tuple[Rules, bytes, tuple[bytes, ...], _Past | None]) -> None:
        self._adopt(saved[0], np.frombuffer(bytearray(saved[1]), STATE))
        self._decks_to_come, self._past = saved[2:]

    def __repr__(self) -> str:
        turn = "over" if self.over else f"seat {self.to_move} to {self.phase}"
        return f"<Game {self.rules.name}, {turn}, scores {self.scores}>"

    def _adopt(self, rules: Rules, states: Array, specs: Array | None = None) -> None:
        self.rules = rules
        self.specs = spec_of(rules) if specs is None else specs
        self.states, self._state = states, states[0]
        self._table = self._state["table"]
        self._origin = Origin()
        self._past, self._decks_to_come = None, ()

    def _deck(self) -> bytes:
        return self._state["deck"][: len(self.rules.deck)].tobytes()

    def _deal(self) -> None:
        shuffled = not self._decks_to_come
        if not shuffled:
            self._state["deck"][: len(self.rules.deck)] = list(self._decks_to_come[0])
            self._decks_to_come = self._decks_to_come[1:]
        kernels.deal_one(self.specs, self.states, shuffled)

    def _move(self, action: int, on_illegal: int, by_points: bool) -> tuple[Array, bool]:
        """Move under one of the kernels' modes. Returns the rewards, and if it was illegal."""
        legal = self.states["legal"].item()
        is_illegal = not legal >> action & 1
        if is_illegal and (on_illegal == kernels.RAISE or not legal):
            raise IllegalAction(refusal(self.view(self.to_move), action))
        rewards = np.empty((1, self.rules.players))
        deal_is_due = not kernels.advance(
            self.specs,
            self.states,
            _ONLY_ROW,
            _ONLY_ACTION[action],
            on_illegal,
            by_points,
            False,
            rewards,
            _UNREAD,
            _UNREAD,
        )
        if self._past and not (is_illegal and on_illegal == kernels.FORFEIT):
            dealer, deals, moves = self._past
            moves += _LOGGED[action + _FINED * is_illegal]
            if deal_is_due:
                deals, moves = (*deals, (self._deck(), moves)), b""
            self._past = tuple.__new__(_Past, (dealer, deals, moves))  # spares a call in Python
        if deal_is_due:
            self._deal()
            kernels.pay_one(self.specs, self.states, by_points, rewards)
        return rewards, is_illegal


def checked_deck(rules: Rules, deck: Sequence[str]) -> bytes:
    """The ids of a shuffle, if it holds exactly the cards of these rules."""
    cards = card_ids(deck)
    if bytes(sorted(cards)) == spec_of(rules)["sorted_deck"][0, : len(rules.deck)].tobytes():
        return bytes(cards)
    given, due = Counter(CARDS[card] for card in cards), Counter(rules.deck)
    name = next(name for name in given | due if given[name] != due[name])
    raise BeziqueError(
        f"the deck must be the {len(rules.deck)} cards of {rules.name}: "
        f"it has {given[name]} {name}, not {due[name]}"
    )
