"""OpenSpiel's bots, policies and learners as agents."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Protocol, runtime_checkable

import numpy as np

from agents.policy import Policy
from bezique_env import BeziqueError, Rules, Views
from bezique_env.core.layout import Array
from bezique_env.envs.openspiel import BeziqueGame, BeziqueState
from bezique_env.rules.actions import ACTION_COUNT, PASS

__all__ = ["OpenSpielAgent"]


@runtime_checkable
class _SpielBot(Protocol):
    """A bot, which steps from a state, or a learner, which steps from a time step."""

    def step(self, state: BeziqueState, /) -> int: ...


@runtime_checkable
class _SpielPolicy(Protocol):
    def action_probabilities(self, state: BeziqueState, /) -> dict[int, float]: ...


@runtime_checkable
class _SpielNFSP(Protocol):
    mode: Any  # an enum of the framework's own

    def temp_mode_as(self, mode: object, /) -> AbstractContextManager[None]: ...


_SpielPlayer = _SpielBot | _SpielPolicy


class OpenSpielAgent(Policy):
    """Plays as an OpenSpiel player would, from a view alone.

    For each move it makes up a state that fits the view and what the seat recalls, so even a bot
    that reads the whole state learns nothing hidden.

    Args:
        game: the `python_bezique` game that the player was made for.
        player: a bot (`step(state)`), a policy (`action_probabilities(state)`) or a learner
            (an `rl_agent`; NFSP plays its average policy). Players that were made for one
            seat are given as a list, with one for each.
        seed: fixes the made-up states, and the moves drawn from a policy. A bot has its own seed.
        temperature: 1 plays a policy as it is, and 0 its likeliest action.
        use_observation: whether learners read the observation tensor, not the information state.
        name: for tournaments; by default the player's class.
    """

    def __init__(
        self,
        game: BeziqueGame,
        player: _SpielPlayer | Sequence[_SpielPlayer],
        seed: int | None = None,
        temperature: float = 1.0,
        *,
        use_observation: bool = False,
        name: str | None = None,
    ) -> None:
        if not isinstance(game, BeziqueGame):
            raise BeziqueError(f"game must be a python_bezique game, not {game}")
        seats = game.rules.players
        self.players = list(player) if isinstance(player, Sequence) else [player] * seats
        if len(self.players) != seats:
            raise BeziqueError(f"give one player or {seats} of them, not {len(self.players)}")
        is_shared = len(set(map(id, self.players))) < seats
        for seat, each in enumerate(self.players):
            if not isinstance(each, _SpielPlayer):
                raise BeziqueError(f"{type(each).__name__} is no OpenSpiel bot, policy or learner")
            if not _can_play(each, game, seat, is_shared):
                raise BeziqueError(
                    f"a {type(each).__name__} plays the one seat that it was made for: give a "
                    f"list of {seats} of them, in their order"
                )
        self.game, self.use_observation, self.trained_on = game, use_observation, game.rules
        self.name = name or type(self.players[0]).__name__
        super().__init__(seed, temperature)

    def check_rules(self, rules: Rules) -> None:
        if rules != self.game.rules:
            raise BeziqueError(f"{self.name} plays {self.game.rules.name}, not {rules.name}")

    def predict(self, views: Views) -> Array:
        probabilities = np.zeros((len(views), ACTION_COUNT))
        for row, view in enumerate(views):
            if not view.legal:
                probabilities[row, PASS] = 1
                continue
            state = self.game.state_from_view(view, int(self.rng.integers(1 << 62)))
            for action, probability in self._action_probabilities(state).items():
                probabilities[row, action] = probability
        with np.errstate(divide="ignore"):
            return np.log(probabilities)

    def _action_probabilities(self, state: BeziqueState) -> dict[int, float]:
        seat = state.current_player()
        player = self.players[seat]
        if isinstance(player, _SpielPolicy):
            return player.action_probabilities(state)
        if not _is_learner(player):
            return {int(player.step(state)): 1.0}
        from open_spiel.python.rl_agent_policy import RLAgentPolicy

        # Left to itself, NFSP stays in whichever mode it drew for its last episode.
        mode: AbstractContextManager[None] = nullcontext()
        if isinstance(player, _SpielNFSP):
            mode = player.temp_mode_as(type(player.mode).AVERAGE_POLICY)
        with mode:
            policy = RLAgentPolicy(self.game, player, seat, self.use_observation)
            return policy.action_probabilities(state)


def _can_play(player: Any, game: BeziqueGame, seat: int, is_shared: bool) -> bool:
    """OpenSpiel has no one way to say whose a player is, and a C++ bot crashes in another seat."""
    import pyspiel

    if type(player) is pyspiel.Bot:  # which does not tell its seat
        if is_shared or not player.provides_policy():
            return not is_shared
        state = game.new_initial_state()
        while state.current_player() != seat:
            state.apply_action(state.legal_actions()[0])
        player.restart_at(state)
        return bool(player.get_policy(state))
    own = getattr(player, "player_id", getattr(player, "_player_id", seat))
    return (own() if callable(own) else own) == seat and seat in getattr(
        player, "player_ids", [seat]
    )


def _is_learner(player: _SpielPlayer) -> bool:
    from open_spiel.python.rl_agent import AbstractAgent

    return isinstance(player, AbstractAgent)
