"""SB3 models as agents: a saved one, or one that is still learning."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from agents._support.references.reference import loaded
from agents.policy import Policy
from agents.sb3.environment import check_wrappers, setting
from agents.sb3.networks import ActionScorer, ActorCritic, compact_slots
from bezique_env import BeziqueError, Encoding, Game, Rules, Views
from bezique_env import encoding as layout_of
from bezique_env.core.layout import Array
from bezique_env.envs.common import ObservationForm, or_pass
from bezique_env.game.encodings import EncodingLike
from bezique_env.rules import MAX_PLAYERS

if TYPE_CHECKING:
    from stable_baselines3.common.base_class import BaseAlgorithm
    from stable_baselines3.common.vec_env import VecNormalize


class _SB3Policy(Policy):
    """Samples from the masked policy, with a generator of its own."""

    name, temperature, reward = "sb3", 1.0, "unknown"
    inputs: int | None = None  # the size of an observation, unless any will do
    _fitting: frozenset[Rules] = frozenset()

    def check_rules(self, rules: Rules) -> None:
        if self.inputs is not None and rules not in self._fitting:
            layout = layout_of(self.encoding, rules)
            if layout.size != self.inputs:
                other = "number of players" if layout.name == "planes" else "size of game"
                raise BeziqueError(
                    f"{self.name} reads the {layout.name} of another {other}, "
                    f"so it cannot play {rules.name}"
                )
            self._fitting |= {rules}
        super().check_rules(rules)

    def check_encoding(self, rules: Rules) -> None:
        """`check_rules` has done it, and needs no `trained_on`."""

    def act(self, views: Views) -> Array:
        bounds = self.distribution(views).cumsum(axis=1)
        return (bounds > self.rng.random((len(views), 1)) * bounds[:, -1:]).argmax(axis=1)


class SB3Agent(_SB3Policy):
    """A saved model.

    Args:
        network: from observations to logits and values.
        encoding: what it reads.
        rules: what it learned, if that is known.
        seed: fixes the moves that are drawn.
        temperature: 1 samples as SB3 does, and 0 is its `deterministic=True`.
    """

    def __init__(
        self,
        network: ActorCritic,
        encoding: Encoding,
        rules: Rules | None,
        seed: int | None = None,
        temperature: float = 1.0,
    ) -> None:
        self.network, self.trained_on = network, rules
        self.encoding: Encoding = encoding
        if isinstance(network.body, ActionScorer) and network.clip is None and encoding.built_in:
            self.encoding = layout_of(
                "compact", rules or Rules()
            )  # all that it reads of `features`
        else:
            self.inputs = encoding.size
        super().__init__(seed, temperature)

    def predict(self, views: Views) -> tuple[Array, Array]:
        with torch.inference_mode():
            logits, values = self.network(torch.from_numpy(views.encode(self.encoding)).float())
        return logits.numpy(), values.numpy()


class LiveAgent(_SB3Policy):
    """A model in memory. It shares the weights, so it follows the training."""

    def __init__(
        self,
        model: BaseAlgorithm,
        form: ObservationForm,
        seed: int | None,
        temperature: float | None,
    ) -> None:
        self.sb3_policy: Any = model.policy  # SB3's and sb3_contrib's share no base that predicts
        self.normalizer = model.get_vec_normalize_env()
        self.form, self.encoding, self.inputs = form, form.encoding, form.encoding.size
        self.name = type(model).__name__
        self._learns_action_values = "q_net" in dict(model.policy.named_children())
        if self._learns_action_values:
            self.temperature = 0.0
        super().__init__(seed, temperature)

    def predict(self, views: Views) -> tuple[Array, Array]:
        policy, seen = self.sb3_policy, self.form(views.encode(self.encoding), or_pass(views.mask))
        if self.normalizer is not None:
            seen = self.normalizer.normalize_obs(seen)
        with torch.no_grad():
            inputs = policy.obs_to_tensor(seen)[0]
            if self._learns_action_values:
                logits = policy.q_net(inputs).cpu().numpy()
                values = np.where(or_pass(views.mask), logits, -np.inf).max(axis=1)
            else:
                logits = policy.get_distribution(inputs).distribution.logits.cpu().numpy()
                values = policy.predict_values(inputs).cpu().numpy()
        return logits, values * value_scale(self.normalizer)


def live(
    model: BaseAlgorithm,
    seed: int | None = None,
    temperature: float | None = None,
    encoding: EncodingLike | None = None,
) -> LiveAgent:
    """An SB3 model in memory as an agent, which plays only legal actions.

    Args:
        model: a PPO, MaskablePPO, A2C or DQN, with any features extractor.
        seed: fixes the moves that are drawn.
        temperature: by default 1, or 0 for a DQN.
        encoding: what it reads, if it has no environment to say so. No wrapper may have changed it.
    """
    if model.get_env() is None:
        inputs = int(np.prod(model.observation_space.shape or 0))
        layout = stated_encoding(inputs, encoding, vars(model)["_last_original_obs"] is not None)
        return LiveAgent(model, ObservationForm("flat", layout), seed, temperature)
    check_wrappers(model)
    agent = LiveAgent(model, setting(model, "observation_form"), seed, temperature)
    agent.trained_on, agent.reward = setting(model, "rules"), setting(model, "reward_name")
    try:
        agent.evaluate(Game(setting(model, "rules"), 0).view(0))
    except (TypeError, AttributeError):
        raise BeziqueError(f"a {agent.name} cannot be played from its observation alone") from None
    return agent


def value_scale(normalizer: VecNormalize | None) -> float:
    """The reward that a value of 1 stands for."""
    if normalizer is None or not normalizer.norm_reward:
        return 1.0
    return float(np.sqrt(normalizer.ret_rms.var + normalizer.epsilon))


def stated_encoding(inputs: int, named: EncodingLike | None, is_normalized: bool) -> Encoding:
    """For a model with no description and no environment: what its user says that it reads."""
    cure = "give the model its environment, and save it with agents.sb3.export.export(model, path)"
    if is_normalized:
        raise BeziqueError(f"it learned through a VecNormalize, whose statistics it lacks: {cure}")
    if not named:
        raise BeziqueError(
            f"nothing says what it reads: {cure}. Or, if no wrapper changed its observations, "
            "name their encoding, as with encoding=planes"
        )
    tables = [Rules.preset("four_pack", players=count) for count in range(2, MAX_PLAYERS + 1)]
    tables.insert(0, Rules(hand_size=compact_slots(inputs) or Rules().hand_size))
    for layout in (layout_of(loaded(named), rules) for rules in tables):
        if layout.size == inputs:
            return layout
    raise BeziqueError(f"it has {inputs} inputs, which do not fit the encoding {layout.name}")
