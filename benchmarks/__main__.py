"""Bezique and its peers in one interleaved run."""

import json
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import tyro

from benchmarks import measuring, report
from bezique_env import BeziqueError
from bezique_env.errors import MissingExtra, require


@dataclass(frozen=True)
class Options:
    """Time Bezique beside Pgx, EnvPool, OpenSpiel, RLCard and PettingZoo, in about four minutes."""

    peers: Path
    """The Python of an environment that has benchmarks/requirements.txt."""
    out: Path = Path("runs/speed")
    """The folder for speed.json, speed.md and speed.png, which are replaced."""
    quick: bool = False
    """Only check that everything runs: the figures will be rough."""
    page: Path | None = None
    """The page of results, docs/results.md, whose table and picture of speed are replaced."""


def run(options: Options) -> None:
    require("reports", "matplotlib")
    if not hasattr(os, "sched_setaffinity"):
        raise BeziqueError("the comparison pins every contestant to one core, which needs Linux")
    if not shutil.which(options.peers):
        raise BeziqueError(f"--peers must be a Python program, and {options.peers} is not one")
    if options.page is not None and not options.page.is_file():
        raise BeziqueError(f"--page must be the page of results, and {options.page} is no file")
    options.out.mkdir(parents=True, exist_ok=True)
    results = measuring.measure(options.peers, measuring.QUICK if options.quick else measuring.FULL)
    table = report.markdown(results)
    print(table)
    (options.out / "speed.json").write_text(json.dumps(results, indent=2) + "\n", "utf-8")
    (options.out / "speed.md").write_text(table, "utf-8")
    report.draw_chart(results, options.out / "speed.png")
    if options.page is not None:
        report.refresh_page(results, options.page)


if __name__ == "__main__":
    try:
        run(tyro.cli(Options, prog="python -m benchmarks", config=(tyro.conf.FlagCreatePairsOff,)))
    except (BeziqueError, MissingExtra, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
