"""Why one move is worse than another: the rollouts' points by source, and a sentence made of them.

Every number in a sentence is counted in the rollouts that measured the cost.
"""

import numpy as np

import bezique_env as bz
from bezique_env.core.layout import NONE, OVER, Array
from bezique_env.rules.actions import FIRST_COMBINATION, PASS
from bezique_env.rules.cards import KINDS
from bezique_env.rules.combinations import ANY_SUIT, COMBINATIONS, TRUMP_SUIT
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
        trump = table["trump"][ended]
        by_trump = (table["best_card"][ended] // 8 == trump) & (self._card[ended] // 8 != trump)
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


def parts_of(played: Array, better: Array) -> dict[str, float]:
    """The points by which one action's accounts fall short of another's, the largest part first."""
    gaps = (better - played)[:, : len(PARTS)].mean(axis=0)
    return {
        PARTS[n]: float(gaps[n]) for n in np.argsort(-gaps, kind="stable") if abs(gaps[n]) > 1e-9
    }


def reason_for(view: bz.View, action: int, best: int, played: Array, better: Array) -> str:
    """The largest parts of a cost above 0, after what becomes of the trick if that differs."""
    parts, shares = parts_of(played, better), (played.mean(axis=0), better.mean(axis=0))
    first, *others = parts
    least = max(_WORTH_NAMING * parts[first], 0.5)
    named = [first, *(name for name in others[:1] if parts[name] >= least)]
    costs = " and ".join(_clause(view, action, best, name, parts[name], shares) for name in named)
    if fate := action < KINDS and _fate(*shares):
        is_won, is_caused = fate.startswith("wins"), "breaks up" not in costs
        costs = f"{fate}, {'but' if is_won else 'which' if is_caused else 'and'} {costs}"
    sentence = f"{_subject(action)} {costs}."
    gain = f"own:{bz.ACTIONS[action].partition(':')[0]}"  # what a declaration itself scores
    if parts.get(gain, 0) > -0.5 and -parts[gain := [*parts][-1]] < least:
        return sentence
    return f"{sentence} It wins back {_points(-parts[gain])} {_source(gain)}."


def _fate(played: Array, better: Array) -> str | None:
    won, instead = played[_WON], better[_WON]
    if abs(won - instead) < _TELLING:
        return None
    if won > instead:
        return f"wins the trick{_how_often(won)}"
    if played[_TRUMPED] > 0.75 * (1 - won):
        return f"is trumped{_how_often(played[_TRUMPED])}"
    return f"loses the trick{_how_often(1 - won)}"


def _clause(
    view: bz.View, action: int, best: int, part: str, points: float, shares: tuple[Array, Array]
) -> str:
    side, _, kind = part.partition(":")
    if part == "position":
        return f"leaves a position that is worth {_points(points)} less five tricks later"
    if not kind:
        verb = "gives away" if part == "this_trick" else "costs"
        return f"{verb} {_points(points)} {_source(part)}"
    made, instead = (share[PARTS.index(part) + _MADE] for share in shares)
    thing, price = _combination(kind), f"({_points(points)})"
    if side == "opponent":
        others = "the opponent" if view.rules.players == 2 else "an opponent"
        return f"lets {others} declare {thing}{' more often' * bool(instead)} {price}"
    if bz.ACTIONS[best].partition(":")[0] == kind:
        return f"{'risks losing' if made else 'gives up'} {thing} {price}"
    if action < KINDS and instead >= 0.5 and _is_needed(view, action, kind):
        return f"breaks up {_combination(kind, is_likely=bool(instead < 1))} {price}"
    if made >= instead:
        return f"scores less for {thing} {price}"
    return f"{'lowers' if made else 'ends'} the chance of declaring {thing} {price}"


def _is_needed(view: bz.View, card: int, kind: str) -> bool:
    """Whether the card is one of a combination's, and the hand has no spare one for its place."""
    arrays = view.as_batch().arrays
    hand, trump = arrays.hand[0].reshape(4, 8), int(arrays.trump[0])
    suit, rank = divmod(card, 8)
    for one in COMBINATIONS:
        value = one.trump_value if one.suit == trump else one.plain_value
        if one.name.partition(":")[0] == kind and view.rules.values[value]:
            for part in one.parts:
                wanted = {ANY_SUIT: suit, TRUMP_SUIT: trump}.get(part.suit, part.suit)
                held = hand[:, rank].sum() if part.suit == ANY_SUIT else hand[suit, rank]
                if (part.rank, wanted) == (rank, suit) and held <= part.copies:
                    return True
    return False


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
        "position": "in the position five tricks later",
        "other": "in the settlement and bonuses",
    }[part]


def _combination(kind: str, is_likely: bool = False) -> str:
    if kind == "seven":
        return "the seven of trumps"
    words = f"{'likely ' * is_likely}{kind.replace('_', ' ')}"
    return words if kind.startswith("four") and not is_likely else f"a {words}"


def _how_often(share: float) -> str:
    return "" if share == 1 else f" {min(share, 0.99):.0%} of the time"


def _points(points: float) -> str:
    whole = max(round(points), 1)
    return f"{whole:,} point{'s' * (whole != 1)}"
