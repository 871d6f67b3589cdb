"""What counts as a change to something that a user names, and what does not."""

import argparse
import importlib
import secrets
import sqlite3
import sys
import threading
from functools import partial, update_wrapper
from pathlib import Path

import numpy as np
import pytest
import torch
from editing import edit, write

import agents
import bezique_env as bz
from agents._support.identity import agent_fingerprint, code_fingerprint
from agents._support.references.fingerprint import UNKNOWN, what_changed
from agents._support.references.observing import completed
from agents._support.references.reference import Reference
from agents._support.references.snapshot import Snapshot
from agents.policy.pretrained import LATEST

MINE = '''\
"""A bot."""
import functools
import numpy as np
import aid
from aid import shift

RATE = 0.5
TABLE = {"a": 1}
TABLE["b"] = 2
UNUSED = 7
width = 3


def scaled(factor):
    return lambda x: factor * x


double = scaled(2)


@functools.cache
def lookup(key):
    return TABLE[key]


def note(text):
    with open("log.txt", "a") as log:
        log.write(text)


def unused():
    return 8


class Base:
    depth = 1


class Bot(Base):
    """It plays."""

    place = 4

    def __init__(self, bias=0, width=5):
        self.bias, self.weights = bias + width, np.load("weights.npy")

    def choose(self, view):
        import late

        note("thinking")
        total = double(self.place) + lookup("b") * RATE + shift() + aid.OFFSET + late.STEP
        return view.legal[int(total) % len(view.legal)]


if __name__ == "__main__":
    import never

    print(unused())
'''
AID = "OFFSET = 1\nSPARE = 2\nINNER = 3\n\n\ndef shift():\n    return INNER\n"
CHANGES = [
    ("mine.py", "place = 4", "place = 64", "Bot.place was 4, and is now 64"),
    ("mine.py", "depth = 1", "depth = 2", "Base.depth was 1, and is now 2"),
    ("mine.py", "RATE = 0.5", "RATE = 1.5", "RATE was 0.5, and is now 1.5"),
    ("mine.py", 'TABLE["b"] = 2', 'TABLE["b"] = 3', "TABLE differs"),
    ("mine.py", "scaled(2)", "scaled(3)", "double differs"),
    ("mine.py", "factor * x", "factor + x", "differs"),
    ("mine.py", "return TABLE[key]", "return -TABLE[key]", "lookup differs"),
    ("mine.py", "bias=0", "bias=1", "Bot.__init__ differs"),
    ("mine.py", "int(total)", "round(total)", "Bot.choose differs"),
    ("aid.py", "OFFSET = 1", "OFFSET = 2", "aid.OFFSET was 1, and is now 2"),
    ("aid.py", "INNER = 3", "INNER = 4", "INNER was 3, and is now 4"),
    ("late.py", "STEP = 1", "STEP = 2", "late"),
    ("mine.py", "    place = 4", "    place = 4\n    def reset(self, seed): pass", "differs"),
]
# An object is known by what it reaches, since its file may be the script that is being edited.
CHANGES_TO_A_FILE = [
    ("mine.py", "UNUSED = 7", "UNUSED = 9", "UNUSED was 7, and is now 9"),
    ("mine.py", "return 8", "return 80", "unused differs"),
    ("mine.py", "width = 3", "ok = np.seterr()\nwidth = 3", "the other statements differ"),
    ("aid.py", "SPARE = 2", "SPARE = 20", "aid.SPARE was 2, and is now 20"),
]
NO_CHANGES = [
    ("mine.py", "    place = 4", "    # The fifth.\n\n    place = (4)  # so"),
    ("mine.py", '"""It plays."""', '"""It plays well."""'),
    ("mine.py", "        import late\n", '        """Choose."""\n        import late\n'),
    ("mine.py", "UNUSED = 7", "UNUSED = 7\nNEW = 1\n\n\nclass Other:\n    pass"),
    ("mine.py", "def unused", "@functools.cache\ndef new(): return 1\ndef unused"),
    ("mine.py", "class Base", "# A comment above a class.\nclass Base"),
    ("mine.py", "print(unused())", "print(RATE, Bot())"),
    ("mine.py", "import numpy as np", "import json, numpy as np"),
    ("mine.py", "\n", "\r\n"),
    ("aid.py", "SPARE = 2", "SPARE = 2\nNEW = 3"),
    ("never.py", "1", "2"),
    ("log.txt", "thinking", "thinking again"),
]


def imported(name="mine"):
    sys.path.append(str(Path.cwd()))
    importlib.invalidate_caches()
    for module in ("mine", "aid", "late"):
        sys.modules.pop(module, None)
    return importlib.import_module(name)


FORMS = {
    "file and class": lambda: "mine.py:Bot",
    "file": lambda: "mine.py",
    "module": lambda: "mine:Bot",
    "object": lambda: imported().Bot,
}


@pytest.fixture(autouse=True)
def files(home, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    write(mine=MINE, aid=AID, late="STEP = 1\n", never="K = 1\n")
    np.save("weights.npy", np.zeros(3))
    Path("log.txt").write_text("thinking")


def known(given):
    return Reference.of(given).fingerprint


def observed(given):
    return agent_fingerprint(given, bz.Rules.preset("mini"))


def since(before, now):
    return what_changed(before, completed(now, before))


def change(before, now):
    return what_changed(known(before), known(now))


@pytest.mark.parametrize(
    ("form", "file", "old", "new", "said"),
    [(form, *one) for form in FORMS for one in CHANGES]
    + [(form, *one) for form in FORMS if form != "object" for one in CHANGES_TO_A_FILE],
)
def test_an_edit_is_named(form, file, old, new, said):
    before = observed(FORMS[form]())
    edit(file, old, new)
    assert said in since(before, observed(FORMS[form]()))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("file", "old", "new"), NO_CHANGES)
def test_a_comment_a_new_definition_or_a_log_is_no_change(form, file, old, new):
    before = observed(FORMS[form]())
    assert UNKNOWN not in before
    edit(file, old, new)
    assert since(before, observed(FORMS[form]())) is None


@pytest.mark.parametrize("form", FORMS)
def test_a_file_that_it_loads_is_part_of_it(form):
    before = observed(FORMS[form]())
    np.save("weights.npy", np.ones(3))
    assert since(before, observed(FORMS[form]())) == "the file weights.npy differs"


@pytest.mark.parametrize(
    ("code", "old", "new"),
    [
        ("import random\nrandom.seed(1)\ndef f(): return 0", "seed(1)", "seed(2)"),
        ("K = 1\ndef f(): return globals()['K']", "K = 1", "K = 2"),
        ("class A: k = 1\nA.k = 2\ndef f(): return A.k", "A.k = 2", "A.k = 3"),
        ("try:\n K = 1\nexcept OSError:\n K = 0\ndef f(): return K", "K = 1", "K = 2"),
        (
            "A = []\ndef add(g): A.append(g)\n@add\ndef g(): return 1\ndef f(): return A",
            "n 1",
            "n 2",
        ),
        ("from math import sin as g\ndef f(): return g(1)", "sin", "cos"),
        ("K = 1\ndef f(K=K): return K", "K = 1", "K = 2"),
        ("K = 1\ndef f():\n global K\n K = K + 1", "K = 1", "K = 2"),
    ],
)
def test_the_roundabout_ways_of_reaching_code(code, old, new):
    write(other=code)
    before = known("other.py:f")
    edit("other.py", old, new)
    assert what_changed(before, known("other.py:f"))


def code(given):
    return code_fingerprint(Reference.of(given))


def test_packages_and_modules_elsewhere_count_if_they_are_imported(home):
    for folder in ("pack", "elsewhere"):
        Path(folder).mkdir()
    inner = {"pack/__init__": "from .a import *", "pack/a": "from . import b\ndef g(): return b.K"}
    write(**inner, **{"pack/b": "import far\nK = 1 + far.J", "elsewhere/far": "J = 5"})
    write(**{"pack/spare": "K = 1"})
    write(other="import sys\nsys.path.insert(0, 'elsewhere')\nimport pack\ndef f(): pack.g()")
    before = code("other.py:f")
    edit("pack/spare.py", "1", "2")
    assert since(before, code("other.py:f")) is None
    edit("elsewhere/far.py", "5", "6")
    assert since(before, code("other.py:f")) == "far.J was 5, and is now 6"
    edit("pack/b.py", "K = 1", "K = 2")
    assert "pack.b.K differs" in since(before, code("other.py:f"))


@pytest.mark.parametrize("read", ["environ['X']", "environ.get('X')", "getenv('X')"])
def test_a_variable_counts_if_the_code_reads_it(read, monkeypatch):
    write(other=f"import os, tempfile, time\nK = os.{read}, time.time()\nf = tempfile.gettempdir()")
    monkeypatch.setenv("X", "a secret")
    monkeypatch.setattr("tempfile.tempdir", None)
    before = code("other.py:f")
    assert [name for name in before if "variable" in name] == ["the variable X"]
    assert "secret" not in str(before)
    monkeypatch.setenv("X", "64")
    assert since(before, code("other.py:f")) == "the variable X differs"


def test_what_cannot_be_identified_says_so():
    write(other="import os\nf = {**os.environ}")
    assert "PATH" not in str(code("other.py:f"))
    assert code("other.py:f")[UNKNOWN] == "it reads the whole environment"
    with sqlite3.connect(":memory:") as tables:
        assert "Connection, which cannot be read" in known(Keeper(tables))[UNKNOWN]
    assert "does not repeat" in observed(lambda view: secrets.choice(view.legal))[UNKNOWN]


def test_a_trial_of_play_leaves_the_global_generators_and_the_object_alone():
    class Dice:
        moves = 0

        def act(self, views):
            self.moves += 1
            return (np.random.random(views.mask.shape) * views.mask).argmax(axis=1)  # noqa: NPY002

    bot, state = Dice(), np.random.get_state()[1].copy()  # noqa: NPY002
    assert UNKNOWN not in observed(bot)
    assert bot.moves == 0 and (np.random.get_state()[1] == state).all()  # noqa: NPY002


def test_what_is_known_before_a_file_runs_runs_none_of_it():
    write(other="open('ran', 'w')\nclass Bot:\n def choose(self, view): pass")
    assert "Bot.choose" in known("other.py")
    assert not Path("ran").exists()


def test_options_count_by_their_values_and_files():
    assert change("mine.py:Bot,bias=1", "mine.py:Bot,Bias=1.0") is None
    assert (
        change("mine.py:Bot,bias=1", "mine.py:Bot,bias=2") == "the option bias was 1, and is now 2"
    )
    assert change("greedy", "heuristic") == "it was greedy, and is now heuristic"
    np.save("more.npy", np.zeros(2))
    before = known("mine.py:Bot,bias=more.npy")
    np.save("more.npy", np.ones(2))
    assert "the option bias differs" in what_changed(before, known("mine.py:Bot,bias=more.npy"))


def test_a_shipped_agent_is_known_by_its_version():
    latest, second, first = (
        observed(f"pretrained{end}") for end in ("", f":version={LATEST}", ":version=1")
    )
    assert what_changed(latest, second) is None
    assert what_changed(first, second) == f"its version was 1, and is now {LATEST}"


class Keeper:
    def __init__(self, held):
        self._held, self.lock, self.rng = held, threading.Lock(), np.random.default_rng()


def seeded(seed):
    torch.manual_seed(seed)
    return torch.nn.Sequential(torch.nn.Linear(2, 2))


def scaled(factor):
    return lambda views: factor * views.mask


@pytest.mark.parametrize(
    "make",
    [
        Keeper,
        lambda n: Keeper([{"deep": {n}}]),
        lambda n: Keeper(np.full(5000, n)),
        lambda n: Keeper(torch.full((2,), n, dtype=torch.bfloat16)),
        lambda n: Keeper(argparse.Namespace(depth=n)),
        lambda n: torch.nn.Dropout(n / 10),
        seeded,
        scaled,
        lambda n: partial(max, n),
        lambda n: update_wrapper(partial(scaled, factor=n), scaled),
        lambda n: agents.load(f"expert:worlds={n}"),
        lambda n: agents.load(f"pretrained:version={n}"),
        lambda n: agents.load(f"champion:worlds={n}"),
        lambda n: [bz.Game("mini", seed=n)],
    ],
)
def test_objects_are_told_apart_by_all_that_they_hold(make):
    assert change(make(1), make(1)) is None
    assert change(make(1), make(2))


@pytest.mark.parametrize("name", ["random", "heuristic", "pretrained", "expert", "champion"])
def test_a_shipped_agent_is_the_same_whatever_its_seed_and_whatever_it_has_played(name):
    used, game = agents.load(name, 1), bz.Game("mini", seed=0)
    used.choose(game.view(game.to_move))
    assert change(used, agents.load(name, 2)) is None


def test_of_a_scripts_arguments_only_those_that_are_read_count():
    def script(**arguments):
        names = {"args": argparse.Namespace(**arguments)}
        exec("def reward(move): return args.scale", names)
        return names["reward"]

    assert change(script(scale=1, resume=False), script(scale=1, resume=True)) is None
    assert change(script(scale=1), script(scale=2)) == "args.scale was 1, and is now 2"


PROGRAM = """\
import json, os, sys
for line in sys.stdin:
    message = json.loads(line)
    if "view" in message:
        action = message["view"]["legal"][int(open(sys.argv[1][::-1]).read())]
        print(json.dumps({"id": message["id"], "action": action}), flush=True)
"""


def test_a_program_is_known_by_its_code_and_by_its_play():
    def program():
        return observed(f'exec:"{sys.executable}" program.py ecalp')

    write(program=PROGRAM)
    Path("place").write_text("0")
    before = program()
    edit("program.py", "import json", "# A comment.\nimport json")
    assert what_changed(before, program()) is None
    Path("place").write_text("-1")  # a file that no reading of its code could find
    assert what_changed(before, program()) == "its play differs"
    edit("program.py", "flush=True", "flush=1")
    assert "its script" in what_changed(before, program())


def test_a_scripts_javascript_helpers_are_part_of_it():
    Path("bot.js").write_text("const aid = require('./aid');")
    Path("aid.js").write_text("exports.k = 1")
    before = known(f'exec:"{sys.executable}" bot.js')
    edit("aid.js", "1", "2")
    assert what_changed(before, known(f'exec:"{sys.executable}" bot.js'))


def test_a_reference_stands_for_the_code_that_it_read():
    write(other="import aid\ndef f():\n import late\n return 1, aid.OFFSET, late.STEP")
    old = Reference.of("other.py:f")
    for file in ("other.py", "aid.py", "late.py"):
        edit(file, "1", "2")
    assert old.load()() == (1, 1, 1)
    assert Reference.of("other.py:f").load()() == (2, 2, 2)
    edit("aid.py", "OFFSET = 2", "OFFSET = 3")
    assert Reference.of("other.py:f").load()() == (2, 3, 2)


COUNTER = """\
import aid
calls = 0

class Count:
    made = 0

    def __call__(self):
        global calls
        calls, Count.made, aid.OFFSET = calls + 1, Count.made + 1, aid.OFFSET + 1
        self.own = vars(self).get("own", 0) + 1
        return calls, Count.made, aid.OFFSET, self.own

count = Count()
"""


@pytest.mark.parametrize("form", ["mine.py:count", "mine:count", "object"])
def test_each_copy_of_a_snapshot_starts_untouched(form):
    write(mine=COUNTER)
    original = imported().count if form == "object" else form
    snapshot = Snapshot(Reference.of(original))
    for _ in range(2):
        with snapshot.copy() as reference:
            assert [reference.load()() for _ in range(2)] == [(1, 1, 2, 1), (2, 2, 3, 2)]
    assert Reference.of(original).load()() == (1, 1, 2, 1)
