"""The forward pass of the network `cards`, written once for both NumPy and torch.

One small network describes each card in the hand, from what the planes say about that card, about
the higher and the lower cards of its suit, and about its rank in the other suits. The descriptions
are summed into a context, and each card is then scored in that context. No input is an estimate:
all are sums of the planes' own counts.
"""

from collections.abc import Callable, Mapping
from functools import cache
from itertools import accumulate
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from bezique_env import BeziqueError
from bezique_env.core.layout import FAMILIES, Array
from bezique_env.observations import planes
from bezique_env.observations.pieces import total_size
from bezique_env.rules import MAX_PLAYERS
from bezique_env.rules.actions import ACTION_COUNT, ACTIONS, FIRST_COMBINATION
from bezique_env.rules.cards import KINDS, RANKS, SUITS, card_id

_SUITS, _RANKS = len(SUITS), len(RANKS)
_BEZIQUE = card_id("QS"), card_id("JD")  # the only cards whose suits the rules single out
# The combinations that name a suit come first, each with its four suits in a row.
_SUITED = (ACTIONS.index("bezique") - FIRST_COMBINATION) // _SUITS
PLAYERS_BY_SIZE = {total_size(planes.pieces(count)): count for count in range(2, MAX_PLAYERS + 1)}


def _relations() -> Array:
    """[32, 32 * 4]: sums a plane over a card, its suit above it and below it, and its rank."""
    suit, rank = np.divmod(np.arange(KINDS), _RANKS)
    same_suit, above = suit[:, None] == suit, rank[:, None] < rank
    same_rank = (rank[:, None] == rank) & ~same_suit
    related = [np.eye(KINDS), same_suit * above / 2, same_suit * above.T / 2, same_rank / 2]
    return np.stack(related, axis=2).reshape(KINDS, -1).astype(np.float32)


def _identities() -> Array:
    """Row `2 * card + is_trump`: its rank, plain or in trumps, and its part in a bezique."""
    card, is_trump = np.divmod(np.arange(2 * KINDS), 2)
    rank = np.eye(2 * _RANKS)[card % _RANKS + _RANKS * is_trump]
    return np.hstack([rank, card[:, None] == _BEZIQUE]).astype(np.float32)


RELATIONS, IDENTITIES = _relations(), _identities()


class Backend(NamedTuple):
    """What differs between NumPy and torch. An array here is either library's."""

    library: ModuleType
    layers: Mapping[str, Callable[[Any], Any]]
    relu: Callable[[Any], Any]
    take: Callable[[Any, Any], Any]  # (array, indices) gives those rows
    add_up: Callable[[Any, Any, int], Any]  # (rows, where each goes, how many sums there are)
    relations: Any = RELATIONS
    identities: Any = IDENTITIES


def players_in(size: int) -> int:
    """The number of players for which `planes` has so many numbers."""
    if size not in PLAYERS_BY_SIZE:
        raise BeziqueError(f"the network cards reads planes, which never has {size} numbers")
    return PLAYERS_BY_SIZE[size]


def layer_sizes(size: int, width: int) -> dict[str, tuple[int, int, bool]]:
    """Each linear layer's inputs and outputs, and whether it has a bias."""
    counts, facts = _read(np, np.zeros((1, size), np.float32))
    read, wide = counts.shape[1], 2 * width
    about_card = read * RELATIONS.shape[1] // KINDS + IDENTITIES.shape[1] + _RANKS
    return {
        "table_in": (read * (2 * _RANKS + len(_BEZIQUE)) + facts.shape[1], width, True),
        "card_in": (about_card, width, False),
        "card_mix": (width, width, True),
        "context_in": (wide, wide, True),
        "context_mix": (wide, wide, True),
        "context_out": (wide, wide, True),
        "card_out": (width, width, False),
        "suit_out": (width, _SUITED, False),
        "declare": (wide, ACTION_COUNT - KINDS - _SUITED * (_SUITS - 1), True),
    }


def logits_and_context(backend: Backend, observations: Any) -> tuple[Any, Any]:
    """The logits [n, 59], and the context [n, 2 * width] from which the value is read."""
    xp, layers, relu, take, add_up, relations, identities = backend
    counts, facts = _read(xp, observations)
    views, read, _ = counts.shape
    by_suit = counts.reshape(views, read, _SUITS, _RANKS)
    trump = _piece(observations, "trump")
    of_trumps = (by_suit * trump[:, None, :, None]).sum(2)
    summary = [by_suit.sum(2) / 2, of_trumps, *(counts[:, :, at : at + 1] for at in _BEZIQUE)]
    summary_row = xp.concatenate(summary, 2).reshape(views, read * (2 * _RANKS + len(_BEZIQUE)))
    table = layers["table_in"](xp.concatenate([summary_row, facts], 1))

    # From here on there is a row for each kind of card that a hand holds.
    hand = _piece(observations, "hand")
    view, card = xp.where(hand > 0)
    suit = view * _SUITS + card // _RANKS
    related = (counts.reshape(-1, KINDS) @ relations).reshape(views, read, KINDS, 4)
    about = [
        related[view, :, card].reshape(-1, 4 * read),
        take(identities, 2 * card + (take(trump.reshape(-1), suit) > 0)),
        take(hand.reshape(-1, _RANKS), suit) / 2,
    ]
    cards = relu(layers["card_in"](xp.concatenate(about, 1)) + take(table, view))
    cards = cards + relu(layers["card_mix"](cards))

    width = cards.shape[1]
    suits = add_up(cards, suit, views * _SUITS).reshape(views, _SUITS, width) / 5
    context = relu(layers["context_in"](xp.concatenate([suits.sum(1), relu(table)], 1)))
    context = context + relu(layers["context_mix"](context))
    asked = layers["context_out"](context)  # halved here, while it has only a row a view
    shift, query = take(asked[:, :width], view), take(asked[:, width:], view)
    scores = (relu(layers["card_out"](cards) + shift) * query).sum(1)

    plays = add_up(scores[:, None], view * KINDS + card, views * KINDS).reshape(views, KINDS)
    declared = layers["declare"](context)
    suited = declared[:, :_SUITED, None] + layers["suit_out"](suits).swapaxes(1, 2)
    logits = [plays, suited.reshape(views, _SUITED * _SUITS), declared[:, _SUITED:]]
    return xp.concatenate(logits, 1), context


def _read(xp: ModuleType, observations: Any) -> tuple[Any, Any]:
    """The planes that are read [n, planes, 32] and the other facts, all scaled to about 1."""

    def piece(name: str) -> Any:
        return _piece(observations, name)

    def number(name: str) -> Any:
        digits = piece(name)
        places = range(digits.shape[1])
        return sum(digits[:, at : at + 1] * 10 ** places[-1 - at] for at in places)

    players = players_in(int(observations.shape[1]))
    used = piece("used_0")
    counts = [piece("hand"), piece("played") * 0.4, piece("turn_up") / 2]
    counts += [used[:, family * KINDS : (family + 1) * KINDS] for family in range(FAMILIES)]
    for seat in range(1, players):
        counts += [piece(f"trick_{seat}") * 2, piece(f"known_{seat}") / 2]
        counts += [piece(f"lacks_{seat}") * 0.3]
    stock, score = number("stock"), number("score_0")
    facts = [
        *(piece(name) for name in ("declaring", "endgame")),
        *(piece(f"leads_{seat}") for seat in range(players - 1)),
        piece("trump").sum(1)[:, None],
        piece("hand_size_0") / 8,
        stock / 32,
        *((1 - stock / last).clip(0, 1) for last in (8, 20)),
        *(((score - number(f"score_{seat}")) / 1000).clip(-1, 1) for seat in range(1, players)),
    ]
    return xp.stack(counts, 1), xp.concatenate(facts, 1)


def _piece(observations: Any, name: str) -> Any:
    return observations[:, _places(int(observations.shape[1]))[name]]


@cache
def _places(size: int) -> dict[str, slice]:
    pieces = planes.pieces(players_in(size))
    ends = accumulate(piece.size for piece in pieces)
    return {
        piece.name: slice(end - piece.size, end) for piece, end in zip(pieces, ends, strict=True)
    }
