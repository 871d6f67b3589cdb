"""What the order of play says: how the opponents have behaved in this deal."""

import math

from bezique_env.core.card_sets import has, rank_of, suit_of
from bezique_env.core.jit import helper
from bezique_env.core.layout import EVENT_SEAT_SHIFT, Record
from bezique_env.core.tricks import beating
from bezique_env.observations.features.action_rows import JACK_OF_DIAMONDS, QUEEN_OF_SPADES
from bezique_env.rules.actions import FIRST_COMBINATION
from bezique_env.rules.cards import NINE, TEN

_FADE = 0.8  # how much of an opponent's card is remembered after its next one


@helper
def describe_habits(spec: Record, table: Record, side: int, out: Record) -> None:
    """Tricks are judged by the present trumps, even those played before there were any."""
    position = best = tricks = own_blank = rival_blank = 0
    leads = high_leads = replies = takes = trumpings = 0
    after_declaration = False
    for index in range(table.event_count):
        action = table.events[index] & ((1 << EVENT_SEAT_SHIFT) - 1)
        is_rival = spec.side[table.events[index] >> EVENT_SEAT_SHIFT] != side
        if action >= FIRST_COMBINATION:
            after_declaration = True
            continue
        takes_lead = position == 0 or has(beating(spec, table.trump, best), action)
        if position == 0 and not after_declaration:
            rival_blank = tricks if is_rival else rival_blank
            own_blank = own_blank if is_rival else tricks
        if is_rival:
            is_trump = suit_of(action) == table.trump
            leads += position == 0
            high_leads += position == 0 and rank_of(action) <= TEN
            replies += position > 0
            takes += position > 0 and takes_lead
            trumpings += position > 0 and is_trump
            for column in range(len(out.rival_cards)):
                out.rival_cards[column] *= _FADE
            out.rival_cards[NINE + 1 if is_trump else min(rank_of(action), NINE)] += 0.5
            out.rival_cards[NINE + 2] += 0.5 * (
                action == QUEEN_OF_SPADES or action == JACK_OF_DIAMONDS
            )
        best = action if takes_lead else best
        after_declaration = False
        position = position + 1 if position + 1 < spec.players else 0
        tricks += position == 0
    out.since_blank[0] = math.sqrt(tricks - own_blank) / 2
    out.since_blank[1] = math.sqrt(tricks - rival_blank) / 2
    out.rival_style[0] = leads / (tricks + 2)
    out.rival_style[1] = high_leads / (leads + 2)
    out.rival_style[2] = takes / (replies + 2)
    out.rival_style[3] = trumpings / (replies + 2)
