"""Self-play PPO on `bz.Batch`, in one file in CleanRL's manner. It uses no part of the trainer.

One small network rates each legal action from its row of the `compact` encoding.
"""

import time
from typing import Any

import numpy as np
import torch
import tyro
from torch import Tensor, nn

import agents
import bezique_env as bz

GAMES, STEPS, MINIBATCHES, WIDTH = 256, 64, 16, 32
RATE, LAMBDA, CLIP, ENTROPY = 0.01, 0.8, 0.2, 0.03
LAYOUT = bz.encoding("compact")


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        pieces = LAYOUT.split(np.zeros(LAYOUT.size))
        self.row = nn.Linear(pieces["rows"].shape[-1], WIDTH, bias=False)
        self.table = nn.Linear(pieces["table"].shape[-1], WIDTH)
        self.head = nn.Sequential(
            nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 2)
        )

    def forward(self, observation: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For each slot its action and its logit, and the view's value."""
        pieces = LAYOUT.split(observation)
        is_used = pieces["actions"] >= 0
        hidden = self.row(pieces["rows"]) + self.table(pieces["table"])[:, None]
        logits, values = self.head(hidden).unbind(-1)
        value = (values * is_used).sum(1) / is_used.sum(1)
        return pieces["actions"].long(), logits.masked_fill(~is_used, -1e9), value


def advantages_of(moves: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
    """A seat's return runs to its own next decision, through whatever it earns meanwhile.

    A decision whose seat has no later one in these steps is unfinished, and is given no weight.
    """
    advantages, known = torch.zeros_like(moves["value"]), torch.zeros_like(moves["done"])
    to_come = torch.zeros_like(moves["rewards"][0])  # [games, seats]
    is_known, games = to_come.bool(), torch.arange(len(to_come))
    for step in reversed(range(len(known))):
        ends, mover = moves["done"][step, :, None], (games, moves["seat"][step])
        to_come, is_known = moves["rewards"][step] + to_come * ~ends, is_known | ends
        known[step], value = is_known[mover], moves["value"][step]
        advantages[step] = (to_come[mover] - value) * known[step]
        to_come[mover], is_known[mover] = value + LAMBDA * advantages[step], True
    return advantages, known


@torch.no_grad()
def play(network: Network, batch: bz.Batch, step: bz.Step) -> tuple[dict[str, Tensor], bz.Step]:
    moves: list[dict[str, Any]] = []
    for _ in range(STEPS):
        actions, logits, value = network(torch.from_numpy(step.observation))
        slot = logits.softmax(1).multinomial(1)
        move = {"observation": step.observation, "seat": step.to_move, "slot": slot, "value": value}
        move["log_probability"] = logits.log_softmax(1).gather(1, slot)[:, 0]
        step = batch.step(actions.gather(1, slot)[:, 0].numpy())
        moves.append(move | {"rewards": step.rewards, "done": step.done})
    return {
        key: torch.stack([torch.as_tensor(one[key]) for one in moves]) for key in moves[0]
    }, step


def loss(network: Network, batch: dict[str, Tensor], left: float) -> Tensor:
    _, logits, value = network(batch["observation"])
    log_policy = logits.log_softmax(1)
    ratio = (log_policy.gather(1, batch["slot"])[:, 0] - batch["log_probability"]).exp()
    scaled = batch["advantage"] / (batch["advantage"].std() + 1e-8)
    gain = torch.minimum(ratio * scaled, ratio.clamp(1 - CLIP, 1 + CLIP) * scaled)
    entropy = -(log_policy.exp() * log_policy).sum(1)
    error = value - batch["value"] - batch["advantage"]
    return ((error**2 - gain - ENTROPY * left * entropy) * batch["known"]).mean()


class Player(bz.Agent):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    @torch.no_grad()
    def act(self, views: bz.Views) -> np.ndarray:
        actions, logits, _ = self.network(torch.from_numpy(views.encode("compact")))
        return actions.gather(1, logits.argmax(1, keepdim=True))[:, 0].numpy()


def main(minutes: float = 2, deals: int = 2000) -> None:
    """Train for some CPU-minutes, then play `deals` against each bot."""
    torch.set_num_threads(1)
    torch.manual_seed(0)
    started, network = time.process_time(), Network()
    optimizer = torch.optim.Adam(network.parameters())
    batch = bz.Batch("two_player", GAMES, seed=0, reward="points", encoding="compact")
    step = batch.reset()
    while (left := 1 - (time.process_time() - started) / 60 / minutes) > 0:
        optimizer.param_groups[0]["lr"] = RATE * left
        moves, step = play(network, batch, step)
        moves["advantage"], moves["known"] = advantages_of(moves)
        flat = {key: column.flatten(0, 1) for key, column in moves.items()}
        for rows in torch.randperm(STEPS * GAMES).chunk(MINIBATCHES):
            optimizer.zero_grad()
            loss(network, {key: column[rows] for key, column in flat.items()}, left).backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimizer.step()

    # This player remembers nothing, so it needs no processes of its own.
    players, bots = {"ppo": Player(network)}, ["greedy", "heuristic"]
    print(agents.evaluate(players, against=bots, deals=deals, sealed=False, time_limit=None))


if __name__ == "__main__":
    tyro.cli(main)
