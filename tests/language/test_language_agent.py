"""A language model as a player, alone and in tournaments."""

import json
import random
import threading
from dataclasses import asdict
from pathlib import Path

import pytest
from scripted_models import first_legal, stammering

import agents
import bezique_env as bz
from agents.arena import tournament
from agents.language import Call, CutOff, ModelError, Usage, default_prompt
from bezique_env.render.writing import spelt
from bezique_env.rules.phrases import in_words, label

MODELS = Path(__file__).with_name("scripted_models.py")
WRITE_REPORT = tournament._write_report


@pytest.fixture(autouse=True)
def quickly(monkeypatch, tmp_path):
    monkeypatch.setattr(tournament, "_write_report", lambda *arguments: None)
    monkeypatch.chdir(tmp_path)


def opening(seed=0):
    game = bz.Game(seed=seed)
    return game.view(game.to_move)


def scripted(*answers, **options):
    replies = iter(answers)

    def model(prompt):
        if isinstance(reply := next(replies), Exception):
            raise reply
        return reply

    return agents.LanguageAgent(model, keep_transcript=True, **options)


def transcripts(folder):
    return [json.loads(line) for line in Path(folder, "transcripts.jsonl").read_text().splitlines()]


def usage_of(result):
    return result.summary["agents"][0]["model"]


@pytest.mark.parametrize("rules", ["two_player", "six_pack"])
def test_the_heuristics_moves_in_varied_words_get_the_heuristics_score(rules):
    heuristic, rng = agents.load("heuristic"), random.Random(0)

    def in_varied_words(prompt):
        view = bz.View.from_dict(json.loads(prompt))
        move = heuristic.choose(view)
        other = spelt(rng.choice([one for one in view.legal if one != move]))
        names = [move, move.lower(), spelt(move), in_words(move)]
        if view.phase == "play":
            names += [spelt(move)[-1] + spelt(move)[:-1], f"the {in_words(move).title()}"]
        name = rng.choice([*names, label(move)])
        verb = "play" if view.phase == "play" else "choose"
        return rng.choice(
            [
                *(name, f"{name}.", f"**{name}**", f"I'll {verb} {name}!"),
                f"At first {other} looks good.\n\nFinal answer: {name}",
                f"I could {verb} {other}, but no. Move: `{name}`.",
                f"<think>I {verb} {other}</think>\n{name}",
                json.dumps({"reason": f"{other} is weaker", "move": name}, ensure_ascii=False),
            ]
        )

    agent = agents.LanguageAgent(in_varied_words, prompt=lambda view: json.dumps(view.to_dict()))
    worded, plain = (
        agents.evaluate({"a": player, "b": "greedy"}, rules, deals=6)
        for player in (agent, "heuristic")
    )
    assert worded.summary["standings"] == plain.summary["standings"]
    assert agent.usage.calls > 300
    assert usage_of(worded) == asdict(Usage(agent.usage.calls, agent.usage.calls))


def test_a_refused_answer_is_sent_back_with_the_reason():
    view = opening()
    absent = next(card for card in view.rules.deck if card not in view.hand)
    agent = scripted("Good luck!", absent, f"I play {view.legal[2]}")
    assert agent.choose(view) == view.legal[2]
    first, second, third = (call.prompt for call in agent.transcript)
    assert first == default_prompt(view)
    assert second.startswith(first) and "You answered: Good luck!" in second
    assert f"you do not hold {absent}" in third.removeprefix(second)
    assert agent.usage == Usage(decisions=1, calls=3, retries=2)


def test_an_answer_that_is_cut_off_or_missing_is_asked_again():
    view = opening()
    agent = scripted(CutOff(f"Answer: {view.legal[0]}"), None, view.legal[1])
    assert agent.choose(view) == view.legal[1]
    assert agent.usage == Usage(decisions=1, calls=3, retries=2, cut_off=1)
    assert "That was refused: the answer is empty: give only" in agent.transcript[2].prompt


def test_the_fallback_moves_when_the_retries_are_used_up():
    view = opening()
    agent = scripted("?", "?", retries=1, fallback=lambda view: view.legal[-1])
    assert agent.choose(view) == view.legal[-1] == agent.transcript[-1].action
    assert agent.usage == Usage(decisions=1, calls=2, retries=1, fallbacks=1)


def test_a_forced_move_is_not_put_to_the_model():
    game = bz.Game.from_position("two_player", ["AS AS", "KS QS"], trump="H")
    assert scripted().choose(game.view(0)) == "AS"


def test_an_error_is_waited_out_and_is_no_retry(monkeypatch):
    view, waited = opening(), []
    monkeypatch.setattr("time.sleep", waited.append)
    agent = scripted(TimeoutError(), TimeoutError(), view.legal[1], retries=0)
    assert agent.choose(view) == view.legal[1]
    assert (agent.usage, waited) == (Usage(decisions=1, calls=1, errors=2), [1, 5])
    with pytest.raises(ModelError, match="failed 4 times in a row, with OSError: down"):
        scripted(*[OSError("down")] * 4).choose(view)


def test_several_games_are_asked_about_at_once():
    views, sizes = bz.Views.concatenate([opening(seed) for seed in range(6)]), []
    expected = [bz.action_id(view.legal[0]) for view in views]

    def batched(prompts):
        sizes.append(len(prompts))
        return [*map(first_legal, prompts)]

    assert agents.LanguageAgent(batched, batch_size=4).act(views).tolist() == expected
    assert sizes == [4, 2]
    three = threading.Barrier(3)

    def together(prompt):
        three.wait(30)
        return first_legal(prompt)

    assert agents.LanguageAgent(together, threads=3, waits=()).act(views).tolist() == expected


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("gpt", {}, "model must be a function, not str"),
        (str, {"prompt": "Play!"}, "prompt must be a function"),
        (str, {"retries": -1}, "retries must be from 0 to 100"),
        (str, {"threads": 0}, "threads must be from 1"),
        (str, {"waits": 3}, "waits must be a list of seconds"),
        (lambda prompt: 7, {}, "must answer with a str, not int"),
        (lambda prompts: "QS", {"batch_size": 2}, "must return a list of 1"),
    ],
)
def test_misuse_is_named(model, options, message):
    with pytest.raises(bz.BeziqueError, match=message):
        agents.LanguageAgent(model, **options).choose(opening())


def test_counts_and_transcripts_are_the_same_wherever_the_model_runs():
    agent = agents.LanguageAgent(stammering, retries=1, keep_transcript=True)
    places = {"here": (agent, 1), "jobs": (agent, 2), "hosted": (f"{MODELS}:Stammering", 1)}
    for out, (player, jobs) in places.items():
        players = {"m": player, "r": "random"}
        result = agents.evaluate(
            players, "mini", 12, jobs=jobs, out=out, records=True, sealed=False
        )
        assert usage_of(result) == asdict(agent.usage)
        assert result.summary["agents"][0]["forfeits"] == {}
        lines = transcripts(out)
        assert sorted(line["prompt"][:1000] for line in lines) == sorted(
            call.prompt[:1000] for call in agent.transcript
        )
        games = list(bz.records.read(f"{out}/games.jsonl"))
        for line in lines:
            game = games[line["game"] - 1]
            assert game.players[line["seat"]] == line["agent"] == "m"
            assert game.notes == {key: line[key] for key in ("pairing", "deal", "seating")}
            assert line["action"] in (None, *game.actions)
    assert 0 < agent.usage.fallbacks < agent.usage.retries < agent.usage.decisions
    assert transcripts("here") == transcripts("jobs")


def test_a_model_inside_another_bot_is_counted():
    usage = usage_of(agents.evaluate([f"{MODELS}:Wrapping", "random"], "mini", 4))
    assert 0 < usage["fallbacks"] < usage["calls"] == usage["decisions"]


def test_counters_are_no_change_and_a_new_prompt_is_one():
    def play(agent, deals, **options):
        return agents.evaluate({"m": agent, "r": "random"}, "mini", deals, records=True, **options)

    whole = play(agents.LanguageAgent(stammering), 16, out="whole")
    play(agents.LanguageAgent(stammering), 8, out="parts")
    with open("parts/transcripts.jsonl", "a") as file:
        file.write('{"of a block that was never sav')
    used = agents.LanguageAgent(stammering, keep_transcript=True, threads=2)
    used.choose(opening())
    assert usage_of(play(used, 16, out="parts", extend=True)) == usage_of(whole)
    assert transcripts("parts") == transcripts("whole")
    other = agents.LanguageAgent(stammering, prompt=bz.language.describe_view)
    with pytest.raises(bz.BeziqueError, match="m has changed"):
        play(other, 16, out="parts", resume=True)
    agents.evaluate(["random", "greedy"], "mini", 1, out="parts", overwrite=True)
    assert not Path("parts/transcripts.jsonl").exists()


def test_a_slow_model_forfeits_nothing():
    result = agents.evaluate([f"{MODELS}:Slow", "random"], "mini", 1, time_limit=1)
    assert result.summary["agents"][0]["forfeits"] == {}
    assert usage_of(result)["fallbacks"] == 0


@pytest.mark.parametrize(
    ("trouble", "jobs", "cause"),
    [
        ("outage", 1, "ConnectionError: 503"),
        ("crash", 1, ""),
        ("loading", 2, "the device is full"),
    ],
)
def test_a_failing_model_stops_the_tournament_and_loses_no_game(trouble, jobs, cause, monkeypatch):
    players = {"m": f"{MODELS}:Unreliable", "r": "random"}
    monkeypatch.setenv("TROUBLE_NOW", trouble)
    with pytest.raises(bz.BeziqueError, match=f"m cannot go on: .*{cause}.*can be resumed"):
        agents.evaluate(players, "mini", 16, out="run", records=True, jobs=jobs, sealed=False)
    assert json.loads(Path("run/state.json").read_text())["tally"]["agents"][0]["forfeits"] == {}


def test_a_tournament_that_an_outage_stopped_resumes_as_if_there_had_been_none(monkeypatch):
    def play(out):
        monkeypatch.setattr(Switchboard, "calls", 0)
        players = {"m": agents.LanguageAgent(Switchboard().answer, waits=()), "r": "random"}
        options = {"records": True, "resume": True, "allow_changes": True}
        return agents.evaluate(players, "mini", 16, out=out, **options)

    class Switchboard:
        calls, lines = 0, 130

        def answer(self, prompt):
            Switchboard.calls += 1
            if self.calls > self.lines:
                raise ConnectionError
            return stammering(prompt)

    with pytest.raises(ModelError):
        play("run")
    kept = len(transcripts("run"))
    Switchboard.lines = 10_000
    resumed, asked_again = play("run"), Switchboard.calls
    whole = play("whole")
    assert 0 < kept == Switchboard.calls - asked_again
    assert resumed.summary["standings"] == whole.summary["standings"]
    assert (usage_of(resumed), transcripts("run")) == (usage_of(whole), transcripts("whole"))


def test_the_stored_transcript_still_has_the_keys_that_are_written():
    agents.evaluate([agents.LanguageAgent(stammering), "random"], "mini", 1, out="a", records=True)
    stored = transcripts(Path(__file__).parents[1] / "formats" / "transcripts_1")
    assert stored[0].keys() == transcripts("a")[0].keys()
    assert stored[0].keys() > {*Call.__annotations__} - {"row"}


def test_the_tables_show_the_counts_beside_the_score(monkeypatch):
    pytest.importorskip("matplotlib")
    monkeypatch.setattr(tournament, "_write_report", WRITE_REPORT)
    agent = agents.LanguageAgent(lambda prompt: "Pardon?", name="<deaf>")
    result = agents.evaluate([agent, "random"], "mini", 4, out="run")
    count = agent.usage.decisions
    [row] = [line.split() for line in repr(result).splitlines() if "(100.0%)" in line]
    assert row[-7:] == f"{count} {3 * count} {2 * count} 0 {count} (100.0%) 0".split()
    assert "Warning: the fallback made 100% of <deaf>'s decisions" in repr(result)
    page = Path("run/report.html").read_text(encoding="utf-8")
    assert f"<td>{3 * count}</td><td>{2 * count}</td><td>0</td><td>{count} (100.0%)</td>" in page
    assert "<deaf>" not in page
