"""The example entry for `planes-v1` computes the odds that it says, and keeps to the rules."""

import itertools
import runpy
from pathlib import Path

import pytest
import torch

import bezique_env as bz
from agents import benchmark

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "combination_odds.py"))


@pytest.mark.parametrize(
    ("draws", "unseen", "missing"), [(3, 2, 1), (3, 5, 2), (2, 1, 2), (0, 2, 0)]
)
def test_the_chance_to_draw_is_that_of_counting_every_draw(draws, unseen, missing):
    hands = list(itertools.combinations(range(2 * draws + 8), draws))
    lucky = sum(sum(card < unseen for card in hand) >= missing for hand in hands)
    assert EXAMPLE["chance_to_draw"](draws, unseen, missing) == pytest.approx(lucky / len(hands))


def test_four_cards_of_the_sequence_are_worth_the_chance_of_the_fifth():
    hands = [
        ["AH", "TH", "KH", "QH", "7C", "8C", "9C", "7D"],
        ["JH", "7S", "8S", "9S", "7S", "8S", "9S", "8D"],
    ]
    game = bz.Game.from_position("two_player", hands=hands, stock=["JH", "9D", "9D"], turn_up="9H")
    observations = torch.tensor(game.view(0).observation[None]).float()
    odds = EXAMPLE["Odds"]()
    expected, lost = odds(EXAMPLE["PLANES"].split(observations), torch.tensor([[2]]))

    sequence = 250 * (1 - 10 / 12 * 9 / 11)  # two draws from twelve cards, of which two would do
    assert expected[0].tolist() == pytest.approx([sequence, 40, 0, 0, 0], abs=1e-3)
    costs = odds.by_card(lost, torch.ones(1, 5))[0, [bz.action_id(card) for card in hands[0]]]
    due = [sequence, sequence, sequence + 40, sequence + 40, 0, 0, 0, 0]
    assert costs.tolist() == pytest.approx(due, abs=1e-3)


def test_the_task_accepts_it(tmp_path):
    settings = {"network": EXAMPLE["OddsNetwork"], **EXAMPLE["SETTINGS"]}
    benchmark.enter("planes-v1", tmp_path / "entry", check=True, quiet=True, **settings)
    with pytest.raises(bz.BeziqueError, match="planes"):
        benchmark.enter("planes-v1", tmp_path / "entry", check=True, encoding="compact", **settings)
