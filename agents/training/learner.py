"""`Learner`: the network in training, and the two things that an algorithm does: play, and fit.

Each is shared among the threads, and among the processes of a `torchrun` launch, in a fixed way.
Every update has seeds of its own and plays whole episodes, so nothing about the games has to be
saved for a run to resume exactly, and no return is cut short.
"""

import copy
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor, wait
from dataclasses import replace
from functools import partial
from typing import Any, Literal, TypeVar, overload

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel

import bezique_env as bz
from agents.policy.calling import Caller, Outputs, in_mode, is_recurrent, mapped
from agents.policy.copying import computes_with, copied
from agents.policy.inference import NUMPY_NETWORKS
from agents.policy.modules import load_weights, uses_kernels, weights_of
from agents.policy.scorer_kernels import ILLEGAL
from agents.policy.torch_policy import TorchPolicy
from agents.policy.trained import NumpyPolicy, TrainedPolicy
from agents.training.actor import Actor, Explorer
from agents.training.algorithm import Algorithm
from agents.training.decisions import Decisions, Store
from agents.training.gradients import AnyOptimizer, Descent, Loss
from agents.training.metrics import checked_metrics, place_of
from agents.training.opponents import Opponents, Weights
from agents.training.optimizer import Optimizer
from agents.training.processes import Processes
from agents.training.recipe import Recipe
from bezique_env.core.layout import Array
from bezique_env.rules.actions import ACTION_COUNT

T = TypeVar("T")
_CHUNK = 1024  # rows at a time in `map`, so that the activations stay in the cache

_RULES_STREAM = 1 << 30  # beside those of `_reseed`, and the same in every process


class Learner:
    """What an `Algorithm` works with.

    Attributes:
        network: The one that learns. It is saved as the policy, unless the algorithm names another.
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
        self.config, self.rules, self.encoding = recipe.settings(), recipe.rules, recipe.encoding
        self.value_scale, self.device = recipe.description.value_scale, processes.device
        self.progress, self.steps, self.updates = 0.0, 0, 0
        self._dtype = torch.bfloat16 if self.config.precision == "bfloat16" else torch.float32
        stored = torch.from_numpy(np.empty(0, self.encoding.dtype)).dtype
        if stored.is_floating_point:  # a user's numbers may need all their digits
            stored = self._dtype if self.encoding.built_in else torch.float32
        self._store = Store(self.encoding.size, stored)
        self._in_train_mode = self.config.network_mode == "train"
        self._is_privileged = False  # whether the algorithm has asked for hidden cards
        self._last_step: int | None = None  # at which `play` cuts its games short
        self._networks: weakref.WeakSet[nn.Module] = weakref.WeakSet()
        self._seed_torch(self.config.seed % (1 << 63))
        self.network = self.new_network()
        self.opponents = Opponents(
            recipe.config, recipe.curriculum.sets, partial(self.policy, temperature=1.0)
        )
        self.algorithm = recipe.algorithm
        self._reseed()

    def new_network(self) -> nn.Module:
        """Another network of the run's kind, with fresh weights, on the run's device."""
        network = self._recipe.new_network().to(self.device)
        self._networks.add(network)
        return network

    def optimizer(self, **modules: nn.Module) -> Optimizer:
        """The run's kind of optimiser, for `fit`, as in `optimizer(network=learner.network)`."""
        named = nn.ModuleDict(modules).to(self.device).named_parameters()
        trained = {name: parameter for name, parameter in named if parameter.requires_grad}
        if not trained:
            raise bz.BeziqueError("the network has no parameters to train")
        use_muon, decay = self.config.optimizer == "muon", self.algorithm.weight_decay or 0.0
        return Optimizer(trained, use_muon, self._dtype, self._shares, decay)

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

        They count towards the budget, in `setup` too. Those past its end are left out.

        Args:
            actors: Who plays the learner's seats; by default `network`, at temperature 1.
            privileged: A function of the games and some rows, for a critic to see hidden cards.
            games: How many, in each process; by default the algorithm's `games`.
        """
        games = games or self.algorithm.games
        self._is_privileged |= privileged is not None
        counts = np.array_split(np.arange(games), min(self.config.threads, games))
        self._store.clear()
        actors = actors or [Actor(self.network)]
        share = partial(self._play, actors, privileged, self.opponents.probabilities())
        jobs = zip(counts, self._own_rng.spawn(len(counts)), strict=True)
        with in_mode((actor.network for actor in actors), training=False):
            parts = self.in_threads(
                partial(share, thread, numbers, rng) for thread, (numbers, rng) in enumerate(jobs)
            )
        self.opponents.record(np.array(self._processes.totals(sum(tally for _, tally in parts))))
        columns = _joined([columns for columns, _ in parts])
        if self._last_step is not None:
            left = -((self.steps - self._last_step) // self._processes.size)
            columns = _first_games(columns, left)
        tensors = {
            name: torch.from_numpy(column).to(self.device) for name, column in columns.items()
        }
        places, played = tensors.pop("places"), Decisions(**tensors)
        played.add(places, observations=self._store.lend().to(self.device))
        self.steps += int(self._processes.totals(len(played)))
        return played

    @overload
    def predict(
        self, batch: Decisions, network: nn.Module | None = None
    ) -> tuple[Tensor, Tensor]: ...

    @overload
    def predict(
        self, batch: Decisions, network: nn.Module | None = None, *, heads: Literal[True]
    ) -> tuple[Any, ...]: ...

    def predict(
        self, batch: Decisions, network: nn.Module | None = None, *, heads: bool = False
    ) -> tuple[Any, ...]:
        """The logits, -1e9 where illegal, and the values of a network.

        A recurrent one is unrolled over each seat's decisions, so the batch must hold whole games,
        as those of `fit` and `map` do.

        Args:
            batch: Some decisions.
            network: By default, `network`.
            heads: Also return its extra heads, as in `logits, values, hand = ...`.
        """
        call = Caller(_unwrapped(self.network if network is None else network))
        if call.recurrent and len(batch):
            found = self._unrolled(call, batch)
        elif uses_kernels(call.network):  # which read a minibatch's rows where they lie
            column, rows = batch.uncopied("observations")
            if column.dtype != torch.float32 or not column.is_contiguous():
                column, rows = batch.observations.float(), None
            logits, values = call.network.forward_rows(column, rows)
            found = Outputs(logits, values, [], ())
        else:
            found = self._run(call, batch.observations, call.initial_state(0, self.device))
        logits = torch.where(batch.masks, found.logits, ILLEGAL)
        return logits, found.values, *(found.heads if heads else ())

    def fit(
        self,
        optimizer: AnyOptimizer,
        decisions: Decisions,
        loss: Loss,
        *,
        learning_rate: float | None = None,
        epochs: int | None = None,
        minibatch: int | None = None,
        limit: int | None = None,
    ) -> dict[str, float]:
        """Descend a loss on shuffled minibatches, and return the means of its metrics.

        Each gradient is first shortened to the algorithm's `max_gradient_norm`.

        Args:
            optimizer: Any from `torch.optim`, or one from `learner.optimizer`.
            decisions: The rows to learn from.
            loss: From some rows to their mean loss, or to that and a dict of metrics. Threads
                call it at once on parts of a minibatch, so it must change nothing.
            learning_rate: By default a torch optimiser keeps its own, and one from
                `learner.optimizer` has the algorithm's, annealed to 0.
            epochs: By default the algorithm's.
            minibatch: By default the algorithm's.
            limit: Take only this many rows in an epoch, as from a replay buffer.
        """
        algorithm, processes = self.algorithm, self._processes
        descent = Descent(optimizer, loss, algorithm.max_gradient_norm, processes, self.in_threads)
        if learning_rate is None and isinstance(optimizer, Optimizer):
            learning_rate = self.annealed(algorithm.learning_rate, 0)
        count = len(decisions) if limit is None else min(limit, len(decisions))
        everywhere = processes.totals(count)
        steps = round(everywhere / processes.size / (minibatch or algorithm.minibatch)) or 1
        trained = set(map(id, descent.parameters))
        networks = self._networks if self._in_train_mode else ()
        with in_mode((n for n in networks if trained & set(map(id, n.parameters()))), True):
            for _ in range(epochs or algorithm.epochs if everywhere else 0):
                parts = self._split(decisions, steps * self._shares, count, shuffle=True)
                for first in range(0, len(parts), self._shares):
                    descent.step(decisions, parts[first : first + self._shares], learning_rate)
        return descent.means()

    def map(self, function: Callable[[Decisions], Tensor], decisions: Decisions) -> Tensor:
        """A function's answer for every row, taken in pieces on all threads, with no gradient."""
        parts = self._split(decisions, len(decisions) // _CHUNK + 1, len(decisions), shuffle=False)

        @torch.no_grad()
        def answers(share: Array) -> list[Tensor]:
            return [function(decisions[parts[index]]) for index in share]

        shares = np.array_split(np.arange(len(parts)), self._shares)
        with in_mode(self._networks, training=False):
            found = self.in_threads(partial(answers, share) for share in shares)
        return torch.cat([answer for share in found for answer in share])

    def gather(self, rows: Tensor) -> Tensor:
        """Every process's rows. State that is built from these stays the same in them all."""
        return torch.cat(self._processes.gathered(rows.cpu())).to(self.device)

    def policy(self, weights: Weights | None = None, temperature: float = 0.0) -> TrainedPolicy:
        """An agent with a copy of the present weights of the policy's network, or with others."""
        weights = self.policy_weights() if weights is None else weights
        training: dict[str, object] = {"steps": self.steps}
        if names := self._recipe.curriculum.names:
            training["rules"] = names
        described = replace(self._recipe.description, training=training)
        if described.network in NUMPY_NETWORKS:
            return NumpyPolicy(weights, described, self.encoding, 0, temperature)
        network = copied(self.network).eval()
        load_weights(network, weights, "the snapshot")
        policy = TorchPolicy(network, self.encoding, self._recipe.rules, 0, temperature)
        policy.description, policy.reward = described, described.reward
        return policy

    def policy_weights(self) -> Weights:
        """A copy of the weights of the algorithm's `policy_network`."""
        choose = self.algorithm.policy_network
        if (chosen := choose(self)) is self.network:
            return weights_of(chosen)
        chosen = _unwrapped(chosen)
        if not (isinstance(chosen, nn.Module) and _shapes(chosen) == _shapes(self.network)):
            raise bz.BeziqueError(
                f"{place_of(choose)} must return a network with the layers of learner.network, "
                f"such as learner.new_network() or an AveragedModel, not a {type(chosen).__name__}"
            )
        return weights_of(chosen)

    def in_threads(self, jobs: Iterable[Callable[[], T]]) -> list[T]:
        """Run some jobs, one a thread, and return their results in order."""
        listed = list(jobs)
        others = [self._threads.submit(job) for job in listed[1:]]
        try:
            return [*(job() for job in listed[:1]), *(other.result() for other in others)]
        except BaseException:
            wait(others)
            raise

    def update(self, progress: float) -> dict[str, float]:
        """Let the algorithm make the next update. The trainer calls this."""
        self.progress = progress
        self._last_step = self.config.steps if self.config.exact_steps else None
        self._reseed()
        if self._recipe.curriculum.names:
            lots = np.random.default_rng([self.config.seed, self.updates, _RULES_STREAM])
            self.rules = self.opponents.rules = self._recipe.curriculum.draw(lots, progress)
        rng = self._own_rng if self.updates else copy.deepcopy(self._own_rng)
        self._seed_torch(int(rng.integers(1 << 63)))
        self.opponents.begin_update(self.updates, partial(weights_of, self.network))
        with in_mode([self.network] if self._in_train_mode else [], training=True):
            metrics = checked_metrics(self.algorithm.update(self), self.algorithm.update)
        if self._in_train_mode:
            for network in (self.network, *vars(self.algorithm).values()):
                if isinstance(network, nn.Module):
                    self._processes.average_buffers(network)
        self.updates += 1
        return (
            metrics | self.opponents.metrics() | ({"privileged": 1} if self._is_privileged else {})
        )

    def warm_up(self) -> None:
        """Compile the kernels of an update and try the user's parts, changing nothing."""
        for name, kept in vars(self.algorithm).items():
            if type(_unwrapped(kept)) is type(self.network) and computes_with(kept, self.network):
                raise bz.BeziqueError(
                    f"self.{name} is a deep copy that still computes with learner.network's "
                    "layers, through a function that it holds: make it by learner.new_network()"
                )
        before = self.steps, self.opponents.state_dict()
        self.opponents.begin_update(0, partial(weights_of, self.network))
        played = self.play(games=min(self.algorithm.games, 4))
        if len(played):
            played.lambda_returns(played.values, 1)
            twin = copied(self.network).train(self._in_train_mode)
            with in_mode((one for one in twin.modules() if isinstance(one, nn.RNNBase)), True):
                total = sum(one.sum() for one in self.predict(played, twin))
            self.optimizer(network=twin).gradient(torch.as_tensor(total))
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
        """A GPU is faster with one gradient, and threads would race for BatchNorm and Dropout."""
        return self.config.threads if self.device.type == "cpu" and not self._in_train_mode else 1

    def _reseed(self) -> None:
        entropy = [self.config.seed, self.updates]
        self.rng = np.random.default_rng([*entropy, 0])
        self._own_rng = np.random.default_rng([*entropy, 1 + self._processes.rank])

    def _seed_torch(self, seed: int) -> None:
        """Each update is seeded anew, so no generator's state has to be saved."""
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            with torch.cuda.device(self.device):
                torch.cuda.manual_seed(seed)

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
            Explorer(
                replace(actor, network=_unwrapped(actor.network)),
                self.encoding,
                self._store,
                self._run,
                int(rng.integers(1 << 63)),
            )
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

    def _run(self, call: Caller, observations: Tensor, state: Sequence[Tensor]) -> Outputs:
        """Call a network in the run's precision."""
        kind = self._dtype if self.encoding.built_in else torch.float32
        return call(observations.to(self.device, kind), state, self._dtype == torch.bfloat16)

    def _unrolled(self, call: Caller, batch: Decisions) -> Outputs:
        """Every seat's first decision, then every second one, with the longest sequences first."""
        owners = (batch.games * self.rules.players + batch.seats).cpu().numpy()
        _, sequences, lengths = np.unique(owners, return_inverse=True, return_counts=True)
        times = np.empty_like(sequences)
        starts = np.repeat(lengths.cumsum() - lengths, lengths)
        times[np.argsort(sequences, kind="stable")] = np.arange(len(batch)) - starts
        order = torch.from_numpy(np.lexsort((sequences, -lengths[sequences], times)))
        state, outputs = call.initial_state(len(lengths), self.device), []
        for observations in batch[order].observations.split(np.bincount(times).tolist()):
            found = self._run(call, observations, [one[: len(observations)] for one in state])
            state = found.state
            outputs.append(found._replace(state=[]))
        back = order.argsort().to(self.device)
        return mapped(lambda *steps: torch.cat(steps)[back], *outputs)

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


def _first_games(columns: dict[str, Array], count: int) -> dict[str, Array]:
    """The fewest whole games that have so many decisions, and at least one."""
    games = columns["games"]
    if len(games) <= max(count, 0):
        return columns
    end = np.searchsorted(games, games[max(count - 1, 0)], side="right")
    return {name: column[:end] for name, column in columns.items()}


def _unwrapped(network: nn.Module) -> nn.Module:
    return network.module if isinstance(network, AveragedModel) else network


def _shapes(network: nn.Module) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in network.state_dict().items()}
