"""The network `cards`, against a plain reading of its description, card by card."""

import numpy as np
import pytest
import torch
from presets import PRESETS

import agents
import bezique_env as bz
from agents.policy.inference import NumpyCards
from agents.policy.modules import Cards, weights_of
from bezique_env.observations import planes


def observed(rules, games=3):
    batch, seen = bz.Batch(rules, games, seed=1), []
    batch.reset()
    for step in range(150):
        if step % 11 == 0:
            seen.append(batch.views().encode("planes"))
        batch.step(batch.random_actions())
    return np.concatenate(seen)


def network_for(observations, width=6):
    torch.manual_seed(0)
    network = Cards(observations.shape[1], width)
    for weight in network.parameters():
        torch.nn.init.normal_(weight, std=0.25)
    return network


def by_hand(weights, observation, players):
    pieces, start = {}, 0
    for piece in planes.pieces(players):
        pieces[piece.name] = observation[start : start + piece.size].astype(float)
        start += piece.size

    def layer(name, inputs):
        return weights[f"{name}.weight"] @ np.array(inputs) + weights.get(f"{name}.bias", 0)

    def relu(inputs):
        return np.maximum(inputs, 0)

    def number(name):
        return np.polyval(pieces[name], 10)

    read = [pieces["hand"], 0.4 * pieces["played"], pieces["turn_up"] / 2]
    read += list(pieces["used_0"].reshape(3, 32))
    for seat in range(1, players):
        read += [2 * pieces[f"trick_{seat}"], pieces[f"known_{seat}"] / 2]
        read += [0.3 * pieces[f"lacks_{seat}"]]
    read = [plane.reshape(4, 8) for plane in read]
    trump, stock, hand = pieces["trump"], number("stock"), read[0]
    table = []
    for plane in read:
        table += [*plane.sum(0) / 2, *trump @ plane, plane[0, 3], plane[2, 4]]
    table += [*pieces["declaring"], *pieces["endgame"]]
    table += [pieces[f"leads_{seat}"][0] for seat in range(players - 1)]
    table += [trump.sum(), hand.sum() / 8, stock / 32, max(0, 1 - stock / 8), relu(1 - stock / 20)]
    for seat in range(1, players):
        table.append(np.clip((number("score_0") - number(f"score_{seat}")) / 1000, -1, 1))
    table = layer("table_in", table)

    cards, suits = {}, np.zeros((4, len(table)))
    for suit, rank in zip(*hand.nonzero(), strict=True):
        about = []
        for plane in read:
            own = plane[suit, rank]
            around = plane[suit, :rank].sum(), plane[suit, rank + 1 :].sum(), plane[:, rank].sum()
            about += [own, around[0] / 2, around[1] / 2, (around[2] - own) / 2]
        about += [place == rank + 8 * trump[suit] for place in range(16)]
        name = bz.ACTIONS[8 * suit + rank]
        about += [name == "QS", name == "JD", *hand[suit] / 2]
        card = relu(layer("card_in", about) + table)
        cards[name] = card + relu(layer("card_mix", card))
        suits[suit] += cards[name] / 5
    context = relu(layer("context_in", [*suits.sum(0), *relu(table)]))
    context += relu(layer("context_mix", context))
    shift, query = np.split(layer("context_out", context), 2)
    logits = {name: relu(layer("card_out", card) + shift) @ query for name, card in cards.items()}
    declared = layer("declare", context)
    for index, kind in enumerate(["marriage", "triple_marriage", "sequence"]):
        for letter, summed in zip("SHDC", suits, strict=True):
            logits[f"{kind}:{letter}"] = declared[index] + layer("suit_out", summed)[index]
    logits |= dict(zip(bz.ACTIONS[44:], declared[3:], strict=True))
    return [logits.get(name, 0) for name in bz.ACTIONS], layer("value", context)[0]


@pytest.mark.parametrize("rules", PRESETS)
def test_torch_and_numpy_give_what_a_plain_loop_does(rules):
    observations = observed(rules)
    network = network_for(observations)
    weights, players = weights_of(network), bz.Game(rules, 0).rules.players
    expected = list(zip(*(by_hand(weights, one, players) for one in observations), strict=True))
    with torch.no_grad():
        in_torch = network(torch.tensor(observations).float())
    for found in (in_torch, NumpyCards(weights)(observations)):
        for part, wanted in zip(found, expected, strict=True):
            np.testing.assert_allclose(part, wanted, rtol=1e-3, atol=1e-3)


def test_swapping_hearts_and_clubs_swaps_their_logits():
    observations = observed("two_player")
    swapped, start = observations.copy(), 0
    for piece in planes.pieces(2):
        part = swapped[:, start : (start := start + piece.size)]
        if piece.name == "trump" or piece.shape[-1:] == (32,):
            by_suit = part.reshape(len(part), -1, 4, 1 if piece.name == "trump" else 8)
            part[:] = by_suit[:, :, [0, 3, 2, 1]].reshape(part.shape)
    order = [bz.ACTIONS.index(name.translate(str.maketrans("HC", "CH"))) for name in bz.ACTIONS]
    network = NumpyCards(weights_of(network_for(observations)))
    np.testing.assert_allclose(network(swapped)[0][:, order], network(observations)[0], atol=1e-3)


def test_it_takes_no_views_and_empty_hands():
    network = NumpyCards(weights_of(network_for(observations := observed("mini"))))
    assert network(observations[:0])[0].shape == (0, 59)
    assert np.isfinite(network(0 * observations)[0]).all()


def test_it_runs_in_bfloat16():
    observations = torch.tensor(observed("two_player"))
    network = Cards(observations.shape[1])
    with torch.autocast("cpu", torch.bfloat16):
        logits, values = network(observations.bfloat16())
    values.sum().backward()
    torch.testing.assert_close(logits.float(), network(observations.float())[0], atol=0.05, rtol=0)


@pytest.mark.parametrize("rules", PRESETS)
def test_it_trains_and_plays_from_its_checkpoint_in_every_preset(tmp_path, rules):
    settings = {"network": "cards", "width": 8, "games": 8, "steps": 200, "eval_deals": 0}
    run = agents.train(rules=rules, out=tmp_path / "run", quiet=True, threads=1, **settings)
    policy, game = agents.load(tmp_path / "run"), bz.Game(rules, 0)
    views = game.view(game.to_move).as_batch()
    assert policy.description.network == "cards"
    np.testing.assert_allclose(policy.evaluate(views)[0], run.policy.evaluate(views)[0], atol=1e-5)


def test_another_encoding_is_refused(tmp_path):
    with pytest.raises(bz.BeziqueError, match="reads planes, not compact"):
        agents.train(network="cards", encoding="compact", steps=1, out=tmp_path / "run")
