"""People's lead over an agent, from the games that `bezique play` saved."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from agents._app.play.saved_game import Seating, seating_of
from agents._support.references.fingerprint import Fingerprint, digest, what_changed
from agents._support.statistics.estimates import Sums, as_json, ratio
from bezique_env import BeziqueError, records
from bezique_env.records import Record

_ENDINGS = (".jsonl", ".jsonl.gz")


class _Opponent(NamedTuple):
    """An agent that has been edited or retrained is another opponent, whatever its name."""

    rules: str
    agent: str
    agent_version: int | None
    fingerprint: str | None


class _SavedGame(NamedTuple):
    record: Record
    seating: Seating

    @property
    def name(self) -> str:
        return self.record.players[self.seating.seat]

    @property
    def origin(self) -> Hashable:
        """What a game shares with every copy of it, at whatever move the copy was made."""
        record, seating = self
        whose = seating.visitor, seating.number, self.name, seating.seat
        against = seating.agent, seating.agent_version
        return whose, against, record.rules, record.dealer, record.decks[0]


@dataclass
class _Person:
    name: str
    visitor: str | None
    leads: list[float] = field(default_factory=list)  # one for each finished deal with no hint
    left_at: list[float] = field(default_factory=list)  # the lead in each deal left half-way
    hinted: int = 0
    unplayed: int = 0  # games that were dealt, and left before the person's first move
    other_agent: int = 0  # deals that were begun before the opponent changed
    copies: int = 0  # games that were found again

    def add(self, deal: Record, moves: range, seating: Seating) -> None:
        """Count a deal, which is so many `moves` of its game."""
        rules, scores = deal.rules, deal.result.scores
        side = rules.side_of(seating.seat)
        if not deal.result.over:
            if any(game.to_move == seating.seat for game, _ in deal.positions()):
                self.left_at.append(scores[side] - (sum(scores) - scores[side]) / (rules.sides - 1))
            else:  # a match deals again by itself, so nobody asked for a later deal
                self.unplayed += moves.start == 0
        elif moves.start < seating.changed_at:
            self.other_agent += 1
        elif any(index in moves for index in seating.hints):
            self.hinted += 1
        else:
            self.leads.append(deal.result.margins[side])


def summarise(paths: Iterable[Path]) -> list[dict[str, Any]]:
    """For each set of rules and agent, the people's lead in points per deal, fit for JSON.

    `paths` are record files, or folders of them. A deal counts once, however many hold it.
    """
    groups: dict[_Opponent, dict[tuple[str | None, str], _Person]] = defaultdict(dict)
    versions: dict[_Opponent, list[Fingerprint]] = {}
    for copies in _games(paths):
        counted: defaultdict[int, list[Record]] = defaultdict(list)
        # The one that got furthest comes first, since it knows of every hint and change.
        copies.sort(key=lambda one: (-len(one.record.actions), -len(one.seating.hints)))
        for game in copies:
            deals = list(_new_deals(game.record, counted))
            opponent = _opponent_in(game if deals else copies[0], versions)
            people, visitor = groups[opponent], game.seating.visitor
            person = people.setdefault((visitor, game.name), _Person(game.name, visitor))
            person.copies += not deals
            for deal, moves in deals:
                person.add(deal, moves, game.seating)
    if not groups:
        raise BeziqueError("there is no game here that bezique play saved")
    return [
        {**opponent._asdict(), **_summary([*people.values()])}
        for opponent, people in sorted(groups.items(), key=lambda one: str(one[0]))
    ]


def _opponent_in(game: _SavedGame, versions: dict[_Opponent, list[Fingerprint]]) -> _Opponent:
    """The first one so far that it does not differ from in any game, or else a new one."""
    seating, parts = game.seating, game.seating.fingerprint
    opponent = _Opponent(game.record.rules.name, seating.agent, seating.agent_version, None)
    if not parts:
        return opponent
    for other, seen in versions.items():
        # Either may be the later one, with definitions that the other lacks.
        differs = any(what_changed(one, parts) and what_changed(parts, one) for one in seen)
        if other[:-1] == opponent[:-1] and not differs:
            if parts not in seen:
                seen.append(parts)
            return other
    opponent = opponent._replace(fingerprint=digest(parts).removeprefix("#"))
    versions[opponent] = [parts]
    return opponent


def _files(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        whole = path.expanduser().resolve()
        if whole.is_dir():
            found = sorted(whole.glob("[!.]*"))
            yield from (one for one in found if one.name.lower().endswith(_ENDINGS))
        else:
            yield whole


def _games(paths: Iterable[Path]) -> Iterable[list[_SavedGame]]:
    """Each game that `bezique play` saved, with all its copies."""
    found: defaultdict[Hashable, list[_SavedGame]] = defaultdict(list)
    for path in dict.fromkeys(_files(paths)):
        for record in records.read(path):
            if seating := seating_of(record, path):
                game = _SavedGame(record, seating)
                found[game.origin].append(game)
    return found.values()


def _new_deals(
    record: Record, counted: defaultdict[int, list[Record]]
) -> Iterator[tuple[Record, range]]:
    """The deals that are not in `counted`, whole or continued, with their moves' indices."""
    start = 0
    for number, deal in enumerate(record.deals()):
        moves = range(start, start := start + len(deal.actions))
        if not any(
            (other.decks, other.actions[: len(moves)]) == (deal.decks, deal.actions)
            for other in counted[number]
        ):
            counted[number].append(deal)
            yield deal, moves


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
    left_at = [lead for person in people for lead in person.left_at]
    return {
        "deals": len(leads),
        "hinted": sum(person.hinted for person in people),
        "unfinished": len(left_at),
        "unfinished_lead": float(np.mean(left_at)) if left_at else None,
        "unplayed": sum(person.unplayed for person in people),
        "copies": sum(person.copies for person in people),
        "other_agent": sum(person.other_agent for person in people),
        "lead": _lead(leads, [1] * len(leads)),
    }


def _lead(points: list[float], deals: list[int]) -> dict[str, float | None] | None:
    if not points:
        return None
    return as_json(ratio(Sums().adding(np.array(points), np.array(deals))))
