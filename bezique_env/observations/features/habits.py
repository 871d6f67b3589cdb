"""What the order of play says: how the opponents have behaved in this deal.

The deal's events are read once, with no branch on a card. Keeping these counts in the state would
slow every move under every encoding, and they change when trumps are made.
"""

import math

import numpy as np

from bezique_env.compiler.intrinsics import copy_into, float32, int64, scratch
from bezique_env.compiler.jit import helper, inlined
from bezique_env.compiler.simd import scale_and_add
from bezique_env.compiler.words import count_in
from bezique_env.core.card_sets import has
from bezique_env.core.layout import EVENT_SEAT_SHIFT, Array, Record, Spec, TableRecord, record
from bezique_env.core.tricks import beating
from bezique_env.observations.features.action_rows import BEZIQUE_CARDS, ratio
from bezique_env.rules import MAX_PLAYERS
from bezique_env.rules.cards import KINDS, NINE, TEN

_FADE = 0.8  # how much of an opponent's card is remembered after its next one
_COLUMNS = NINE + 3  # plain cards by rank, with 9 to 7 as one; trumps; QS or JD
_ALL, _HIGH, _TRUMPS = range(3)  # the places in a word that counts the rivals' cards
_new_marks = scratch(record(("latest", "f4", (_COLUMNS,))))
_new_notes = scratch(
    record(
        ("last_lead", "i8", (2, 2)),  # the trick, by whether after a declaration, and by a rival
        ("rival_offset", "u1", (MAX_PLAYERS,)),
    )
)


def _effects() -> tuple[Array, Array]:
    """By trump suit + 1, and by card, plus KINDS if a rival played it: its word, and its mark."""
    words, marks = np.zeros((5, 2 * KINDS), np.int64), np.zeros((5, 2 * KINDS, _COLUMNS), "f4")
    for trump, card in np.ndindex(5, KINDS):
        is_trump, rank, place = card // 8 + 1 == trump, card % 8, (trump, KINDS + card)
        words[place] = 1 << 8 * _ALL | (rank <= TEN) << 8 * _HIGH | is_trump << 8 * _TRUMPS
        marks[place][NINE + 1 if is_trump else min(rank, NINE)] = 0.5
        marks[place][NINE + 2] = 0.5 * (BEZIQUE_CARDS >> card & 1)
    return words, marks


_WORDS, _MARKS = _effects()
_FADES = np.array([1, _FADE], np.float32).repeat(KINDS)


@helper
def describe_habits(spec: Spec, table: TableRecord, side: int, out: Record) -> None:
    """Tricks are judged by the present trumps, even those played before there were any."""
    notes, latest = _new_notes(), _new_marks().latest
    players = spec.players
    for seat in range(players):
        notes.rival_offset[seat] = KINDS * (spec.side[seat] != side)
    trump, end = table.trump, table.event_count
    index = tricks = leads = replies = takes = 0
    if players == 2:
        index, tricks, leads, replies, takes = _read_pairs(spec, table, side, notes, latest)
    while True:
        declared = table.events[np.uint64(index)] // KINDS & 1
        index += declared
        if index >= end:
            break
        best, word = _read_card(table, trump, index, notes, latest)
        leads += word
        notes.last_lead[declared, word & 1] = tricks
        for position in range(1, players):
            if index + position == end:
                tricks -= 1
                break
            card, word = _read_card(table, trump, index + position, notes, latest)
            takes_lead = has(beating(spec, trump, best), card)
            replies += word
            takes += word & takes_lead
            best = card if takes_lead else best
        index += players
        tricks += 1
    copy_into(out.rival_cards, latest)
    for is_rival in range(2):
        out.since_blank[is_rival] = math.sqrt(ratio(tricks - notes.last_lead[0, is_rival], 4))
    out.rival_style[0] = ratio(count_in(leads, _ALL), tricks + 2)
    out.rival_style[1] = ratio(count_in(leads, _HIGH), count_in(leads, _ALL) + 2)
    out.rival_style[2] = ratio(takes, count_in(replies, _ALL) + 2)
    out.rival_style[3] = ratio(count_in(replies, _TRUMPS), count_in(replies, _ALL) + 2)


@inlined
def _read_pairs(
    spec: Spec, table: TableRecord, seat: int, notes: Record, latest: Array
) -> tuple[int, int, int, int, int]:
    """Read two players' whole tricks, in a third of the steps, as just one card is the rival's."""
    words, marks = _WORDS[np.uint64(table.trump + 1)], _MARKS[np.uint64(table.trump + 1)]
    index = tricks = leads = both = takes = 0
    while True:
        declared = table.events[np.uint64(index)] // KINDS & 1
        if index + declared + 1 >= table.event_count:
            return index, tricks, leads, both - leads, takes
        index += declared + 2
        lead, reply = table.events[np.uint64(index - 2)], table.events[np.uint64(index - 1)]
        rival_led = int64(lead >> EVENT_SEAT_SHIFT) != seat
        lead, reply = lead & (KINDS - 1), reply & (KINDS - 1)
        played = KINDS + (reply ^ (lead ^ reply) * rival_led)
        scale_and_add(latest, float32(_FADE), marks[played], _COLUMNS)
        both += words[played]
        leads += words[played] * rival_led
        takes += has(beating(spec, table.trump, lead), reply) > rival_led
        notes.last_lead[declared, int64(rival_led)] = tricks
        tricks += 1


@inlined
def _read_card(
    table: TableRecord, trump: int, index: int, notes: Record, latest: Array
) -> tuple[int, int]:
    """An event's card, and its word, which is 0 unless a rival's. It also marks `latest`."""
    event = table.events[np.uint64(index)]
    card = event & (KINDS - 1)
    played, suit = card + notes.rival_offset[event >> EVENT_SEAT_SHIFT], np.uint64(trump + 1)
    scale_and_add(latest, _FADES[played], _MARKS[suit, played], _COLUMNS)
    return card, _WORDS[suit, played]
