"""`bezique play`, with a scripted person."""

import re
from pathlib import Path

import pytest
from presets import PRESETS
from watched_games import recorded

import bezique_env as bz
from agents._app.cli import main
from agents._app.play.review import review
from bezique_env import records
from bezique_env.files import shell_word
from bezique_env.records import Record
from bezique_env.render.writing import with_symbol
from bezique_env.rules.phrases import in_words

SAVED = Path("runs/play/game-1.jsonl")
MOVE = object()  # stands for the first legal move listed


@pytest.fixture
def play(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(arguments, typed=(), status=0, review=False):
        script, output = iter(typed), []

        def person(prompt):
            output.append(capsys.readouterr().out)
            line = next(script, EOFError)
            if isinstance(line, type):
                raise line
            if line is MOVE:
                legal = next(text for text in reversed(output) if "legal: " in text)
                return legal.rpartition("\nlegal: ")[2].splitlines()[0].split(", ")[0]
            return line() if callable(line) else line

        monkeypatch.setattr("builtins.input", person)
        assert main(["play", *arguments.split(), *["--no-review"] * (not review)]) == status
        return "".join([*output, *capsys.readouterr()])

    return run


def saved(path=SAVED):
    [record] = records.read(path)
    return record


@pytest.mark.parametrize("rules", PRESETS)
def test_a_deal_can_be_played_from_the_listed_moves(play, rules):
    out = play(f"heuristic --rules {rules} --seat 1 --episode deal --seed 1", [MOVE] * 300)
    assert saved().result.over
    assert saved().players[:2] == ("heuristic", "you")
    assert f"bezique replay {shell_word(SAVED)}" in out


def test_typos_and_hints_are_not_moves(play):
    game = bz.Game(seed=3)
    assert game.to_move == 0
    absent = next(card for card in game.rules.deck if card not in game.hand(0))
    out = play("greedy --seed 3", ["7", "[/b]\x1b[2J", absent, "bezique", "hint", "help", ""])
    assert saved().actions == ()
    assert f"you do not hold {with_symbol(absent)}" in out
    assert "only a trick's winner declares" in out
    assert re.search("greedy: chooses (.+)", out)[1] in map(with_symbol, game.legal())
    assert "\x1b" not in out
    assert out.count("gives up") == len(set(game.legal())) - 1
    assert saved().notes["play"]["hints"] == [0]


@pytest.mark.parametrize("leaving", [KeyboardInterrupt, EOFError, "q"])
def test_leaving_and_resuming_gives_the_same_match(play, leaving):
    start = "greedy --rules two_player:ranks=AKQ,target=300,hand_size=4 --seat 1 --seed 4"
    play(f"{start} --save whole.jsonl", [MOVE] * 300)
    assert f"--resume {shell_word(SAVED)}" in play(start, [MOVE] * 5 + [leaving])
    assert len(saved().decks) == 1
    play(f"--resume {SAVED}", [MOVE] * 300)
    assert len(saved().decks) > 1
    assert saved() == saved("whole.jsonl")


def test_the_screen_is_the_same_whatever_the_opponent_hides(play, tmp_path):
    """In one deal it holds a marriage and declines it; in the other it has none."""
    (tmp_path / "shy.py").write_text(
        "class Shy:\n"
        "    def choose(self, view):\n"
        "        return 'pass' if 'pass' in view.legal else 'AS'\n"
    )
    screens, passed = [], []
    for hidden in (["KH", "QH"], ["8H", "9H"]):
        deck = list(bz.Rules.preset("two_player").deck)
        top = ["7S", "7D", "8D", "9D", "AS", "AS", *hidden, "TC", "8C", "9C"]
        for card in top:
            deck.remove(card)
        game = bz.Game("two_player:hand_size=4", deck=top + deck, dealer=1)
        records.write("start.jsonl", Record.from_game(game), overwrite=True)
        screens.append(play("shy.py:Shy --resume start.jsonl", ["7S"]))
        passed.append("pass" in saved().actions)
        SAVED.unlink()
        assert saved("start.jsonl").actions == ()  # not ours, so not written to
    assert passed == [True, False]
    assert screens[0] == screens[1]


def test_other_files_are_never_replaced(play):
    Path("notes.txt").write_text("mine")
    assert "exists" in play("greedy --save notes.txt", status=2)
    play("greedy --seed 3", [MOVE])
    first = SAVED.read_bytes()
    out = play("greedy --seed 3", ["save notes.txt", "save notes.txt/x", "save my game.gz", MOVE])
    assert "not this game" in out
    assert saved("my game.gz") == saved()
    assert (Path("notes.txt").read_text(), SAVED.read_bytes()) == ("mine", first)


def test_a_game_whose_file_is_taken_over_moves_to_another(play):
    def take_over():
        Path("game.jsonl").write_text("mine")
        return "show"

    out = play("greedy --seed 3 --save game.jsonl", [take_over, MOVE])
    assert "Not saved" in out
    assert Path("game.jsonl").read_text() == "mine"
    assert len(saved().actions) >= 2


def test_a_saved_game_cannot_choose_code_to_run(play):
    Path("bot.py").write_text("open('ran', 'w').close()")
    notes = {"play": {"agent": "bot.py:Bot", "seat": 0, "seed": None}}
    records.write("game.jsonl", Record.from_game(bz.Game(), notes=notes))
    assert "name it" in play("--resume game.jsonl", status=2)
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("gready", "greedy"),
        ("greedy --seat 2", "from 0 to 1"),
        ("greedy --rules clasic", "classic"),
        ("greedy --seed -1", "seed"),
        ("--resume missing.jsonl", "No such file"),
        ("--resume over.jsonl", "is over"),
        ("--resume many.jsonl", "several games"),
        ("--resume over.jsonl --rules mini", "keeps its own"),
        ("greedy --port 8001", "need --web"),
        ("greedy --web --port 70000", "from 0 to 65,535"),
        ("greedy --web --seat 2", "from 0 to 1"),
        ("greedy --web --save over.jsonl", "names a folder"),
        ("greedy --web --resume over.jsonl", "needs no --resume"),
        ("gready --web", "greedy"),
    ],
)
def test_mistakes_are_explained_before_anything_is_written(play, arguments, message):
    records.write("over.jsonl", recorded("mini"))
    records.write("many.jsonl", [recorded("mini")] * 2)
    assert message in play(arguments, status=2)
    assert not Path("runs").exists()


def test_the_combinations_and_the_card_drawn_are_shown(play):
    out = play("greedy --rules two_player:values.bezique=45 --seed 3", [MOVE, MOVE, "rules", "Q"])
    assert "45  bezique         Q♠ and J♦" in out
    assert "bezique, 45 points: Q♠ and J♦" in out
    assert "A trick is one card from each player in turn." in out
    game = bz.Game(seed=3)
    assert re.search("you drew (.+?)\\.", out)[1] in map(with_symbol, game.stock[:2])


def test_a_move_may_be_typed_in_words_and_the_position_told_in_them(play):
    card = bz.Game(seed=3).hand(0)[0]
    out = play("greedy --seed 3", [f"the {in_words(card)}", "describe"])
    assert saved().actions[0] == card
    assert f"Trick 1: you {with_symbol(card)}, your opponent" in out


def test_a_mistake_is_shown_with_its_reason(play, monkeypatch):
    def explained(*arguments):
        found = review(*arguments)
        mistakes = [one._replace(reason="It loses the lead.") for one in found.mistakes]
        return found._replace(mistakes=mistakes)

    monkeypatch.setattr("agents._app.cli.terminal_game.review", explained)
    out = play("greedy --rules mini:target=60 --seed 2", [MOVE] * 50, review=True)
    assert re.search(r"; better is .*\n    It loses the lead\.", out)


def test_a_deal_ends_with_its_mistakes(play):
    out = play("greedy --rules mini:target=60 --seed 2", [MOVE] * 50, review=True)
    assert len(re.findall(r"mistakes? in your \d+ choice", out)) == len(saved().decks) > 1
    assert re.search(r"trick \d.*holding .*\n.* gives up \d+.*; better is ", out)


def test_hints_can_be_turned_off(play):
    assert "no hints" in play("greedy --seed 3 --no-hints", ["hint"])
    assert saved().notes["play"]["hints"] == []


def test_the_opponent_gets_neither_the_shuffles_seed_nor_the_persons_cards(play):
    Path("nosy.py").write_text(
        "import bezique_env as bz\n"
        "class Nosy(bz.Agent):\n"
        "    def reset(self, seed=None):\n"
        "        self.seats = set()\n"
        "        print('my seed is', seed)\n"
        "    def act(self, views):\n"
        "        self.seats.update(views.seats.tolist())\n"
        "        print('I have seen', len(self.seats))\n"
        "        return views.mask.argmax(axis=1)\n"
    )
    outs = [play("nosy.py:Nosy --rules mini --seed 7", ["hint", MOVE] * 2) for _ in range(2)]
    seeds = [re.findall(r"my seed is (\d+)", out) for out in outs]
    assert seeds[0] == seeds[1] != []
    assert "7" not in seeds[0]
    assert set(re.findall("I have seen (.)", outs[0])) == {"1"}


def test_a_tilde_is_the_home_folder(play, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("USERPROFILE", str(tmp_path / "home"))  # on Windows
    play("greedy --seed 3 --save=~/game.jsonl", [MOVE])
    play("--resume=~/game.jsonl", [MOVE])
    assert main(["replay", "~/game.jsonl", "--out=~/game.html"]) == 0
    assert len(saved("home/game.jsonl").actions) >= 3
    assert sorted(map(Path.as_posix, Path().glob("**/*"))) == [
        "home",
        "home/game.html",
        "home/game.jsonl",
    ]


def test_a_bot_that_changes_folder_does_not_move_the_game(play, tmp_path):
    Path("elsewhere").mkdir()
    Path("roams.py").write_text(
        "import os\nos.chdir('elsewhere')\n"
        "class Bot:\n    def choose(self, view):\n        return view.legal[0]\n"
    )
    play("roams.py --seed 3", [MOVE])
    assert saved(tmp_path / SAVED).actions and not list((tmp_path / "elsewhere").iterdir())


@pytest.mark.parametrize("sample", ["play_1.jsonl", "play_2.jsonl"])
def test_a_game_that_any_release_saved_goes_on(play, sample):
    SAVED.parent.mkdir(parents=True)
    SAVED.write_bytes((Path(__file__).parents[1] / "formats" / sample).read_bytes())
    before = saved().actions
    play(f"--resume {SAVED}", [MOVE] * 50)
    assert saved().result.over and saved().actions[: len(before)] == before != ()
    assert saved().players == ("greedy", "you")
