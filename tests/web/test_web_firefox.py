"""The main path of the table, in Firefox."""

import base64
import os
from pathlib import Path

import pytest
from firefox import firefox
from visitors import saved_games, serving

MOVE = "[data-busy=false] :is(#choices [data-action], #near .legal)"
ENTER = "\ue007"


def hand_of(browser):
    browser.wait_for("[data-busy=false] #near .card")
    cards = "[...document.querySelectorAll('#near .card')].map(card => card.dataset.card)"
    return sorted(browser.evaluate(cards))


def photograph(browser, name):
    if folder := os.environ.get("BEZIQUE_SCREENSHOTS"):
        picture = browser.send("TakeScreenshot", full=False)
        Path(folder, f"firefox-{name}.png").write_bytes(base64.b64decode(picture))


@pytest.mark.slow
def test_sit_down_play_go_back_switch_tabs_and_read_the_review(tmp_path):
    games = tmp_path / "games"

    def due():
        return sorted(saved_games(games)[0].replay().hand(0))

    terms = {"rules": "mini:target=500", "episode": "match", "review": True}
    with firefox(tmp_path / "profile") as browser, serving(games, **terms) as link:
        browser.send("Navigate", url=link)
        browser.type("[data-busy=false] #name", f"Ann{ENTER}")
        browser.click(MOVE)
        assert hand_of(browser) == due()
        photograph(browser, "table")
        browser.send("Navigate", url="about:blank")
        browser.send("Back")
        assert hand_of(browser) == due()

        first, before = browser.send("GetWindowHandle"), due()
        browser.send("SwitchToWindow", handle=browser.send("NewWindow", type="tab")["handle"])
        browser.send("Navigate", url=link)
        browser.click(MOVE)
        assert hand_of(browser) == due() != before
        told = browser.evaluate("document.getElementById('told').textContent")
        browser.send("SwitchToWindow", handle=first)
        assert hand_of(browser) == due()
        assert browser.evaluate("document.getElementById('told').textContent") == told

        while not browser.evaluate("document.getElementById('onward')"):
            browser.click(MOVE)
            browser.wait_for("[data-busy=false]")
        assert " gave up " in browser.text("#slips li")
        photograph(browser, "review")
        scores = next(saved_games(games)[0].deals()).result.scores
        assert browser.text("#points tfoot tr").split()[-2:] == list(map(str, scores))
        replay = browser.evaluate("document.querySelector('#summary a').href")
        browser.type("#onward", ENTER)
        assert hand_of(browser) == due()
        browser.send("Navigate", url=replay)
        browser.click("#mistakes button")
        assert browser.text("#verdict").startswith("A mistake")
        photograph(browser, "replay")
