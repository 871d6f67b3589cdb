"""A warm start: learning to copy the moves in stored games."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

import bezique_env as bz
from agents.policy.modules import weights_of
from agents.training.decisions import Decisions
from agents.training.learner import Learner
from bezique_env.records.copies import warning_of_copies

_MINIBATCH = 256


def imitate(learner: Learner, path: Path) -> float:
    """Train on a file of records, and return the share of moves matched in the last pass."""
    moves, epochs = _read_moves(learner, path), learner.config.imitation_epochs
    first_rate = learner.config.imitation_learning_rate or 0.0
    optimizer = learner.optimizer(network=learner.network)

    def loss(batch: Decisions) -> tuple[Tensor, dict[str, Tensor]]:
        logits = learner.predict(batch)[0]
        matched = (logits.argmax(1) == batch.actions).float().mean()
        return torch.nn.functional.cross_entropy(logits, batch.actions), {"matched": matched}

    metrics = {"matched": 0.0}
    for epoch in range(epochs):
        rate = first_rate * (1 - (epoch + 0.5) / epochs)
        metrics = learner.fit(
            optimizer, moves, loss, learning_rate=rate, epochs=1, minibatch=_MINIBATCH
        )
    return metrics["matched"]


def _read_moves(learner: Learner, path: Path) -> Decisions:
    """Every legal move that was a real choice."""
    policy, games = learner.policy(weights_of(learner.network)), []
    for number, record in enumerate(warning_of_copies(bz.records.read(path))):
        policy.check_rules(record.rules)
        chosen = [
            (game.view(game.to_move).as_batch(), bz.action_id(action))
            for game, action in record.positions()
            if action in game.legal() and len(game.legal()) > 1
        ]
        if chosen:
            views = bz.Views.concatenate([views for views, _ in chosen])
            observations = learner.encoding(views)
            if observations.shape[1] != learner.encoding.size:
                raise bz.BeziqueError(
                    f"{path} has games of {record.rules.name}, "
                    f"whose {learner.encoding.name} has another size than in {learner.rules.name}"
                )
            actions, seats = (
                np.array([action for _, action in chosen]),
                views.seats.astype(np.int64),
            )
            games.append((observations, views.mask, actions, seats, np.full(len(views), number)))
    if not games:
        raise bz.BeziqueError(f"{path} holds no moves to imitate")
    columns = (torch.from_numpy(np.concatenate(parts)) for parts in zip(*games, strict=True))
    named = zip(("observations", "masks", "actions", "seats", "games"), columns, strict=True)
    return Decisions(**{name: column.to(learner.device) for name, column in named})
