"""Small runs, and the parts that a user might bring to one."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch

import agents
import bezique_env as bz
from agents.training import Algorithm

ROOT = Path(__file__).parents[2]
ALGORITHMS = ["ppo", "emagnet", "mmd", "dmc", "nfsp"]
SMALL = {"games": 8, "minibatch": 256, "width": 8, "eval_deals": 0, "threads": 1, "quiet": True}
SMALL_FLAGS = ["--games", "8", "--width", "8", "--eval-deals", "0"]
NEEDS_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="torch finds no GPU")
NEEDS_TORCHRUN = pytest.mark.skipif(os.name == "nt", reason="torchrun needs libuv, not on Windows")
DEVICES = ["cpu", pytest.param("cuda", marks=NEEDS_GPU)]
OWN_CODE = """
import numpy as np
import torch

class Net(torch.nn.Module):
    def __init__(self, size, hidden=4):
        super().__init__()
        self.body, self.layer = torch.nn.Linear(size, hidden), torch.nn.Linear(hidden, 60)

    def forward(self, observation):
        out = self.layer(self.body(observation))
        return out[:, :59], out[:, 59]

def legal(views):
    return views.mask.astype(np.float32)
"""


class Linear(torch.nn.Module):
    def __init__(self, size):
        super().__init__()
        self.layer = torch.nn.Linear(size, 60)

    def forward(self, observation):
        out = self.layer(observation)
        return out[:, :59], out[:, 59]


class Recurrent(torch.nn.Module):
    def __init__(self, size, hidden=16):
        super().__init__()
        self.cell, self.head = torch.nn.GRUCell(size, hidden), torch.nn.Linear(hidden, 60)

    def initial_state(self, count):
        return torch.zeros(count, self.cell.hidden_size)

    def forward(self, observation, state):
        state = self.cell(observation, state)
        out = self.head(state)
        return out[:, :59], out[:, 59], state


class Lstm(torch.nn.Module):
    """As torch has it: the state is a pair, with the layers on its first axis."""

    def __init__(self, size):
        super().__init__()
        self.lstm, self.head = torch.nn.LSTM(size, 8, num_layers=2), torch.nn.Linear(8, 60)

    def initial_state(self, count):
        return torch.zeros(2, count, 8), torch.zeros(2, count, 8)

    def forward(self, observation, state):
        hidden, state = self.lstm(observation[None], state)
        out = self.head(hidden[0])
        return out[:, :59], out[:, 59], state


def legal(views):
    """An encoding that shows the legal actions alone."""
    return views.mask.astype(np.float32)


def to_the_mover(move, amounts):
    rewards = np.zeros(move.points.shape)
    rewards[np.arange(len(rewards)), move.seats] = amounts
    return rewards


def train(out, **settings):
    return agents.train(out=out, **{"steps": 1000, **SMALL, **settings})


def in_one_update(folder, job, **settings):
    """What a function of the learner returns, as the only update of a run."""
    found = []

    class Once(Algorithm):
        def update(self, learner):
            found.append(job(learner))
            learner.play()

    train(folder, algorithm=Once, steps=1, exact_steps=False, **settings)
    return found[0]


def torchrun(*arguments, cwd=None):
    """Run a script in two processes, which meet on a free port of this machine."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        loopback = ["--master-addr=127.0.0.1", f"--master-port={free.getsockname()[1]}"]
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", *loopback]
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    subprocess.run([*command, *arguments], check=True, env=environment, cwd=cwd, timeout=600)


def stop_after(updates):
    return lambda update: update.stop() if update.number == updates else None


def weights(folder):
    return safetensors.numpy.load_file(Path(folder, "policy.safetensors"))


def same_weights(first, second):
    first, second = weights(first), weights(second)
    return first.keys() == second.keys() and all(np.array_equal(first[k], second[k]) for k in first)


def contents(folder):
    files = [file for file in Path(folder).rglob("*") if file.is_file() and file.name != ".lock"]
    return {file: file.read_bytes() for file in files}


def views_in_play(rules="two_player", count=32, moves=21):
    batch = bz.Batch(rules, count, seed=0, episode="deal")
    batch.reset()
    for _ in range(moves):
        batch.step(batch.random_actions())
    return batch.views()
