"""The features that all of a view's actions share. `layout` says what each means."""

from bezique_env.core.card_sets import has, rank_of, suit_of
from bezique_env.core.intrinsics import bit_count, scratch
from bezique_env.core.jit import helper, inlined
from bezique_env.core.layout import (
    DECLARING,
    EVENT_SEAT_SHIFT,
    FAMILIES,
    HAND,
    NO_SETTLEMENT,
    NONE,
    RUBICON_SETTLEMENT,
    Record,
)
from bezique_env.observations.features.action_rows import (
    JACK_OF_DIAMONDS,
    QUEEN_OF_SPADES,
    squash,
    total_worth,
)
from bezique_env.observations.features.habits import describe_habits
from bezique_env.observations.features.prospects import (
    GOALS,
    assess,
    new_prospects,
    share_step,
    useful_draws,
)
from bezique_env.observations.features.reading import suit_chance
from bezique_env.rules.actions import EXCHANGE_SEVEN, FIRST_COMBINATION
from bezique_env.rules.cards import ACE, KINDS, KING, NINE, SEVEN, TEN

_OWN, _UNSEEN, _RIVALS = range(3)
_new_hand = scratch(HAND)


@helper
def describe_table(
    spec: Record,
    table: Record,
    seat: int,
    hand: Record,
    reading: Record,
    prospects: Record,
    out: Record,
) -> None:
    rounds = table.stock_size // spec.players
    out.stock_share = table.stock_size / spec.deck_size
    if rounds < 4:
        out.stock_rounds[rounds] = 1
    out.stock_rounds[4] = 1 / max(rounds, 1)
    out.hand_share = table.seats[seat].hand_size / spec.hand_size
    out.no_trumps = table.trump == NONE
    if table.turn_up != NONE:
        rank = rank_of(table.turn_up)
        out.turn_up_rank[min(rank, NINE) + (rank == SEVEN)] = 1
    out.turn_up_gain[0] = squash(prospects.turn_up_gain)
    out.can_exchange = has(prospects.ready, EXCHANGE_SEVEN)
    out.rival_trump_chance = suit_chance(reading, table.trump)
    for goal in range(GOALS):
        out.worth[goal] = squash(prospects.worth[goal])
    out.total_worth = total_worth(prospects) / 300
    out.ready[0], out.ready[1] = squash(prospects.ready_best), squash(prospects.ready_total)
    out.ready[2] = bit_count(prospects.ready) / max(rounds, 1)
    _describe_trick(spec, table, seat, out)
    _count_cards(table, hand, reading, out)
    _describe_rivals(spec, table, seat, reading, out)
    describe_habits(spec, table, spec.side[seat], out)
    _describe_stakes(spec, table, spec.side[seat], out)


@inlined
def _describe_trick(spec: Record, table: Record, seat: int, out: Record) -> None:
    out.declaring = table.phase == DECLARING
    before_trick = table.event_count - table.trick_size - 1
    if before_trick >= 0:
        action = table.events[before_trick] & ((1 << EVENT_SEAT_SHIFT) - 1)
        out.leader_declared = action >= FIRST_COMBINATION
    if table.trick_size > 0:
        out.following = 1
        out.plays_last = table.trick_size == spec.players - 1
        out.partner_winning = spec.side[table.best_seat] == spec.side[seat]
        out.trick_points = table.trick_points / 20
        rank = rank_of(table.best_card)
        out.best_rank[rank if rank <= TEN else 2 + (rank >= NINE)] = 1
        out.best_is_trump = suit_of(table.best_card) == table.trump


@inlined
def _count_cards(table: Record, hand: Record, reading: Record, out: Record) -> None:
    for card in range(KINDS):
        rank = min(rank_of(card), NINE)
        counts = out.trumps if suit_of(card) == table.trump else out.plain
        counts[_OWN, rank] += hand.count[card] * 0.5
        counts[_UNSEEN, rank] += reading.unseen[card]
        counts[_RIVALS, rank] += reading.rival_known[card] * 0.5
    for rank in range(NINE + 1):
        out.trumps[_UNSEEN, rank] = squash(100 * out.trumps[_UNSEEN, rank])
        out.plain[_UNSEEN, rank] = squash(50 * out.plain[_UNSEEN, rank])
    for column, card in enumerate((QUEEN_OF_SPADES, JACK_OF_DIAMONDS)):
        out.bezique_cards[_OWN, column] = hand.count[card] * 0.5
        out.bezique_cards[_UNSEEN, column] = reading.unseen[card] * 0.5
        out.bezique_cards[_RIVALS, column] = reading.rival_known[card] * 0.5


@inlined
def _describe_rivals(spec: Record, table: Record, seat: int, reading: Record, out: Record) -> None:
    hidden = held = 0
    for other in range(spec.players):
        if spec.side[other] == spec.side[seat]:
            continue
        place, known, prospects = table.seats[other], _new_hand(), new_prospects()
        for index in range(place.shown_count):
            known.count[place.shown[index].card] += 1
            known.held |= 1 << place.shown[index].card
        unknown = place.hand_size - place.shown_count
        hidden, held = hidden + unknown, held + place.hand_size
        share = share_step(unknown + useful_draws(spec, table), reading.unseen_total)
        assess(spec, table, other, known, reading.unseen, share, prospects)
        for goal in range(GOALS):
            out.rival_worth[goal] = max(out.rival_worth[goal], squash(prospects.worth[goal]))
        out.rival_ready = max(out.rival_ready, squash(prospects.ready_best))
        out.turn_up_gain[1] = max(out.turn_up_gain[1], squash(prospects.turn_up_gain))
    out.rival_hidden = hidden / max(held, 1)


@inlined
def _describe_stakes(spec: Record, table: Record, side: int, out: Record) -> None:
    own, best_other = table.scores[side], 0
    for other in range(spec.sides):
        if other != side:
            best_other = max(best_other, table.scores[other])
    if table.single_deal or spec.target == 0:
        out.deal_lead = squash(own - best_other) / 2
    else:
        out.match_scores[0] = 1
        out.match_scores[1], out.match_scores[2] = own / spec.target, best_other / spec.target
    if spec.settlement != NO_SETTLEMENT:
        line = max(spec.rubicon_line, 1)
        out.line_progress[0], out.line_progress[1] = min(own / line, 1), min(best_other / line, 1)
    if spec.settlement == RUBICON_SETTLEMENT:
        out.brisque_lead = (table.brisques[side] - table.brisques[1 - side]) / 16
    out.rules[0], out.rules[1] = (spec.players - 2) / 2, spec.sides < spec.players
    out.rules[2], out.rules[3] = spec.must_win, spec.rescoring
    out.rules[4], out.rules[5] = spec.card_points[ACE] / 20, spec.card_points[KING] / 8


@helper
def describe_memory(spec: Record, view: Record, out: Record) -> None:
    table = view.table
    for card in range(KINDS):
        out.hand[card] = view.hand.count[card] / 2
        out.played[card] = table.played[card] / 2
    for steps in range(spec.players):
        seat = spec.seat_after[view.seat + steps]
        place = table.seats[seat]
        out.scores[steps] = squash(table.scores[spec.side[seat]]) / 2
        for index in range(place.shown_count):
            shown = place.shown[index]
            for family in range(FAMILIES):
                out.used[min(steps, 1), family, shown.card] += (shown.level[family] > 0) / 2
            if steps > 0:
                out.known[steps - 1, shown.card] += 0.5
        if steps > 0:
            for card in range(KINDS):
                out.lacks[steps - 1, card] = has(place.lacks, card)
