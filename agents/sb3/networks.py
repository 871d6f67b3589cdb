"""The torch modules of SB3 models: the bodies of our policy classes, and a whole saved model."""

import torch
from torch import Tensor, nn

from agents.policy.modules import CardLayers
from agents.sb3.description import Normalization
from bezique_env import BeziqueError, encoding
from bezique_env.observations.features.layout import ACTION_WIDTH, TABLE_WIDTH
from bezique_env.rules import MAX_HAND
from bezique_env.rules.actions import ACTION_COUNT

FEATURES_SIZE = encoding("features").size
_ILLEGAL = -1e8  # as SB3 masks: finite, so that a finished game's empty mask gives no NaN


def compact_slots(size: int) -> int | None:
    """The slots of a `compact` observation of this size, if there is one."""
    slots, spare = divmod(size - TABLE_WIDTH, ACTION_WIDTH + 1)
    return slots if not spare and 0 < slots <= MAX_HAND else None


class Extractor(nn.Module):
    """Takes the place of SB3's `MlpExtractor`: the actor's output is already the logits."""

    latent_dim_pi = ACTION_COUNT
    latent_dim_vf: int

    def forward_actor(self, observations: Tensor) -> Tensor:
        return self(observations)[0]

    def forward_critic(self, observations: Tensor) -> Tensor:
        return self(observations)[1]


class CardExtractor(Extractor, CardLayers):
    """The trainer's network `cards`, without its value."""

    def __init__(self, size: int, hidden: int) -> None:
        super().__init__(size, hidden)
        self.latent_dim_vf = 2 * hidden


class ActionScorer(Extractor):
    """Scores each legal action. The same weights read `compact` and `features`."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.latent_dim_vf = hidden
        self.action_input = nn.Linear(ACTION_WIDTH, hidden)
        self.table_input = nn.Linear(TABLE_WIDTH, hidden)
        self.context = nn.Linear(2 * hidden, hidden)
        self.mix = nn.Linear(hidden, hidden, bias=False)
        self.score = nn.Linear(hidden, 1)
        self.critic = nn.Linear(2 * hidden, hidden)

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        """The logits, and the critic's input."""
        rows, ids, tables = _slots_of(observations)
        legal = (ids >= 0).unsqueeze(2)
        options, table = self.action_input(rows).relu() * legal, self.table_input(tables).relu()
        situation = torch.cat([table, options.sum(1) / legal.sum(1).clamp(min=1)], dim=1)
        scores = self.score((self.mix(options) + self.context(situation)[:, None]).relu())[..., 0]
        # A spare slot's id is -1, so its score lands in an extra first column.
        blank = torch.full_like(scores[:, :1], _ILLEGAL).repeat(1, ACTION_COUNT + 1)
        return blank.scatter(1, ids + 1, scores)[:, 1:], self.critic(situation).relu()


def _slots_of(observations: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The legal actions' rows, their ids with -1 for a spare slot, and the table."""
    is_traced = torch.compiler.is_compiling()
    if slots := compact_slots(int(observations.shape[1])):
        rows, ids, tables = observations.split([slots * ACTION_WIDTH, slots, TABLE_WIDTH], 1)
        if not is_traced and not torch.equal(ids, ids.round()):
            raise BeziqueError(
                "something has scaled the action ids in the compact encoding: "
                "use VecNormalize(env, norm_obs=False), as its numbers are scaled already"
            )
        return rows.reshape(-1, slots, ACTION_WIDTH), ids.long(), tables
    start = ACTION_COUNT * ACTION_WIDTH
    rows = observations[:, :start].reshape(-1, ACTION_COUNT, ACTION_WIDTH)
    # A row's first feature says that it is legal. Few are, so only those are scored.
    legal = (rows[:, :, 0] > 0).float()
    flags, ids = legal.topk(MAX_HAND if is_traced else max(1, int(legal.sum(1).max())))
    rows = rows.gather(1, ids[..., None].expand(-1, -1, ACTION_WIDTH))
    return rows, ids.where(flags > 0, -1), observations[:, start : start + TABLE_WIDTH]


class MlpBody(nn.Module):
    """SB3's `MlpExtractor`, with the layer that gives the logits."""

    def __init__(self, actor: nn.Module, critic: nn.Module) -> None:
        super().__init__()
        self.actor, self.critic = actor, critic

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        return self.actor(observations), self.critic(observations)


class ActorCritic(nn.Module):
    """A saved model, from observations as the environment gives them to logits and values."""

    def __init__(
        self,
        body: nn.Module,
        value: nn.Module,
        normalization: Normalization | None = None,
        value_scale: float = 1.0,
    ) -> None:
        super().__init__()
        self.body, self.value, self.value_scale = body, value, value_scale
        self.clip = None if normalization is None else normalization.clip
        if normalization is not None:
            variance = torch.tensor(normalization.variance, dtype=torch.float64)
            self.mean = nn.Buffer(torch.tensor(normalization.mean, dtype=torch.float64))
            self.spread = nn.Buffer((variance + normalization.epsilon).sqrt())

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        if self.clip is not None:
            scaled = (observations.double() - self.mean) / self.spread
            observations = scaled.float().clamp(-self.clip, self.clip)
        logits, latent = self.body(observations)
        return logits, self.value(latent)[:, 0] * self.value_scale
