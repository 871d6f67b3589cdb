"""What holds under any rules, after any moves."""

import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import HealthCheck, given, reject, settings
from hypothesis import strategies as st
from playing import collector, stacked

import bezique_env as bz
from bezique_env.observations.privileged import state_encoding
from bezique_env.rules.presets import PRESETS

POINTS = st.sampled_from([0, 1, 50, 100_000])
OPTIONS = {
    "players": st.integers(2, 4),
    "packs": st.sampled_from([1, 2, 3, 10]),
    "hand_size": st.sampled_from([1, 2, 5, 9, 16]),
    "ranks": st.sampled_from(["KQJ", "ATKQJ7", "A987"]),
    "suits": st.sampled_from(["S", "SD", "SHD"]),
    "trumps": st.sampled_from(["turn_up", "first_marriage", "first_marriage_or_sequence"]),
    "last_trick": st.sampled_from(["final", "stock"]),
    "values": st.dictionaries(st.sampled_from(list(bz.Rules().values)), POINTS, max_size=6),
    **dict.fromkeys(["offsuit_wins", "must_win", "rescoring", "always_ask"], st.booleans()),
    **dict.fromkeys(["carte_blanche", "last_trick_points", "fine_misplay"], POINTS),
}
QUICK = settings(
    max_examples=60,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)


@st.composite
def any_rules(draw):
    preset = draw(st.sampled_from(list(PRESETS)))
    try:
        return bz.Rules.preset(preset, **draw(st.fixed_dictionaries({}, optional=OPTIONS)))
    except bz.RulesError:
        reject()


def assert_within(layout, observation):
    assert observation.dtype == layout.dtype and observation.shape[-1] == layout.size
    assert ((layout.low <= observation) & (observation <= layout.high)).all(), layout.name


@QUICK
@given(any_rules(), st.integers(0, 2**32))
def test_a_deal_conserves_cards_and_points(rules, seed):
    rng, seats = random.Random(seed), range(rules.players)
    game = bz.Game(rules, episode="deal", deck=stacked(rules.deck, rng), dealer=0)
    earned, scores = np.zeros(rules.players), game.scores
    while not game.over:
        if rng.random() < 0.1:
            action = rng.choice(bz.ACTIONS)
        else:
            action = collector(game.legal(), game.hand(game.to_move), rng)
        earned += game.step(action, "points", "penalize")[0]
        assert earned == pytest.approx(game.rewards("points"))
        assert all(now >= before for now, before in zip(game.scores, scores, strict=True))
        scores = game.scores
        if rng.random() < 0.15:
            cards = sum(map(game.hand, seats), game.stock + game.played)
            assert Counter(cards + [game.turn_up] * bool(game.turn_up)) == Counter(rules.deck)
            seat = rng.choice(seats)
            assert Counter(game.face_up(seat)) <= Counter(game.known(seat))
            assert Counter(game.known(seat)) <= Counter(game.hand(seat))
            assert_within(bz.encoding("planes", rules), game.view(seat).observation)
            assert_within(state_encoding(rules), game.state(seat))
            assert_within(bz.encoding("features"), game.view(game.to_move).encode("features"))
    assert game.played == list(rules.deck) and not game.legal()
    assert earned[: rules.sides].sum() == pytest.approx(0, abs=1e-6)
    assert earned * 100 == pytest.approx([game.margins[rules.side_of(seat)] for seat in seats])
    record = bz.records.Record.from_game(game)
    assert bz.records.Record.from_line(record.to_line()).replay().scores == game.scores


@QUICK
@given(any_rules())
def test_any_rules_survive_being_written_down(rules):
    assert bz.Rules.from_dict(rules.to_dict()) == rules
    assert bz.Game(rules.name).rules == rules


def test_the_largest_values_do_not_overflow():
    most = 100_000
    rules = bz.Rules(
        players=4, packs=10, hand_size=16, target=1_000_000, rescoring=True, always_ask=True,
        values=dict.fromkeys(bz.Rules().values, most), carte_blanche=most, fine_misplay=most,
        fine_false_declaration=most, last_trick_points=most,
    )  # fmt: skip
    game, earned = bz.Game(rules, 0), np.zeros(4)
    while not game.over:
        earned += game.step("quadruple_bezique", "points", "penalize")[0]
    assert min(game.scores) > 200 * most
    assert earned * 100 == pytest.approx(game.margins)
    assert_within(bz.encoding("planes", rules), game.view(0).observation)
