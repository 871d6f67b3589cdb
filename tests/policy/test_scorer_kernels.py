"""The scorer's kernels and NumPy inference, against the torch definitions in float64."""

import copy
from functools import cache

import numpy as np
import pytest
import torch

import bezique_env as bz
from agents.policy.inference import NumpyMlp, NumpyScorer
from agents.policy.networks import Mlp, Scorer
from agents.policy.scorer_kernels import ILLEGAL, Passes

# With their doubles, these reach each strip of the sparse products: 96, 64, 48, 32 and 8 wide.
KERNEL_WIDTHS = (8, 32, 48, 64, 104)
RULES = ("two_player", "six_pack")  # whose observations have different numbers of slots


@cache
def positions(rules, encoding="compact"):
    """Observations and masks from all through a deal. The last has no legal action."""
    rng, views = np.random.default_rng(0), []
    game = bz.Game(rules, 0, episode="deal")
    while not game.over:
        views.append(game.view(game.to_move))
        game.play(rng.choice(game.legal()))
    views = bz.Views.concatenate([*views[:: len(views) // 40], game.view(0)])
    return views.encode(encoding), views.mask


def randomised(network):
    """With no weight at zero or near it, as some are in a new network."""
    generator = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for weight in network.parameters():
            weight.normal_(0, weight.shape[-1] ** -0.5, generator=generator)
    return network


def weights_of(network):
    return {name: weight.numpy() for name, weight in network.state_dict().items()}


def in_float64(network, observations):
    """A copy of the network, and its logits and values by plain torch."""
    reference = copy.deepcopy(network).double()
    reference.sparse = False
    return reference, *reference(torch.tensor(observations, dtype=torch.float64))


def assert_close(found, expected, name=""):
    """Within float32's rounding of the largest number, which must not be zero."""
    expected = expected.detach().numpy()
    scale = np.abs(expected).max()
    assert found.shape == expected.shape and scale > 0, name
    np.testing.assert_allclose(found, expected, rtol=0, atol=2e-5 * scale, err_msg=name)


def assert_same_logits(found, expected, mask):
    assert_close(found[mask], expected[torch.tensor(mask)])
    assert (found[~mask] == ILLEGAL).all()


@pytest.mark.parametrize("rules", RULES)
@pytest.mark.parametrize("width", KERNEL_WIDTHS)
def test_the_forward_kernel_agrees_with_torch(rules, width):
    (observations, mask), network = positions(rules), randomised(Scorer(width=width))
    _, expected, values = in_float64(network, observations)
    logits, seen = Passes(weights_of(network)).forward(observations)
    assert_same_logits(logits, expected, mask)
    assert_close(network.value(torch.tensor(seen.context))[:, 0].detach().numpy(), values)


# Each head alone too, so that the other's gradient cannot drown an error in it.
@pytest.mark.parametrize("heads", ["policy", "value", "policy value"])
@pytest.mark.parametrize("rules", RULES)
@pytest.mark.parametrize("width", KERNEL_WIDTHS)
def test_the_backward_kernel_agrees_with_autograd(rules, width, heads):
    (observations, mask), rng = positions(rules), np.random.default_rng(1)
    network = randomised(Scorer(width=width, sparse=True))
    assert network.sparse
    by_logit = torch.tensor(rng.normal(size=mask.shape) * mask * ("policy" in heads))
    by_value = torch.tensor(rng.normal(size=len(mask)) * ("value" in heads))
    reference, *expected = in_float64(network, observations)
    for logits, values in (expected, network(torch.tensor(observations))):
        ((logits * by_logit).sum() + (values * by_value).sum()).backward()
    for name, weight in reference.named_parameters():
        found = network.get_parameter(name).grad.numpy()
        if weight.grad.any():
            assert_close(found, weight.grad, name)
        else:
            assert heads != "policy value" and not found.any(), name


def test_a_views_logits_do_not_depend_on_the_views_beside_it():
    observations, _ = positions("two_player")
    passes = Passes(weights_of(randomised(Scorer())))
    alone = [passes.forward(row[None])[0][0] for row in observations]
    assert np.array_equal(alone, passes.forward(observations)[0])


@pytest.mark.parametrize("rules", RULES)
@pytest.mark.parametrize("width", [1, 7, 8, 12, 48, 50])
def test_the_scorer_without_torch_agrees_with_torch(rules, width):
    (observations, mask), network = positions(rules), randomised(Scorer(width=width))
    _, expected_logits, expected_values = in_float64(network, observations)
    logits, values = NumpyScorer(weights_of(network))(observations)
    assert_same_logits(logits, expected_logits, mask)
    assert_close(values, expected_values)


@pytest.mark.parametrize("encoding", ["planes", "compact"])
@pytest.mark.parametrize("width", [5, 48])
def test_the_mlp_without_torch_agrees_with_torch(encoding, width):
    observations, _ = positions("two_player", encoding)
    network = randomised(Mlp(observations.shape[1], width))
    _, *expected = in_float64(network, observations)
    for found, wanted in zip(NumpyMlp(weights_of(network))(observations), expected, strict=True):
        assert_close(found, wanted)


def test_chosen_rows_are_read_in_place_as_their_copies_would_be():
    observations, network = (
        torch.tensor(positions("two_player")[0]),
        randomised(Scorer(sparse=True)),
    )
    which = torch.tensor([5, 0, 5, 17])
    for found, due in zip(
        network.forward_rows(observations, which), network(observations[which]), strict=True
    ):
        assert torch.equal(found, due)
    for outside in (-1, len(observations)):
        with pytest.raises(IndexError):
            network.forward_rows(observations, torch.tensor([outside]))
