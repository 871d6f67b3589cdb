"""A digest of all that each path gives for a seed, read off whichever tree is imported.

`seeded_runs.json` is this file's output with release 1.1 first on the path. With `--all` it adds
longer runs, and those whose rounding may depend on the processor, for comparing two trees.
"""

import hashlib
import json
import logging
import sys
from functools import partial
from itertools import product

import gymnasium as gym
import numpy as np

import agents
import bezique_env as bz

ID = "Bezique-v0"
SMALL_TEAMS = "partnership:packs=1,hand_size=5"
SHORT_MATCH = "two_player:packs=1,target=300"


def flat(value):
    """Types and shapes too: a caller may depend on any of them."""
    if isinstance(value, dict):
        return [(key, flat(each)) for key, each in value.items() if key != "t"]  # a clock's time
    if isinstance(value, np.ndarray) and value.dtype != object:
        return value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).digest()
    if isinstance(value, list | tuple | np.ndarray):
        return [flat(each) for each in value]
    return type(value).__name__, str(value)


def digest(run):
    total = hashlib.sha256()
    for each in run():
        total.update(repr(flat(each)).encode())
    return total.hexdigest()[:16]


def chosen(rng, masks):
    """A legal action for each mask, but any action one time in twenty."""
    masks = np.atleast_2d(masks)
    return (rng.random(masks.shape) * (masks | (rng.random((len(masks), 1)) < 0.05))).argmax(axis=1)


def tried(step, *arguments):
    try:
        return step(*arguments)
    except bz.BeziqueError as error:  # the wording of the rule that follows may improve
        return f"{type(error).__name__}: {str(error).partition(' is illegal')[0]}"


class Erratic(bz.Agent):
    """Breaks the rules now and then, and lets the marks of its views sway its moves."""

    def act(self, views):
        self.rng.random(int(views.episodes.sum() + views.rows.sum()) % 5)
        return chosen(self.rng, views.mask)


def shaped(move):
    return move.points + move.win + np.eye(move.points.shape[1])[move.seats] * move.actions[:, None]


def single(steps, **settings):
    env, rng = gym.make(ID, **settings), np.random.default_rng(0)
    yield env.reset(seed=1)
    for _ in range(steps):
        yield tried(env.step, chosen(rng, env.action_masks())[0])
        if env.game.over:
            yield tried(env.step, 0), env.reset()
    yield [tried(env.step, action) for action in (59, -1, 0.5, None, "QX")]


def vector(steps, **settings):
    envs, rng = gym.make_vec(ID, 5, **settings), np.random.default_rng(0)
    yield envs.reset(seed=1)
    for _ in range(steps):
        yield (step := tried(envs.step, chosen(rng, envs.action_masks())))
        if isinstance(step, str) and "a game is over" in step:
            yield envs.reset(options={"reset_mask": ~envs.action_masks().any(axis=1)})
    yield [tried(envs.step, actions) for actions in ([0], [59] * 5, [0.5] * 5, None)]


def sb3(steps, **settings):
    from bezique_env.envs.sb3 import BeziqueVecEnv

    envs, rng = BeziqueVecEnv(5, seed=1, **settings), np.random.default_rng(0)
    yield envs.reset()
    for _ in range(steps):
        yield tried(envs.step, chosen(rng, envs.action_masks())), envs.reset_infos


def aec(steps, **settings):
    env, rng = bz.env(**settings), np.random.default_rng(0)
    env.reset(seed=1)
    for _ in range(steps):
        yield env.agent_selection, env.last(), env.rewards, env.game.log, env.state()
        mask = env.game.view(env.game.to_move).mask
        yield tried(env.step, None if env.game.over else chosen(rng, mask)[0])
        if not env.agents:
            env.reset()


def batch(steps, rules, size=16, **settings):
    games, rng = bz.Batch(rules, size, 1, illegal="penalize", **settings), np.random.default_rng(0)
    step = games.reset()
    for number in range(steps):
        actions = games.random_actions() if number % 4 else chosen(rng, step.mask)
        yield vars(games.step(actions, out=step))
    yield games.views().records.tobytes()


def rollout(rules, players, **settings):
    yield vars(bz.rollout(rules, players, 8, seed=1, **settings))


def policy(temperature):
    agent = agents.load("pretrained", seed=0, temperature=temperature)
    games = bz.GameArray("two_player", 600, seed=1)
    games.restart()
    for _ in bz.turns(games, [agent]):
        for views in (games.views(seats=0), games.views([0])):
            yield agent.act(views), agent.evaluate(views), agent.distribution(views)


def runs(steps=120):
    found = {}
    for rules, illegal in product((SHORT_MATCH, SMALL_TEAMS), ("raise", "penalize", "forfeit")):
        settings = {"rules": rules, "illegal": illegal, "reward": "points"}
        found[f"aec {rules} {illegal}"] = partial(aec, steps, **settings)
        settings |= {"opponent": ["random", "greedy", *([Erratic] * (illegal != "raise"))]}
        settings |= {"partner": "random"} if rules == SMALL_TEAMS else {}
        found[f"single {rules} {illegal}"] = partial(single, steps, **settings)
        found[f"sb3 {rules} {illegal}"] = partial(sb3, steps, **settings)
        for mode in ("next_step", "same_step", "disabled"):
            found[f"vector {rules} {illegal} {mode}"] = partial(
                vector, steps, autoreset_mode=mode, observation="dict", **settings
            )
    for form in (single, vector, aec):
        found[f"{form.__name__} shaped"] = partial(form, steps, rules=SHORT_MATCH, reward=shaped)
    for rules in (SHORT_MATCH, "three_player", "rubicon"):
        found[f"batch {rules}"] = partial(batch, steps, rules, episode="match", reward="points")
    found["rollout"] = partial(rollout, "two_player", ["greedy", "random"], forced=False)
    return found


def further_runs():
    found = runs(1000)
    for form, opponent in product((single, vector, sb3), ("heuristic", "pretrained")):
        found[f"{form.__name__} {opponent}"] = partial(form, 1000, opponent=opponent)
    presets = ("two_player", "three_player", "partnership", "classic", "rubicon", "six_pack")
    for rules, encoding in product((*presets, "four_pack", "midi"), ("planes", "compact")):
        found[f"batch {rules} {encoding}"] = partial(batch, 300, rules, 32, encoding=encoding)
    return found | {f"policy {heat}": partial(policy, heat) for heat in (0, 1)}


if __name__ == "__main__":
    logging.disable()
    listed = further_runs() if "--all" in sys.argv else runs()
    print(json.dumps({name: digest(run) for name, run in listed.items()}, indent=1))
