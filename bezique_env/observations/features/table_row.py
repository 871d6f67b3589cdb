"""The features that all of a view's actions share. `layout` says what each means."""

import numpy as np

from bezique_env.compiler.intrinsics import bit_count, float32, scratch
from bezique_env.compiler.jit import helper, inlined
from bezique_env.compiler.simd import write_counts, write_roots
from bezique_env.compiler.words import count_in, word_at
from bezique_env.core.card_sets import has, rank_of, suit_of, sum_of_suits
from bezique_env.core.layout import (
    DECLARING,
    EVENT_SEAT_SHIFT,
    FAMILIES,
    HAND,
    NO_SETTLEMENT,
    NONE,
    RUBICON_SETTLEMENT,
    Array,
    Hand,
    Record,
    Spec,
    TableRecord,
    ViewRecord,
    record,
)
from bezique_env.observations.features.action_rows import (
    JACK_OF_DIAMONDS,
    QUEEN_OF_SPADES,
    SQUASH,
    flag,
    ratio,
    squash,
    total_worth,
)
from bezique_env.observations.features.habits import describe_habits
from bezique_env.observations.features.prospects import (
    GOALS,
    assess_whole,
    larger,
    rounds_left,
    share_step,
    useful_draws,
)
from bezique_env.observations.features.reading import suit_probability
from bezique_env.rules.actions import EXCHANGE_SEVEN, FIRST_COMBINATION
from bezique_env.rules.cards import ACE, KINDS, KING, NINE, SEVEN

_OWN, _UNSEEN, _RIVALS = range(3)
_RANK_COLUMNS = NINE + 1
_BEST_RANK_COLUMNS = np.array([0, 1, 2, 2, 2, 3, 3, 3], np.uint8)
_new_hand = scratch(HAND)
_new_best = scratch(record(("worth", "f4", (GOALS,))))


@helper
def describe_table(
    spec: Spec,
    table: TableRecord,
    seat: int,
    hand: Hand,
    reading: Record,
    prospects: Record,
    out: Record,
) -> None:
    """Fill the cleared table features. The rivals' prospects then overwrite `prospects`."""
    rounds = rounds_left(spec, table)
    out.stock_share = ratio(table.stock_size, spec.deck_size)
    out.stock_rounds[min(rounds, 4)] = 1
    out.stock_rounds[4] = ratio(1, max(rounds, 1))
    out.hand_share = ratio(table.seats[seat].hand_size, spec.hand_size)
    out.no_trumps = flag(table.trump == NONE)
    rank = rank_of(table.turn_up)
    out.turn_up_rank[min(rank, NINE) + (rank == SEVEN)] = flag(table.turn_up != NONE)
    out.turn_up_gain[0] = squash(prospects.turn_up_gain)
    out.can_exchange = flag(has(prospects.ready, EXCHANGE_SEVEN))
    out.rival_trump_chance = suit_probability(reading, table.trump)
    write_roots(out.worth, prospects.worth, SQUASH, GOALS)
    out.total_worth = total_worth(prospects) * (1 / 300)
    out.ready[0], out.ready[1] = squash(prospects.ready_best), squash(prospects.ready_total)
    out.ready[2] = ratio(bit_count(prospects.ready), max(rounds, 1))
    _describe_trick(spec, table, seat, out)
    _count_cards(table, hand, reading, out)
    _describe_rivals(spec, table, seat, reading, prospects, out)
    describe_habits(spec, table, spec.side[seat], out)
    _describe_stakes(spec, table, spec.side[seat], out)


@inlined
def _describe_trick(spec: Spec, table: TableRecord, seat: int, out: Record) -> None:
    out.declaring = flag(table.phase == DECLARING)
    before_trick = table.event_count - table.trick_size - 1
    if before_trick >= 0:
        action = table.events[before_trick] & ((1 << EVENT_SEAT_SHIFT) - 1)
        out.leader_declared = flag(action >= FIRST_COMBINATION)
    if table.trick_size > 0:
        out.following = 1
        out.plays_last = table.trick_size == spec.players - 1
        out.partner_winning = spec.side[table.best_seat] == spec.side[seat]
        out.trick_points = ratio(table.trick_points, 20)
        out.best_rank[_BEST_RANK_COLUMNS[rank_of(table.best_card)]] = 1
        out.best_is_trump = flag(suit_of(table.best_card) == table.trump)


@inlined
def _count_cards(table: TableRecord, hand: Hand, reading: Record, out: Record) -> None:
    _count_ranks(table, hand.count, _OWN, 0.5, out)
    _count_ranks(table, reading.rival_known, _RIVALS, 0.5, out)
    _count_ranks(table, reading.unseen, _UNSEEN, 1.0, out)
    write_roots(out.trumps[_UNSEEN], out.trumps[_UNSEEN], 100 * SQUASH, _RANK_COLUMNS)
    write_roots(out.plain[_UNSEEN], out.plain[_UNSEEN], 50 * SQUASH, _RANK_COLUMNS)


@inlined
def _count_ranks(table: TableRecord, counts: Array, whose: int, scale: float, out: Record) -> None:
    every = sum_of_suits(counts)
    trumps = 0 if table.trump == NONE else word_at(counts, table.trump)
    write_counts(out.trumps[whose], _low_ranks_as_one(trumps), scale, _RANK_COLUMNS)
    write_counts(out.plain[whose], _low_ranks_as_one(every - trumps), scale, _RANK_COLUMNS)
    out.bezique_cards[whose, 0] = ratio(counts[QUEEN_OF_SPADES], 2)
    out.bezique_cards[whose, 1] = ratio(counts[JACK_OF_DIAMONDS], 2)


@inlined
def _low_ranks_as_one(word: int) -> int:
    return word + (count_in(word, NINE + 1) + count_in(word, SEVEN) << 8 * NINE)


@inlined
def _describe_rivals(
    spec: Spec, table: TableRecord, seat: int, reading: Record, prospects: Record, out: Record
) -> None:
    hidden = held = 0
    best, ready, gain = _new_best(), float32(0), float32(0)
    for steps in range(1, spec.players):
        other = spec.seat_after[seat + steps]
        if spec.side[other] == spec.side[seat]:
            continue
        place = table.seats[other]
        unknown = place.hand_size - place.shown_count
        hidden, held = hidden + unknown, held + place.hand_size
        if table.stock_size == 0:
            continue
        known = _new_hand()
        for index in range(place.shown_count):
            known.count[place.shown[index].card] += 1
            known.held |= 1 << place.shown[index].card
        share = share_step(unknown + useful_draws(spec, table), reading.unseen_total)
        assess_whole(spec, table, other, known, reading.unseen, share, prospects)
        for goal in range(GOALS):
            best.worth[goal] = larger(best.worth[goal], prospects.worth[goal])
        ready, gain = larger(ready, prospects.ready_best), larger(gain, prospects.turn_up_gain)
    write_roots(out.rival_worth, best.worth, SQUASH, GOALS)
    out.rival_ready, out.turn_up_gain[1] = squash(ready), squash(gain)
    out.rival_hidden = ratio(hidden, max(held, 1))


@inlined
def _describe_stakes(spec: Spec, table: TableRecord, side: int, out: Record) -> None:
    own, best_other = table.scores[side], 0
    for other in range(spec.sides):
        best_other = max(best_other, table.scores[other] * (other != side))
    if table.single_deal or spec.target == 0:
        out.deal_lead = squash(ratio(own - best_other, 4))
    else:
        out.match_scores[0] = 1
        out.match_scores[1] = ratio(own, spec.target)
        out.match_scores[2] = ratio(best_other, spec.target)
    if spec.settlement != NO_SETTLEMENT:
        line = max(spec.rubicon_line, 1)
        out.line_progress[0], out.line_progress[1] = min(own / line, 1), min(best_other / line, 1)
    if spec.settlement == RUBICON_SETTLEMENT:
        out.brisque_lead = ratio(table.brisques[side] - table.brisques[1 - side], 16)
    out.rules[0], out.rules[1] = ratio(spec.players - 2, 2), spec.sides < spec.players
    out.rules[2], out.rules[3] = spec.must_win, spec.rescoring
    out.rules[4], out.rules[5] = ratio(spec.card_points[ACE], 20), ratio(spec.card_points[KING], 8)


@helper
def describe_memory(spec: Spec, view: ViewRecord, out: Record) -> None:
    """Fill the cleared pieces that only the flat `features` has."""
    table = view.table
    for card in range(KINDS):
        out.hand[card] = ratio(view.hand.count[card], 2)
        out.played[card] = ratio(table.played[card], 2)
    for steps in range(spec.players):
        seat = spec.seat_after[view.seat + steps]
        place = table.seats[seat]
        out.scores[steps] = squash(ratio(table.scores[spec.side[seat]], 4))
        for index in range(place.shown_count):
            shown = place.shown[index]
            for family in range(FAMILIES):
                out.used[min(steps, 1), family, shown.card] += ratio(shown.level[family] > 0, 2)
            if steps > 0:
                out.known[steps - 1, shown.card] += float32(0.5)
        if steps > 0 and place.lacks:
            for card in range(KINDS):
                out.lacks[steps - 1, card] = has(place.lacks, card)
