"""One deal as an OpenSpiel game. Importing this registers `python_bezique`."""

from bezique_env.envs.openspiel.game import BeziqueGame, BeziqueState

__all__ = ["BeziqueGame", "BeziqueState"]
