"""Whatever a researcher would vary can be passed in, resumed, and played afterwards."""

import copy
import json

import numpy as np
import pytest
import torch
from training_helpers import (
    DEVICES,
    OWN_CODE,
    SMALL,
    SMALL_FLAGS,
    Linear,
    Recurrent,
    legal,
    same_weights,
    stop_after,
    to_the_mover,
    train,
    views_in_play,
    weights,
)

import agents
import bezique_env as bz
from agents import training
from agents._app.cli import main


class Attention(torch.nn.Module):
    encoding = "history"

    def __init__(self, size, layout, width=8):
        super().__init__()
        self.layout, self.embedding = layout, torch.nn.Embedding(64, width)
        self.block = torch.nn.TransformerEncoderLayer(width, 2, 16, batch_first=True)
        self.head = torch.nn.Linear(width, 60)

    def forward(self, observation):
        events = self.layout.split(observation)["events"].long()
        hidden = self.block(self.embedding(events).sum(2), src_key_padding_mask=events[..., 0] == 0)
        out = self.head(hidden[:, 0])
        return out[:, :59], out[:, 59]


class Reinforce(training.Algorithm):
    baseline_decay = 0.9

    def setup(self, learner):
        self.optimizer, self.baseline = learner.optimizer(network=learner.network), 0.0

    def update(self, learner):
        played = learner.play()
        self.baseline += (1 - self.baseline_decay) * (played.returns.mean().item() - self.baseline)

        def loss(batch):
            chosen = learner.predict(batch)[0].log_softmax(1).gather(1, batch.actions[:, None])
            return -(chosen[:, 0] * (batch.returns - self.baseline)).mean()

        return learner.fit(self.optimizer, played, loss) | {"baseline": self.baseline}


class WithTorchAdam(training.Algorithm):
    def setup(self, learner):
        self.adam = torch.optim.Adam(learner.network.parameters())

    def update(self, learner):
        played = learner.play()
        self.adam.zero_grad()
        (learner.predict(played)[1] - played.returns).square().mean().backward()
        self.adam.step()


class Watched(bz.Agent):
    """Plays the lowest legal id, and notes the seats that it is asked about."""

    name = "watched"

    def __init__(self, seed=None):
        super().__init__(seed)
        self.seats = {}

    def act(self, views):
        for row, seat in zip(views.rows.tolist(), views.seats.tolist(), strict=True):
            self.seats.setdefault(row, set()).add(seat)
        return views.mask.argmax(axis=1)


def for_diamonds(move):
    is_diamond = np.array([name[1:] == "D" for name in bz.ACTIONS])
    return to_the_mover(move, is_diamond[move.actions])


def midgames(count, rng):
    games = [bz.Game(seed=int(seed), episode="deal") for seed in rng.integers(1 << 30, size=count)]
    for game in games:
        for _ in range(50):
            game.play(game.legal()[0])
    return games


OWN_PARTS = {
    "class": {"network": Linear},
    "instance": {"network": Linear(59), "encoding": legal},
    "recurrent": {"network": Recurrent, "network_args": {"hidden": 6}, "encoding": "history"},
    "attention": {"network": Attention, "rules": "mini", "steps": 150, "network_mode": "train"},
    "encoding": {"encoding": legal},
    "reward": {"reward": for_diamonds},
    "algorithm": {"algorithm": Reinforce(baseline_decay=0.5)},
    "optimiser": {"algorithm": WithTorchAdam},
    "opponents": {"opponents": [agents.load("random"), "pool"], "schedule": "prioritised"},
    "partner": {"rules": "partnership", "partner": agents.load("greedy")},
    "starts": {"starts": midgames, "steps": 400},
}


@pytest.mark.parametrize("part", OWN_PARTS)
def test_a_run_with_objects_resumes_exactly_and_plays(tmp_path, part):
    settings = {"steps": 1500, "threads": 2, **OWN_PARTS[part]}
    whole = train(tmp_path / "whole", **settings)
    assert train(tmp_path / "broken", callbacks=[stop_after(1)], **settings).steps < whole.steps
    train(tmp_path / "broken", resume=True, **settings)
    assert same_weights(tmp_path / "broken", tmp_path / "whole")
    code = {name: settings[name] for name in ("network", "encoding") if name in settings}
    views = views_in_play(settings.get("rules", "two_player"), moves=2)
    loaded = agents.load(whole.folder, **code)
    np.testing.assert_array_equal(loaded.probabilities(views), whole.policy.probabilities(views))


def test_resuming_asks_again_for_an_object(tmp_path):
    train(tmp_path, reward=for_diamonds)
    with pytest.raises(bz.BeziqueError, match="give reward again"):
        agents.train(resume=True, out=tmp_path, steps=2000)


def test_an_instance_is_copied_and_its_weights_are_the_start(tmp_path):
    network = Linear(59)
    before = copy.deepcopy(network.layer.weight.detach().numpy())
    train(tmp_path / "start", network=network, encoding=legal, steps=0)
    train(tmp_path / "trained", network=network, encoding=legal)
    np.testing.assert_array_equal(weights(tmp_path / "start")["layer.weight"], before)
    np.testing.assert_array_equal(network.layer.weight.detach(), before)
    assert not same_weights(tmp_path / "start", tmp_path / "trained")


@pytest.mark.parametrize("device", DEVICES)
def test_code_in_a_file_plays_only_when_named(tmp_path, device):
    (tmp_path / "own.py").write_text(OWN_CODE)
    network, encoding, out = f"{tmp_path}/own.py:Net", f"{tmp_path}/own.py:legal", tmp_path / "run"
    flags = ["--network", network, "--network-args", "hidden=3", "--encoding", encoding]
    flags += [*SMALL_FLAGS, "--steps", "600", "--device", device, "--out", str(out)]
    assert main(["train", *flags]) == 0
    assert weights(out)["body.weight"].shape == (3, 59)
    for spec in (out, f"{out},network={network}"):
        with pytest.raises(bz.BeziqueError, match="if you trust it"):
            agents.load(spec)
    policy = agents.load(f"{out},network={network},encoding={encoding}")
    assert len(agents.evaluate([policy, "random"], deals=4).ranking) == 2


def test_a_recurrent_network_learns_from_the_states_that_it_played_with(tmp_path):
    class Compare(training.Algorithm):
        def update(self, learner):
            played = learner.play()
            logits = learner.map(lambda rows: learner.predict(rows)[0], played)
            alone = learner.network(played.observations, learner.network.initial_state(len(played)))
            return {
                "gap": (logits - played.logits).abs().max(),
                "gap_with_no_memory": ((alone[0] - played.logits) * played.masks).abs().max(),
            }

    settings = {"network": Recurrent, "encoding": legal, "precision": "float32", "threads": 2}
    row = train(
        tmp_path, algorithm=Compare, games=40, steps=1, exact_steps=False, **settings
    ).metrics[0]
    assert row["gap"] < 1e-5 < 0.05 < row["gap_with_no_memory"]


def test_a_shaped_reward_is_what_is_learned(tmp_path):
    settings = {"network": Linear, "encoding": legal, "gamma": 0.0, "games": 32, "steps": 12_000}
    policy = train(tmp_path, reward=for_diamonds, **settings).policy
    views = views_in_play(count=200, moves=0)
    is_diamond = np.array([name[1:] == "D" for name in bz.ACTIONS])
    could = (views.mask & is_diamond).any(axis=1)
    assert is_diamond[policy.act(views)][could].mean() > 0.95


@pytest.mark.parametrize("role", ["opponents", "partner"])
def test_an_agent_takes_the_seats_of_its_role(tmp_path, role):
    bot, seen = Watched(), []

    def note(update):
        seen.append(bot.seats)
        bot.seats = {}

    train(tmp_path, rules="partnership", callbacks=[note], steps=2000, **{role: bot})
    assert len(seen[1]) == SMALL["games"]
    for taken in seen[1].values():
        sides = {seat % 2 for seat in taken}
        assert (len(taken), len(sides)) == ((2, 1) if role == "opponents" else (2, 2))


def test_a_schedule_sees_results_and_chooses_the_opponents(tmp_path):
    seen = []

    def the_hardest(opponents):
        seen.append({one.name: one for one in opponents})
        least = min(one.lead for one in opponents)
        return [len(seen) < 4 or one.lead == least for one in opponents]

    settings = {"opponents": ["random", "heuristic"], "games": 32, "steps": 7000}
    train(tmp_path, schedule=the_hardest, **settings)
    assert seen[3]["heuristic"].win_rate < 0.3 < seen[3]["random"].win_rate
    assert seen[-1]["random"].games < seen[3]["random"].games
    assert seen[-1]["heuristic"].games > 3 * seen[-1]["random"].games


def test_prioritised_play_meets_the_stronger_opponent_more(tmp_path):
    seen = []
    settings = {"opponents": ["random", "pretrained"], "init": "pretrained", "steps": 8000}
    train(tmp_path, schedule="prioritised", callbacks=[seen.append], games=32, **settings)
    weak, strong = seen[-1].opponents
    assert strong.games > 4 * weak.games


def test_starts_are_played_on_from_where_they_stand(tmp_path):
    game = bz.Game(seed=0, episode="deal")
    for _ in range(50):
        game.play(game.legal()[0])
    before, short = (
        game.legal(),
        train(tmp_path / "short", starts=[game], steps=1, exact_steps=False).steps,
    )
    assert 0 < 2 * short < train(tmp_path / "whole", steps=1, exact_steps=False).steps
    assert (game.legal(), game.over) == (before, False)


def test_a_callback_logs_evaluates_and_stops(tmp_path):
    seen = []

    def watch(update):
        seen.append((update.steps, update.policy))
        update.metrics["mine"] = update.number
        if update.number == 3:
            update.stop()

    run = train(tmp_path, callbacks=[watch], steps=100_000)
    assert (run.stopped, run.interrupted, run.steps) == (True, False, seen[-1][0])
    assert [row["mine"] for row in run.metrics] == [1, 2, 3]
    views = views_in_play()
    first, last = (seen[index][1].probabilities(views) for index in (0, -1))
    np.testing.assert_array_equal(last, agents.load(tmp_path).probabilities(views))
    assert not np.array_equal(first, last)


def test_a_callbacks_error_is_passed_on_and_the_run_is_saved(tmp_path):
    def prune(update):
        if update.number == 2:
            raise KeyError("pruned")

    with pytest.raises(KeyError, match="pruned"):
        train(tmp_path / "broken", callbacks=[prune], steps=2000)
    assert len((tmp_path / "broken/metrics.jsonl").read_text().splitlines()) == 2
    agents.train(resume=True, out=tmp_path / "broken")
    assert same_weights(tmp_path / "broken", train(tmp_path / "whole", steps=2000).folder)


def test_an_algorithms_own_settings_are_stored_and_checked(tmp_path):
    run = train(tmp_path / "run", algorithm=Reinforce, algorithm_args={"baseline_decay": 1})
    assert run.metrics[-1]["baseline"] == 0
    stored = json.loads((tmp_path / "run/config.json").read_text())["config"]
    assert stored["baseline_decay"] == 1
    with pytest.raises(bz.BeziqueError, match="did you mean 'baseline_decay'"):
        Reinforce(baseline_decey=1)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"network": torch.nn.Identity}, "must be a torch module"),
        ({"network": Linear, "network_args": {"depth": 2}}, "depth"),
        ({"network": "scorer", "encoding": legal}, "scorer reads compact"),
        ({"algorithm": Linear}, "no subclass"),
        ({"algorithm": "dmc", "clip": 0.1}, "no setting 'clip'"),
        ({"algorithm": "nfsp", "network": Recurrent}, "cannot keep a state"),
        ({"reward": lambda move: 0}, "must give numbers of shape"),
        ({"schedule": lambda opponents: [0]}, "not all 0"),
        ({"starts": lambda count, rng: []}, "must give a list"),
        ({"starts": [bz.Game("mini")]}, "mini"),
        ({"partner": "greedy"}, "no teams"),
        ({"callbacks": [3]}, "callbacks must be"),
    ],
)
def test_a_part_that_cannot_work_is_refused_before_anything_is_written(tmp_path, settings, cause):
    with pytest.raises(bz.BeziqueError, match=cause):
        train(tmp_path / "run", **settings)
    assert not (tmp_path / "run").exists()
