"""A stored game as one HTML file. The script only lays out frames: no rule is in it."""

import base64
import gzip
import io
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Protocol

from bezique_env.agent import Agent, as_agent
from bezique_env.errors import BeziqueError, whole_number
from bezique_env.files import validated
from bezique_env.game.protocols import (
    AgentLike,
    supports,
)
from bezique_env.records import Record
from bezique_env.render.browser import frame_data, seating_data, table_page
from bezique_env.render.opinions import opinions_in
from bezique_env.render.scene import printable
from bezique_env.render.story import Frame, each_frame
from bezique_env.render.writing import with_symbol
from bezique_env.rules.actions import ACTIONS, action_id


class SupportsToDict(Protocol):
    def to_dict(self) -> Mapping[str, object]: ...


PriceLike = SupportsToDict | Mapping[str, object]  # a price is made in a later layer


@dataclass
class _ShownPrice:
    """The part of a priced move that a page shows."""

    index: int
    action: str
    best: str
    cost: float
    low: float
    high: float
    mistake: bool
    reason: str = ""


def write_page(
    record: Record, seat: int | None, policy: AgentLike | None, prices: Iterable[PriceLike] | None
) -> str:
    frames = each_frame(record, spell=with_symbol)
    if seat is not None:
        seat = whole_number("seat", seat, 0, record.rules.players - 1)
    agent = None if policy is None else as_agent(policy, seed=0)
    if agent:
        agent.check_rules(record.rules)
    mistakes = None if prices is None else _mistakes(record, prices)
    # Frames repeat each other, so they pack well; and base64 can hold no markup.
    packed = io.BytesIO()
    with gzip.GzipFile("", "wb", 6, packed, mtime=0) as file:
        for number, line in enumerate(_lines(record, frames, seat, agent, mistakes)):
            file.write(b"\n" * bool(number) + json.dumps(line, separators=(",", ":")).encode())
    heading = " v ".join(seating_data(record.players, record.rules)["sides"])
    data = base64.b64encode(packed.getvalue()).decode()
    return table_page(__package__, "replay", f"Bezique: {heading}", heading=heading, data=data)


def _mistakes(record: Record, prices: Iterable[PriceLike]) -> dict[int | None, _ShownPrice]:
    """By their indices among the record's actions."""
    found: dict[int | None, _ShownPrice] = {}
    for given in prices:
        price = validated(
            "a price", given.to_dict() if supports(given, SupportsToDict) else given, _ShownPrice
        )
        if price.index < 0 or record.actions[price.index : price.index + 1] != (price.action,):
            raise BeziqueError(
                f"these prices are of another game: move {price.index + 1} is not {price.action}"
            )
        if price.mistake:
            found[price.index] = price
    return found


def _lines(
    record: Record,
    frames: Iterable[Frame],
    seat: int | None,
    agent: Agent | None,
    mistakes: Mapping[int | None, _ShownPrice] | None,
) -> Iterator[dict[str, object]]:
    """Each frame, and last what is needed of the whole game. No frame is kept."""
    outline, marked = [], {}
    opinion_at = agent and opinions_in(record, agent)
    for number, frame in enumerate(frames):
        game, data = frame.game, frame_data(frame, record.players, None)
        if frame.action:
            data["action"] = frame.action
            if opinion_at:
                data["opinion"] = opinion_at(frame)
            if mistakes and (mistake := mistakes.get(frame.index)):
                marked[number] = {
                    "seat": game.to_move,
                    "action": frame.action,
                    "best": ACTIONS[action_id(mistake.best)],
                    "cost": [mistake.cost, mistake.low, mistake.high],
                    "reason": mistake.reason,
                }
        passer = game.to_move if frame.action == "pass" else None
        outline.append((game.deal_number, passer, *game.scores))
        yield data
    yield {
        **seating_data(record.players, record.rules),
        "seat": seat,
        "policy": agent and printable(agent.name),
        "outline": outline,
        "mistakes": None if mistakes is None else marked,
    }
