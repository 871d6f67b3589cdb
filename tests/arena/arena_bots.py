"""Bots that misbehave in some games, chosen by their cards."""

import os
import random
import time

import numpy as np

import bezique_env as bz
from agents.bots.heuristic import Heuristic


def is_unlucky(view):
    return len(view.played) == 2 and view.hand[:2] == ["QS", "JS"]


class Steady:
    """Its play depends on its memory, so a lost or shared instance changes the game."""

    def __init__(self):
        self.turns = 0

    def choose(self, view):
        self.turns += 1
        if is_unlucky(view) and (answer := self.misbehave()):
            return answer
        return view.legal[self.turns % len(view.legal)]

    def misbehave(self):
        pass


class Raises(Steady):
    def misbehave(self):
        raise KeyError("<b>no plan</b>")


class Exits(Steady):
    def misbehave(self):
        raise SystemExit(3)


class Cheats(Steady):
    def misbehave(self):
        return "double_bezique"


class Babbles(Steady):
    def misbehave(self):
        return "the red one"


class Hangs(Steady):
    def misbehave(self):
        time.sleep(1000)


class Dies(Steady):
    def misbehave(self):
        os._exit(7)


class Batched(bz.Agent):
    def act(self, views):
        actions = views.mask.argmax(axis=1)
        for index, view in enumerate(views):
            if is_unlucky(view):
                actions[index] = self.misbehave(actions[index])
        return actions

    def misbehave(self, action):
        return action


class BatchedRaises(Batched):
    def misbehave(self, action):
        raise RuntimeError("out of memory")


class BatchedCheats(Batched):
    def misbehave(self, action):
        return 1000


class BatchedDies(Batched):
    def misbehave(self, action):
        os._exit(7)


class Noisy:
    """Prints, and draws on the global generators."""

    def choose(self, view):
        print("thinking")
        return view.legal[(random.randrange(9) + np.random.randint(9)) % len(view.legal)]  # noqa: NPY002


class Stalls(Steady):
    """Waits at its hundredth game for as long as a file called `stall` is in the working folder."""

    games = 0

    def __init__(self):
        super().__init__()
        Stalls.games += 1
        if Stalls.games == 100 and os.path.exists("stall"):
            with open("pids.tmp", "w") as file:
                file.write(f"{os.getpid()} {os.getppid()}")
            os.rename("pids.tmp", "pids")
            while os.path.exists("stall"):
                time.sleep(0.02)


class Honest(bz.Agent):
    """Plays its first legal action."""

    def act(self, views):
        return views.mask.argmax(axis=1)


class Spy(Honest):
    """Remembers what it has been shown, and plays well where that is both hands of a shuffle."""

    def __init__(self):
        super().__init__()
        self.seats_seen, self.strong = set(), Heuristic()

    def act(self, views):
        shuffles = (views.rows // 2).tolist()  # a shuffle's two seatings are neighbours
        self.seats_seen |= set(zip(shuffles, views.seats.tolist(), strict=True))
        knows = [{(shuffle, 0), (shuffle, 1)} <= self.seats_seen for shuffle in shuffles]
        return np.where(knows, self.strong.act(views), super().act(views))


class Diarist:
    """Notes the seat and first hand of each game that its process is shown."""

    is_new = True

    def choose(self, view):
        if self.is_new:
            self.is_new = False
            with open(f"{os.getpid()}.diary", "a") as diary:
                print(view.seat, *view.hand, file=diary)
        return view.legal[0]
