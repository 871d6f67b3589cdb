"""What `learner.play` hands to an algorithm, and what `learner.fit` does with a loss."""

import numpy as np
import pytest
import torch
from training_helpers import in_one_update

from agents.training import Actor


def test_the_threads_games_are_joined_row_for_row(tmp_path):
    def job(learner):
        played = learner.play()
        return played, *learner.predict(played)

    played, logits, values = in_one_update(tmp_path, job, games=7, threads=3)
    assert played.games.unique().tolist() == list(range(7))
    torch.testing.assert_close(logits, played.logits)
    torch.testing.assert_close(values, played.values)
    chains = 2 * played.games + played.seats
    for rows in (torch.nonzero(chains == chain)[:, 0] for chain in chains.unique()):
        assert played.next[rows].tolist() == [*rows[1:].tolist(), -1]
    torch.testing.assert_close(played.lambda_returns(played.values, 1), played.returns)


@pytest.mark.parametrize(("temperature", "epsilon"), [(1, 0), (3, 0), (0.5, 0.4), (0, 0.2)])
def test_an_actor_draws_by_the_probabilities_that_it_reports(tmp_path, temperature, epsilon):
    def job(learner):
        return learner.play([Actor(learner.network, temperature, epsilon)], games=64)

    played = in_one_update(tmp_path, job, init="pretrained", width=48)
    logits, masks = played.logits.double(), played.masks.double()
    due = (1 - epsilon) * (logits / max(temperature, 1e-30)).softmax(1)
    due += epsilon * masks / masks.sum(1, keepdim=True)
    chosen = due.gather(1, played.actions[:, None])[:, 0]
    torch.testing.assert_close(played.log_probabilities, chosen.log().float())
    best, likeliest = due.max(1)
    spread = (best * (1 - best)).sum().sqrt()
    assert abs((played.actions == likeliest).sum() - best.sum()) < 4 * spread


@pytest.mark.parametrize("threads", [1, 3])
def test_a_step_takes_the_gradient_of_the_whole_minibatch(tmp_path, threads):
    def job(learner):
        def loss(batch):
            logits, values = learner.predict(batch)
            errors = (values - batch.returns).square().mean()
            return errors + torch.nn.functional.cross_entropy(logits, batch.actions)

        played, steps = learner.play()[:240], []
        optimizer = learner.optimizer(network=learner.network)
        optimizer.step = lambda gradient, rate, _: steps.append((gradient, rate))
        metrics = learner.fit(optimizer, played, loss, minibatch=120, epochs=3)
        return steps, metrics, optimizer.gradient(loss(played)), loss(played).item()

    steps, metrics, whole, loss = in_one_update(
        tmp_path, job, threads=threads, learning_rate=0.5, max_gradient_norm=0
    )
    gradients, rates = zip(*steps, strict=True)
    assert rates == (0.5,) * 6
    for first, second in zip(gradients[::2], gradients[1::2], strict=True):
        assert not torch.allclose(first, second)
        np.testing.assert_allclose((first + second) / 2, whole, atol=1e-5)
    assert metrics == pytest.approx({"loss": loss}, rel=1e-5)
