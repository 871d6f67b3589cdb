"""`Learner`: the network in training, and the two things that an algorithm does: play, and fit.

Each is shared among the threads, and among the processes of a `torchrun` launch, in a fixed way.
Every update has seeds of its own and plays whole episodes, so nothing about the games has to be
saved for a run to resume exactly, and no return is cut short.
"""

import copy
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor, wait
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar, cast

import numpy as np
import torch
from torch import Tensor, nn

import bezique_env as bz
from agents.policy.inference import NUMPY_NETWORKS
from agents.policy.modules import is_recurrent, load_weights, weights_of
from agents.policy.scorer_kernels import ILLEGAL
from agents.policy.torch_policy import TorchPolicy
from agents.policy.trained import NumpyPolicy, TrainedPolicy
from agents.training.actor import Actor, Explorer
from agents.training.algorithm import Algorithm
from agents.training.decisions import Decisions, Store
from agents.training.opponents import Opponents, Weights
from agents.training.optimizer import Optimizer
from agents.training.processes import Processes
from agents.training.recipe import Recipe
from bezique_env.core.layout import Array
from bezique_env.rules.actions import ACTION_COUNT

T = TypeVar("T")
Loss = Callable[[Decisions], Tensor | tuple[Tensor, Mapping[str, Tensor]]]
_CHUNK = 1024  # rows at a time in `map`, so that the activations stay in the cache


class Diverged(bz.BeziqueError):
    """The loss stopped being finite."""


class Learner:
    """What an `Algorithm` works with.

    Attributes:
        network: The one whose weights are saved as the policy.
        rules: The game.
        encoding: The layout of the observations.
        config: The run's settings.
        value_scale: Rewards are divided by this, so that returns have a spread near 1.
        progress: The share of the budget that is spent.
        steps: The decisions played so far, by all processes.
        updates: The updates made so far.
        rng: A generator for this update, the same in every process. Torch's is seeded too.
        device: Where the networks and the decisions are.
    """

    def __init__(self, recipe: Recipe, processes: Processes, threads: Executor) -> None:
        self._recipe, self._processes, self._threads = recipe, processes, threads
        self.config, self.rules, self.encoding = recipe.config, recipe.rules, recipe.encoding
        self.value_scale, self.device = recipe.description.value_scale, processes.device
        self.progress, self.steps, self.updates = 0.0, 0, 0
        self._dtype = torch.bfloat16 if self.config.precision == "bfloat16" else torch.float32
        stored = torch.from_numpy(np.empty(0, self.encoding.dtype)).dtype
        if stored.is_floating_point:  # a user's numbers may need all their digits
            stored = self._dtype if self.encoding.built_in else torch.float32
        self._store = Store(self.encoding.size, stored)
        torch.default_generator.manual_seed(self.config.seed % (1 << 63))
        self.network = self.new_network()
        self.opponents = Opponents(recipe.named, self.rules, partial(self.policy, temperature=1.0))
        self.algorithm = recipe.algorithm
        self._reseed()

    def new_network(self) -> nn.Module:
        """Another network of the run's kind. It is in `eval` mode, so dropout is off."""
        return self._recipe.new_network().to(self.device)

    def optimizer(self, **modules: nn.Module) -> Optimizer:
        """The run's kind of optimiser, for `fit`, as in `optimizer(network=learner.network)`."""
        named = nn.ModuleDict(modules).to(self.device).named_parameters()
        trained = {name: parameter for name, parameter in named if parameter.requires_grad}
        if not trained:
            raise bz.BeziqueError("the network has no parameters to train")
        return Optimizer(trained, self.config.optimizer == "muon", self._dtype, self._shares)

    def annealed(self, start: float, end: float) -> float:
        """The point on a line from `start` to `end` that the budget has reached."""
        return start + self.progress * (end - start)

    def play(
        self,
        actors: Sequence[Actor] = (),
        privileged: Callable[[bz.GameArray, Array], Array] | None = None,
        games: int | None = None,
    ) -> Decisions:
        """Play episodes against the run's opponents, and return the learner's real choices.

        Args:
            actors: Who plays the learner's seats; by default `network`, at temperature 1.
            privileged: A function of the games and some rows, for a critic to see hidden cards.
            games: How many, in each process; by default the algorithm's `games`.
        """
        games = games or self.algorithm.games
        counts = np.array_split(np.arange(games), min(self.config.threads, games))
        self._store.clear()
        share = partial(
            self._play, actors or [Actor(self.network)], privileged, self.opponents.probabilities()
        )
        jobs = zip(counts, self._own_rng.spawn(len(counts)), strict=True)
        parts = self.in_threads(
            partial(share, thread, numbers, rng) for thread, (numbers, rng) in enumerate(jobs)
        )
        self.opponents.record(np.array(self._processes.totals(sum(tally for _, tally in parts))))
        columns = _joined([columns for columns, _ in parts])
        tensors = {
            name: torch.from_numpy(column).to(self.device) for name, column in columns.items()
        }
        places, played = tensors.pop("places"), Decisions(**tensors)
        played.add(places, observations=self._store.lend().to(self.device))
        self.steps += int(self._processes.totals(len(played)))
        return played

    def predict(self, batch: Decisions, network: nn.Module | None = None) -> tuple[Tensor, Tensor]:
        """The logits, -1e9 where illegal, and the values of a network: by default `network`.

        A recurrent one is unrolled over each seat's decisions, so the batch must hold whole games,
        as those of `fit` and `map` do.
        """
        network = self.network if network is None else network
        if is_recurrent(network) and len(batch):
            logits, values = self._unrolled(network, batch)
        else:
            logits, values = self._run(network, batch.observations)
        return torch.where(batch.masks, logits, ILLEGAL), values

    def fit(
        self,
        optimizer: Optimizer,
        decisions: Decisions,
        loss: Loss,
        *,
        learning_rate: float | None = None,
        epochs: int | None = None,
        minibatch: int | None = None,
        limit: int | None = None,
    ) -> dict[str, float]:
        """Descend a loss on shuffled minibatches, and return the means of its metrics.

        Args:
            optimizer: From `learner.optimizer`.
            decisions: The rows to learn from.
            loss: From some rows to their mean loss, or to that and a dict of metrics. Threads
                call it at once on parts of a minibatch, so it must change nothing.
            learning_rate: By default the algorithm's, annealed to 0.
            epochs: By default the algorithm's.
            minibatch: By default the algorithm's.
            limit: Take only this many rows in an epoch, as from a replay buffer.
        """
        algorithm, processes = self.algorithm, self._processes
        rate = self.annealed(algorithm.learning_rate, 0) if learning_rate is None else learning_rate
        count = len(decisions) if limit is None else min(limit, len(decisions))
        everywhere = processes.totals(count)
        steps = round(everywhere / processes.size / (minibatch or algorithm.minibatch)) or 1
        metrics: dict[str, list[Tensor]] = defaultdict(list)
        for _ in range(epochs or algorithm.epochs if everywhere else 0):
            parts = self._split(decisions, steps * self._shares, count, shuffle=True)
            for first in range(0, len(parts), self._shares):
                rows = [part for part in parts[first : first + self._shares] if len(part)]
                found = self.in_threads(
                    partial(_gradient, optimizer, loss, decisions, part) for part in rows
                )
                none = torch.zeros(len(optimizer), device=self.device)
                mean = sum((gradient for gradient, _ in found), none) / max(len(found), 1)
                mean = processes.total(mean) / processes.size
                if not mean.norm().isfinite():
                    raise Diverged("the loss is no longer finite")
                optimizer.step(mean, rate, self.in_threads)
                for name, value in (pair for _, logged in found for pair in logged.items()):
                    metrics[name].append(torch.as_tensor(value).detach().float())
        return {name: torch.stack(values).mean().item() for name, values in metrics.items()}

    def map(self, function: Callable[[Decisions], Tensor], decisions: Decisions) -> Tensor:
        """A function's answer for every row, taken in pieces on all threads, with no gradient."""
        parts = self._split(decisions, len(decisions) // _CHUNK + 1, len(decisions), shuffle=False)

        @torch.no_grad()
        def answers(share: Array) -> list[Tensor]:
            return [function(decisions[parts[index]]) for index in share]

        shares = np.array_split(np.arange(len(parts)), self._shares)
        found = self.in_threads(partial(answers, share) for share in shares)
        return torch.cat([answer for share in found for answer in share])

    def gather(self, rows: Tensor) -> Tensor:
        """Every process's rows. State that is built from these stays the same in them all."""
        return torch.cat(self._processes.gathered(rows.cpu())).to(self.device)

    def policy(self, weights: Weights | None = None, temperature: float = 0.0) -> TrainedPolicy:
        """An agent with a copy of the network's present weights, or with others."""
        weights = weights_of(self.network) if weights is None else weights
        described = replace(self._recipe.description, training={"steps": self.steps})
        if described.network in NUMPY_NETWORKS:
            return NumpyPolicy(weights, described, self.encoding, 0, temperature)
        network = copy.deepcopy(self.network)
        load_weights(network, weights, "the snapshot")
        policy = TorchPolicy(network, self.encoding, self.rules, 0, temperature)
        policy.description, policy.reward = described, described.reward
        return policy

    def in_threads(self, jobs: Iterable[Callable[[], T]]) -> list[T]:
        """Run some jobs, one a thread, and return their results in order."""
        listed = list(jobs)
        others = [self._threads.submit(job) for job in listed[1:]]
        try:
            return [*(job() for job in listed[:1]), *(other.result() for other in others)]
        except BaseException:
            wait(others)
            raise

    def side_by_side(self, jobs: Iterable[Callable[[], T]]) -> list[T]:
        """Another name for `in_threads`."""
        return self.in_threads(jobs)

    def update(self, progress: float) -> dict[str, float]:
        """Let the algorithm make the next update. The trainer calls this."""
        self.progress = progress
        self._reseed()
        self.opponents.begin_update(self.updates, partial(weights_of, self.network))
        metrics = self.algorithm.update(self) or {}
        self.updates += 1
        with torch.no_grad():
            return {name: float(value) for name, value in metrics.items()}

    def warm_up(self) -> None:
        """Compile the kernels of an update and try the user's parts, changing nothing."""
        before = self.steps, self.opponents.state_dict()
        self.opponents.begin_update(0, partial(weights_of, self.network))
        played = self.play(games=min(self.algorithm.games, 4))
        if len(played):
            played.lambda_returns(played.values, 1)
            self.optimizer(network=self.network).gradient(self.predict(played)[1].sum())
        self.steps = before[0]
        self.opponents.load_state_dict(before[1])

    def state_dict(self) -> dict[str, Any]:
        """All that training changes."""
        return {name: part.state_dict() for name, part in self._stateful().items()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        for name, part in self._stateful().items():
            part.load_state_dict(state[name])

    def _stateful(self) -> dict[str, nn.Module | Algorithm | Opponents]:
        return {"network": self.network, "algorithm": self.algorithm, "opponents": self.opponents}

    @property
    def _shares(self) -> int:
        """A GPU takes one large gradient faster than a small one from each thread."""
        return self.config.threads if self.device.type == "cpu" else 1

    def _reseed(self) -> None:
        entropy = [self.config.seed, self.updates]
        self.rng = np.random.default_rng([*entropy, 0])
        self._own_rng = np.random.default_rng([*entropy, 1 + self._processes.rank])
        if self.updates:  # until then, the stream that made the first weights goes on
            torch.default_generator.manual_seed(int(self._own_rng.integers(1 << 63)))

    def _play(
        self,
        actors: Sequence[Actor],
        privileged: Callable[[bz.GameArray, Array], Array] | None,
        probabilities: Array,
        thread: int,
        numbers: Array,
        rng: np.random.Generator,
    ) -> tuple[dict[str, Array], Array]:
        """One thread's games, which have these numbers: their columns, and their results."""
        shares = np.array([actor.share for actor in actors], float)
        lineup = self.opponents.lineup(
            probabilities, shares / shares.sum(), len(numbers), thread, rng
        )
        explorers = [
            Explorer(actor, self.encoding, self._store, self._run, int(rng.integers(1 << 63)))
            for actor in actors
        ]
        played = bz.rollout(
            self.rules,
            [*explorers, *lineup.players],
            self._recipe.starting_games(len(numbers), rng),
            seed=int(rng.integers(1 << 63)),
            episode=self.config.episode,
            reward=self._recipe.reward,
            encoding=None,  # the explorers write theirs into the store
            forced=False,
            seating=lineup.seating,
            keep=range(len(actors)),
            privileged=privileged,
            draw="seat",
        )
        columns = {name: getattr(played, name) for name in ("masks", "actions", "seats", "next")}
        columns |= {"games": numbers[played.games], "actors": played.players}
        for name in ("rewards", "returns"):
            columns[name] = getattr(played, name) / np.float32(self.value_scale)
        columns |= played.extras or _NO_EXTRAS
        if played.privileged is not None:
            columns["privileged"] = played.privileged
        return columns, self.opponents.tally(lineup, played.results)

    def _run(self, network: nn.Module, observations: Tensor, *state: Tensor) -> tuple[Tensor, ...]:
        """Call a network in the run's precision. Its logits and values come back as float32."""
        is_short = self._dtype == torch.bfloat16
        kind = self._dtype if self.encoding.built_in else torch.float32
        inputs = observations.to(self.device, kind), *(one.to(self.device) for one in state)
        with torch.autocast(self.device.type, torch.bfloat16, enabled=is_short):
            logits, values, *after = network(*inputs)
        return logits.float(), values.reshape(-1).float(), *after

    def _unrolled(self, network: nn.Module, batch: Decisions) -> tuple[Tensor, Tensor]:
        """Every seat's first decision, then every second one, with the longest sequences first."""
        owners = (batch.games * self.rules.players + batch.seats).cpu().numpy()
        _, sequences, lengths = np.unique(owners, return_inverse=True, return_counts=True)
        times = np.empty_like(sequences)
        starts = np.repeat(lengths.cumsum() - lengths, lengths)
        times[np.argsort(sequences, kind="stable")] = np.arange(len(batch)) - starts
        order = torch.from_numpy(np.lexsort((sequences, -lengths[sequences], times)))
        state, outputs = cast(Callable[[int], Tensor], network.initial_state)(len(lengths)), []
        for observations in batch[order].observations.split(np.bincount(times).tolist()):
            logits, values, state = self._run(network, observations, state[: len(observations)])
            outputs.append((logits, values))
        back = order.argsort().to(self.device)
        logits, values = (torch.cat(steps)[back] for steps in zip(*outputs, strict=True))
        return logits, values

    def _split(self, decisions: Decisions, parts: int, count: int, shuffle: bool) -> list[Tensor]:
        """`count` rows in about equal parts. For a recurrent network, no game is divided."""
        rng, size = self._own_rng, len(decisions)
        cuts = np.arange(1, parts) * count // parts
        if not is_recurrent(self.network) or not size:
            order = rng.choice(size, count, replace=False) if shuffle else np.arange(size)
        else:
            games = decisions.games.cpu().numpy()
            keys = rng.permutation(games.max() + 1)[games] if shuffle else games
            order = np.argsort(keys, kind="stable")[:count]
            cuts = np.searchsorted(keys[order], keys[order[cuts]])
        return [torch.from_numpy(part) for part in np.split(order, cuts)]


_NO_EXTRAS = {
    "places": np.empty(0, np.int64),
    "logits": np.empty((0, ACTION_COUNT), np.float32),
    **dict.fromkeys(("values", "log_probabilities"), np.empty(0, np.float32)),
}


def _joined(parts: list[dict[str, Array]]) -> dict[str, Array]:
    parts = [part for part in parts if len(part["next"])] or parts[:1]
    before = 0
    for part in parts:
        part["next"] = np.where(part["next"] < 0, -1, part["next"] + before)
        before += len(part["next"])
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _gradient(
    optimizer: Optimizer, loss: Loss, decisions: Decisions, rows: Tensor
) -> tuple[Tensor, Mapping[str, Tensor]]:
    with torch.enable_grad():
        found = loss(decisions[rows])
        total, metrics = found if isinstance(found, tuple) else (found, {"loss": found})
        # A loss can overflow while its gradient does not.
        return optimizer.gradient(total).add_(0 * total.detach()), metrics
