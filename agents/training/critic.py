"""The privileged critic, which knows every hand, and the cards that each seat will draw.

Training ties the stock to seats, so a seat's draws do not depend on the play. A critic that
knows them is not surprised by luck, which leaves less noise in the advantages.
"""

import numpy as np
import torch
from torch import Tensor, nn

from agents.training.decisions import Decisions
from bezique_env import Encoding, GameArray
from bezique_env.compiler.intrinsics import bit_count, lowest_bit, overlay, scratch
from bezique_env.compiler.jit import helper, kernel
from bezique_env.core.card_sets import has, rank_of, rank_total, suit_of
from bezique_env.core.layout import MAX_CARDS, Array, Record, record
from bezique_env.core.melds import may_serve, menu_of
from bezique_env.observations.features.layout import TABLE_WIDTH
from bezique_env.observations.features.prospects import GOALS, goal_of, useful_draws
from bezique_env.rules.cards import KINDS, TEN

# [rounds to wait, horizon]: how much each horizon counts something that is so far off.
_WEIGHTS = (np.array([0, 0.7, 0.9, 0.98]) ** np.arange(MAX_CARDS)[:, None]).astype(np.float32)
_HORIZONS = _WEIGHTS.shape[1]
_SIDE = record(("combinations", "f4", (GOALS, _HORIZONS)), ("cards", "f4", (3, _HORIZONS)))
_SIDE_WIDTH = _SIDE.itemsize // 4
_WIDTH = 2 * _SIDE_WIDTH  # the mover's side, then the mean of the others
_side_at = overlay(_SIDE)
_MOST_COPIES = 4  # that any part of a combination needs
_new_arrivals = scratch(
    record(
        ("count", "i1", (KINDS + 8,)),  # of each card, then of each rank
        ("round", "u1", (KINDS + 8, _MOST_COPIES)),
    )
)


class PrivilegedCritic(nn.Module):
    """Corrects the policy network's values with hidden knowledge. It never chooses a move."""

    def __init__(self, encoding: Encoding) -> None:
        super().__init__()
        is_compact = encoding.built_in and encoding.name == "compact"
        self.context = TABLE_WIDTH if is_compact else encoding.size  # an observation's last numbers
        self.layers = nn.Sequential(
            nn.Linear(self.context + _WIDTH, 64),
            nn.ReLU(inplace=True),
            nn.Linear(64, 64),
            nn.ReLU(inplace=True),
            nn.Linear(64, 1),
        )

    def forward(self, batch: Decisions, values: Tensor) -> Tensor:
        context = batch.observations[:, -self.context :].float()
        return values + self.layers(torch.cat([context, batch.privileged], 1))[:, 0]


def hidden_features(games: GameArray, rows: Array) -> Array:
    """For `learner.play(privileged=...)`: the good cards and combinations coming to each side."""
    out = np.zeros((len(rows), _WIDTH), np.float32)
    _describe_all(games.specs, games.states, rows, out)
    return out


@kernel
def _describe_all(specs: Array, states: Array, rows: Array, out: Array) -> None:
    spec = specs[0]
    for index in range(len(rows)):
        state = states[rows[index]]
        for seat in range(spec.players):
            is_own = spec.side[seat] == spec.side[state.table.to_move]
            side = _side_at(out, index * _WIDTH + (0 if is_own else _SIDE_WIDTH))
            _describe_seat(spec, state, seat, 1.0 if is_own else 1 / (spec.sides - 1), side)


@helper
def _describe_seat(spec: Record, state: Record, seat: int, share: float, out: Record) -> None:
    table, hand, arrivals = state.table, state.hands[seat], _new_arrivals()
    held = hand.held
    while held:
        card = lowest_bit(held)
        held &= held - 1
        _count_card(table, card, 0, share * hand.count[card], out)
    for wait in range(1, useful_draws(spec, table) + 1):
        card = state.deck[state.next_card + (wait - 1) * spec.players + seat]
        _count_card(table, card, wait, share, out)
        for kind in (np.int64(card), KINDS + rank_of(card)):
            if arrivals.count[kind] < _MOST_COPIES:
                arrivals.round[kind, arrivals.count[kind]] = wait
                arrivals.count[kind] += 1
    menu = menu_of(spec, table)
    for index in range(menu.size if table.stock_size else 0):
        row = menu.rows[index]
        wait = _rounds_until(spec, table.seats[seat], hand, row, arrivals)
        if wait >= 0:
            worth = share * min(row.points, 1500) / 300
            for horizon in range(_HORIZONS):
                out.combinations[goal_of(row), horizon] += worth * _WEIGHTS[wait, horizon]


@helper
def _count_card(table: Record, card: int, wait: int, share: float, out: Record) -> None:
    """Counts plain aces and tens, low trumps, and the ace and ten of trumps."""
    group = 2 * (suit_of(card) == table.trump) + (rank_of(card) <= TEN) - 1
    if group >= 0:
        for horizon in range(_HORIZONS):
            out.cards[group, horizon] += 0.25 * share * _WEIGHTS[wait, horizon]


@helper
def _rounds_until(spec: Record, place: Record, hand: Record, row: Record, arrivals: Record) -> int:
    """When the hand could first hold a combination, if it kept every card for it; -1 for never."""
    wait = 0
    for number in range(row.part_count):
        part = row.parts[number]
        missing = part.copies - rank_total(hand.count, part.rank, part.cards)
        for index in range(place.shown_count):
            shown = place.shown[index]
            missing += has(part.cards, shown.card) and not may_serve(spec, shown, row)
        if missing > 0:
            kind = lowest_bit(part.cards) if bit_count(part.cards) == 1 else KINDS + part.rank
            if missing > arrivals.count[kind]:
                return -1
            wait = max(wait, arrivals.round[kind, missing - 1])
    return wait
