import csv
import time
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[2]
BOTS = Path(__file__).with_name("arena_bots.py")
FIRST_LEGAL = "class Bot:\n    def choose(self, view):\n        return view.legal[0]\n"


def bot(name):
    return f"{BOTS}:{name}"


def rows_of(folder):
    with open(folder / "games.csv", newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def games_of(folder):
    return (folder / "games.csv").read_bytes()


def wait_until(condition):
    for _ in range(30_000):
        if condition():
            return
        time.sleep(0.02)
    raise AssertionError("it never happened")


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir() if file.is_file()}


def figures(result):
    return [result.summary[part] for part in ("standings", "matrix", "games")]


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
