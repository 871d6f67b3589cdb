"""The records that kernels work on. A batch of games is a NumPy array of `STATE`.

`TABLE` holds exactly what is public. Encodings and bots are given a table and one hand, so they
cannot leak: the other hands and the stock lie outside it.

Sets of cards or actions are integers, one bit a member. Fields that serve as indices are unsigned,
which spares Numba a test for negative ones.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from bezique_env.compiler.intrinsics import Record as Record
from bezique_env.compiler.memory import Array as Array
from bezique_env.rules import MAX_HAND, MAX_PACKS, MAX_PLAYERS
from bezique_env.rules.cards import KINDS
from bezique_env.rules.combinations import CLASSES, COMBINATIONS

# Each alias names the dtype below that a kernel's argument has. `Record` is any other, such as a
# kernel's scratch space.
Spec: TypeAlias = Record
State: TypeAlias = Record
TableRecord: TypeAlias = Record
ViewRecord: TypeAlias = Record
Seat: TypeAlias = Record
Hand: TypeAlias = Record
ShownCard: TypeAlias = Record
Memory: TypeAlias = Record
MenuRow: TypeAlias = Record  # a `COMBINATION`

NONE = -1
MAX_CARDS = MAX_PACKS * KINDS
MAX_EVENTS = MAX_CARDS + MAX_CARDS // 2  # every card, and a declaration a trick
MAX_PARTS = 5
MAX_LEVEL = 4
FAMILIES = len(CLASSES)
COMBINATION_COUNT = len(COMBINATIONS)
EVENT_SEAT_SHIFT = 6  # an event is a seat above an action id
REVEAL_SEAT_SHIFT, REVEAL_TIME_SHIFT = 5, 7
PASSED = 1 << 7

# Phases. A seat decides in the first two; the next two wait for a card.
PLAYING, DECLARING, DEALING, DRAWING, BETWEEN_DEALS, OVER = range(6)
NO_SETTLEMENT, RUBICON_SETTLEMENT, SIX_PACK_SETTLEMENT = range(3)


def record(
    *fields: tuple[str, DTypeLike] | tuple[str, DTypeLike, tuple[int, ...]],
) -> np.dtype[np.void]:
    return np.dtype(list(fields), align=True)


def offset_of(layout: np.dtype[np.void], *path: str) -> int:
    """The bytes from a record's start to a field nested in it."""
    offset = 0
    for name in path:
        assert layout.fields is not None
        offset, layout = offset + layout.fields[name][1], layout[name]
    return offset


# A card in a hand that everybody has seen. Unseen cards are only counted, so twins stay alike.
SHOWN_CARD = record(
    ("card", "u1"),
    ("face_up", "?"),
    ("scored_seven", "?"),
    ("level", "i1", (FAMILIES,)),  # the highest at which it has served, in each class
    # The set of its latest combination's places among the shown cards, or 0 once one of those is
    # played. A card that has only married keeps the places of all its spouses instead.
    ("group", "u2", (FAMILIES,)),
)

SEAT = record(
    ("hand_size", "i1"),
    ("shown_count", "i1"),
    ("carte_blanche", "?"),  # still running
    ("hides_court", "?"),  # missing carte blanche proves an unseen king, queen or jack
    ("lacks", "i8"),  # cards that the endgame's duties prove it does not hold
    ("shown", SHOWN_CARD, (MAX_HAND,)),  # in the order shown
)

TABLE = record(
    ("scores", "i4", (MAX_PLAYERS,)),  # by side
    ("deal_number", "i4"),
    ("settlement", "i4"),
    ("stock_size", "i2"),  # with the turn-up
    ("event_count", "i2"),
    ("trick_points", "i2"),
    ("phase", "i1"),
    ("to_move", "u1"),
    ("dealer", "u1"),
    ("leader", "u1"),  # from the end of a trick, its winner
    ("trump", "i1"),
    ("turn_up", "i1"),
    ("trick_size", "i1"),
    ("best_card", "u1"),
    ("best_seat", "u1"),
    ("single_deal", "?"),
    ("winner", "i1"),
    ("forfeited_by", "i1"),  # a side
    ("trick", "u1", (MAX_PLAYERS,)),
    ("brisques", "i1", (MAX_PLAYERS,)),  # aces and tens taken, by side
    ("played", "i1", (KINDS,)),
    ("unseen", "i1", (KINDS,)),  # by the table as a whole
    ("seats", SEAT, (MAX_PLAYERS,)),
    ("events", "u1", (MAX_EVENTS,)),  # this deal's moves, but no pass: that is private
)

HAND = record(("held", "i8"), ("count", "i1", (KINDS,)))

# Public, but of no use to the rules: what the table showed and may since have lost.
REVEALS = record(
    ("turn_up", "i2"),  # as dealt
    ("count", "i2"),
    ("cards", "u2", (MAX_CARDS,)),  # the events before it, above the seat, above the card
)

# What only one seat knows of the deal's past.
MEMORY = record(
    ("dealt", "i2"),  # the first so many cards are its first hand, sorted
    ("count", "i2"),
    ("cards", "u1", (MAX_CARDS // 2,)),  # as received, with PASSED on a draw that follows a pass
)

STATE = record(
    ("legal", "i8"),
    ("stream", "u8"),  # with the episode and the deal's number, it fixes a shuffle
    ("episode", "i8"),
    ("paid", "i4", (MAX_PLAYERS,)),  # the leads that rewards have covered
    ("next_card", "i2"),
    ("draw_by_seat", "?"),
    ("outside_draws", "?"),
    ("hands", HAND, (MAX_PLAYERS,)),
    ("table", TABLE),
    ("deck", "u1", (MAX_CARDS,)),  # hands from the dealer's left, the turn-up, the stock
    ("memories", MEMORY, (MAX_PLAYERS,)),
    ("reveals", REVEALS),
)

# Its fields leave no gap, so no byte of a view is left over from other memory.
VIEW = record(
    ("legal", "i8"),
    ("seat", "i8"),
    ("hand", HAND),
    ("table", TABLE),
    ("memory", MEMORY),
    ("reveals", REVEALS),
)

PART = record(("cards", "i8"), ("rank", "i1"), ("copies", "i1"))

COMBINATION = record(
    ("required", "i8"),  # the cards without which it is out of the question
    ("cards", "i8"),  # all that can be part of it
    ("points", "i4"),
    ("action", "i1"),
    ("family", "u1"),
    ("level", "i1"),
    ("suit", "i1"),
    ("by_pairing", "?"),  # a marriage under re-scoring
    ("part_count", "i1"),
    ("parts", PART, (MAX_PARTS,)),
)

# The combinations that can score while one suit is trumps.
MENU = record(
    ("size", "i8"),
    # Each row's `required` cards; above them, the rank of which it takes four from any suits.
    ("needs", "i8", (COMBINATION_COUNT,)),
    ("rows", COMBINATION, (COMBINATION_COUNT,)),
)

# `Rules`, as numbers: being data, they change with no recompiling.
SPEC = record(
    *(
        (name, "i8")
        for name in (
            "players",
            "sides",
            "hand_size",
            "deck_size",
            "target",
            "last_trick_points",
            "seven_points",
            "carte_blanche",
            "settlement",
            "rubicon_line",
            "game_bonus",
            "rubicon_bonus",
            "fine_misplay",
            "fine_false_declaration",
            "fine_revoke",
            "forfeit_points",
        )
    ),
    *(
        (name, "?")
        for name in (
            "has_turn_up",
            "offsuit_wins",
            "must_win",
            "rescoring",
            "always_ask",
            "last_trick_is_stock",
            "last_trick_breaks_ties",
        )
    ),
    ("side", "u1", (MAX_PLAYERS,)),
    ("seat_after", "u1", (2 * MAX_PLAYERS,)),  # seat_after[seat + steps], with no division
    ("card_points", "i1", (KINDS,)),
    ("copies", "i1", (KINDS,)),
    ("beating", "u4", (5, KINDS)),  # by trump suit + 1: the cards that take a trick from each
    ("sorted_deck", "u1", (MAX_CARDS,)),
    ("menus", MENU, (5,)),  # by trump suit + 1, so that no trumps comes first
)
