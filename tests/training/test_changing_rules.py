"""Each update may draw its own rules."""

import json
import warnings

import pytest
from training_helpers import same_weights

import agents
import bezique_env as bz
from agents._app.cli import main
from agents.arena.duel import shuffles
from agents.training import PPO

SETS = ["mini", "mini:hand_size=2", "midi:hand_size=4"]
QUICK = {"steps": 1500, "games": 16, "width": 8, "eval_deals": 0, "quiet": True}


class Noting(PPO):
    def update(self, learner):
        played = learner.play()
        most = int(played.masks.sum(1).max())
        seen = {"hand": learner.rules.hand_size, "most": most, "seats": int(played.seats.max()) + 1}
        return super().update(learner) | seen


def growing(rng, progress):
    return f"midi:hand_size={2 + (progress > 0.5)},values.bezique={rng.choice([10, 90])}"


def test_every_set_of_a_list_is_played_and_the_policy_knows_them(tmp_path):
    run = agents.train(out=tmp_path, rules=SETS, algorithm=Noting, **QUICK | {"steps": 5000})
    assert {(row["hand"], row["most"]) for row in run.metrics} == {(2, 2), (3, 3), (4, 4)}
    policy = agents.load(tmp_path)
    assert policy.trained_on == bz.Rules.preset("mini")
    with warnings.catch_warnings(action="error"):
        assert "trained on" not in repr(agents.evaluate([policy, "random"], SETS[2], 2))
    with pytest.warns(UserWarning, match="trained on mini, not midi"):
        policy.check_rules(bz.Rules.preset("midi"))


@pytest.mark.parametrize("algorithm", ["ppo", "nfsp"])
@pytest.mark.parametrize("rules", [[*SETS, "three_player"], growing])
def test_resuming_is_exact(tmp_path, rules, algorithm):
    settings = QUICK | {"rules": rules, "algorithm": algorithm, "opponents": ["self", "pool"]}
    agents.train(out=tmp_path / "whole", **settings)
    stop = [lambda update: update.steps > 600 and update.stop()]
    agents.train(out=tmp_path / "broken", callbacks=stop, **settings)
    agents.train(out=tmp_path / "broken", resume=True, **settings)
    assert same_weights(tmp_path / "whole", tmp_path / "broken")
    with pytest.raises(bz.BeziqueError, match="rules"):
        agents.train(out=tmp_path / "broken", resume=True, **settings | {"rules": SETS[:2]})


def test_a_function_is_given_the_progress(tmp_path):
    run = agents.train(out=tmp_path, rules=growing, algorithm=Noting, **QUICK)
    hands = [row["hand"] for row in run.metrics]
    assert hands == sorted(hands) and set(hands) == {2, 3}


@pytest.mark.parametrize(
    "settings",
    [
        {"rules": ["two_player", "three_player"], "network": "cards"},
        {"rules": SETS[:2], "network": "mlp", "encoding": "compact"},
        {"rules": growing, "network": "mlp", "encoding": "compact"},
    ],
)
def test_sets_that_one_network_cannot_serve_are_refused_before_training(tmp_path, settings):
    with pytest.raises(bz.BeziqueError, match="one network cannot learn both"):
        agents.train(out=tmp_path / "run", **QUICK | settings)
    assert not (tmp_path / "run").exists()


def test_the_command_takes_several_rules_or_a_function(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text("def draw(rng, progress):\n    return 'mini'\n")
    for out, rules in {"a": SETS[:2], "b": ["mine.py:draw"]}.items():
        flags = ["--steps", "100", "--games", "8", "--eval-deals", "0", "--quiet", "--out", out]
        assert main(["train", "--rules", *rules, *flags]) == 0
        assert main(["train", "--resume", "--steps", "200", "--out", out]) == 0
        stored = json.loads((tmp_path / out / "config.json").read_text())["config"]["rules"]
        assert stored == (rules if out == "a" else rules[0])


@pytest.mark.filterwarnings("ignore:.*was trained on")
def test_an_experiment_measures_on_held_out_rules(tmp_path):
    arms = {"list": {"rules": SETS[:2]}, "drawn": {"rules": growing}}
    evaluate = {"against": "random", "rules": "midi:hand_size=4", "deals": 4, "checkpoints": "last"}
    train = {"steps": 200, "games": 16, "threads": 1}
    found = agents.experiment(
        out=tmp_path, quiet=True, seeds=1, train=train, arms=arms, evaluate=evaluate
    )
    measured = [arm["measured_in"] for arm in found.summary["groups"][0]["arms"]]
    assert measured == [bz.Rules.preset("midi", hand_size=4).name] * 2
    assert not found.unfinished


def test_an_experiment_measures_beside_a_partner(tmp_path):
    def lead(**partner):
        evaluate = {"against": "greedy", "deals": 60, "checkpoints": "last", **partner}
        train = {"rules": "partnership", "steps": 100, "games": 2, "threads": 1}
        found = agents.experiment(out=tmp_path, quiet=True, seeds=2, train=train, evaluate=evaluate)
        return found.summary["groups"][0]["arms"][0]["metrics"]["points:greedy"]["final"]

    alone, helped = lead(), lead(partner="heuristic")
    assert helped["low"] is not None and helped["mean"] > alone["mean"] + 40


def test_a_partner_holds_one_seat_of_the_team_and_each_in_turn():
    class Seats(bz.Agent):
        def act(self, views):
            self.seen |= set(zip((views.rows % 4).tolist(), views.seats.tolist(), strict=True))
            return views.mask.argmax(axis=1)

    agent, partner = Seats(), Seats()
    agent.seen, partner.seen = set(), set()
    list(shuffles(agent, "random", "partnership", 4, sealed=False, partner=partner))
    assert agent.seen == {(0, 0), (1, 1), (2, 2), (3, 3)}
    assert partner.seen == {(0, 2), (1, 3), (2, 0), (3, 1)}
