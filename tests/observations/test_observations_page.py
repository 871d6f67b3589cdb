"""Keeps the tables of docs/observations.md in step with the code. Run it to rewrite them."""

import re
from pathlib import Path

import bezique_env as bz
from bezique_env.observations import planes, privileged
from bezique_env.observations.features import layout as feature_pieces
from bezique_env.observations.features.prospects import GOALS
from bezique_env.observations.pieces import total_size
from bezique_env.rules.cards import KINDS

PAGE = Path(__file__).parents[2] / "docs" / "observations.md"
GENERATED = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def pieces_table(pieces, bounds=False, start=0):
    rows = []
    for piece in pieces:
        shape = " × ".join(map(str, piece.shape)) or "1"
        limits = [f"{piece.low} to {piece.high}"] * bounds
        rows.append([f"`{piece.name}`", start, shape, *limits, piece.meaning])
        start += piece.size
    return table(["Piece", "Offset", "Shape", *["Range"] * bounds, "Meaning"], rows)


def actions_table():
    groups = {}
    for action, name in enumerate(bz.ACTIONS):
        groups.setdefault(name[1] if action < KINDS else name.partition(":")[0], []).append(action)
    rows = [
        [
            f"{ids[0]} to {ids[-1]}" if len(ids) > 1 else ids[0],
            " ".join(f"`{bz.ACTIONS[action]}`" for action in ids),
        ]
        for ids in groups.values()
    ]
    return table(["Id", "Name"], rows)


def sizes_table():
    rows = []
    for name in ("planes", "features", "compact", "history"):
        layouts = [bz.encoding(name, f"four_pack:players={players}") for players in (2, 3, 4)]
        rows.append([f"`{name}`", layouts[0].version, layouts[0].dtype, *(e.size for e in layouts)])
    return table(["Encoding", "Version", "Type", "2 players", "3 players", "4 players"], rows)


def state_table():
    seen = bz.encoding("planes")
    hidden = privileged.state_encoding(bz.Rules()).pieces[len(seen.pieces) :]
    return pieces_table(hidden, bounds=True, start=seen.size)


def sections():
    return {
        "sizes": sizes_table(),
        "actions": actions_table(),
        "common": pieces_table(planes.COMMON_PIECES, bounds=True),
        "seat": f"Each block has {total_size(planes.SEAT_PIECES)} numbers.\n\n"
        + pieces_table(planes.SEAT_PIECES, bounds=True),
        "features": f"Every number is clipped to ±{feature_pieces.LIMIT:g}.\n\n"
        + pieces_table(feature_pieces.PIECES),
        "action_features": pieces_table(feature_pieces.ACTION_PIECES),
        "table_features": pieces_table(feature_pieces.TABLE_PIECES),
        "compact": pieces_table(bz.encoding("compact").pieces),
        "history": pieces_table(bz.encoding("history").pieces),
        "state": state_table(),
    }


def regenerated(text):
    tables = sections()
    assert [found[1] for found in GENERATED.findall(text)] == list(tables)
    return GENERATED.sub(lambda found: f"{found[1]}{tables[found[2]]}\n{found[3]}", text)


def test_the_page_lists_every_action_and_piece():
    text = PAGE.read_text(encoding="utf-8")
    assert text == regenerated(text), "run: python tests/observations/test_observations_page.py"
    assert f"for {GOALS} *goals*" in text


if __name__ == "__main__":
    PAGE.write_text(regenerated(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
