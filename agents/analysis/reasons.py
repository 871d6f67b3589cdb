"""Why one move is worse than another: the rollouts' points by source, and a sentence made of them.

Every claim in a sentence is counted in rollouts or read from the position, and its points add up
to the cost.
"""

import math

import numpy as np

import bezique_env as bz
from bezique_env.compiler.jit import kernel
from bezique_env.core.layout import NONE, OVER, Array
from bezique_env.core.melds import declarations
from bezique_env.core.tricks import play_card
from bezique_env.rules.actions import FIRST_COMBINATION, PASS, action_names
from bezique_env.rules.cards import KINDS
from bezique_env.rules.phrases import in_words, suit_word

_DECLARED = [name.partition(":")[0] for name in bz.ACTIONS[FIRST_COMBINATION:PASS]]
_KINDS = tuple(dict.fromkeys(_DECLARED))
_PLAY = ("this_trick", "later_tricks", "endgame", "position", "other")
PARTS = (*_PLAY, *(f"{side}:{kind}" for side in ("own", "opponent") for kind in _KINDS))
_THIS_TRICK, _LATER_TRICKS, _ENDGAME, _POSITION, _OTHER = range(len(_PLAY))
# An account's numbers: the parts, whether each declaration was made, and these three.
_MADE = len(PARTS) - len(_PLAY)
_WON, _TRUMPED, MARGIN = -3, -2, -1
_OWN_PART = np.array(
    [0] * FIRST_COMBINATION + [len(_PLAY) + _KINDS.index(k) for k in _DECLARED] + [_OTHER]
)

_WORTH_NAMING = 0.3  # a part's share of the largest
_TELLING = 0.2  # a difference in how often a trick is won


class Account:
    """Watches rollouts, and books each point of the first mover's lead to a part."""

    def __init__(self, games: bz.GameArray) -> None:
        self._rules, self._table = games.rules, games.states["table"]
        self._side = games.to_move % games.rules.sides
        self._numbers = np.zeros((len(games), len(PARTS) + _MADE + 3))
        self._lead = self._lead_in(games.all_rows)
        self._stock = self._table["stock_size"].copy()
        self._began_with_stock = self._stock > 0
        self._card = np.full(len(games), NONE)  # the first move, until its trick is over
        self._led = np.where(self._table["trick_size"], self._table["trick"][:, 0], KINDS)
        self._is_first = True

    def moved(self, rows: Array, seats: Array, actions: Array) -> None:
        table, numbers, is_card = self._table, self._numbers, actions < KINDS
        if self._is_first:
            self._card[rows], self._is_first = np.where(is_card, actions, NONE), False
        is_endgame = self._began_with_stock[rows] & (self._stock[rows] == 0)
        tricks = np.where(is_endgame, _ENDGAME, _LATER_TRICKS)
        tricks[self._card[rows] != NONE] = _THIS_TRICK
        is_theirs = (seats % self._rules.sides != self._side[rows]) & (actions != PASS)
        parts = np.where(is_card, tricks, _OWN_PART[actions] + len(_KINDS) * is_theirs)
        lead = self._lead_in(rows)
        numbers[rows, parts] += lead - self._lead[rows]
        is_declared = parts >= len(_PLAY)
        numbers[rows[is_declared], parts[is_declared] + _MADE] = 1
        self._lead[rows], self._stock[rows] = lead, table["stock_size"][rows]

        ended = rows[(self._card[rows] != NONE) & (table["trick_size"][rows] == 0)]
        is_won = table["leader"][ended] % self._rules.sides == self._side[ended]
        trump, suit, led = table["trump"][ended], self._card[ended] // 8, self._led[ended]
        # A discard is not trumped: only a card of the plain suit that was led.
        is_plain = (suit != trump) & ((led == KINDS) | (led // 8 == suit))
        by_trump = (table["best_card"][ended] // 8 == trump) & is_plain
        numbers[ended, _WON], numbers[ended, _TRUMPED] = is_won, ~is_won & by_trump
        self._card[ended] = NONE

    def ended(self, margins: Array, is_solved: Array) -> Array:
        """What was not played out is the solver's, or the policy's estimate; or a settlement."""
        is_over = self._table["phase"] == OVER
        rest = np.where(is_solved, _ENDGAME, np.where(is_over, _OTHER, _POSITION))
        self._numbers[np.arange(len(margins)), rest] += margins - self._lead
        self._numbers[:, MARGIN] = margins
        return self._numbers

    def _lead_in(self, rows: Array) -> Array:
        sides = self._rules.sides
        scores = self._table["scores"][rows, :sides].astype(np.float64)
        return (scores[np.arange(len(rows)), self._side[rows]] * sides - scores.sum(1)) / (
            sides - 1
        )


def parts_of(played: Array, better: Array, cost: float) -> dict[str, float]:
    """The points by which one action's accounts fall short of another's, the largest part first.

    `position` takes whatever of the `cost` they leave unexplained.
    """
    gaps = (better - played)[:, : len(PARTS)].mean(axis=0)
    gaps[_POSITION] += cost - gaps.sum()
    return {
        PARTS[n]: float(gaps[n]) for n in np.argsort(-gaps, kind="stable") if abs(gaps[n]) > 1e-9
    }


def lies_further_on(parts: dict[str, float]) -> bool:
    """Whether much of a cost is only the policy's estimate of what follows the rollouts."""
    return parts.get("position", 0) >= _WORTH_NAMING * max(parts.values(), default=1)


def reason_for(
    view: bz.View, action: int, best: int, played: Array, better: Array, cost: float
) -> str:
    """The largest parts of a cost, after what becomes of the trick if that differs."""
    parts = {k: whole(v) for k, v in parts_of(played, better, cost).items() if k != "position"}
    shares = played.mean(axis=0), better.mean(axis=0)
    # A settlement follows from the other parts, so it comes after the largest of them.
    losses = sorted((name for name in parts if parts[name] > 0), key="other".__eq__)
    if not losses:
        return ""
    least = _WORTH_NAMING * parts[losses[0]]
    second = sorted(losses[1:], key=parts.__getitem__)[-1:]
    named = [losses[0], *(name for name in second if parts[name] >= least)]
    costs = " and ".join(_clause(view, action, best, name, parts[name], shares) for name in named)
    if fate := action < KINDS and _fate(view, *shares):
        is_won, is_caused = fate.startswith("wins"), "breaks up" not in costs
        costs = f"{fate}, {'but' if is_won else 'which' if is_caused else 'and'} {costs}"
    sentences = [f"{_subject(action)} {costs}."]
    gain = f"own:{bz.ACTIONS[action].partition(':')[0]}"  # what a declaration itself scores
    if parts.get(gain, 0) < 0 or -parts[gain := [*parts][-1]] >= least:
        sentences.append(f"It wins back {_points(-parts[gain])} {_source(gain)}.")
        named.append(gain)
    if rest := whole(cost) - sum(parts[name] for name in named):
        sentences.append(f"All else {'costs' if rest > 0 else 'wins back'} {_points(abs(rest))}.")
    return " ".join(sentences)


def whole(points: float) -> int:
    """As the pages round a cost."""
    return math.floor(round(points, 2) + 0.5)


def _fate(view: bz.View, played: Array, better: Array) -> str | None:
    won, instead = played[_WON], better[_WON]
    if abs(won - instead) < _TELLING:
        return None
    if won < instead and played[_TRUMPED] > 0.75 * (1 - won):
        return f"is trumped{_how_often(played[_TRUMPED])}"
    trick = "the trick for its side" if view.rules.teams else "the trick"
    return (
        f"wins {trick}{_how_often(won)}" if won > instead else f"loses {trick}{_how_often(1 - won)}"
    )


def _clause(
    view: bz.View, action: int, best: int, part: str, points: int, shares: tuple[Array, Array]
) -> str:
    side, _, kind = part.partition(":")
    if not kind:
        verb = "gives away" if part == "this_trick" else "costs"
        return f"{verb} {_points(points)} {_source(part)}"
    made, instead = (share[PARTS.index(part) + _MADE] for share in shares)
    thing, price = _combination(kind), f"({_points(points)})"
    if side == "opponent":
        others = "the opponent" if view.rules.players == 2 else "an opponent"
        if made <= instead:
            return f"lets {others} score more for {thing} {price}"
        return (
            f"lets {others} declare {thing}{'' if made - instead == 1 else ' more often'} {price}"
        )
    if made >= instead:
        return f"scores less for {thing} {price}"
    if bz.ACTIONS[best].partition(":")[0] == kind:
        return f"{'risks losing' if made else 'gives up'} {thing} {price}"
    if action < KINDS and kind in _broken_up(view, action):
        return f"breaks up {thing} {price}"
    return f"cuts the chance of declaring {thing} from {_share(instead)} to {_share(made)} {price}"


def _broken_up(view: bz.View, card: int) -> set[str]:
    """The kinds of combination that the hand could declare with the card, and not without it."""
    views = view.as_batch().select([0])
    return {
        name.partition(":")[0] for name in action_names(_lost(views.specs, views.records, card))
    }


@kernel
def _lost(specs: Array, views: Array, card: int) -> int:
    spec, view = specs[0], views[0]
    before = declarations(spec, view.table, view.seat, view.hand)
    play_card(spec, view.table, view.hand, card)
    return before & ~declarations(spec, view.table, view.seat, view.hand)


def _subject(action: int) -> str:
    if action < KINDS:
        return f"The {in_words(bz.ACTIONS[action])}"
    if action == PASS:
        return "Declaring nothing"
    kind, _, suit = bz.ACTIONS[action].partition(":")
    return f"Declaring {_combination(kind)}{suit and f' in {suit_word(suit)}'}"


def _source(part: str) -> str:
    side, _, kind = part.partition(":")
    if kind:
        return f"from {_combination(kind)}" if side == "own" else f"by denying {_combination(kind)}"
    return {
        "this_trick": "in this trick",
        "later_tricks": "in later tricks",
        "endgame": "in the endgame",
        "other": "in the settlement and bonuses",
    }[part]


def _combination(kind: str) -> str:
    if kind == "seven":
        return "the seven of trumps"
    words = kind.replace("_", " ")
    return words if kind.startswith("four") else f"a {words}"


def _how_often(share: float) -> str:
    return "" if share == 1 else f" {_share(share)} of the time"


def _share(share: float) -> str:
    return f"{share if share in (0, 1) else min(max(share, 0.01), 0.99):.0%}"


def _points(points: int) -> str:
    return f"{points:,} point{'' if points == 1 else 's'}"
