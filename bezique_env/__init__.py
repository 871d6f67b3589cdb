"""Bezique for reinforcement learning: the rules, one game or many, and the environments."""

from bezique_env import records
from bezique_env.agent import Agent
from bezique_env.batch.batch import Batch, Step
from bezique_env.envs import env, parallel_env
from bezique_env.errors import BeziqueError, IllegalAction, RecordError, RulesError
from bezique_env.game.game import Game
from bezique_env.game.view import View, Views
from bezique_env.observations.encodings import encoding
from bezique_env.rules import Rules
from bezique_env.rules.actions import ACTIONS, action_id

__version__ = "1.0.0"

__all__ = [
    "ACTIONS",
    "Agent",
    "Batch",
    "BeziqueError",
    "Game",
    "IllegalAction",
    "RecordError",
    "Rules",
    "RulesError",
    "Step",
    "View",
    "Views",
    "action_id",
    "encoding",
    "env",
    "parallel_env",
    "records",
]
