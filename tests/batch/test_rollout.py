"""The one play loop: its trajectories are checked against single games, move by move."""

import numpy as np
import pytest
from playing import played

import bezique_env as bz
from bezique_env import records


class Lowest(bz.Agent):
    def __init__(self):
        super().__init__()
        self.asked = []

    def act(self, views):
        self.asked.append(views.mask.sum(axis=1))
        return views.mask.argmax(axis=1)


def hands(views):
    return views.arrays.hand.astype(np.float32)


def paid_to_move(move):
    return move.points + 0.01 * (move.seats[:, None] == np.arange(move.points.shape[1]))


@pytest.mark.parametrize(
    ("rules", "episode", "reward", "encoding"),
    [
        ("two_player", "deal", "points", "planes"),
        ("two_player", "match", "win", "compact"),
        ("partnership", "deal", "points", "history"),
        ("three_player", "match", paid_to_move, hands),
        ("rubicon", "deal", "points", "features"),
    ],
)
def test_game_0_is_the_seeds_game_as_its_record_gives_it(rules, episode, reward, encoding):
    t = bz.rollout(rules, "random", 3, 5, episode, reward, encoding)
    game, first = bz.Game(rules, 5, episode=episode), t.games == 0
    for action in t.actions[first]:
        game.play(action)
    assert game.over and t.results.scores[0].tolist() == game.scores
    expected = records.to_arrays(records.Record.from_game(game), encoding, reward)
    for name in ("observations", "masks", "actions", "seats", "games"):
        np.testing.assert_array_equal(getattr(t, name)[first], getattr(expected, name))
    np.testing.assert_allclose(t.returns[first], expected.returns, atol=1e-4)


@pytest.mark.parametrize("forced", [True, False])
def test_next_is_the_same_seats_following_decision_and_rewards_add_up(forced):
    t = bz.rollout("three_player", "random", 4, forced=forced)
    for row in range(len(t)):
        later = np.flatnonzero((t.games == t.games[row]) & (t.seats == t.seats[row]))
        later = later[later > row]
        assert t.next[row] == (later[0] if len(later) else -1)
        assert t.returns[row] == pytest.approx(t.rewards[[row, *later]].sum(), abs=1e-4)
    np.testing.assert_allclose(t.totals, t.results.margins / 100, atol=1e-4)
    assert (t.masks.sum(axis=1).min() == 1) == forced


def test_a_seed_repeats_and_players_keep_their_seats():
    agent = Lowest()
    one, two = (bz.rollout("two_player", ["random", agent], 6, seed=np.int64(1)) for _ in range(2))
    np.testing.assert_array_equal(one.actions, two.actions)
    lowest = one.actions == one.masks.argmax(axis=1)
    assert lowest[one.seats == 1].all() and not lowest[one.seats == 0].all()
    assert not np.array_equal(one.actions, bz.rollout("two_player", ["random", agent], 6).actions)


def test_forced_moves_can_be_made_without_asking():
    agent = Lowest()
    bz.rollout("two_player", agent, 4, forced=False)
    assert np.concatenate(agent.asked).min() == 2


def test_a_learner_gets_back_its_own_rows_with_its_extras():
    class Learner(Lowest):
        def decide(self, views, observations):
            return self.act(views), {"seen": observations, "row": views.rows}

    t = bz.rollout(
        "two_player",
        [Learner(), "random", Lowest],
        3,
        seating=[[0, 1], [2, 0], [1, 2]],
        keep=[0],
        privileged=lambda games, rows: games.privileged()[rows],
    )
    assert set(zip(t.games, t.seats, t.players, strict=True)) == {(0, 0, 0), (1, 1, 0)}
    np.testing.assert_array_equal(t.extras["seen"], t.observations)
    np.testing.assert_array_equal(t.extras["row"], t.games)
    np.testing.assert_array_equal(t.privileged[:, : t.observations.shape[1]], t.observations)
    assert len(bz.rollout("mini", "random", 2, keep=[])) == 0


def test_given_games_are_played_on_as_copies_and_earn_only_what_is_to_come():
    starts = [played("two_player", seed, 30, episode="deal") for seed in range(3)]
    t = bz.rollout("two_player", "random", starts)
    for number, game in enumerate(starts):
        assert not game.over
        np.testing.assert_array_equal(
            t.observations[t.games == number][0], game.view(game.to_move).observation
        )
        still_to_come = (t.results.margins[number] - game.margins) / 100
        np.testing.assert_allclose(t.totals[number], still_to_come, atol=1e-5)


def test_turns_wait_at_the_callers_seat_and_can_be_stopped():
    games = bz.GameArray("two_player", 8, 0)
    games.restart()
    list(bz.turns(games, [Lowest()], [0, -1]))
    assert (games.to_move == 1).all()
    for turn in bz.turns(games, [Lowest()]):
        turn.stop([2, 5])
    assert np.flatnonzero(~games.over).tolist() == [2, 5]


def test_minus_one_forfeits_only_where_that_is_allowed():
    class Quitter(bz.Agent):
        name = "quitter"

        def act(self, views):
            return np.full(len(views), -1)

    games = bz.GameArray("two_player", 4, 0, illegal="forfeit")
    games.restart()
    assert sum(turn.illegal.sum() for turn in bz.turns(games, [Lowest(), Quitter()])) == 4
    assert games.results().winner.tolist() == [0] * 4
    with pytest.raises(bz.IllegalAction, match="the agent 'quitter'"):
        bz.rollout("two_player", Quitter(), 2)


def test_an_agent_is_not_given_the_seed_of_the_shuffles():
    seeds = []

    class Nosy(Lowest):
        def reset(self, seed=None):
            seeds.append(seed)

    bz.rollout("mini", [Nosy, Nosy], 1, seed=7)
    assert len(set(seeds) - {None, 7}) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"players": ["random"] * 3}, "give one player, or"),
        ({"games": 0}, "at least 1"),
        ({"games": 10**10}, "use at most"),
        ({"games": [bz.Game("mini")]}, "the games are mini"),
        ({"seating": [0, 1]}, "seating must be from -1 to 0"),
        ({"keep": [1]}, "a player to keep"),
        ({"encoding": "plains"}, "did you mean 'planes'"),
        ({"encoding": lambda views: np.zeros(len(views))}, "must give shape"),
        ({"encoding": lambda views: np.full((len(views), 2), np.nan)}, "not finite"),
        ({"encoding": lambda views: np.zeros((len(views), len(views)))}, "and now gives"),
        ({"reward": lambda move: move.points[:, 0]}, "a column a seat"),
    ],
)
def test_a_mistake_is_named(arguments, message):
    with pytest.raises(bz.BeziqueError, match=message):
        bz.rollout(**{"rules": "two_player", "players": "random", "games": 3, **arguments})


@pytest.mark.parametrize("threads", [1, 2])
def test_a_batch_takes_the_same_functions(threads):
    plain = bz.Batch("mini", 5, 0, reward="points")
    own = bz.Batch("mini", 5, 0, reward=paid_to_move, encoding=hands, threads=threads)
    before, _ = plain.reset(), own.reset()
    for _ in range(20):
        actions = plain.random_actions()
        expected, step = plain.step(actions), own.step(actions)
        bonus = 0.01 * (before.to_move[:, None] == np.arange(2))
        np.testing.assert_allclose(step.rewards, expected.rewards + bonus, atol=1e-6)
        np.testing.assert_array_equal(step.observation, expected.observation[:, :32])
        for name in ("mask", "done", "final_scores", "final_margins", "winner"):
            np.testing.assert_array_equal(getattr(step, name), getattr(expected, name))
        before = expected
