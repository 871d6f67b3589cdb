"""This project's workloads, timed on request in whichever checkout is first on the path.

`python checkout.py` prints the folder that it imports. Then, for each line of JSON that it reads,
`[workload, arguments, seconds]`, it prints units per second. A workload is made at its first use.
"""

import json
import runpy
import sys
from functools import cache
from pathlib import Path

import bezique_env as bz


def serve() -> None:
    # By its path, so that every checkout runs the same loops.
    workloads = runpy.run_path(str(Path(__file__).parents[1] / "agents/_app/speed/workloads.py"))
    made = cache(lambda name, *arguments: workloads[name](*arguments))
    print(json.dumps(str(Path(bz.__file__).parents[1])), flush=True)
    for name, arguments, seconds in map(json.loads, sys.stdin):
        print(workloads["rate"](made(name, *arguments), seconds), flush=True)


if __name__ == "__main__":
    serve()
