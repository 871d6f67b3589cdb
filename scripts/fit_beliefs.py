"""Fits the belief network to games among several kinds of player, and tests it on others.

    python -m scripts.fit_beliefs --out agents/search/beliefs_3.safetensors
    python -m scripts.fit_beliefs

Without `--out` it only tests the shipped weights. Fitting needs torch.
"""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tyro
from safetensors.numpy import save

import bezique_env as bz
from agents.bots.greedy import Greedy
from agents.bots.heuristic import Heuristic
from agents.policy.pretrained import Pretrained
from agents.search import fixed_odds
from agents.search.beliefs import STYLES, Beliefs, forward
from agents.search.evidence import CARD_WIDTH, SEAT_WIDTH, evidence
from agents.search.expert import Expert
from agents.search.hidden_hands import TRAITS, list_swaps, log_odds_of
from bezique_env.agent import RandomAgent
from bezique_env.core import kernels
from bezique_env.core.layout import NONE, STATE, Array
from bezique_env.core.past import forget_past
from bezique_env.errors import require
from bezique_env.files import write_atomically
from bezique_env.rules.cards import KINDS

SHARES = {
    "two_player": 0.46,
    "classic": 0.06,
    "three_player": 0.08,
    "partnership": 0.08,
    "four_pack": 0.06,
    "four_pack:players=3": 0.05,
    "four_pack:players=4": 0.05,
    "rubicon": 0.07,
    "six_pack": 0.07,
    "mini": 0.01,
    "midi": 0.01,
}
_ASKED = 0.25  # the share of a game's turns that become positions
_FORGOTTEN = 0.1  # the share shown without their history, as a position that was set up is
_SLOTS, _CARD_UNITS, _SEAT_UNITS = 4, 32, 64
_MINIBATCH, _LEARNING_RATE, _STYLE_WEIGHT = 256, 0.006, 0.2
_UNIFORM_DEALS = 1023


class Positions(NamedTuple):
    views: bz.Views  # the movers'
    states: Array
    seating: Array  # [positions, seats]


class Examples(NamedTuple):
    """One other seat in each of some positions. `list_swaps` describes the last three."""

    cards: Array
    seat: Array
    style: Array
    truth: Array
    copies: Array
    traits: Array


def positions(
    rules: str, players: Sequence[bz.Agent], seating: Array, rng: np.random.Generator, share: float
) -> Positions:
    """Play a deal for each row of `seating`, and keep a share of the turns that have a stock."""
    games = bz.GameArray(rules, len(seating), int(rng.integers(1 << 32)))
    games.restart()
    found = []
    for turn in bz.turns(games, players, seating):
        has_stock = games.states["table"]["stock_size"][turn.rows] > 0
        rows = turn.rows[has_stock & (rng.random(len(turn.rows)) < share)]
        found.append((games.views(rows), games.states[rows], seating[rows]))
        turn.stop(turn.rows[~has_stock & ~turn.done])
    views, states, seatings = zip(*found, strict=True)
    return Positions(
        bz.Views.concatenate(views), np.concatenate(states, dtype=STATE), np.concatenate(seatings)
    )


def examples(rules: str, count: int, rng: np.random.Generator) -> Examples:
    seeds = iter(rng.integers(1 << 32, size=3).tolist())
    players = [Pretrained(), Pretrained(next(seeds), temperature=2.0), Heuristic(), Greedy()]
    players.append(RandomAgent(next(seeds)))
    styles, probabilities = np.array([0, 0, 1, 2, 3]), [0.4, 0.12, 0.22, 0.18, 0.08]
    game = bz.Game(rules, 0)
    seats = game.rules.players
    deals = int(count / (_ASKED * game.stock_size)) + 1
    seating = rng.choice(len(players), (deals, seats), p=probabilities)
    views, states, seating = positions(rules, players, seating, rng, _ASKED)
    each, steps = np.arange(len(views)), rng.integers(1, seats, len(views))
    others = (views.seats + steps) % seats
    forget_past(views.records["table"], np.flatnonzero(rng.random(len(views)) < _FORGOTTEN))
    cards: list[Array] = []
    seat: list[Array] = []
    for rows in np.array_split(each, len(each) // 4096 + 1):
        for kept, inputs in zip((cards, seat), evidence(views.select(rows)), strict=True):
            kept.append(inputs[np.arange(len(rows)), steps[rows] - 1].astype(np.float16))
    truth = np.full((len(views), _SLOTS), NONE, np.int8)
    copies = np.zeros((*truth.shape, KINDS), np.int8)
    traits = np.zeros((*copies.shape, TRAITS), np.int8)
    keys = rng.integers(1 << 64, size=len(views), dtype=np.uint64)
    list_swaps(views.specs, states, others, keys, truth, copies, traits)
    style = styles[seating[each, others]]
    return Examples(np.concatenate(cards), np.concatenate(seat), style, truth, copies, traits)


def fit(data: Examples, epochs: int, rng: np.random.Generator) -> dict[str, Array]:
    """Maximise the pseudo-likelihood: of each hidden card, given the rest of its hand.

    That needs no sum over all hands, and it is the very chance that the sampler's swaps use.
    """
    require("train", "torch")
    import torch
    from torch.nn.functional import cross_entropy

    torch.set_num_threads(1)
    weights = {k: torch.tensor(w, requires_grad=True) for k, w in _first_weights(rng).items()}
    steps = epochs * (len(data.truth) // _MINIBATCH)
    optimizer = torch.optim.AdamW(weights.values(), _LEARNING_RATE, weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, _LEARNING_RATE, steps, pct_start=0.1)
    order = np.concatenate([rng.permutation(len(data.truth)) for _ in range(epochs)])
    for rows in order[: steps * _MINIBATCH].reshape(steps, _MINIBATCH):
        cards, seat, style, truth, copies, traits = (torch.from_numpy(part[rows]) for part in data)
        by_card, by_trait, styles = forward(weights, cards.float(), seat.float())
        logits = (traits.float().flatten(1, 2) @ by_trait[:, :, None]).view(copies.shape)
        logits = logits + by_card[:, None] + (copies.float() + 1e-30).log()
        loss = cross_entropy(logits.flatten(0, 1), truth.flatten().long(), ignore_index=NONE)
        optimizer.zero_grad()
        (loss + _STYLE_WEIGHT * cross_entropy(styles, style)).backward()
        optimizer.step()
        schedule.step()
    return {name: tensor.detach().numpy() for name, tensor in weights.items()}


def _first_weights(rng: np.random.Generator) -> dict[str, Array]:
    shapes = {
        "seat_in": (SEAT_WIDTH, _SEAT_UNITS),
        "seat_mix": (_SEAT_UNITS, _SEAT_UNITS),
        "card_in": (CARD_WIDTH, _CARD_UNITS),
        "shift": (_SEAT_UNITS, _CARD_UNITS),
        "card_mix": (_CARD_UNITS, _CARD_UNITS),
        "query": (_SEAT_UNITS, _CARD_UNITS),
        "traits": (_SEAT_UNITS, TRAITS),
        "styles": (_SEAT_UNITS, len(STYLES)),
    }
    weights = {}
    for name, (inputs, outputs) in shapes.items():
        spread = (0.1 if name in ("query", "traits") else 1) / inputs**0.5
        weights[f"{name}.weight"] = rng.normal(0, spread, (inputs, outputs)).astype(np.float32)
        weights[f"{name}.bias"] = np.zeros(outputs, np.float32)
    return weights


def gains(
    opponent: bz.Agent,
    deals: int,
    seed: int,
    weights: dict[str, Array] | None = None,
    rules: str = "two_player",
) -> Array:
    """The log-likelihood of the opponent's true hand above a uniform deal's, in nats.

    The result is [deals, 2], for the fixed log-odds and the learned ones, at one random turn of
    `pretrained` in each deal. The sum over all hands is taken over the true hand and some uniform
    ones, which makes the mean a lower bound.
    """
    rng = np.random.default_rng(seed)
    seating = np.tile([0, 1], (deals, 1))
    views, states, _ = positions(rules, [Pretrained(), opponent], seating, rng, 1.0)
    turns = rng.permutation(np.flatnonzero(views.seats == 0))
    chosen = turns[np.unique(views.rows[turns], return_index=True)[1]]
    views, states = views.select(chosen), states[chosen]
    odds = Beliefs(views, weights).odds[:, 0]
    size, found = _UNIFORM_DEALS + 1, np.empty((deals, 2))
    worlds, scores = np.empty(size, STATE), np.empty((2, size))
    for row in range(deals):
        keys = rng.integers(1 << 64, size=size, dtype=np.uint64)
        kernels.sample_worlds(views.specs, views.records, np.full(size, row), keys, worlds)
        worlds[0] = states[row]
        fixed_odds.log_odds_of(views.specs, views.records, row, worlds, scores[0])
        seats = np.ones(size, np.int64)
        log_odds_of(views.specs, worlds, seats, np.tile(odds[row], (size, 1)), scores[1])
        found[row] = scores[:, 0] - np.logaddexp.reduce(scores, axis=1) + np.log(size)
    return found


def main(
    out: Path | None = None, size: int = 400_000, epochs: int = 4, deals: int = 1000, seed: int = 0
) -> None:
    """Fit the belief network, and print its gain in log-likelihood on fresh games.

    Args:
        out: Where to write new weights. Without it, the shipped ones are tested.
        size: Positions to fit to.
        epochs: Passes over them.
        deals: Fresh deals against each opponent.
        seed: Fixes the games and the fit.
    """
    rng, weights = np.random.default_rng([seed, 0]), None
    if out is not None:
        parts = [examples(rules, int(share * size), rng) for rules, share in SHARES.items()]
        data = Examples(*map(np.concatenate, zip(*parts, strict=True)))
        del parts
        weights = fit(data, epochs, rng)
        write_atomically(out, save(weights))
    opponents = [Pretrained(), Expert(seed, worlds=16), Heuristic(), Greedy(), RandomAgent(seed)]
    print(f"{'opponent':<12}{'fixed':>16}{'learned':>16}{'difference':>16}")
    for number, opponent in zip(itertools.count(seed + 1), opponents):
        fixed, learned = gains(opponent, deals, number, weights).T
        cells = (
            f"{nats.mean():+.2f} ± {1.96 * nats.std() / deals**0.5:.2f}"
            for nats in (fixed, learned, learned - fixed)
        )
        print(f"{opponent.name:<12}" + "".join(f"{cell:>16}" for cell in cells), flush=True)


if __name__ == "__main__":
    tyro.cli(main)
