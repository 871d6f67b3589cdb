"""Worked examples from Foster, Hoffmann, Cady (1896) and the Britannica of 1911."""

import pytest

import bezique_env as bz

REFUSED = None

# A preset, trumps, and steps: the cards drawn, then a declaration or a card to play, and its score.
# Where a book names no suits, they are filled in.
RUNS = {
    "Foster: seven cards double first": ("classic", "H", [
        ("QS QS JD JD", "double_bezique", 500),
        ("", "bezique", REFUSED),
    ]),
    "Foster: single then double": ("classic", "H", [
        ("QS JD", "bezique", 40),
        ("QS JD", "double_bezique", 500),
    ]),
    "Foster: two singles no double": ("classic", "H", [
        ("QS JD", "bezique", 40),
        ("QS JD", "bezique", 40),
        ("", "double_bezique", REFUSED),
    ]),
    "Foster: marriage then sequence": ("classic", "H", [
        ("KH QH", "marriage:H", 40),
        ("AH TH JH", "sequence:H", 250),
    ]),
    "Foster: sequence bars marriage": ("classic", "H", [
        ("AH TH KH QH JH", "sequence:H", 250),
        ("", "marriage:H", REFUSED),
        ("QH", "marriage:H", REFUSED),
    ]),
    "Foster: no second four": ("classic", "H", [
        ("KS KH KD KC", "four_kings", 80),
        ("", "KC", 0),
        ("KC", "four_kings", REFUSED),
    ]),
    "Foster: no remarriage": ("classic", "H", [
        ("KS QS", "marriage:S", 20),
        ("", "KS", 0),
        ("KS", "marriage:S", REFUSED),
    ]),
    "Foster: no second bezique with old queen": ("classic", "H", [
        ("QS JD", "bezique", 40),
        ("", "JD", 0),
        ("JD", "bezique", REFUSED),
    ]),
    "Foster: forty and twenty": ("classic", "H", [
        ("KS KH KD KC", "four_kings", 80),
        ("QS JD", "bezique", 40),
        ("", "marriage:S", 20),
    ]),
    "Cady: kings queens three marriages": ("classic", "H", [
        ("KS KH KD KC", "four_kings", 80),
        ("", "KC", 0),
        ("QS QH QD QC", "four_queens", 60),
        ("", "marriage:H", 40),
        ("", "marriage:S", 20),
        ("", "marriage:D", 20),
    ]),
    "Britannica: knaves bezique queens": ("classic", "H", [
        ("JS JH JD JC", "four_jacks", 40),
        ("QS", "bezique", 40),
        ("", "JC", 0),
        ("QH QD QC", "four_queens", 60),
    ]),
    "Britannica: bezique then marriage": ("classic", "H", [
        ("QS JD", "bezique", 40),
        ("KS", "marriage:S", 20),
    ]),
    "Foster: bezique ladder": ("rubicon", None, [
        ("QS JD", "bezique", 40),
        ("QS JD", "double_bezique", 500),
        ("QS JD", "triple_bezique", 1500),
        ("QS JD", "quadruple_bezique", 4500),
    ]),
    "Foster: quadruple at once": ("rubicon", None, [
        ("QS JD QS JD QS JD QS JD", "quadruple_bezique", 4500),
        ("", "triple_bezique", REFUSED),
    ]),
    "Hoffmann: fifth queen": ("rubicon", None, [
        ("QS QH QD QC", "four_queens", 60),
        ("", "QC", 0),
        ("QH", "four_queens", 60),
    ]),
    "Hoffmann: cross marriages": ("rubicon", "H", [
        ("KS QS", "marriage:S", 20),
        ("KS QS", "marriage:S", 20),
        ("", "marriage:S", 20),
        ("", "marriage:S", 20),
    ]),
    "Hoffmann: sequence then fresh marriage": ("rubicon", "H", [
        ("AH TH KH QH JH", "sequence:H", 250),
        ("", "marriage:H", REFUSED),
        ("KH QH", "marriage:H", 40),
    ]),
}  # fmt: skip

EVEN = [16, 16]  # where the book gives no brisques
# Scores, brisques, the winner, the game's value. Foster prints the last as 3900, against his terms.
SETTLEMENTS = [
    ("Hoffmann", [1510, 1240], EVEN, 0, 800),
    ("Hoffmann", [1550, 1520], EVEN, 0, 600),
    ("Hoffmann", [1320, 620], EVEN, 0, 3200),
    ("Foster", [1200, 700], EVEN, 0, 3200),
    ("Foster", [1200, 1000], EVEN, 0, 700),
    ("Foster", [1830, 1260], EVEN, 0, 1100),
    ("Foster", [1260, 1140], [7, 25], 1, 600),
    ("Foster", [920, 440], EVEN, 0, 2600),
    ("Foster", [1740, 850], [14, 18], 0, 1300),
    ("Foster", [1740, 850], [21, 11], 0, 3800),
]


@pytest.mark.parametrize("name", RUNS)
def test_declarations_score_as_printed(name):
    preset, trump, steps = RUNS[name]
    # Ten packs give seat 0 enough nines to win every trick against eights and sevens.
    rules = bz.Rules.preset(preset, packs=10, always_ask=True)
    nines = iter(["9S", "9D", "9C"] * 10)
    losers = iter(["8S", "8D", "8C", "7S", "7D", "7C"] * 10)
    hands = [[next(cards) for _ in range(rules.hand_size)] for cards in (nines, losers)]
    tricks = []
    for drawn, action, points in steps:
        tricks += [(card, "pass", 0) for card in drawn.split()] + [(next(nines), action, points)]
    stock = [card for drawn, *_ in tricks for card in (drawn, next(losers))]
    game = bz.Game.from_position(rules, hands, stock, trump=trump)

    for _, action, points in tricks:
        is_card = action in game.hand(0)
        game.play(action if is_card else next(card for card in game.hand(0) if card[0] == "9"))
        game.play(game.legal()[0])
        before = game.scores[0]
        if points is REFUSED:
            with pytest.raises(bz.IllegalAction, match=r"already scored|not yet scored"):
                game.play(action)
        game.play("pass" if is_card or points is REFUSED else action)
        assert game.scores[0] - before == (points or 0)


@pytest.mark.parametrize("swapped", [False, True])
@pytest.mark.parametrize(("book", "scores", "brisques", "winner", "value"), SETTLEMENTS)
def test_rubicon_settles_as_printed(book, scores, brisques, winner, value, swapped):
    if swapped:
        scores, brisques, winner = scores[::-1], brisques[::-1], 1 - winner
    game = bz.Game.from_position("rubicon", [["8S"], ["7S"]], scores=[scores[0] - 50, scores[1]])
    game._table["brisques"][:2] = brisques
    game.play("8S")
    game.play("7S")
    assert (game.scores, game.winner) == (scores, winner)
    assert (game.margins[winner], game.margins[1 - winner]) == (value, -value)
