"""These tests need the environment of `make libraries`, and are left out of any other."""

import os
from importlib.util import find_spec

collect_ignore_glob = [] if find_spec("tianshou") else ["*.py"]

if not collect_ignore_glob:
    os.environ["RAY_ENABLE_AUTO_CONNECT"] = "0"  # only `start_local_ray` may start Ray
