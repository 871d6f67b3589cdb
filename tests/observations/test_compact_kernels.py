"""`compact` is the legal part of `features`, from views or straight from the states."""

import numpy as np
import pytest
from presets import PRESETS

import bezique_env as bz
from bezique_env.batch.game_array import GameArray
from bezique_env.core.layout import NONE
from bezique_env.core.spec import cards_for
from bezique_env.observations import planes
from bezique_env.observations.features import compact
from bezique_env.observations.features.layout import LIMIT
from bezique_env.observations.pieces import total_size
from bezique_env.rules.cards import JACK, KINDS, KING, QUEEN
from bezique_env.rules.combinations import COMBINATIONS

ALL_COURTS = "six_pack:packs=10,ranks=KQJ,suits=SD,hand_size=16,values.triple_marriage=150"


def positions(rules, moves, every):
    """Games part of the way through, played at random."""
    games, random = GameArray(rules, 16, seed=5), np.random.default_rng(0)
    games.restart()
    for move in range(moves):
        if move % every == 0:
            yield games
        masks = games.views().mask
        games.advance(None, (masks * (1 + random.random(masks.shape))).argmax(1))
        games.restart(games.over)


def from_views(rules, views):
    out = np.full((len(views), total_size(compact.pieces(rules))), np.nan, np.float32)
    compact.encode_views(views.specs, views.records, out)
    return out


@pytest.mark.parametrize("rules", [*PRESETS, ALL_COURTS])
def test_it_holds_every_legal_row_of_features(rules):
    for games in positions(rules, 90, 7):
        views, slots = games.views(), compact.slots(games.rules)
        wide = bz.encoding("features", games.rules).split(views.encode("features"))
        out = from_views(games.rules, views)
        rows, actions, table = np.split(
            out, np.cumsum([p.size for p in compact.pieces(games.rules)])[:2], 1
        )
        np.testing.assert_array_equal(table, wide["table"])
        for game, mask in enumerate(views.mask):
            legal = np.flatnonzero(mask)
            own = rows[game].reshape(slots, -1)
            assert actions[game].tolist() == [*legal, *[-1] * (slots - len(legal))]
            np.testing.assert_array_equal(own[: len(legal)], wide["actions"][game, legal])
            assert not own[len(legal) :].any()


@pytest.mark.parametrize("rules", ["two_player", "partnership", "rubicon"])
def test_states_encode_as_their_views_do(rules):
    rows = np.array([3, 0, 3, 9, 15])
    for games in positions(rules, 90, 7):
        for seat in (NONE, *range(games.rules.players)):
            views = games.views(rows, None if seat == NONE else seat)
            for module, expected in (
                (compact, from_views(games.rules, views)),
                (planes, views.encode("planes")),
            ):
                out = np.ones_like(expected)
                module.encode_seats(views.specs, games.states, rows, np.full(5, seat), out)
                np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize("count", [1, 2, 5])
def test_every_view_of_a_call_is_clipped(count):
    rules = "six_pack:packs=10,ranks=KQJ,suits=SD,hand_size=16,values.quadruple_bezique=90000"
    views = next(positions(rules, 1, 1)).views(range(count))
    pieces = bz.encoding("compact", rules).split(views.encode("compact"))
    assert pieces["table"].max(1).tolist() == pieces["rows"].max((1, 2)).tolist() == [LIMIT] * count


def test_no_hand_has_more_declarations_than_cards():
    """The bound behind `slots`, on hands of court cards with every combination switched on."""
    random = np.random.default_rng(0)
    weights = np.array([1 if card % 8 in (KING, QUEEN, JACK) else 0.1 for card in range(KINDS)])
    sizes = random.integers(1, 16, 50_000)
    hands = random.multinomial(sizes, random.dirichlet(weights / 3, len(sizes)))
    for trump in range(4):
        declarations = sum(
            np.all([hands[:, cards_for(p, trump)].sum(1) >= p.copies for p in one.parts], axis=0)
            for one in COMBINATIONS
        )
        assert (declarations <= sizes).all()
        assert declarations.max() >= 7


def test_no_slot_is_to_spare():
    for rules in ("two_player", "mini"):
        most = max(games.views().mask.sum(1).max() for games in positions(rules, 1, 1))
        assert most == compact.slots(bz.Rules.preset(rules))
