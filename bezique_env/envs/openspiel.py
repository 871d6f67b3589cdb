"""One deal as an OpenSpiel game. Importing this registers `python_bezique`."""

from __future__ import annotations

import random
from collections.abc import Callable
from typing import Any

import numpy as np

from bezique_env.batch.game_array import REWARDS
from bezique_env.core.scoring import BRISQUE_POINTS, POINTS_A_REWARD
from bezique_env.envs.chance_tree import Node
from bezique_env.errors import BeziqueError, one_of, require
from bezique_env.game.view import View
from bezique_env.observations.encodings import encoding
from bezique_env.rules import MAX_PLAYERS, TRICK_POINTS, Rules, as_rules
from bezique_env.rules.actions import ACTION_COUNT, ACTIONS, action_id
from bezique_env.rules.cards import KINDS

require("openspiel", "pyspiel")

import pyspiel  # noqa: E402

__all__ = ["BeziqueGame"]

# OpenSpiel cannot read back a parameter with "=" in it, so `players` is one of its own.
_DEFAULTS: dict[str, Any] = {"rules": "two_player", "players": 0, "reward": "points"}
_GAME_TYPE = pyspiel.GameType(
    short_name="python_bezique",
    long_name="Bezique",
    dynamics=pyspiel.GameType.Dynamics.SEQUENTIAL,
    chance_mode=pyspiel.GameType.ChanceMode.EXPLICIT_STOCHASTIC,
    information=pyspiel.GameType.Information.IMPERFECT_INFORMATION,
    utility=pyspiel.GameType.Utility.ZERO_SUM,
    reward_model=pyspiel.GameType.RewardModel.TERMINAL,
    max_num_players=MAX_PLAYERS,
    min_num_players=2,
    provides_information_state_string=True,
    provides_information_state_tensor=False,
    provides_observation_string=True,
    provides_observation_tensor=True,
    parameter_specification=_DEFAULTS,
)
_CHANCE, _TERMINAL = int(pyspiel.PlayerId.CHANCE), int(pyspiel.PlayerId.TERMINAL)


class BeziqueGame(pyspiel.Game):
    """Parameters: `rules`, `players` (0 for the rules' own) and `reward`. Player 0 leads."""

    def __init__(self, params: dict[str, Any] | None = None) -> None:
        settings = _DEFAULTS | (params or {})
        rules = as_rules(settings["rules"])
        if settings["players"]:
            rules = Rules.from_dict(rules.to_dict() | {"players": settings["players"]})
        by_points = one_of("reward", settings["reward"], REWARDS) == "points"
        bound = _most_points(rules) / POINTS_A_REWARD if by_points else 1.0
        cards = len(rules.deck)
        info = pyspiel.GameInfo(
            num_distinct_actions=ACTION_COUNT,
            max_chance_outcomes=KINDS,
            num_players=rules.players,
            min_utility=-bound,
            max_utility=bound,
            utility_sum=0.0,
            max_game_length=cards + cards // rules.players,
        )
        super().__init__(_GAME_TYPE, info, params or {})
        self.rules, self.by_points, self.root = rules, by_points, Node.root(rules)

    def __reduce__(self) -> tuple[Any, ...]:
        """OpenSpiel's own pickling would drop the attributes set above."""
        return BeziqueGame, (self.get_parameters(),)

    def new_initial_state(self) -> BeziqueState:
        return BeziqueState(self)

    def max_chance_nodes_in_history(self) -> int:
        return len(self.rules.deck)

    def make_py_observer(self, iig_obs_type: Any = None, params: Any = None) -> _Observer:
        kind = iig_obs_type or pyspiel.IIGObservationType(perfect_recall=False)
        is_one_seat = kind.private_info == pyspiel.PrivateInfoType.SINGLE_PLAYER
        if params or not (kind.public_info and is_one_seat):
            raise BeziqueError("the only observers are a seat's view and its information state")
        return _Observer(self.rules, kind.perfect_recall)


class BeziqueState(pyspiel.State):
    """OpenSpiel clones a state by deep-copying its attributes; these cost nothing to copy."""

    def __init__(self, game: BeziqueGame) -> None:
        super().__init__(game)
        self._node, self._by_points = game.root, game.by_points

    def view(self, seat: int) -> View:
        """A seat's `View`, for asking one of this project's agents."""
        return self._node.game.view(seat)

    def current_player(self) -> int:
        node = self._node
        return _TERMINAL if node.is_terminal else _CHANCE if node.is_chance else node.seat

    def is_terminal(self) -> bool:
        return self._node.is_terminal

    def chance_outcomes(self) -> list[tuple[int, float]]:
        return list(self._node.chances.items()) if self._node.is_chance else []

    def returns(self) -> list[float]:
        game = self._node.game
        if not self._node.is_terminal:
            return [0.0] * game.rules.players
        return game.copy()._collect_rewards(self._by_points)

    def resample_from_infostate(self, player: int, sampler: Callable[[], float]) -> BeziqueState:
        """A state that `player` cannot tell from this one, history and all."""
        node = self._node.resampled(player, random.Random(sampler()))
        state = self.get_game().new_initial_state()
        for event in node.events:  # OpenSpiel keeps its own history, which only this extends
            state.apply_action(event.action)
        return state

    def _legal_actions(self, player: int) -> list[int]:
        return self._node.legal()

    def _apply_action(self, action: int) -> None:
        self._node = self._node.child(action)

    def _action_to_string(self, player: int, action: int) -> str:
        name = ACTIONS[action_id(action)]
        return f"deal {name}" if player == _CHANCE else name

    def __str__(self) -> str:
        return " ".join(ACTIONS[event.action] for event in self._node.events)


class _Observer:
    """An information state is a string. An observation is the planes, or the view as text."""

    def __init__(self, rules: Rules, perfect_recall: bool) -> None:
        self.perfect_recall, layout = perfect_recall, encoding("planes", rules)
        self.tensor = None if perfect_recall else np.zeros(layout.size, np.float32)
        self.dict = {} if self.tensor is None else {"observation": self.tensor}

    def set_from(self, state: BeziqueState, player: int) -> None:
        if self.tensor is not None:
            self.tensor[:] = state.view(player).observation

    def string_from(self, state: BeziqueState, player: int) -> str:
        if self.perfect_recall:
            return state._node.recall[player]
        from bezique_env import render

        return render.text(state.view(player))


def _most_points(rules: Rules) -> int:
    """A loose bound on a deal's margin: the best of everything at every trick."""
    cards = len(rules.deck)
    a_card = max(TRICK_POINTS[rules.trick_points]) + rules.carte_blanche + BRISQUE_POINTS
    declarations = (cards // rules.players - rules.hand_size + 1) * max(rules.values.values())
    bonus = 0 if rules.settlement == "none" else max(rules.game_bonus, rules.rubicon_bonus) + 100
    return cards * a_card + declarations + rules.last_trick_points + bonus


pyspiel.register_game(_GAME_TYPE, BeziqueGame)
