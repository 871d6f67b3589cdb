"""A player is known by its methods, wherever they come from."""

import agents
from bezique_env.game.protocols import SupportsAct, SupportsDecide, SupportsValues, supports


class Wrapper:
    def __init__(self, inner):
        self.inner = inner

    def __getattr__(self, name):
        return getattr(self.inner, name)


def test_a_wrapper_supports_just_what_it_forwards():
    protocols = (SupportsAct, SupportsValues, SupportsDecide)
    for name, expected in (("random", [True, False, False]), ("pretrained", [True, True, False])):
        agent = agents.load(name)
        for one in (agent, Wrapper(agent)):
            assert [supports(one, protocol) for protocol in protocols] == expected
