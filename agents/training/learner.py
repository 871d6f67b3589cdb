"""The networks in training, and one update of them: play, then learn."""

from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

import bezique_env as bz
from agents.bots.heuristic import Heuristic
from agents.policy import checkpoint
from agents.policy.checkpoint import Description
from agents.policy.inference import observe
from agents.policy.networks import (
    TorchForward,
    build_network,
    encoding_of,
    load_weights,
    weights_of,
)
from agents.policy.pretrained import weights_for
from agents.policy.trained import TrainedPolicy as Policy
from agents.training import ppo
from agents.training.config import Config
from agents.training.opponents import UPDATES_A_SNAPSHOT, Opponents, add_to_pool
from agents.training.optimizer import Optimizer
from agents.training.rollout import Collector
from agents.training.team import Team
from bezique_env.batch.game_array import GameArray
from bezique_env.core.layout import Array
from bezique_env.rules import as_rules

T = TypeVar("T")
Played = tuple[ppo.Samples | None, Tensor]  # decisions, and a random order for them
_MAX_GRADIENT_NORM = 1.0


class Diverged(bz.BeziqueError):
    """The loss stopped being finite."""


class Learner:
    """Each thread plays its own games and takes gradients on them; their sum makes one step."""

    def __init__(self, config: Config, team: Team, threads: Executor) -> None:
        self.config, self.team, self._threads = config, team, threads
        rules = as_rules(config.rules)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(config.seed % (1 << 63))
            self.network = build_network(config.network, rules, config.width)
            encoding = encoding_of(self.network)
            context = observe(bz.Game(rules, 0).view(0).as_batch(), config.network, encoding)
            has_critic = config.critic == "state"
            self.critic = ppo.Critic(context.inputs[-1].shape[1]) if has_critic else None
        self.modules = nn.ModuleDict({"network": self.network})
        if self.critic is not None:
            self.modules["critic"] = self.critic
        # PPO compares two passes over one decision, so dropout and the like must stay off.
        self.modules.to(team.device).eval()
        trained = {k: p for k, p in self.modules.named_parameters() if p.requires_grad}
        self.optimizer = Optimizer(trained, config.optimizer == "muon")
        scale = _spread_of_margins(rules) if config.reward == "points" else 1.0
        described = Description(rules, config.network, encoding, config.reward, scale)
        self.policy = Policy(TorchForward(self.network), described)
        self.pool: list[dict[str, Array]] = []
        shares = np.array_split(np.arange(config.games), min(config.threads, config.games))
        self._collectors = [Collector(config, len(share), self.policy) for share in shares]
        self._opponents = [Opponents(config.opponents, self.network, described) for _ in shares]

    def update(self, number: int, progress: float) -> tuple[int, dict[str, float]]:
        """Make update `number`. Return the decisions learned from, and the mean losses."""
        config = self.config
        if "pool" in config.opponents and number % UPDATES_A_SNAPSHOT == 0:
            add_to_pool(self.pool, weights_of(self.network), number)
        played = self._side_by_side(
            partial(self.play, number, thread) for thread in range(len(self._collectors))
        )
        if self.team.device.type == "cuda":
            played = self._as_one(played, number)
        decisions = int(self.team.totals(sum(len(order) for _, order in played))[0])
        steps = max(round(decisions / (config.minibatch * self.team.size)), 1)
        minibatches = [order.tensor_split(steps) for _, order in played]
        bonus = config.entropy[0] + progress * (config.entropy[1] - config.entropy[0])
        parts = torch.zeros(len(ppo.LOSS_PARTS), device=self.team.device)
        for step in range(steps):
            shares = self._side_by_side(
                partial(self._gradient, samples, rows[step], bonus)
                for (samples, _), rows in zip(played, minibatches, strict=True)
            )
            mean = self.team.total(torch.stack(shares).mean(0)) / self.team.size
            self.descend(mean, config.learning_rate * (1 - progress))
            parts += mean[-len(parts) :] / steps
        return decisions, dict(zip(ppo.LOSS_PARTS, parts.tolist(), strict=True))

    def play(self, number: int, thread: int) -> Played:
        """One thread's rollout."""
        rng = np.random.default_rng([self.config.seed, number, self.team.rank, thread])
        rollout = self._collectors[thread].collect(
            self._opponents[thread].draw(self.pool, rng), rng
        )
        order = torch.from_numpy(rng.permutation(rollout.decisions.size)).to(self.team.device)
        if not len(order):
            return None, order
        scale = self.policy.description.value_scale
        return ppo.prepare(rollout, self.critic, self.config, scale, self.team.device), order

    def flat_gradient(self, loss: Tensor) -> Tensor:
        parameters = list(self.optimizer.parameters.values())
        gradients = torch.autograd.grad(loss, parameters, materialize_grads=True)
        return torch.cat([gradient.reshape(-1) for gradient in gradients])

    def descend(self, flat: Tensor, learning_rate: float) -> None:
        """Step along a flat gradient. Numbers after its end are only checked for being finite."""
        if not flat.square().sum().isfinite():
            raise Diverged("the loss is no longer finite")
        parameters = self.optimizer.parameters.values()
        sizes = [parameter.numel() for parameter in parameters]
        gradient = flat[: sum(sizes)]
        gradient = gradient * (_MAX_GRADIENT_NORM / gradient.norm()).clamp(max=1)
        pieces = zip(gradient.split(sizes), parameters, strict=True)
        self.optimizer.step([piece.view_as(like) for piece, like in pieces], learning_rate)

    def state(self) -> dict[str, Array]:
        """Copies of everything that training changes."""
        state = {f"modules.{name}": array for name, array in weights_of(self.modules).items()}
        for name, tensor in self.optimizer.state.items():
            state[f"optimizer.{name}"] = tensor.cpu().numpy().copy()
        for index, weights in enumerate(self.pool):
            state |= {f"pool.{index}.{name}": array for name, array in weights.items()}
        return state

    def restore(self, state: dict[str, Array]) -> None:
        def under(prefix: str) -> dict[str, Array]:
            return {k.removeprefix(prefix): v for k, v in state.items() if k.startswith(prefix)}

        load_weights(self.modules, under("modules."), "the saved training state")
        for name, array in under("optimizer.").items():
            self.optimizer.state[name].copy_(torch.tensor(array))
        self.pool = []
        while weights := under(f"pool.{len(self.pool)}."):
            self.pool.append(weights)

    def _as_one(self, played: list[Played], number: int) -> list[Played]:
        """A GPU takes one large gradient faster than a small one from each thread."""
        parts = [samples for samples, _ in played if samples is not None]
        if len(parts) < 2:
            return played
        whole = ppo.joined(parts)
        rng = np.random.default_rng([self.config.seed, number, self.team.rank, len(played)])
        return [(whole, torch.from_numpy(rng.permutation(len(whole))).to(self.team.device))]

    def _gradient(self, samples: ppo.Samples | None, rows: Tensor, entropy_bonus: float) -> Tensor:
        if samples is None or not len(rows):
            size = sum(parameter.numel() for parameter in self.optimizer.parameters.values())
            return torch.zeros(size + len(ppo.LOSS_PARTS), device=self.team.device)
        clip = self.config.clip
        loss, parts = ppo.loss(self.network, self.critic, samples, rows, clip, entropy_bonus)
        return torch.cat([self.flat_gradient(loss), parts])

    def _side_by_side(self, jobs: Iterable[Callable[[], T]]) -> list[T]:
        first, *rest = jobs
        others = [self._threads.submit(job) for job in rest]
        return [first(), *(other.result() for other in others)]


def starting_weights(init: str, rules: bz.Rules) -> tuple[dict[str, Array], Description]:
    path = weights_for(rules) if init == "pretrained" else Path(init)
    if not path.exists():
        raise bz.BeziqueError(f"init must be pretrained, a run folder or a checkpoint: no {init}")
    return checkpoint.read(checkpoint.weights_file(path))


def _spread_of_margins(rules: bz.Rules) -> float:
    """How much a deal's reward varies, which puts values on one scale under all rules."""
    games, player = GameArray(rules, 256, 0), Heuristic()
    games.restart()
    while len(live := np.flatnonzero(~games.over)):
        games.advance(live, player.act(games.views(live)))
    return max(round(float(games.results().margins.std()) / 100, 2), 0.01)
