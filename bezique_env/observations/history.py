"""The `history` encoding: the deal as one seat lived it, in order, so that nothing is forgotten."""

from bezique_env.compiler.intrinsics import int64
from bezique_env.compiler.jit import helper, inlined, kernel
from bezique_env.core.layout import NONE, PASSED, Array, Memory, Record, Spec, TableRecord
from bezique_env.core.past import split_event, split_reveal
from bezique_env.observations.pieces import Piece
from bezique_env.rules import Rules
from bezique_env.rules.actions import ACTION_COUNT, FIRST_COMBINATION, PASS
from bezique_env.rules.cards import KINDS

VERSION = 1
EVENT_KINDS = ("none", "dealt", "turn_up", "move", "shown", "drawn")
_DEALT, _TURN_UP, _MOVE, _SHOWN, _DRAWN = range(1, 6)
_WIDTH, _DIGITS = 3, 4


def pieces(rules: Rules) -> tuple[Piece, ...]:
    cards = len(rules.deck)
    rounds = cards // rules.players - rules.hand_size
    # Every card is played, and is at most once dealt to, drawn by or shown to the observer.
    length = 2 * cards + rounds + 1
    return (
        Piece("events", (length, _WIDTH), 0, ACTION_COUNT - 1, "kind, seat, card or action"),
        Piece("dealer", (), 0, rules.players - 1, "the dealer's seat"),
        Piece("scores", (rules.players, _DIGITS), 0, 127, "thousands, hundreds, tens, units"),
    )


@inlined
def _append(out: Array, end: int, limit: int, kind: int, seat: int, value: int) -> int:
    if end == limit:
        return end
    out[end], out[end + 1], out[end + 2] = kind, seat, value
    return end + _WIDTH


@helper
def _write_history(
    spec: Spec, table: TableRecord, reveals: Record, seat: int, memory: Memory, out: Array
) -> None:
    for position in range(len(out)):
        out[position] = 0
    limit, shift = len(out) - 1 - spec.players * _DIGITS, spec.players - seat
    out[limit] = spec.seat_after[table.dealer + shift]
    for steps in range(spec.players):
        score = table.scores[spec.side[spec.seat_after[seat + steps]]]
        start = limit + 1 + steps * _DIGITS
        out[start], out[start + 1] = min(score // 1000, 127), score // 100 % 10
        out[start + 2], out[start + 3] = score // 10 % 10, score % 10

    end = 0
    for index in range(memory.dealt):
        end = _append(out, end, limit, _DEALT, 0, memory.cards[index])
    if reveals.turn_up != NONE:
        end = _append(out, end, limit, _TURN_UP, out[limit], reveals.turn_up)
    # Counted back from this trick, since a set-up position may begin inside one.
    cards_to_come = -table.trick_size
    for time in range(table.event_count):
        cards_to_come += split_event(table.events[time])[1] < FIRST_COMBINATION
    drawn, cursor = int64(memory.dealt), 0
    for time in range(table.event_count + 1):
        if time > 0:
            mover, action = split_event(table.events[time - 1])
            end = _append(out, end, limit, _MOVE, spec.seat_after[mover + shift], action)
            cards_to_come -= action < FIRST_COMBINATION
        draws_now = time > 0 and cards_to_come % spec.players == 0 and drawn < len(memory.cards)
        if time < table.event_count and split_event(table.events[time])[1] >= FIRST_COMBINATION:
            draws_now = False
        if draws_now and memory.cards[drawn] & PASSED:
            end = _append(out, end, limit, _MOVE, 0, PASS)
        while cursor < reveals.count and split_reveal(reveals.cards[cursor])[0] <= time:
            _, owner, card = split_reveal(reveals.cards[cursor])
            cursor += 1
            if owner != seat:
                end = _append(out, end, limit, _SHOWN, spec.seat_after[owner + shift], card)
        if draws_now and drawn < memory.count:
            end = _append(out, end, limit, _DRAWN, 0, memory.cards[drawn] & (KINDS - 1))
            drawn += 1


@kernel
def encode_views(specs: Array, views: Array, out: Array) -> None:
    for row in range(len(views)):
        view = views[row]
        _write_history(specs[0], view.table, view.reveals, view.seat, view.memory, out[row])


@kernel
def encode_seats(specs: Array, states: Array, rows: Array, seats: Array, out: Array) -> None:
    """As `encode_views`, straight from the states. A seat of NONE stands for the mover."""
    for index in range(len(rows)):
        state = states[rows[index]]
        seat = int64(state.table.to_move) if seats[index] == NONE else seats[index]
        _write_history(specs[0], state.table, state.reveals, seat, state.memories[seat], out[index])
