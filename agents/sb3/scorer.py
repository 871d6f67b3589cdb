"""A network that scores each legal action from its features."""

import torch
from torch import Tensor, nn

from bezique_env.observations.features.layout import ACTION_WIDTH, TABLE_WIDTH
from bezique_env.rules.actions import ACTION_COUNT

_TABLE_START = ACTION_COUNT * ACTION_WIDTH
_ILLEGAL = -1e8  # as SB3 masks: finite, so that a finished game's empty mask gives no NaN


class ActionScorer(nn.Module):
    """Takes the place of SB3's `MlpExtractor`: the actor's output is already the logits."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.latent_dim_pi, self.latent_dim_vf = ACTION_COUNT, hidden
        self.action_input = nn.Linear(ACTION_WIDTH, hidden)
        self.table_input = nn.Linear(TABLE_WIDTH, hidden)
        self.context = nn.Linear(2 * hidden, hidden)
        self.mix = nn.Linear(hidden, hidden, bias=False)
        self.score = nn.Linear(hidden, 1)
        self.critic = nn.Linear(2 * hidden, hidden)

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        rows = observations[:, :_TABLE_START].unflatten(1, (ACTION_COUNT, ACTION_WIDTH))
        # A row's first feature says that it is legal. Few are, so only those are scored.
        games, actions = (rows[:, :, 0] > 0).nonzero(as_tuple=True)
        tables = observations[:, _TABLE_START : _TABLE_START + TABLE_WIDTH]
        return self.score_legal(rows[games, actions], tables, games, actions)

    def forward_actor(self, observations: Tensor) -> Tensor:
        return self(observations)[0]

    def forward_critic(self, observations: Tensor) -> Tensor:
        return self(observations)[1]

    def score_legal(
        self, rows: Tensor, tables: Tensor, games: Tensor, actions: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Logits and the critic's input, from each legal action's row, game and id."""
        options, table = self.action_input(rows).relu(), self.table_input(tables).relu()
        counts = torch.bincount(games, minlength=len(tables)).clamp(min=1)
        mean_option = torch.zeros_like(table).index_add(0, games, options) / counts[:, None]
        situation = torch.cat([table, mean_option], dim=1)
        mixed = (self.mix(options) + self.context(situation).index_select(0, games)).relu()
        logits = tables.new_full((len(tables), ACTION_COUNT), _ILLEGAL)
        logits[games, actions] = self.score(mixed)[:, 0]
        return logits, self.critic(situation).relu()
