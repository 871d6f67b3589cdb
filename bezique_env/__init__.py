"""Bezique for reinforcement learning: the rules, one game or many, and the environments."""

import logging

from bezique_env import language, records
from bezique_env.agent import Agent, name_clash
from bezique_env.batch.batch import Batch, Step
from bezique_env.batch.game_array import GameArray
from bezique_env.batch.rollout import Trajectories, rollout, turns
from bezique_env.envs import env, parallel_env
from bezique_env.errors import BeziqueError, IllegalAction, RecordError, RulesError
from bezique_env.game.encodings import encoding
from bezique_env.game.game import Game
from bezique_env.game.rewards import Transition
from bezique_env.game.seat_position import Position
from bezique_env.game.view import View, Views
from bezique_env.observations.encodings import Encoding
from bezique_env.rules import Rules
from bezique_env.rules.actions import ACTIONS, action_id

__version__ = "1.2.0"

__all__ = [
    "ACTIONS",
    "Agent",
    "Batch",
    "BeziqueError",
    "Encoding",
    "Game",
    "GameArray",
    "IllegalAction",
    "Position",
    "RecordError",
    "Rules",
    "RulesError",
    "Step",
    "Trajectories",
    "Transition",
    "View",
    "Views",
    "action_id",
    "encoding",
    "env",
    "language",
    "parallel_env",
    "records",
    "rollout",
    "turns",
]

# Said now, as `agents.load` would only fail with "no attribute".
if _clash := name_clash():
    logging.getLogger("bezique").warning(_clash)


def _repr_png_(table: Game | View) -> bytes | None:
    from bezique_env.render.notebook import png_of

    return png_of(table)


# Jupyter's hook. Drawing is a later layer than the games, so they are given it here.
Game._repr_png_ = View._repr_png_ = _repr_png_  # type: ignore[attr-defined]
