"""The rules in force as prose. Each sentence and example appears only where it is true."""

from typing import NamedTuple

from bezique_env.core.spec import spec_of
from bezique_env.errors import one_of
from bezique_env.game.game import EPISODES
from bezique_env.language.scoring import Spelling, combinations
from bezique_env.rules import TRICK_POINTS, Rules, RulesLike, as_rules
from bezique_env.rules.cards import RANKS, SUITS, card_id
from bezique_env.rules.phrases import RANK_WORDS, in_words, listed, suit_word

_NUMBERS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")


class Chapter(NamedTuple):
    title: str
    paragraphs: list[str]
    table: list[str]  # rows that follow the first paragraph


def describe_rules(
    rules: RulesLike = "two_player", episode: str = "match", *, spell: Spelling = str
) -> str:
    """All that a newcomer needs in order to play, written from the rules in force.

    Args:
        rules: A preset's name, a rules file or a `Rules`.
        episode: `match` or `deal`, which decides what the goal is.
        spell: Writes a card, given its name. By default cards appear as their names, such as `QS`.
    """
    parts = []
    for title, (first, *others), table in chapters(as_rules(rules), episode, spell):
        parts += ["\n".join([title.upper(), first, *(f"- {row}" for row in table)]), *others]
    return "\n\n".join(parts)


def chapters(rules: Rules, episode: str, spell: Spelling) -> list[Chapter]:
    """The text in parts, for a page that lays it out in its own way."""
    book = _Rulebook(rules, one_of("episode", episode, EPISODES), spell)
    written = {
        "The goal": [book.goal()],
        "The cards": [book.cards()],
        "The deal": [book.deal(), book.trumps(), book.carte_blanche()],
        "Tricks": [book.tricks(), book.trick_points(), book.after_a_trick()],
        "Declarations": [book.declaring(), book.face_up(), book.seven()],
        "Using a card again": [book.reuse(), book.rescoring()],
        "The endgame": [book.endgame()],
    }
    table = {"Declarations": book.table()}
    return [
        Chapter(title, list(filter(None, paragraphs)), table.get(title, []))
        for title, paragraphs in written.items()
        if any(paragraphs)
    ]


def _paragraph(*sentences: object) -> str:
    """The sentences whose conditions hold."""
    return " ".join(sentence for sentence in sentences if isinstance(sentence, str) and sentence)


class _Rulebook:
    def __init__(self, rules: Rules, episode: str, spell: Spelling) -> None:
        self.rules, self.episode, self.spell = rules, episode, spell
        self.scoring = {row.name: row for row in combinations(rules, spell)}
        self.has_twins = rules.packs > 1
        self.has_marriages = self._has("marriage") or self._has("trump marriage")
        self.has_sequences = self._has("sequence") or self._has("plain sequence")
        self.has_fours = any(name.startswith("four") for name in self.scoring)

    def _has(self, name: str) -> bool:
        return name in self.scoring

    def goal(self) -> str:
        rules = self.rules
        side = "side" if rules.teams else "player"
        sources = [
            *["by winning tricks"] * bool(rules.trick_points != "none" or rules.last_trick_points),
            *["by declaring combinations of cards, such as a king with a queen"]
            * self.has_marriages,
            *["by declaring combinations of cards"] * bool(self.scoring and not self.has_marriages),
        ]
        return _paragraph(
            f"Bezique is a card game, played here by {_NUMBERS[rules.players]} players.",
            rules.teams and "They form two sides: partners sit opposite and share one score.",
            sources and f"You score points {listed(sources)}.",
            "A deal lasts until all the cards have been played.",
            self._settlement() if rules.settlement != "none" else self._winning(side),
        )

    def _winning(self, side: str) -> str:
        rules = self.rules
        if self.episode == "deal" or rules.target is None:
            return (
                f"The game is one deal, and the {side} with the highest score wins it. Equal "
                "highest scores make a draw."
            )
        ties = ("the higher score wins", "the one who took the last trick wins")
        first, second = ties if rules.tie_break == "higher_score" else ties[::-1]
        return (
            "The game is a match of several deals, and scores carry over from each deal to the "
            f"next. It ends when a {side} has {rules.target} or more in all at the end of a deal. "
            f"If more than one has, {first}; should that not decide it, {second}; and failing "
            "both, another deal is played."
        )

    def _settlement(self) -> str:
        rules, is_rubicon = self.rules, self.rules.settlement == "rubicon"
        return _paragraph(
            "The game is one deal, and the higher score wins it.",
            f"The win is worth the difference between the scores plus {rules.game_bonus}.",
            f"If the loser has less than {rules.rubicon_line}, it is worth the sum of both scores "
            f"plus {rules.rubicon_bonus} instead.",
            is_rubicon
            and "For this, scores are rounded down to hundreds, and the difference or the loser's "
            "score counts as at least 100. Each ace and ten won in a trick adds 10 to its "
            "winner's score, but only if counting them changes the winner, breaks a tie or lifts "
            f"the loser to {rules.rubicon_line}. If the loser stays short even so, they only "
            "decide who wins.",
        )

    def cards(self) -> str:
        rules, spell = self.rules, self.spell
        ranks = [rank for rank in RANKS if rank in rules.ranks]
        examples = [card for card in ("QS", "TH", "JD") if card in rules.deck] or rules.deck[:1]
        suits = (f"{suit_word(suit)} ({spell('A' + suit)[-1]})" for suit in rules.suits)
        return _paragraph(
            f"There are {len(rules.deck)} cards. The suits are {listed(suits)}.",
            f"From highest to lowest, the ranks are {listed(map(self._rank, ranks))}.",
            {"T", "K"} <= set(ranks) and "Note that the ten is higher than the king.",
            self.has_twins and f"There are {_NUMBERS[rules.packs]} identical copies of every card.",
            rules.left_out
            and f"These single cards are taken out: {listed(map(spell, rules.left_out))}.",
            "A card is written as its rank and then its suit:",
            listed(f"{spell(card)} is the {in_words(card)}" for card in examples) + ".",
        )

    def _rank(self, rank: str) -> str:
        return f"{RANK_WORDS[RANKS.index(rank)]} ({self.spell(rank + 'S')[:-1]})"

    def deal(self) -> str:
        return (
            f"Each player is dealt a hand of {self.rules.hand_size} cards, which the others cannot "
            "see. The remaining cards form a face-down pile to draw from, called the stock. The "
            "player after the dealer plays first. The first dealer is drawn by lot, and the "
            "players then deal in turn."
        )

    def trumps(self) -> str:
        rules = self.rules
        meaning = (
            "One suit is trumps: any card of that suit, called a trump, beats any card of the "
            "other suits, which are called plain suits."
        )
        if rules.trumps == "turn_up":
            return _paragraph(
                meaning,
                "After dealing, one card is turned face up, and its suit is trumps for the deal.",
                "This card, the turn-up, lies under the stock and is the last card to be drawn.",
                self._has("seven")
                and f"If it is a seven, the dealer scores {rules.values['seven']} at once.",
            )
        by_sequence = rules.trumps == "first_marriage_or_sequence"
        return _paragraph(
            meaning,
            "A deal begins with no trumps.",
            f"The first marriage{' or sequence' * by_sequence} that anybody declares makes its "
            "suit trumps for the rest of the deal, and itself scores as one in trumps.",
            self.has_sequences and not by_sequence and "No sequence can be declared before that.",
            "Combinations that need no trumps can be declared earlier.",
        )

    def carte_blanche(self) -> str:
        return _paragraph(
            self.rules.carte_blanche
            and f"A hand dealt with no king, queen or jack is shown, and scores "
            f"{self.rules.carte_blanche} for carte blanche. It scores that again for each card "
            "drawn, until a king, queen or jack arrives. This is claimed for you, and needs no "
            "trick."
        )

    def tricks(self) -> str:
        rules = self.rules
        plain = "card of any suit" if rules.offsuit_wins else "card of the suit that was led"
        return _paragraph(
            "A trick is one card from each player in turn. Playing the first card is called "
            "leading. While there are cards in the stock you may play any card that you hold: you "
            "need not follow suit, which means playing the suit that was led.",
            f"The highest trump wins the trick. If it holds no trump, the highest {plain} wins it.",
            (self.has_twins or rules.offsuit_wins)
            and "Between equal cards, the one played first wins.",
            self._trick_example(),
        )

    def _trick_example(self) -> str:
        rules, spell = self.rules, self.spell
        if len(rules.suits) < 2 or len(ranks := [r for r in RANKS if r in rules.ranks]) < 3:
            return ""
        suit, trump, *others = list(rules.suits)
        led, higher = ranks[min(2, len(ranks) - 2)] + suit, ranks[min(1, len(ranks) - 3)] + suit
        replies = [higher, ranks[-1] + trump, ranks[-1] + suit]
        replies += [*(ranks[0] + other for other in others[:1]), *[led] * self.has_twins]
        beating = int(spec_of(rules)[0]["beating"][SUITS.index(trump) + 1, card_id(led)])
        named = {card: f"{'the other ' * (card == led)}{spell(card)}" for card in replies}
        win = [name for card, name in named.items() if beating >> card_id(card) & 1]
        lose = [name for name in named.values() if name not in win]
        return (
            f"For example, if {suit_word(trump)} are trumps and {spell(led)} is led, it is beaten "
            f"by {listed(win, 'or')}, but not by {listed(lose, 'or')}."
        )

    def trick_points(self) -> str:
        rules = self.rules
        values = dict(zip(RANKS, TRICK_POINTS[rules.trick_points], strict=True))
        scoring = [
            f"{points} for each {RANK_WORDS[RANKS.index(rank)]}"
            for rank, points in values.items()
            if points and rank in rules.ranks
        ]
        last = "last trick of the deal"
        if rules.last_trick == "stock":
            last = "trick after which the last cards of the stock are drawn"
        return _paragraph(
            f"The winner of a trick scores all the cards in it at once: {listed(scoring)}."
            if scoring
            else "The cards in a trick score nothing when it is won.",
            0 < len(scoring) < len(rules.ranks) and "Other cards score nothing.",
            rules.last_trick_points
            and f"Winning the {last} scores a bonus of {rules.last_trick_points}.",
        )

    def after_a_trick(self) -> str:
        return _paragraph(
            "After each trick, while there is a stock,",
            self.scoring and "its winner may make one declaration. Then",
            "each player draws one card in turn, the winner first, and the winner leads to the "
            "next trick.",
        )

    def declaring(self) -> str:
        return _paragraph(
            self.scoring
            and "To declare is to show a combination of cards that you hold, and score it. You may "
            "declare only when you have just won a trick, and before you draw, so the card that "
            "you played to that trick cannot be used. You may make only one declaration a trick, "
            'even if you hold several, and you may always choose to declare nothing ("pass").',
            self.scoring and self.rules.teams and "You cannot use your partner's cards.",
        )

    def table(self) -> list[str]:
        rows = []
        for name, cards, points in self.scoring.values():
            if name == "seven":
                name, cards = "exchange the seven", "the seven of trumps, as explained below"
            elif name.startswith("four trump"):
                cards = f"four {name.split()[-1]} of the trump suit"
            elif not cards:
                cards = f"any {name}" + ", whose suits may repeat" * self.has_twins
            cards = cards.replace("10", self.spell("TS")[:-1])
            other_name = " (or royal marriage)" * (name == "trump marriage")
            rows.append(f"{name}{other_name}, {points} points: {cards}")
        return rows

    def face_up(self) -> str:
        return _paragraph(
            self.scoring
            and "Declared cards lie face up until they are played, and everybody sees them. They "
            "still belong to your hand, and you may play them to tricks like any other. Playing "
            "one does not take back the points.",
            self.scoring
            and self.has_twins
            and "You never choose between identical cards. If you play a card of which you hold "
            "more than one, a face-up copy goes before a hidden one, and of face-up copies the "
            "one that has been in more kinds of combination goes first. Nor do you choose a "
            "declaration's cards: it takes face-up cards where it can, and plain cards before "
            "trumps.",
        )

    def seven(self) -> str:
        if not self._has("seven"):
            return ""
        return _paragraph(
            "If you hold the seven of trumps when you win a trick, you may exchange it for the "
            f"turn-up and score {self.rules.values['seven']}. You take the turn-up into your hand, "
            "and your seven becomes the turn-up. This is your one declaration for that trick, and "
            "a seven scores in no other way from your hand.",
            self.has_twins
            and "If the turn-up is already a seven, you may still exchange yours for it and score, "
            "but each copy of the seven is exchanged only once, so the one that you take up "
            "cannot be.",
        )

    def reuse(self) -> str:
        kinds = {
            "marriages": [
                *["marriage"] * self.has_marriages,
                *["triple marriage"] * any("triple marriage" in name for name in self.scoring),
                *["sequence"] * self.has_sequences,
            ],
            "beziques": [name for name in self.scoring if name.endswith("bezique")],
            "fours": [
                *["any four of a rank"] * self.has_fours,
                *["four in trumps"] * any("four trump" in name for name in self.scoring),
            ],
        }
        named = [
            kind + f" (from low to high: {', '.join(names)})" * (len(names) > 1)
            for kind, names in kinds.items()
            if names
        ]
        if not named:
            return ""
        queen, is_final = self.spell("QS"), not self.rules.rescoring
        joins = [*["a bezique"] * self._has("bezique"), *["four queens"] * self._has("four queens")]
        return _paragraph(
            f"Combinations come in these kinds: {listed(named)}.",
            self._has("marriage")
            and self._has("trump marriage")
            and "A marriage in trumps counts as a marriage here.",
            len(named) > 1 and "A card can be used in several combinations of different kinds.",
            self.has_marriages
            and "KS" in self.rules.deck
            and self._has("bezique")
            and f"For example, a {queen} that has been married can still join {listed(joins)}.",
            "Within one kind, a card can be used again only in a higher combination, and that "
            "needs at least one card that has not yet been used in that kind.",
            self.has_marriages
            and self.has_sequences
            and "So a married king and queen can go on to a sequence, which scores in full, but "
            "the king and queen of a sequence cannot marry afterwards.",
            self._has("bezique")
            and self._has("double bezique")
            and f"A bezique can go on to a double bezique with a second {queen} and "
            f"{self.spell('JD')}, which scores in full, but two beziques that were declared "
            "singly make no double.",
            is_final
            and self.has_twins
            and self.has_marriages
            and "A married queen cannot marry another king, nor a married king another queen.",
            is_final
            and self.has_twins
            and self.has_fours
            and "To declare the same four again, you need four cards that have not been in one.",
        )

    def rescoring(self) -> str:
        return _paragraph(
            self.rules.rescoring
            and self.scoring
            and "There is an exception. Once you have played a card of a combination, the cards "
            "that are left can score the same combination again, together with at least one card "
            "that has not been used in that kind. A card never goes back to a lower combination.",
            self.rules.rescoring
            and self.has_marriages
            and "For marriages nothing needs to be played first: each pairing of one king with "
            "one queen of its suit scores once, so two kings and two queens can marry four times.",
        )

    def endgame(self) -> str:
        return _paragraph(
            "Once the stock is gone, nobody draws or declares. The last chance to declare comes "
            "just before the last cards are drawn.",
            self._has("seven") and "The seven can still be exchanged then.",
            "The hands are then played out, and each trick's winner still leads to the next. The "
            "leader may lead any card, but the others must follow suit if they can.",
            "If you have no card of the suit led, you must play a trump if you have one. "
            "Only if you have neither may you play any card.",
            "You must also win the trick if you can: of the cards that those duties allow, you "
            "must play one that beats every card in the trick so far, if you have one."
            if self.rules.must_win
            else "You need not try to win the trick: any card that those duties allow will do.",
            self.rules.players > 2
            and "These duties apply even when the trick is out of reach, "
            + ("or your partner is winning it." if self.rules.teams else "or has been trumped."),
        )
