"""Bezique for reinforcement learning: the rules, one game or many, and the environments."""

from bezique_env import records
from bezique_env.agent import Agent
from bezique_env.batch.batch import Batch, Step
from bezique_env.batch.game_array import GameArray
from bezique_env.batch.rollout import Trajectories, rollout, turns
from bezique_env.envs import env, parallel_env
from bezique_env.errors import BeziqueError, IllegalAction, RecordError, RulesError
from bezique_env.game.encodings import encoding
from bezique_env.game.game import Game
from bezique_env.game.rewards import Transition
from bezique_env.game.seat_position import Position
from bezique_env.game.table import Table as _Table
from bezique_env.game.view import View, Views
from bezique_env.observations.encodings import Encoding
from bezique_env.rules import Rules
from bezique_env.rules.actions import ACTIONS, action_id

__version__ = "1.1.0"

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
    "parallel_env",
    "records",
    "rollout",
    "turns",
]


def _notebook_picture(table: Game | View) -> bytes | None:
    from bezique_env import render

    return render._notebook_picture(table)


_Table.notebook_picture = _notebook_picture
