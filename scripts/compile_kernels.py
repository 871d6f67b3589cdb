"""`python -m scripts.compile_kernels` fills the kernel cache for training and tournaments.

A process compiles one kernel at a time. These groups share few helpers, so processes of their own
compile them side by side.
"""

import gc
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from safetensors.numpy import load_file

import agents
import bezique_env as bz
from agents._support.runtime.pool import usable_cores
from agents.policy.pretrained import weights_for
from agents.policy.scorer_kernels import Passes
from bezique_env.core.layout import VIEW


def _no_views() -> bz.Views:
    """Real ones would need the kernels that deal."""
    return bz.Views.from_records(bz.Rules(), np.empty(0, VIEW))


def _moves() -> None:
    game = bz.Game(seed=0)
    game.play(game.legal()[0])
    game.view(0)
    bz.rollout(game.rules, ["random", "greedy"], 2, encoding=None)


def _features() -> None:
    agents.load("heuristic").act(_no_views())
    _no_views().encode("compact")


def _scorer() -> None:
    agents.load("pretrained").act(_no_views())
    passes = Passes(load_file(weights_for(bz.Rules())))
    observations = np.zeros((1, bz.encoding("compact").size), np.float32)
    logits, seen = passes.forward(observations)
    passes.backward(seen, np.zeros_like(logits), np.zeros_like(seen.context))


_GROUPS: tuple[Callable[[], None], ...] = (_features, _moves, _scorer)  # the longest first


def main() -> None:
    # Compiling makes many objects, and looking among them for garbage is time lost.
    jobs = min(usable_cores(), len(_GROUPS))
    with ProcessPoolExecutor(jobs, initializer=gc.disable) as pool:
        for group in [pool.submit(group) for group in _GROUPS]:
            group.result()


if __name__ == "__main__":
    main()
