import numpy as np
import pytest

import agents
import bezique_env as bz
from agents.policy import Policy


class LowestId(Policy):
    asked = 0

    def predict(self, views):
        self.asked += len(views)
        return np.tile(-np.arange(59.0) / 8, (len(views), 1))


@pytest.fixture(scope="module")
def views():
    batch = bz.Batch("two_player", 600, seed=0, episode="deal")
    batch.reset()
    for _ in range(60):
        batch.step(batch.random_actions())
    return batch.views()


def test_one_method_makes_a_policy_and_forced_moves_never_reach_it(views):
    policy, choices = LowestId(), (views.mask.sum(axis=1) > 1).sum()
    assert np.array_equal(policy.act(views), views.mask.argmax(axis=1))
    assert policy.asked == choices < len(views)
    with pytest.raises(bz.BeziqueError, match="estimates no values"):
        policy.values(views)


@pytest.mark.parametrize("temperature", [0, 0.5, 3])
def test_the_distribution_is_what_it_plays(temperature):
    policy, game = LowestId(0, temperature), bz.Game(seed=0)
    view = game.view(game.to_move)
    played = policy.act(view.as_batch().select(np.zeros(20_000, int)))
    shares = np.bincount(played, minlength=59) / len(played)
    np.testing.assert_allclose(shares, policy.distribution(view), atol=0.012)
    np.testing.assert_allclose(policy.probabilities(view), LowestId(0, 1).distribution(view), 1e-5)


@pytest.mark.parametrize("method", ["probabilities", "distribution", "values"])
def test_one_view_gives_its_row_of_many(views, method):
    ask = getattr(agents.load("pretrained:temperature=0.5"), method)
    np.testing.assert_allclose(ask(views[550]), ask(views)[550], atol=1e-4)


def test_a_draw_takes_a_gumbel_number_for_every_action_of_every_view(views):
    policy, rng = agents.load("pretrained:temperature=2", seed=3), np.random.default_rng(3)
    logits = policy.evaluate(views)[0] / 2
    for _ in range(2):
        expected = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
        assert np.array_equal(policy.act(views), expected)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("temperature", [5e-324, 1e-40, 1e40, 1e308])
def test_every_accepted_temperature_gives_legal_moves(views, temperature):
    policy = agents.load(f"pretrained:temperature={temperature}", seed=0)
    assert views.mask[np.arange(len(views)), policy.act(views)].all()
    np.testing.assert_allclose((policy.distribution(views) * views.mask).sum(axis=1), 1)


@pytest.mark.parametrize(
    ("logits", "cause"), [(np.full((1, 59), np.nan), "not finite"), (np.zeros(59), "shape")]
)
def test_wrong_logits_are_named(logits, cause):
    policy, game = Policy(), bz.Game(seed=0)
    policy.predict = lambda views: logits
    with pytest.raises(bz.BeziqueError, match=cause):
        policy.choose(game.view(game.to_move))
