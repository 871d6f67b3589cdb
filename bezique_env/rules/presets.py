"""The named games, each as its differences from `two_player`."""

_FOSTER = {"triple_marriage": 0, "trump_triple_marriage": 0}
_RUBICON_VALUES = {**_FOSTER, "plain_sequence": 150, "quadruple_bezique": 4500}
_RUBICON_FAMILY = {
    "trumps": "first_marriage_or_sequence",
    "trick_points": "none",
    "must_win": True,
    "rescoring": True,
    "target": None,
}

PRESETS: dict[str, dict[str, object]] = {
    "two_player": {},
    "three_player": {"players": 3, "packs": 3, "target": 1500},
    "partnership": {"players": 4, "teams": True, "packs": 3, "target": 1500},
    "four_pack": {"packs": 4, "trumps": "first_marriage", "target": 2000},
    "classic": {"trick_points": "brisques", "must_win": True, "values": _FOSTER},
    "rubicon": {
        **_RUBICON_FAMILY,
        "packs": 4,
        "hand_size": 9,
        "carte_blanche": 50,
        "last_trick_points": 50,
        "settlement": "rubicon",
        "values": _RUBICON_VALUES,
    },
    "six_pack": {
        **_RUBICON_FAMILY,
        "packs": 6,
        "hand_size": 12,
        "carte_blanche": 250,
        "last_trick_points": 250,
        "settlement": "six_pack",
        "rubicon_line": 3000,
        "game_bonus": 1000,
        "rubicon_bonus": 1000,
        "values": {
            **_RUBICON_VALUES,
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

# What else changes when a preset is asked for with another number of players.
BY_PLAYER_COUNT: dict[tuple[str, int], dict[str, object]] = {
    ("four_pack", 3): {"left_out": ("7H", "7C")},
    ("four_pack", 4): {"teams": True},
}
