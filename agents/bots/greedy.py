"""`greedy`, the fixed yardstick. It must never change."""

import numpy as np

from bezique_env import ACTIONS, Agent, Views
from bezique_env.compiler.intrinsics import lowest_bit
from bezique_env.compiler.jit import helper, kernel
from bezique_env.core.card_sets import has, lowest_ranked, suit_cards
from bezique_env.core.layout import DECLARING, Array, Record
from bezique_env.core.melds import menu_of
from bezique_env.core.tricks import beating
from bezique_env.rules.actions import EXCHANGE_SEVEN, PASS

_PLACE_IN_ALPHABET = np.argsort(np.argsort(ACTIONS))


class Greedy(Agent):
    """Makes its highest declaration, and takes a trick whenever it can, as cheaply as it can."""

    name, version = "greedy", 1

    def act(self, views: Views) -> Array:
        actions = np.full(len(views), PASS)
        _choose_all(views.specs, views.records, actions)
        return actions


@kernel
def _choose_all(specs: Array, views: Array, actions: Array) -> None:
    for row in range(len(views)):
        table, legal = views[row].table, views[row].legal
        if table.phase == DECLARING:
            actions[row] = _highest_declaration(specs[0], table, legal)
        elif legal:
            winners = legal & beating(specs[0], table.trump, table.best_card)
            actions[row] = _cheapest(table, winners if table.trick_size and winners else legal)


@helper
def _cheapest(table: Record, cards: int) -> int:
    """Plain before trump, then lower rank, then S H D C."""
    plain = cards & ~suit_cards(table.trump)
    return lowest_bit(lowest_ranked(plain if plain else cards))


@helper
def _highest_declaration(spec: Record, table: Record, legal: int) -> int:
    """Ties go to the first name in the alphabet."""
    best, most = (EXCHANGE_SEVEN, spec.seven_points) if has(legal, EXCHANGE_SEVEN) else (PASS, 0)
    menu = menu_of(spec, table)
    for index in range(menu.size):
        row = menu.rows[index]
        is_earlier = _PLACE_IN_ALPHABET[row.action] < _PLACE_IN_ALPHABET[best]
        if has(legal, row.action) and row.points + is_earlier > most:
            best, most = row.action, row.points
    return best
