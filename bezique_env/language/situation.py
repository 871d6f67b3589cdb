"""A seat's view as prose. It is made from the view alone, so it can tell nothing hidden."""

from collections import Counter
from collections.abc import Iterable

from bezique_env.core.layout import ShownCard
from bezique_env.errors import BeziqueError
from bezique_env.game.table import Move
from bezique_env.game.view import View
from bezique_env.language.scoring import Spelling, points_of
from bezique_env.rules.cards import CARDS, SUITS
from bezique_env.rules.combinations import COMBINATIONS, FOURS, MARRIAGES
from bezique_env.rules.phrases import in_words, label, listed, suit_word

# What a card has been used in, by class and level.
_USES = {
    **{(one.family, one.level): in_words(one.name.partition(":")[0]) for one in COMBINATIONS},
    (FOURS, 1): "four",
    (FOURS, 2): "four in trumps",
}


def describe_view(view: View, *, moves: bool = True, spell: Spelling = str) -> str:
    """All that a seat knows, addressed to it, with its legal moves and what they score.

    Args:
        view: From `game.view(seat)` or `Position.view()`.
        moves: False leaves out the legal moves, to test whether a reader can work them out.
        spell: Writes a card, given its name. By default cards appear as their names, such as `QS`.
    """
    told = _Situation(checked_view(view), spell)
    parts = [told.table(), told.past(), told.hands(), told.turn(moves)]
    return "\n\n".join("\n".join(lines) for lines in parts)


def checked_view(view: object) -> View:
    if not isinstance(view, View):
        raise BeziqueError(f"expected a view, such as game.view(seat), not {type(view).__name__}")
    return view


def legal_moves(view: View, spell: Spelling = str) -> str:
    """The legal moves on one line, in words that `parse_action` reads."""
    return ", ".join(
        spell(action)
        if action in CARDS
        else f"{label(action).lower()} ({points_of(action, view.rules, view.trump)} points)"
        for action in view.legal
    )


class _Situation:
    def __init__(self, view: View, spell: Spelling) -> None:
        self.view, self.rules, self.spell = view, view.rules, spell
        self.record = view.as_batch().records[0]["table"]
        count = view.rules.players
        names = {
            2: ["you", "your opponent"],
            3: ["you", "the next player", "the previous player"],
            4: ["you", "the next player", "the player opposite", "the previous player"],
        }[count]
        if view.rules.teams:
            names[2] = "your partner"
        self.seats = [(view.seat + step) % count for step in range(count)]
        self.names = dict(zip(self.seats, names, strict=True))

    def table(self) -> list[str]:
        view, rules = self.view, self.rules
        sides = {rules.side_of(seat): self.names[seat] for seat in self.seats}
        if rules.teams:
            sides = dict(zip(sides, ("your side", "the other side"), strict=True))
        lines = []
        if view.episode == "match" and rules.target is not None:
            lines.append(f"This is deal {view.deal_number + 1} of a match to {rules.target}.")
        lines.append(f"Scores: {', '.join(f'{n} {view.scores[s]}' for s, n in sides.items())}.")
        if rules.settlement == "rubicon":
            taken = ", ".join(f"{name} {view.brisques[side]}" for side, name in sides.items())
            lines.append(f"Aces and tens won: {taken}.")
        if view.trump:
            lines.append(f"Trumps are {suit_word(view.trump)}.")
        else:
            lines.append(f"There are no trumps{' yet' * bool(view.stock_size)}.")
        turn_up = f", counting the turn-up, {self.spell(view.turn_up)}" if view.turn_up else ""
        stock = f"The stock has {view.stock_size} cards{turn_up}."
        return [*lines, stock if view.stock_size else "The stock is gone."]

    def past(self) -> list[str]:
        """Trick by trick. A position that was set up has cards played before its history began."""
        view, history = self.view, self.view.history
        plays = [move for move in history if move.action in CARDS]
        earlier = Counter(view.played) - Counter(move.action for move in plays)
        lines = [f"Cards played earlier: {self._cards(earlier.elements())}."] if earlier else []
        done = earlier.total() // self.rules.players
        trick: list[Move] = []
        for index, move in enumerate(history):
            if move.action not in CARDS:
                made = f"declared {in_words(move.action)}"
                made = "exchanged the seven" if move.action == "seven" else made
                lines[-1] += f" {self.names[move.seat].capitalize()} {made}."
                continue
            trick.append(move)
            if len(trick) == self.rules.players:
                done += 1
                winner = history[index + 1].seat if history[index + 1 :] else view.leader
                lines.append(f"Trick {done}: {self._plays(trick)}; won by {self.names[winner]}.")
                trick = []
        return lines or ["No trick has been finished yet."]

    def hands(self) -> list[str]:
        view, lines = self.view, []
        for seat in self.seats[1:]:
            size = view.hand_size(seat)
            lines.append(f"{self.names[seat].capitalize()} holds {size} card{'s' * (size != 1)}.")
            lines += self._known(seat)
        if not view.stock_size:
            unseen = Counter(self.rules.deck) - Counter(view.played) - Counter(view.hand)
            unseen -= Counter(card for seat in self.seats[1:] for card in view.known(seat))
            if unseen:
                lines.append(f"The hidden cards still to come: {self._cards(unseen.elements())}.")
        return [*lines, f"Your hand: {self._cards(view.hand) or 'empty'}.", *self._known(view.seat)]

    def turn(self, with_moves: bool) -> list[str]:
        view = self.view
        if view.over:
            return [self._outcome()]
        lines = []
        if view.trick:
            plays = [move for move in view.history if move.action in CARDS][-len(view.trick) :]
            best = self.spell(CARDS[self.record["best_card"]])
            leading = f" {best} is winning it." * (len(plays) > 1)
            lines.append(f"This trick so far: {self._plays(plays)}.{leading}")
        if not view.legal:  # whether another seat has something to declare is private
            return [*lines, "It is not your turn."]
        if view.phase == "declare":
            lines.append("You have won the trick, and may make one declaration before you draw.")
        else:
            lines.append(f"It is your turn to {'play' if view.trick else 'lead'} a card.")
        return lines + [f"Legal moves: {legal_moves(view, self.spell)}."] * with_moves

    def _outcome(self) -> str:
        view, own = self.view, self.rules.side_of(self.view.seat)
        if view.forfeited_by is not None:
            return f"The game is over: {self.names[view.forfeited_by]} forfeited it."
        result = "it is a draw" if view.winner is None else "you lost"
        worth = f" It is worth {view.settlement} to the winner." * bool(view.settlement)
        return f"The game is over: {'you won' if view.winner == own else result}.{worth}"

    def _known(self, seat: int) -> list[str]:
        """What the whole table knows of a hand."""
        place = self.record["seats"][seat]
        shown = sorted(place["shown"][: place["shown_count"]], key=lambda one: int(one["card"]))
        lacks = [card for number, card in enumerate(CARDS) if int(place["lacks"]) >> number & 1]
        voids = [suit for suit in SUITS if sum(card[1] == suit for card in lacks) == 8]
        missing = [self.spell(card) for card in lacks if card[1] not in voids]
        facts = {
            "Of these, face up": ", ".join(self._used(one) for one in shown if one["face_up"]),
            "Of these, seen by all but not face up": ", ".join(
                self._used(one) for one in shown if not one["face_up"]
            ),
            "Shown by the play to be missing": listed([*map(suit_word, voids), *missing]),
            "Carte blanche": "still scoring" * bool(place["carte_blanche"]),
            "Known from the lack of carte blanche": "a hidden king, queen or jack"
            * bool(place["hides_court"] and seat != self.view.seat),
        }
        return [f"  {name}: {fact}." for name, fact in facts.items() if fact]

    def _used(self, shown: ShownCard) -> str:
        uses = []
        for family, level in enumerate(shown["level"].tolist()):
            if not level:
                continue
            use, group = f"a {_USES[family, level]}", int(shown["group"][family])
            if self.rules.rescoring and (family, level) == (MARRIAGES, 1):
                use += f" with {max(group.bit_count() - 1, 0)} of the cards still held"
            elif self.rules.rescoring:
                use += " that is still whole" if group else " that has since lost a card"
            uses.append(use)
        note = f" (used in {listed(uses)})" if uses else ""
        note += " (taken in exchange for a seven)" * bool(shown["scored_seven"])
        return self.spell(CARDS[shown["card"]]) + note

    def _plays(self, moves: list[Move]) -> str:
        return ", ".join(f"{self.names[seat]} {self.spell(card)}" for seat, card in moves)

    def _cards(self, cards: Iterable[str]) -> str:
        return " ".join(map(self.spell, cards))
