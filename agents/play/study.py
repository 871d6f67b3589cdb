"""People's lead over an agent, from the games that `bezique play` saved."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from agents.play.saved_game import Seating, seating_of
from agents.references.fingerprint import digest
from agents.statistics.estimates import Sums, as_json, ratio
from bezique_env import BeziqueError, records
from bezique_env.records import Record


class _Opponent(NamedTuple):
    """An agent that has been edited or retrained is another opponent, whatever its name."""

    rules: str
    agent: str
    agent_version: int | None
    fingerprint: str | None


@dataclass
class _Person:
    name: str
    visitor: str | None
    leads: list[float] = field(default_factory=list)  # one for each finished deal with no hint
    hinted: int = 0
    unfinished: int = 0
    other_agent: int = 0  # deals that were begun before the opponent changed

    def add(self, record: Record, seating: Seating) -> None:
        start = 0
        for deal in record.deals():
            moves = range(start, start := start + len(deal.actions))
            if not deal.result.over:
                self.unfinished += any(game.to_move == seating.seat for game, _ in deal.positions())
            elif moves.start < seating.changed_at:
                self.other_agent += 1
            elif any(index in moves for index in seating.hints):
                self.hinted += 1
            else:
                self.leads.append(deal.result.margins[record.rules.side_of(seating.seat)])


def summarise(paths: Iterable[Path]) -> list[dict[str, Any]]:
    """For each set of rules and agent, the people's lead in points a deal, fit for JSON.

    `paths` are record files, or folders of them.
    """
    groups: dict[_Opponent, dict[tuple[str | None, str], _Person]] = defaultdict(dict)
    for path in dict.fromkeys(_files(paths)):
        for record in records.read(path):
            if seating := seating_of(record, path):
                known = seating.fingerprint and digest(seating.fingerprint).removeprefix("#")
                people = groups[
                    _Opponent(
                        record.rules.name, seating.agent, seating.agent_version, known or None
                    )
                ]
                name = record.players[seating.seat]
                person = people.setdefault((seating.visitor, name), _Person(name, seating.visitor))
                person.add(record, seating)
    if not groups:
        raise BeziqueError("there is no game here that bezique play saved")
    return [
        {**opponent._asdict(), **_summary([*people.values()])}
        for opponent, people in sorted(groups.items(), key=lambda one: str(one[0]))
    ]


def _files(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        whole = path.expanduser().resolve()
        yield from sorted(whole.glob("[!.]*.jsonl*")) if whole.is_dir() else [whole]


def _summary(people: list[_Person]) -> dict[str, Any]:
    counted = [person.leads for person in people if person.leads]
    return {
        **_figures(people),
        # People differ, so for others like them a person is one sample, however long they played.
        "lead_by_person": _lead([sum(leads) for leads in counted], [len(one) for one in counted]),
        "people": [
            {"name": person.name, "visitor": person.visitor, **_figures([person])}
            for person in sorted(people, key=lambda person: person.name.casefold())
        ],
    }


def _figures(people: list[_Person]) -> dict[str, Any]:
    leads = [lead for person in people for lead in person.leads]
    return {
        "deals": len(leads),
        "hinted": sum(person.hinted for person in people),
        "unfinished": sum(person.unfinished for person in people),
        "other_agent": sum(person.other_agent for person in people),
        "lead": _lead(leads, [1] * len(leads)),
    }


def _lead(points: list[float], deals: list[int]) -> dict[str, float | None] | None:
    if not points:
        return None
    return as_json(ratio(Sums().adding(np.array(points), np.array(deals))))
