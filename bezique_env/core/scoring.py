"""The end of a deal: who has won, the settlement, and the rewards."""

from bezique_env.compiler.intrinsics import bit_count, lowest_bit
from bezique_env.compiler.jit import helper, inlined
from bezique_env.core.card_sets import has
from bezique_env.core.layout import (
    BETWEEN_DEALS,
    NO_SETTLEMENT,
    NONE,
    OVER,
    RUBICON_SETTLEMENT,
    Array,
    Spec,
    State,
    TableRecord,
)

BRISQUE_POINTS = 10
POINTS_A_REWARD = 100


@helper
def close_deal(spec: Spec, table: TableRecord) -> None:
    if spec.settlement != NO_SETTLEMENT:
        table.winner, table.settlement = settle(spec, table.scores, table.brisques)
    elif table.single_deal or spec.target == 0:
        leaders = _highest(spec, table, (1 << spec.sides) - 1)
        table.winner = lowest_bit(leaders) if bit_count(leaders) == 1 else NONE
    else:
        table.winner = _match_winner(spec, table)
        if table.winner == NONE:
            table.deal_number += 1
            table.dealer = spec.seat_after[table.dealer + 1]
            table.phase = BETWEEN_DEALS
            return
    table.phase = OVER


@helper
def _highest(spec: Spec, table: TableRecord, among: int) -> int:
    leaders, best = 0, -1
    for side in range(spec.sides):
        if has(among, side) and table.scores[side] >= best:
            leaders = (leaders if table.scores[side] == best else 0) | 1 << side
            best = table.scores[side]
    return leaders


@helper
def _match_winner(spec: Spec, table: TableRecord) -> int:
    reached = 0
    for side in range(spec.sides):
        reached |= (table.scores[side] >= spec.target) << side
    leaders = _highest(spec, table, reached)
    took_last_trick = spec.side[table.leader]
    if has(reached if spec.last_trick_breaks_ties else leaders, took_last_trick):
        return took_last_trick
    return lowest_bit(leaders) if bit_count(leaders) == 1 else NONE


@helper
def settle(spec: Spec, scores: Array, brisques: Array) -> tuple[int, int]:
    """The winner of a Rubicon or six-pack game, or NONE, and what the game is worth."""
    is_rubicon = spec.settlement == RUBICON_SETTLEMENT
    brisque, unit = (BRISQUE_POINTS, 100) if is_rubicon else (0, 1)
    gap = scores[0] - scores[1] + brisque * brisques[0] - brisque * brisques[1]
    if gap == 0:
        return NONE, 0
    winner, loser = (0, 1) if gap > 0 else (1, 0)
    high, low = scores[winner], scores[loser]
    least = 100 if is_rubicon else 0
    if low + brisque * brisques[loser] < spec.rubicon_line:
        return winner, high // unit * unit + max(low // unit * unit, least) + spec.rubicon_bonus
    if high <= low or low < spec.rubicon_line:
        high += brisque * brisques[winner]
        low += brisque * brisques[loser]
    return winner, max((high // unit - low // unit) * unit, least) + spec.game_bonus


@inlined
def scaled_margin(spec: Spec, table: TableRecord, side: int) -> int:
    """A side's lead over the mean of the others, times their number so that it stays whole.

    A settlement or a forfeit takes the place of the lead.
    """
    if table.forfeited_by != NONE:
        return spec.forfeit_points * (1 - spec.sides if side == table.forfeited_by else 1)
    if table.phase == OVER and spec.settlement != NO_SETTLEMENT:
        return table.settlement * (1 if side == table.winner else -1)
    return _scaled_lead(spec, table, side)


@inlined
def _scaled_lead(spec: Spec, table: TableRecord, side: int) -> int:
    total = table.scores[0] + table.scores[1] + table.scores[2] + table.scores[3]
    return table.scores[side] * spec.sides - total


@inlined
def margin(spec: Spec, table: TableRecord, side: int) -> float:
    return scaled_margin(spec, table, side) / (spec.sides - 1)


@inlined
def outcome(spec: Spec, table: TableRecord, side: int) -> float:
    """The `win` reward: 0 until somebody has won or forfeited."""
    if table.forfeited_by != NONE:
        return -1.0 if side == table.forfeited_by else 1 / (spec.sides - 1)
    if table.winner == NONE:
        return 0.0
    return 1.0 if side == table.winner else -1 / (spec.sides - 1)


@helper
def total_reward(spec: Spec, table: TableRecord, side: int, by_points: bool) -> float:
    """The sum of all that `pay` gives a side, from the start of the game to this point."""
    if not by_points:
        return outcome(spec, table, side)
    before_forfeit = _scaled_lead(spec, table, side) if table.forfeited_by != NONE else 0
    total = before_forfeit + scaled_margin(spec, table, side)
    return total / ((spec.sides - 1) * POINTS_A_REWARD)


@inlined
def write_off(spec: Spec, state: State) -> None:
    """Count the points so far as paid, so that the next rewards are for the next move alone."""
    for side in range(spec.sides):
        state.paid[side] = scaled_margin(spec, state.table, side)


@helper
def pay(spec: Spec, state: State, by_points: bool, rewards: Array, row: int) -> None:
    """Write what each seat has earned since it was last paid."""
    table = state.table
    for side in range(spec.sides):
        now = scaled_margin(spec, table, side)
        earned = now if table.forfeited_by != NONE else now - state.paid[side]
        state.paid[side] = now
        if by_points:
            rewards[row, side] = earned / ((spec.sides - 1) * POINTS_A_REWARD)
        else:
            rewards[row, side] = outcome(spec, table, side)
    for partner in range(spec.sides, spec.players):
        rewards[row, partner] = rewards[row, spec.side[partner]]
