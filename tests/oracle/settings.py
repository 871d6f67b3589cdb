"""The presets, written out again."""

from types import SimpleNamespace

RANKS = "ATKQJ987"
SUITS = "SHDC"

BASE_VALUES = {
    "marriage": 20,
    "trump_marriage": 40,
    "triple_marriage": 150,
    "trump_triple_marriage": 300,
    "sequence": 250,
    "bezique": 40,
    "double_bezique": 500,
    "triple_bezique": 1500,
    "four_aces": 100,
    "four_kings": 80,
    "four_queens": 60,
    "four_jacks": 40,
    "seven": 10,
}
BOOK_VALUES = {name: points for name, points in BASE_VALUES.items() if "triple_m" not in name}
RUBICON_VALUES = {**BOOK_VALUES, "plain_sequence": 150, "quadruple_bezique": 4500}

TWO_PLAYER = {
    "players": 2,
    "teams": False,
    "packs": 2,
    "ranks": RANKS,
    "suits": SUITS,
    "left_out": (),
    "hand_size": 8,
    "trumps": "turn_up",
    "trick_points": "cards",
    "offsuit_wins": False,
    "must_win": False,
    "last_trick": "final",
    "last_trick_points": 10,
    "values": BASE_VALUES,
    "rescoring": False,
    "carte_blanche": 0,
    "always_ask": False,
    "target": 1000,
    "tie_break": "higher_score",
    "settlement": "none",
    "fine_misplay": 10,
    "fine_false_declaration": 10,
    "fine_revoke": 40,
    "forfeit_points": 1000,
}
FOUR_PACK = {"packs": 4, "trumps": "first_marriage", "target": 2000}
RUBICON = {
    "packs": 4,
    "hand_size": 9,
    "trumps": "first_marriage_or_sequence",
    "trick_points": "none",
    "must_win": True,
    "rescoring": True,
    "carte_blanche": 50,
    "last_trick_points": 50,
    "target": None,
    "values": RUBICON_VALUES,
    "settlement": "rubicon",
    "rubicon_line": 1000,
    "game_bonus": 500,
    "rubicon_bonus": 1300,
}
CHANGES = {
    "two_player": {},
    "three_player": {"players": 3, "packs": 3, "target": 1500},
    "partnership": {"players": 4, "teams": True, "packs": 3, "target": 1500},
    "four_pack": FOUR_PACK,
    "four_pack:players=3": {**FOUR_PACK, "players": 3, "left_out": ("7H", "7C")},
    "four_pack:players=4": {**FOUR_PACK, "players": 4, "teams": True},
    "classic": {"trick_points": "brisques", "must_win": True, "values": BOOK_VALUES},
    "rubicon": RUBICON,
    "six_pack": {
        **RUBICON,
        "packs": 6,
        "hand_size": 12,
        "carte_blanche": 250,
        "last_trick_points": 250,
        "settlement": "six_pack",
        "rubicon_line": 3000,
        "game_bonus": 1000,
        "rubicon_bonus": 1000,
        "values": {
            **RUBICON_VALUES,
            "four_trump_aces": 1000,
            "four_trump_tens": 900,
            "four_trump_kings": 800,
            "four_trump_queens": 600,
            "four_trump_jacks": 400,
        },
    },
    "mini": {"packs": 1, "ranks": "AKQJ", "suits": "SD", "hand_size": 3, "target": None},
    "midi": {
        "ranks": "KQJ",
        "suits": "SD",
        "left_out": ("JS", "QD"),
        "hand_size": 3,
        "target": None,
    },
}


def settings(preset, **overrides):
    chosen = {**TWO_PLAYER, **CHANGES[preset]}
    values = {**chosen["values"], **overrides.get("values", {})}
    return SimpleNamespace(**{**chosen, **overrides, "values": values})


def full_deck(rules):
    deck = [rank + suit for rank in rules.ranks for suit in rules.suits] * rules.packs
    for name in rules.left_out:
        deck.remove(name)
    return deck
