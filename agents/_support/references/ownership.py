"""Which code is the user's, and which belongs to this project, Python or an installed library."""

import os
import sys
import sysconfig
import traceback
from functools import lru_cache
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[3]
PACKAGES = ("agents", "bezique_env")
FILE_MODULES = "agents._support.references.sources."  # how the name of a user's `file.py` begins
_LIBRARIES = (
    *(f"{PROJECT / package}{os.sep}" for package in PACKAGES),
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
    "<frozen",
)


@lru_cache(maxsize=4096)
def is_users_file(path: str | os.PathLike[str]) -> bool:
    """A notebook's cell counts as one."""
    is_installed = {"site-packages", "dist-packages"} & {*Path(path).parts}
    return not (is_installed or os.fspath(path).startswith(_LIBRARIES))


def is_users_module(name: str) -> bool:
    """For a module that has been imported, here or in the process that sent its objects."""
    if name == "__main__" or name.startswith(FILE_MODULES):
        return True
    if (package := name.partition(".")[0]) in (*PACKAGES, *sys.stdlib_module_names):
        return False
    module = sys.modules.get(name) or sys.modules.get(package)
    if module is None:
        return True
    places = [vars(module).get("__file__"), *vars(module).get("__path__", ())]
    return any(place and is_users_file(place) for place in places)


def described(error: BaseException) -> str:
    """An error's type and message, with the last file and line of a user's that it came through."""
    text = f"{type(error).__name__}: {error}".removesuffix(": ")
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if is_users_file(frame.filename)]
    if not own or isinstance(error, SyntaxError):  # whose message has its place
        return text
    return f"{text} ({os.path.basename(own[-1].filename)}, line {own[-1].lineno})"
