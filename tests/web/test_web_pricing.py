"""The review of a deal, which is priced while the deal is played."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from visitors import Visitor, commanded, saved_games, serving

from agents import analysis
from agents._app.play import review
from agents._app.web import pricing


def test_moves_are_priced_during_play_as_they_would_be_after_it(tmp_path):
    review.price.cache_clear()
    with serving(tmp_path, rules="mini:target=500", episode="match", seed=2, review=True) as link:
        ann = Visitor(link)
        ann.finish_deal(ann.finish_deal(ann.start()))
        deals = list(saved_games(tmp_path)[0].deals())[:2]
        due = [[move.to_dict() for move in analysis.price_moves(deal, [0])] for deal in deals]
        deadline = time.monotonic() + 60
        while review.price.cache_info().currsize < sum(map(len, due)):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        priced = review.price.cache_info().misses
        found = [ann.ask("/review", game=1, deal=number).json["mistakes"] for number in (1, 2)]
    assert review.price.cache_info().misses == priced == sum(map(len, due))
    assert any(found)
    for mistakes, prices in zip(found, due, strict=True):
        assert sorted((one["cost"][0], one["best"], one["reason"]) for one in mistakes) == sorted(
            (one["cost"], one["best"], one["reason"]) for one in prices if one["mistake"]
        )


def test_stopping_the_server_ends_a_review_with_no_error(tmp_path, monkeypatch, caplog):
    asked, stopped, stop = threading.Event(), threading.Event(), pricing.Pricer.stop

    def slowly(choice):
        asked.set()
        stopped.wait(60)
        return {"mistake": False}

    monkeypatch.setattr(pricing, "price", slowly)
    monkeypatch.setattr(pricing.Pricer, "work_ahead", lambda *_: None)
    monkeypatch.setattr(pricing.Pricer, "stop", lambda self: (stop(self), stopped.set()))
    with ThreadPoolExecutor(1) as pool, serving(tmp_path, rules="mini", review=True) as link:
        ann = Visitor(link)
        ann.finish_deal(ann.start())
        answer = pool.submit(ann.ask, "/review", game=1, deal=1)
        assert asked.wait(60)
    assert (answer.result().status, caplog.text) == (503, "")


@pytest.mark.slow
def test_ctrl_c_during_a_slow_move_and_pricing_prints_no_traceback(tmp_path):
    (tmp_path / "bot.py").write_text(
        "import pathlib, time, warnings, bezique_env as bz\n"
        "class Bot(bz.Agent):\n"
        "    def choose(self, view):\n"
        "        warnings.warn('I am rusty')\n"
        "        if view.stock_size < 30 and pathlib.Path(__file__).with_name('slow').exists():\n"
        "            pathlib.Path(__file__).with_name('thinking').touch()\n"
        "            time.sleep(6)\n"
        "        return view.legal[0]\n"
    )
    with ThreadPoolExecutor(1) as pool, open(tmp_path / "errors", "w") as errors:
        arguments = f"{tmp_path / 'bot.py'}:Bot", "--save", tmp_path / "games"
        with commanded(*arguments, stderr=errors) as (link, process):
            (tmp_path / "slow").touch()  # not before, or the bot's trial deal would be slow
            ann = Visitor(link)
            playing = pool.submit(ann.finish_deal, ann.start())
            while not (tmp_path / "thinking").exists() and not playing.done():
                time.sleep(0.05)
    printed = (tmp_path / "errors").read_text()
    assert (process.returncode, ann.answers[-1].status) == (0, 503)
    assert printed.startswith("warning: I am rusty\n") and "Traceback" not in printed
