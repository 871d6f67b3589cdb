"""The text by which a user names an agent or some code, taken apart. Nothing here runs code."""

import os
import re
import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

from bezique_env import BeziqueError
from bezique_env.options import Word, pairs

SHIPPED = ("random", "greedy", "heuristic", "expert", "pretrained", "champion")
SEARCH, EXEC = "search:", "exec:"
_CODE = re.compile(r"(?:.+\.py|[\w.]+):[^\W\d]\w*", re.DOTALL)
_BATCH_SUFFIXES = (".bat", ".cmd")
_WINDOWS_SUFFIXES = (".com", ".exe", *_BATCH_SUFFIXES)
_NEXT_OPTION = re.compile(r"[,:]\s*(\w+)=")


class Spec(NamedTuple):
    """An agent as it is typed: `search:runs/a,worlds=32` is `("search:", "runs/a", {...})`."""

    prefix: str  # SEARCH, EXEC or nothing
    source: str  # a name, a path, a reference to a class, or a command
    options: dict[str, Word]

    def __str__(self) -> str:
        options = "".join(f",{key}={value}" for key, value in self.options.items())
        return f"{self.prefix}{self.source}{options}"

    @property
    def built_in(self) -> str | None:
        """The name of the shipped agent that this is, or searches with."""
        name = self.source.strip().lower()
        return name if name in SHIPPED and self.prefix != EXEC else None

    @property
    def versioned_as(self) -> str | None:
        """The shipped agent whose `version` this takes: any search is `champion`'s."""
        return "champion" if self.prefix == SEARCH else self.built_in

    @property
    def is_class(self) -> bool:
        """Whether the source is a user's Python: `file.py`, `file.py:Class` or `module:Class`."""
        if self.prefix == EXEC or os.path.isdir(os.path.expanduser(self.source)):
            return False
        is_code = names_code(self.source) and not os.path.exists(self.source)
        return is_code or self.source.endswith(".py")

    @property
    def runs_code(self) -> bool:
        """Whether loading or playing it runs code or a command that is not the project's."""
        return self.prefix == EXEC or self.is_class or any(map(names_code, self.options.values()))


def parse(spec: str | os.PathLike[str]) -> Spec:
    """Part a spec from its options. A path that exists is kept whole, be it `lr=0.1,seed=2`."""
    text = os.fspath(spec)
    if not isinstance(spec, str) and text.strip().lower() in SHIPPED:
        text = os.path.join(os.curdir, text)  # a Path is never a name
    prefix = next((one for one in (SEARCH, EXEC) if text.lstrip().lower().startswith(one)), "")
    if prefix:
        text = text.lstrip()[len(prefix) :].lstrip()
    if prefix == EXEC:
        return Spec(prefix, text, {})
    source, rest = _split(text)
    items = []
    while match := _NEXT_OPTION.match(rest):
        value, rest = _split(rest[match.end() :])
        items.append(f"{match[1]}={value}")
    return Spec(prefix, source, pairs(items, "champion:worlds=32"))


def names_code(text: str) -> bool:
    """Whether the text has the form `file.py:Name` or `package.module:Name`."""
    return _CODE.fullmatch(text) is not None


def file_of(text: str) -> Path:
    """The file or folder that a source or an option names: for `bot.py:Bot`, `bot.py`."""
    path = Path(os.path.expanduser(text))
    if names_code(text) and not os.path.exists(path):
        return Path(os.path.expanduser(text.rpartition(":")[0]))
    return path


def words_of(command: str) -> list[str]:
    """A command's program and arguments. Quotes group words; nothing else of a shell's applies."""
    words = shlex.shlex(command, posix=True)
    words.whitespace_split, words.commenters = True, ""
    if os.name == "nt":
        words.escape = ""
    try:
        found = [os.path.expanduser(word) for word in words]
    except ValueError as error:
        raise BeziqueError(f"cannot read the command {command!r}: {str(error).lower()}") from None
    if not found:
        raise BeziqueError("exec: needs a command, as in 'exec:node bot.js'")
    if (program := program_named(found[0])) is None:
        is_there = os.path.isfile(found[0])
        cause = "is not a program: name its interpreter first" if is_there else "was not found"
        raise BeziqueError(f"cannot run {command!r}: {found[0]} {cause}")
    if os.name == "nt" and program.lower().endswith(_BATCH_SUFFIXES):
        for special in re.findall(r'[&|<>^%"\r\n]', "".join(found[1:])):
            raise BeziqueError(
                f"cannot run {command!r}: {found[0]} is a batch file, "
                f"so cmd would act on the {special!r} in its arguments"
            )
    return found


def program_named(name: str, folder: str = os.curdir) -> str | None:
    """The file that a command's first word stands for, in a process that works in `folder`."""
    if os.path.dirname(name):
        name = os.path.join(folder, name)
    if os.name != "nt":
        return shutil.which(name)
    # `shutil.which` also finds what Windows cannot start, such as bot.js, and differs by release.
    suffixes = ("",) if name.lower().endswith(_WINDOWS_SUFFIXES) else _WINDOWS_SUFFIXES
    places = [""] if os.path.dirname(name) else [folder, *os.get_exec_path()]
    paths = (os.path.join(place.strip('"'), name + end) for place in places for end in suffixes)
    return next((os.path.abspath(path) for path in paths if os.path.isfile(path)), None)


def _split(text: str) -> tuple[str, str]:
    """Cut before an option: after the longest start that is on disk, or else at the first."""
    cuts = [*(match.start() for match in _NEXT_OPTION.finditer(text)), len(text)]
    on_disk = [cut for cut in cuts if cut and os.path.exists(file_of(text[:cut]))]
    # A missing `lr=0.1,seed=3` is a mistyped path, not a path and an option.
    cut = on_disk[-1] if on_disk else cuts[-1] if "=" in text[: cuts[0]] else cuts[0]
    return text[:cut], text[cut:]
