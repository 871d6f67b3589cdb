import json
import random
from pathlib import Path

import numpy as np
import pytest
from presets import PRESETS

import agents
import bezique_env as bz
from agents._app.cli import main
from agents.analysis import analyse, price_move, price_moves, review, suite
from agents.policy import Policy
from bezique_env.game.seat_position import Position
from bezique_env.records import Record

POSITION = Path(__file__).parent.parent / "formats" / "position_1.toml"
CASES = pytest.mark.parametrize("case", suite.cases(), ids=lambda case: case.name)


def played(players, seed, rules="two_player", until=lambda game: game.over, episode="deal"):
    game = bz.Game(rules, seed, episode=episode)
    bots = [agents.load(name, seed) for name in players]
    while not (game.over or until(game)):
        game.play(bots[game.to_move % len(bots)].choose(game.view(game.to_move)))
    return game


def after(game, action):
    game = game.copy()
    game.play(action)
    return game


def brute_force(game, seat):
    if game.over:
        return game.margins[seat]
    best = max if game.to_move == seat else min
    return best(brute_force(after(game, action), seat) for action in game.legal())


@pytest.mark.parametrize("rules", ["two_player", "classic", "rubicon"])
@pytest.mark.parametrize("seed", range(4))
def test_endgame_costs_are_exact(rules, seed):
    game = played(["random"], seed, rules, lambda game: game.hand_size(game.to_move) == 4)
    seat, view = game.to_move, game.view(game.to_move)
    results = {action: brute_force(after(game, action), seat) for action in game.legal()}
    costs = {action: max(results.values()) - result for action, result in results.items()}
    assert analyse(view) == {action: (cost, cost, cost) for action, cost in costs.items()}
    for action, cost in costs.items():
        price = price_move(view, action)
        assert (price.cost, price.exact, costs[price.best]) == ((cost, cost, cost), True, 0)
        assert cost or price.best == action


@pytest.mark.parametrize("rules", PRESETS)
def test_costs_depend_on_the_view_and_the_seed_alone(rules):
    start = bz.Game(rules).stock_size
    for stock in (start // 2, 0):
        game = played(["heuristic"], 1, rules, lambda game, n=stock: game.stock_size <= n)
        seat = game.to_move
        costs = analyse(game.view(seat), worlds=2)
        assert costs == analyse(game.view(seat).sample(7).view(seat), worlds=2)
        assert sorted(costs) == sorted(game.legal())
        means = [cost.mean for cost in costs.values()]
        assert means == sorted(means) and means[0] == 0
        assert all(0 <= cost.low <= cost.mean <= cost.high for cost in costs.values())


def test_more_worlds_narrow_the_intervals():
    view = bz.Game(seed=2).view(bz.Game(seed=2).to_move)
    few, many = (analyse(view, worlds).values() for worlds in (8, 128))
    assert 2 * sum(one.high - one.mean for one in many) < sum(one.high - one.mean for one in few)


@CASES
def test_the_judge_is_right_in_the_suite(case):
    view = case.position.view()
    assert next(iter(analyse(view))) in case.best
    for action in view.legal:
        assert price_move(view, action, worlds=8).mistake == (action not in case.best), action


def test_the_judge_does_not_share_its_policy_s_blind_spot():
    rng, costs, singles = random.Random(0), [], []
    old = agents.load("pretrained:version=1")
    for _ in range(12):
        deck = [card for card in bz.Rules().deck if card not in ("QS", "JD", "9H")]
        plain = rng.sample([card for card in deck if card[1] != "H"], 3)
        for card in plain:
            deck.remove(card)
        hand = ["QS", "QS", "JD", "JD", *plain]
        view = Position(
            "two_player", hand, unseen=rng.sample(deck, 16), turn_up="9H", phase="declare"
        ).view()
        singles.append(old.choose(view) == "bezique")
        costs.append(analyse(view, policy=old)["bezique"].mean)
    assert np.mean(singles) > 0.5 and np.mean(costs) > 120


def test_a_policy_with_no_values_plays_deals_out():
    class LowestId(Policy):
        def predict(self, views):
            return np.tile(-np.arange(59.0), (len(views), 1))

    game = bz.Game(seed=0)
    assert len(analyse(game.view(game.to_move), 4, policy=LowestId())) == len(game.legal())


def test_bad_requests_are_refused():
    game = bz.Game(seed=0)
    view = game.view(game.to_move)
    for call, reason in [
        (lambda: analyse(game), "takes one seat's View"),
        (lambda: analyse(game.view(1 - game.to_move)), "no move to make"),
        (lambda: analyse(view, worlds=1), "worlds must be from 2"),
        (lambda: analyse(view, policy="greedy"), "needs a policy"),
        (lambda: price_move(view, "pass"), "pass is illegal"),
        (lambda: price_moves(Record.from_game(game), seats=[2]), "seat must be"),
        (lambda: review([]), "no games"),
        (lambda: review(Record.from_game(game), ["seat 3"]), "nobody in these games"),
        (lambda: review(map(Record.from_game, [game, bz.Game("mini")])), "analyse them apart"),
    ]:
        with pytest.raises(bz.BeziqueError, match=reason):
            call()


def test_a_record_s_moves_are_priced_as_their_views_are():
    game = played(["random"], 3, until=lambda game: game.stock_size == 10)
    game.play_or_fine("four_trump_tens")
    fined = len(Record.from_game(game).actions) - 1
    while not game.over:
        game.play(game.legal()[0])
    record = Record.from_game(game)
    turns = list(record.positions())
    moves = list(price_moves(record, [1], worlds=2))
    assert [move.index for move in moves] == [
        index
        for index, (game, _) in enumerate(turns)
        if game.to_move == 1 and len(game.legal()) > 1 and index != fined
    ]
    for move in moves[::6]:
        game, action = turns[move.index]
        alone = price_move(game.view(1), action, worlds=2)
        assert (move.action, move.best) == (action, alone.best)
        assert move.cost == pytest.approx(alone.cost, abs=0.01)
        assert (move.phase == "endgame", move.kind == "follow") == (move.exact, bool(game.trick))


@pytest.fixture(scope="module")
def games(tmp_path_factory):
    path, names = tmp_path_factory.mktemp("analysis") / "games.jsonl", ["random", "pretrained"]
    records = [Record.from_game(played(names, seed), ["[bold]ann", "bob"]) for seed in range(2)]
    bz.records.write(path, records)
    return str(path)


def test_the_command_adds_up_each_player_s_losses(games, capsys):
    assert main(["analyse", games, "--worlds", "6", "--jobs", "1", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    weak, strong = result["players"].values()
    sample = json.loads(POSITION.with_name("analysis_1.json").read_text())
    added = {"beliefs", "skipped_games", "finished_deals", "unfinished_deals"}
    assert result.keys() - sample.keys() == added and sample.keys() <= result.keys()
    assert result["moves"][0].keys() ^ sample["moves"][0].keys() == {"reason", "parts"}
    assert sample["players"]["greedy"].keys() == weak.keys()
    assert weak["given_up"]["mean"] > 100 + abs(strong["given_up"]["mean"])
    assert weak["mistakes"] > strong["mistakes"]
    costs = [move["cost"] for move in result["moves"] if move["player"] == "[bold]ann"]
    assert (weak["deals"], weak["moves"]) == (2, len(costs))
    for parts in ([weak["given_up"]], weak["by_phase"].values(), weak["by_kind"].values()):
        assert sum(part["mean"] for part in parts) == pytest.approx(sum(costs) / 2, abs=0.02)


def test_copies_and_deals_that_were_cut_short_change_no_figure(tmp_path, capsys):
    def record(seed, moves=None, names=("ann", "bob"), forfeit=False):
        game = played(["random"], seed, "midi", lambda game: len(game.log.actions) == moves)
        if forfeit:
            game.forfeit(0)
        return Record.from_game(game, names)

    whole = [record(0), record(1)]
    others = [record(0, 3), record(1), record(2, 0), record(3, 3, ("ann", "cy"))]
    due = review(whole, worlds=2)
    found = review([*others, record(4, 3, forfeit=True), *whole], worlds=2)
    assert due["players"]["ann"]["given_up"]["mean"] != 0
    for key in ("deals", "given_up", "by_phase", "by_kind"):
        assert found["players"]["ann"][key] == due["players"]["ann"][key]
    counts = [found[key] for key in ("games", "skipped_games", "unfinished_deals")]
    assert counts == [4, 3, 2] and found["players"]["cy"]["given_up"]["mean"] is None
    assert {move["game"] for move in found["moves"]} == {1, 3, 4, 5}  # as `replay` counts them

    bz.records.write(path := tmp_path / "games.jsonl", others)
    assert main(["analyse", str(path), "--worlds", "2", "--jobs", "1"]) == 0
    printed = capsys.readouterr().out
    assert "hold no move: 1." in printed and "not played to the end: 2." in printed


def test_a_match_that_was_left_counts_its_finished_deals_and_a_lone_deal_its_moves_so_far():
    def left(until):
        game = played(["random"], 0, "midi:target=5000", until, "match")
        return review(Record.from_game(game, ["ann", "bob"]), worlds=2)

    found = left(lambda game: game.deal_number == 2)
    assert (found["players"]["ann"]["deals"], found["unfinished_deals"]) == (2, 1)
    found = left(lambda game: len(game.log.actions) == 3)
    costs = [move["cost"] for move in found["moves"] if move["player"] == "ann"]
    assert costs and found["finished_deals"] == 0
    assert found["players"]["ann"]["given_up"]["mean"] == pytest.approx(sum(costs), abs=0.02)


def test_the_command_prints_names_as_they_are(games, capsys):
    assert main(["analyse", games, "--worlds", "2", "--jobs", "1", "--players", "[bold]ann"]) == 0
    out = capsys.readouterr().out
    assert "[bold]ann" in out and "bob" not in out and "Endgame" in out


def test_the_command_prices_a_position_and_asks_the_suite(capsys):
    assert main(["analyse", str(POSITION), "--json"]) == 0
    assert next(iter(json.loads(capsys.readouterr().out)["costs"])) in ("AC", "9H")
    assert main(["analyse", "--suite", "greedy"]) == 0
    assert "stop the sequence" not in (out := capsys.readouterr().out)
    assert "lead the sure winner: played 7D, not AC" in out


@pytest.mark.slow
def test_the_result_does_not_depend_on_the_jobs(games):
    records, steps = list(bz.records.read(games)), []
    alone = review(records, worlds=4, progress=lambda *step: steps.append(step))
    assert review(records, worlds=4, jobs=2) == alone
    assert steps == sorted(steps) and len(steps) > 2


@pytest.mark.slow
def test_summed_losses_put_the_bots_in_order():
    losses = []
    for name in ("random", "greedy", "heuristic", "pretrained"):
        games = [Record.from_game(played([name, "pretrained"], seed)) for seed in range(12)]
        losses.append(review(games, "seat 0", worlds=12)["players"]["seat 0"]["given_up"]["mean"])
    assert losses == sorted(losses, reverse=True)
