"""Sets up a state from a described position."""

from collections import Counter
from collections.abc import Sequence, Sized
from typing import TypeVar

import numpy as np

from bezique_env.core import kernels
from bezique_env.core.layout import MAX_CARDS, NONE, PLAYING, STATE, Array
from bezique_env.core.spec import spec_of
from bezique_env.errors import BeziqueError, whole_number
from bezique_env.rules import MAX_TARGET, Rules
from bezique_env.rules.actions import ACTIONS, EXCHANGE_SEVEN, FIRST_COMBINATION, PASS, action_id
from bezique_env.rules.cards import CARDS, KINDS, SEVEN, suit_id
from bezique_env.rules.phrases import read_cards

T = TypeVar("T")


def state_from_position(
    rules: Rules,
    hands: Sequence[Sequence[str]],
    stock: Sequence[str],
    turn_up: str | None,
    trump: str | None,
    leader: int,
    scores: Sequence[int] | None,
    declared: Sequence[Sequence[str]] | None,
) -> Array:
    held = [
        read_cards(hand, MAX_CARDS) for hand in _one_each("hands", hands, rules.players, "seat")
    ]
    hidden = read_cards(stock, MAX_CARDS)
    face_up = [] if turn_up is None else read_cards([turn_up], 1)
    _check_cards(rules, held, hidden + face_up)

    states = np.zeros(1, STATE)
    state, specs = states[0], spec_of(rules)
    table = state["table"]
    table["single_deal"], table["phase"] = True, PLAYING
    table["winner"] = table["forfeited_by"] = NONE
    table["leader"] = table["to_move"] = whole_number("leader", leader, 0, rules.players - 1)
    table["dealer"] = (leader - 1) % rules.players
    table["turn_up"] = face_up[0] if face_up else NONE
    table["trump"] = _trump(rules, int(table["turn_up"]), trump)
    table["stock_size"] = len(hidden) + len(face_up)
    for side, score in enumerate(
        () if scores is None else _one_each("scores", scores, rules.sides)
    ):
        table["scores"][side] = whole_number("a score", score, 0, MAX_TARGET)
    for seat, cards in enumerate(held):
        state["hands"][seat] = (sum({1 << card for card in cards}), _counts(cards))
        table["seats"][seat]["hand_size"] = len(cards)
    table["unseen"] = _counts([card for cards in (*held, hidden) for card in cards])
    table["played"] = specs[0]["copies"] - table["unseen"] - _counts(face_up)
    state["next_card"] = len(rules.deck) - len(hidden)
    state["deck"][state["next_card"] : len(rules.deck)] = hidden
    if declared is not None:
        _lay_down(specs, states, _one_each("declared", declared, rules.players, "seat"))
    kernels.resume_position(specs, states)
    return states


def _counts(cards: list[int]) -> Array:
    return np.bincount(np.array(cards, np.int64), minlength=KINDS)


def _one_each(name: str, items: Sequence[T], count: int, owner: str = "side") -> Sequence[T]:
    if isinstance(items, str) or not isinstance(items, Sized) or len(items) != count:
        raise BeziqueError(f"{name} must list one entry a {owner}, {count} in all")
    return items


def _check_cards(rules: Rules, hands: list[list[int]], stock: list[int]) -> None:
    sizes = [len(hand) for hand in hands]
    if len(set(sizes)) > 1 or not 1 <= sizes[0] <= rules.hand_size:
        raise BeziqueError(f"hands must be of one size, 1 to {rules.hand_size}, not {sizes}")
    if len(stock) % rules.players:
        raise BeziqueError(
            f"a stock of {len(stock)}, turn-up included, makes no whole rounds of {rules.players}"
        )
    for card, count in Counter(card for cards in (*hands, stock) for card in cards).items():
        if count > (copies := rules.deck.count(CARDS[card])):
            raise BeziqueError(f"{CARDS[card]} is listed {count} times, but the deck has {copies}")


def _trump(rules: Rules, turn_up: int, trump: str | None) -> int:
    if turn_up == NONE:
        return NONE if trump is None else suit_id(trump)
    if rules.trumps != "turn_up":
        raise BeziqueError(f"{rules.name} has no turn-up: give trump= instead")
    if trump is not None and suit_id(trump) != turn_up // 8:
        raise BeziqueError(f"the turn-up {CARDS[turn_up]} is not of the trump suit {trump}")
    return turn_up // 8


def _lay_down(specs: Array, states: Array, declared: Sequence[Sequence[str]]) -> None:
    for seat, names in enumerate(declared):
        for action in map(action_id, [names] if isinstance(names, str) else names):
            if action == EXCHANGE_SEVEN:
                _note_exchange(specs, states, seat)
            elif action != PASS and (
                action < FIRST_COMBINATION
                or not kernels.declare_unscored(specs, states, seat, action)
            ):
                raise BeziqueError(f"seat {seat}'s hand cannot have declared {ACTIONS[action]}")


def _note_exchange(specs: Array, states: Array, seat: int) -> None:
    """A seven still in the hand is taken to be the one that was taken up, so it has scored."""
    turn_up = int(states[0]["table"]["turn_up"])
    if turn_up != NONE and turn_up % 8 != SEVEN:
        raise BeziqueError(f"a seven was exchanged, so the turn-up cannot be {CARDS[turn_up]}")
    kernels.declare_unscored(specs, states, seat, EXCHANGE_SEVEN)
