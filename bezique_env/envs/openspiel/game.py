"""The game, its states and its observers, in OpenSpiel's classes."""

from __future__ import annotations

import random
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from bezique_env.core.scoring import BRISQUE_POINTS, POINTS_A_REWARD
from bezique_env.envs.openspiel.chance_tree import Node
from bezique_env.errors import BeziqueError, one_of, require, whole_number
from bezique_env.fixed import Fixed
from bezique_env.game import encodings
from bezique_env.game.encodings import EncodingLike
from bezique_env.game.rewards import REWARDS
from bezique_env.game.view import View
from bezique_env.observations.encodings import BuiltIn, Encoding
from bezique_env.rules import MAX_PLAYERS, TRICK_POINTS, Rules, as_rules
from bezique_env.rules.actions import ACTION_COUNT, ACTIONS, action_id
from bezique_env.rules.cards import KINDS

require("openspiel", "pyspiel")

import pyspiel  # noqa: E402

# OpenSpiel cannot read back a parameter with "=" in it, so `players` is one of its own.
_DEFAULTS: dict[str, Any] = {
    "rules": "",
    "players": 0,
    "reward": "points",
    "encoding": "",
}
_USUAL = {3: "three_player", 4: "four_pack:players=4"}  # where only `players` is given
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
    provides_information_state_tensor=True,
    provides_observation_string=True,
    provides_observation_tensor=True,
    parameter_specification=_DEFAULTS,
)
_SEATS = [np.array([seat]) for seat in range(MAX_PLAYERS)]
_CHANCE, _TERMINAL = int(pyspiel.PlayerId.CHANCE), int(pyspiel.PlayerId.TERMINAL)


class BeziqueGame(pyspiel.Game):
    """One deal with explicit chance, in which player 0 leads.

    Args:
        params: `rules`, by default the usual game for so many `players`, which may be left out;
            `reward`, `points` or `win`; and
            `encoding`. The observation tensor is that encoding, by default `planes`. The
            information-state tensor is `history`, followed by the encoding if one is named.
        encoding: a function of `Views`, which OpenSpiel's parameters cannot hold.
    """

    rules: Fixed[Rules] = Fixed()
    encoding: Fixed[Encoding] = Fixed()

    def __init__(
        self, params: dict[str, Any] | None = None, encoding: EncodingLike | None = None
    ) -> None:
        settings = _DEFAULTS | (params or {})
        players = settings["players"]
        rules = as_rules(settings["rules"] or _USUAL.get(players, "two_player"))
        if players:
            rules = Rules.from_dict(rules.to_dict() | {"players": players})
        reward = one_of("reward", settings["reward"], REWARDS)
        named = encoding or settings["encoding"]
        layout = encodings.encoding(named or "planes", rules)
        bound = _most_points(rules) / POINTS_A_REWARD if reward == "points" else 1.0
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
        self.rules, self.reward, self.root = rules, reward, Node.root(rules)
        self.encoding, self._given_encoding = layout, encoding
        history = encodings.encoding("history", rules)
        self._recalled = [history, layout] if named and layout != history else [history]

    def __reduce__(self) -> tuple[object, ...]:
        """OpenSpiel's own pickling would drop the attributes set above."""
        return BeziqueGame, (self.get_parameters(), self._given_encoding)

    def new_initial_state(self) -> BeziqueState:
        return BeziqueState(self)

    def max_chance_nodes_in_history(self) -> int:
        return len(self.rules.deck)

    def make_py_observer(
        self,
        iig_obs_type: pyspiel.IIGObservationType | None = None,
        params: Mapping[str, object] | None = None,
    ) -> _Observer | None:
        """A seat's view, or its information state. There is no other kind of observer."""
        if params:
            raise BeziqueError(f"an observer takes no parameters, not {params}")
        kind = iig_obs_type or pyspiel.IIGObservationType(perfect_recall=False)
        if not (kind.public_info and kind.private_info == pyspiel.PrivateInfoType.SINGLE_PLAYER):
            return None
        layouts = self._recalled if kind.perfect_recall else [self.encoding]
        return _Observer(layouts, kind.perfect_recall)

    def state_from_view(self, view: View, seed: int | None = None) -> BeziqueState:
        """A state that the view's seat cannot tell from its own deal, history and all.

        The hidden cards are drawn by `seed`. Seats are numbered anew, from the dealer's left, and
        a match's earlier deals are left out.
        """
        if view.rules != self.rules:
            raise BeziqueError(f"the view is of {view.rules.name}, not {self.rules.name}")
        state = self.new_initial_state()
        path = self.root.path_to(view, random.Random(seed))
        state._ahead = path[:0:-1]
        for action in path[-1].actions:
            state.apply_action(action)  # OpenSpiel keeps its own history, which only this extends
        del state._ahead
        return state


class BeziqueState(pyspiel.State):
    """OpenSpiel clones a state by deep-copying its attributes; these cost nothing to copy."""

    _ahead: list[Node] | None = None  # the nodes to come, last first, while a history is retold

    def __init__(self, game: BeziqueGame) -> None:
        super().__init__(game)
        self.node, self._reward = game.root, game.reward

    def view(self, seat: int) -> View:
        """A seat's `View`, for asking one of this project's agents."""
        return self.node.game.view(seat)

    def current_player(self) -> int:
        node = self.node
        return _TERMINAL if node.is_terminal else _CHANCE if node.is_chance else node.seat

    def is_terminal(self) -> bool:
        return self.node.is_terminal

    def chance_outcomes(self) -> list[tuple[int, float]]:
        return list(self.node.probabilities.items()) if self.node.is_chance else []

    def returns(self) -> list[float]:
        if not self.node.is_terminal:
            return [0.0] * self.node.rules.players
        return self.node.game.rewards(self._reward)

    def resample_from_infostate(self, player: int, sampler: Callable[[], float]) -> BeziqueState:
        """A state that `player` cannot tell from this one, history and all."""
        return self.get_game().state_from_view(self.view(player), int(sampler() * 2**53))

    def _legal_actions(self, player: int) -> list[int]:
        return self.node.legal()

    def _apply_action(self, action: int) -> None:
        self.node = self._ahead.pop() if self._ahead else self.node.child(action)

    def _action_to_string(self, player: int, action: int) -> str:
        name = ACTIONS[action_id(action)]
        return f"deal {name}" if player == _CHANCE else name

    def __str__(self) -> str:
        return " ".join(ACTIONS[action] for action in self.node.actions)


class _Observer:
    """Some encodings, one after the other; and the information state or the view as text."""

    def __init__(self, layouts: list[Encoding], perfect_recall: bool) -> None:
        self.perfect_recall = perfect_recall
        self.tensor = np.zeros(sum(layout.size for layout in layouts), np.float32)
        self.dict = {"info_state" if perfect_recall else "observation": self.tensor}
        parts = np.split(self.tensor[None], np.cumsum([one.size for one in layouts])[:-1], axis=1)
        self._parts = [
            (layout, np.empty(part.shape, layout.dtype), part)
            for layout, part in zip(layouts, parts, strict=True)
        ]

    def set_from(self, state: BeziqueState, player: int) -> None:
        node, seat = state.node, whole_number("seat", player, 0, state.node.rules.players - 1)
        for layout, numbers, part in self._parts:
            if isinstance(layout, BuiltIn):
                layout.write_seats(node.specs, node.states, _SEATS[0], _SEATS[seat], numbers)
            else:
                numbers = layout(state.view(seat).as_batch())
            part[...] = numbers

    def string_from(self, state: BeziqueState, player: int) -> str:
        if self.perfect_recall:
            return state.node.recall[player]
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
