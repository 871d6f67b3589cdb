"""Builds the wheel and uses it as a user would, in a fresh environment outside the checkout.

`make wheel` runs this with the pinned libraries, and `make lowest` with the oldest allowed.
"""

import argparse
import os
import re
import shlex
import subprocess
import sys
import tempfile
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PACKAGES = ("bezique_env", "agents")

ENVIRONMENTS = """
import gymnasium as gym
from pettingzoo.test import api_test

import bezique_env as bz

api_test(bz.env(episode="deal"), num_cycles=50)
envs = gym.make_vec("Bezique-v0", 2, opponent="pretrained", episode="deal")
infos = envs.reset(seed=0)[1]
for _ in range(50):
    infos = envs.step(infos["action_mask"].argmax(axis=1))[-1]
"""

EXPORTS = """
from agents.export import to_onnx

to_onnx("ppo", "ppo.onnx")
"""

OWN_NETWORK = """
from torch import nn

class Net(nn.Module):
    def __init__(self, size):
        super().__init__()
        self.embedding, self.head = nn.Embedding(64, 8), nn.Linear(8, 60)
        layer = nn.TransformerEncoderLayer(8, 2, 8, dropout=0, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 1)

    def forward(self, observations):
        events = observations[:, :48].long().unflatten(1, (16, 3))
        tokens = self.embedding(events).sum(2)
        out = self.head(self.encoder(tokens, src_key_padding_mask=events[..., 0] == 0).mean(1))
        return out[:, :59], out[:, 59]
"""


class Installation:
    """A new virtual environment, and a folder to work in."""

    def __init__(self, folder, constraints):
        self.folder, self.constraints = folder, constraints
        venv.create(folder / "venv", with_pip=True)
        self.variables = {**os.environ, "NUMBA_CACHE_DIR": str(folder / "kernels")}
        for name in ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE"):
            self.variables.pop(name, None)

    def run(self, command, *more, status=0):
        """Run one of the environment's programs, and return all that it printed."""
        print("$", command, *(str(one).strip().splitlines()[0] for one in more), flush=True)
        program, *arguments = shlex.split(command)
        done = subprocess.run(
            [self.folder / "venv" / "bin" / program, *arguments, *more],
            cwd=self.folder,
            env=self.variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert done.returncode == status, f"exit status {done.returncode}:\n{done.stdout}"
        return done.stdout

    def install(self, requirement):
        # Most of torch is never imported, so compiling it all to bytecode is wasted time.
        self.run("pip install --no-compile", "--constraint", self.constraints, requirement)

    def files(self):
        (site,) = self.folder.glob("venv/lib/python*/site-packages")
        return package_files(site)


def package_files(root):
    found = (path for package in PACKAGES for path in (root / package).rglob("*"))
    return {
        path.relative_to(root)
        for path in found
        if path.is_file() and path.suffix != ".pyc" and not path.name.startswith(".")
    }


def write_floors(path, requirements):
    floors = {re.match(r"([\w-]+)>=([\d.]+)", requirement) for requirement in requirements}
    path.write_text("".join(f"{floor[1]}=={floor[2]}\n" for floor in floors if floor))
    return path


def build_wheel(folder, constraints):
    # By way of an sdist, so that nothing left in build/ can slip in.
    subprocess.run(
        [sys.executable, "-m", "build", "--outdir", folder / "dist", ROOT],
        env={**os.environ, "PIP_CONSTRAINT": constraints.as_uri()},
        stdout=subprocess.DEVNULL,
        check=True,
    )
    (wheel,) = folder.glob("dist/*.whl")
    return wheel


def check_base(place):
    assert "torch" not in place.run("pip freeze"), "the base install must not need torch"
    printed = place.run("bezique evaluate pretrained greedy --deals 20 --records --out base")
    assert 'pip install ".[reports]"' in printed, printed
    place.run("bezique replay base/games.jsonl --out game.html")
    place.run("python -c", ENVIRONMENTS)

    for extra, command in [
        ("train", "bezique train --steps 1 --out refused"),
        ("sb3", "bezique train --sb3 --steps 1 --out refused"),
        ("reports", "bezique replay base/games.jsonl --game 1 --out refused.gif"),
        ("web", "bezique play --web"),
        ("ray", "bezique evaluate random greedy --ray auto"),
    ]:
        lines = place.run(command, status=2).splitlines()
        assert len(lines) == 1 and f'pip install ".[{extra}]"' in lines[0], lines
    for extra, code in [
        *((name, f"import bezique_env.envs.{name}") for name in ("sb3", "openspiel", "rllib")),
        ("onnx", "from agents.export import to_onnx; to_onnx('pretrained', 'refused.onnx')"),
        ("minari", "from agents.export import to_minari; to_minari([], 'refused-v0')"),
    ]:
        printed = place.run("python -c", code, status=1)
        assert f'pip install ".[{extra}]"' in printed.splitlines()[-1], printed


def check_extras(place):
    place.run("bezique train --steps 20000 --eval-deals 10 --out ppo")
    (place.folder / "mine.py").write_text(OWN_NETWORK)
    short = "--steps 2000 --games 16 --eval-deals 2"
    place.run(f"bezique train --network mine.py:Net --encoding history {short} --out mine")
    place.run(f"bezique train --network mlp {short} --out mlp")
    place.run("bezique evaluate mine,network=mine.py:Net mlp --deals 4 --out mine-cup")
    place.run("bezique train --sb3 --steps 1000 --opponents greedy --out sb3 --resume")
    place.run("python -c", EXPORTS)
    print(place.run("bezique evaluate ppo sb3 pretrained heuristic --deals 20 --records --out cup"))
    place.run("bezique replay cup/games.jsonl --out game.gif")
    for made in ("ppo/curves.png", "ppo/tensorboard", "ppo.onnx", "cup/report.html", "game.gif"):
        assert (place.folder / made).exists(), f"{made} was not written"


def check(folder, lowest, pinned):
    libraries = builders = ROOT / "constraints.txt"
    if lowest:
        settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
        project = settings["project"]
        groups = [project["dependencies"], *project["optional-dependencies"].values()]
        pins = re.findall(r"(?m)^([\w-]+)==([\d.]+)", libraries.read_text(encoding="utf-8"))
        wanted = [one for group in groups for one in group if one.split(">=")[0] not in pinned]
        wanted += [f"{name}>={version}" for name, version in pins if name in pinned]
        libraries = write_floors(folder / "floors.txt", wanted)
        builders = write_floors(folder / "builders.txt", settings["build-system"]["requires"])
    wheel = build_wheel(folder, builders)
    place = Installation(folder, libraries)

    place.install(str(wheel))
    shipped = place.files()
    assert not (left_out := package_files(ROOT) - shipped), f"not in the wheel: {left_out}"
    check_base(place)
    place.install(f"{wheel}[sb3,reports,onnx]")
    check_extras(place)
    assert place.files() == shipped, "something wrote to site-packages, which may be read-only"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lowest", action="store_true", help="use pyproject.toml's lower bounds")
    parser.add_argument("--pinned", nargs="*", default=(), help="leave these at constraints.txt")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="work in this new folder")
    options = parser.parse_args()
    if options.keep:
        options.keep.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as temporary:
        check((options.keep or Path(temporary)).resolve(), options.lowest, options.pinned)
    print(f"The wheel works on Python {sys.version.split()[0]}.")


if __name__ == "__main__":
    main()
