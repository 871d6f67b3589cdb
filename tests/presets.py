"""Every named game, as `--rules` spells it."""

PRESETS = [
    "two_player",
    "three_player",
    "partnership",
    "four_pack",
    "four_pack:players=3",
    "four_pack:players=4",
    "classic",
    "rubicon",
    "six_pack",
    "mini",
    "midi",
]
