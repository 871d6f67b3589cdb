"""The values of `mini` and `midi`, an equilibrium of `mini`, and checks of the exact method."""

import csv
import gzip
import io
import time
from pathlib import Path
from typing import Any

import numpy as np
import tyro

import bezique_env as bz
from agents.arena.duel import duel
from agents.exact.measuring import strategy_of
from agents.exact.tree import Tree, tree_of
from benchmarks.solving import solve
from benchmarks.tabular import TabularPolicy
from bezique_env.core.layout import Array

REFERENCE = Path(__file__).with_name("mini_equilibrium.csv.gz")
ITERATIONS = {"mini": 3000, "midi": 300}
BOTS = ("random", "greedy", "heuristic")
PLACES = 4  # of a stored probability


def main(games: tuple[str, ...] = ("mini", "midi"), openspiel: bool = False) -> None:
    """Print each game's size, value and bots' exploitability, and write `mini`'s equilibrium.

    Args:
        games: Which to solve.
        openspiel: Also ask OpenSpiel for that equilibrium's exploitability. It takes minutes.
    """
    for game in games:
        started = time.process_time()
        tree = tree_of(game)
        print(
            f"{game}: {tree.deals:,} deals, {tree.nodes:,} nodes, {len(tree.states):,} information "
            f"states with a choice; built in {time.process_time() - started:.1f} CPU seconds"
        )
        strategies = {bot: strategy_of(bot, tree) for bot in BOTS}
        for bot, strategy in strategies.items():
            print(f"  exploitability of {bot}: {tree.exploitability(strategy):.3f}")
        response = TabularPolicy(tree, tree.best_response(strategies["heuristic"])[0])
        won = duel(response, "heuristic", game, deals=200_000).points
        print(
            f"  the best response to heuristic, played: {won.mean:.3f} ± {won.high - won.mean:.3f}"
        )
        solution = solve(game, ITERATIONS.get(game, 300))
        print(f"  value to the first leader: {solution.low:.5f} to {solution.high:.5f}", flush=True)
        if game == "mini":
            strategy = rounded(tree, solution.strategy)
            REFERENCE.write_bytes(gzip.compress(as_csv(tree, strategy).encode(), mtime=0))
            print(f"  exploitability of {REFERENCE.name}: {tree.exploitability(strategy):.7f}")
            if openspiel:
                print(
                    f"  the same, by OpenSpiel: {by_openspiel(TabularPolicy(tree, strategy)):.7f}"
                )


def rounded(tree: Tree, strategy: Array) -> Array:
    """As stored: to a few places, and uniform where the strategy's own moves never lead."""
    strategy = tree.normalised(strategy.round(PLACES))
    is_reached = tree.reach(strategy, 0) + tree.reach(strategy, 1) > 0
    return tree.normalised(strategy.round(PLACES) * is_reached)


def spelled(view: bz.View) -> str:
    """An information state in words: `+` is a card received, `!` one shown, `^` the turn-up."""
    marks = {"dealt": "+", "drawn": "+", "turn_up": "^", "shown": "!", "move": ""}
    words = (marks[kind] + name for kind, _, name in view.recall)
    return " ".join(["dealer" if view.seat == view.dealer else "leader", *words])


def as_csv(tree: Tree, strategy: Array) -> str:
    """A row for each action that the strategy can come to play."""
    is_played = tree.reach(strategy, 0) + tree.reach(strategy, 1) > 0
    views = (view for some in tree.views() for view in some)
    rows = sorted(
        (spelled(view), action, f"{strategy[sequence]:.{PLACES}g}")
        for view, first in zip(views, tree.states["first"], strict=True)
        for sequence, action in enumerate(view.legal, first)
        if is_played[sequence]
    )
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([("history", "action", "probability"), *rows])
    return text.getvalue()


def by_openspiel(policy: TabularPolicy) -> float:
    """OpenSpiel finds the information states for itself. Its returns are in hundreds of points."""
    import pyspiel
    from open_spiel.python.algorithms.best_response import BestResponsePolicy
    from open_spiel.python.policy import Policy

    import bezique_env.envs.openspiel  # noqa: F401  (registers the game)

    known: dict[str, dict[int, float]] = {}

    class Ours(Policy):
        def action_probabilities(
            self, state: Any, player_id: int | None = None
        ) -> dict[int, float]:
            if len(legal := state.legal_actions()) == 1:
                return {legal[0]: 1.0}
            if (key := state.information_state_string()) not in known:
                probabilities = policy.distribution(state.view(state.current_player()))
                known[key] = dict(zip(legal, np.take(probabilities, legal).tolist(), strict=True))
            return known[key]

    game = pyspiel.load_game("python_bezique", {"rules": "mini"})
    ours, root = Ours(game, [0, 1]), game.new_initial_state()
    return float(100 * sum(BestResponsePolicy(game, seat, ours).value(root) for seat in (0, 1)) / 2)


if __name__ == "__main__":
    tyro.cli(main)
