"""How an object, a class or a name becomes an agent, and how it then plays."""

import subprocess
import sys

import numpy as np

import bezique_env as bz
from agents.bots.heuristic import Heuristic


class Last(bz.Agent):
    def choose(self, view):
        return view.legal[-1]


class Contrary(Heuristic):
    calls = 0

    def choose(self, view):
        self.calls += 1
        liked = super().choose(view)
        return next((name for name in view.legal if name != liked), liked)


class Twice(Contrary):
    def choose(self, view):
        return super().choose(view)


def some_views():
    batch = bz.Batch("two_player", 6, 0)
    batch.reset()
    return batch.views()


def test_an_agent_with_only_choose_plays_in_batches():
    views = some_views()
    assert [bz.ACTIONS[action] for action in Last().act(views)] == [v.legal[-1] for v in views]
    assert not Last.batched and Heuristic.batched


def test_an_overridden_choose_is_played_once_and_can_ask_its_parent():
    views = some_views()
    for agent in (Contrary(), Twice()):
        assert (agent.act(views) != Heuristic().act(views)).all()
        assert agent.choose(views[0]) != Heuristic().choose(views[0])
        assert agent.calls == len(views) + 1


def test_an_overridden_act_wins_over_an_inherited_choose():
    class First(Last):
        def act(self, views):
            return views.mask.argmax(axis=1)

    views = some_views()
    np.testing.assert_array_equal(First().act(views), views.mask.argmax(axis=1))
    assert First.batched


def test_a_users_own_agents_module_is_named(tmp_path):
    (tmp_path / "agents.py").write_text("MINE = 1\n")
    script = "import agents, bezique_env as bz; print('imported'); bz.rollout('mini', 'greedy', 1)"
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    clash = f"{tmp_path / 'agents.py'} hides Bezique's package 'agents'"
    warning, *_, error = done.stderr.splitlines()
    assert done.stdout == "imported\n" and warning.startswith(clash)
    assert f"BeziqueError: {clash}" in error
