"""The replay page, in a real browser."""

import shutil

import pytest
from playwright.sync_api import sync_playwright
from watched_games import MARKUP, FavoursTheLast, recorded

from bezique_env import render
from bezique_env.render.story import frames_of

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("there is no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def visit(browser, tmp_path):
    page, errors, requests = browser.new_page(), [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: requests.append(request.url))
    path = tmp_path / "game.html"

    def open_page(record, **options):
        path.write_text(render.replay_page(record, **options), "utf-8")
        page.goto(path.as_uri())
        page.wait_for_selector(".place", timeout=10_000)
        return page

    yield open_page
    page.close()
    assert errors == []
    assert [url for url in requests if not url.startswith("blob:")] == [path.as_uri()]


def cards_at(page, seat):
    found = page.locator(f"#seat-{seat} [data-card]")
    return sorted(found.evaluate_all("nodes => nodes.map(node => node.dataset.card)"))


def test_keys_step_through_a_match(visit):
    record = recorded("partnership:target=400", episode="match")
    games = [game for game, _ in record.positions()]
    page = visit(record)
    for key in ["ArrowLeft", *["ArrowRight"] * 6, "ArrowLeft"]:
        page.keyboard.press(key)
    assert [cards_at(page, seat) for seat in range(4)] == [
        sorted(games[5].hand(seat)) for seat in range(4)
    ]
    page.keyboard.press("PageDown")
    second_deal = next(game for game in games if game.deal_number == 1)
    assert cards_at(page, 3) == sorted(second_deal.hand(3))
    page.keyboard.press("End")
    assert page.inner_text("#status").startswith(f"won by seat {record.result.winner} and")
    assert page.inner_text("#seat-3 .plate b") == str(record.result.scores[1])
    assert page.locator("#graph polyline").count() == 2


def test_a_seats_view_hides_cards_and_passes(visit):
    record = recorded()
    frames = frames_of(record, seat=1)
    assert len(frames) < len(frames_of(record))
    page = visit(record, seat=1, policy=FavoursTheLast())
    shown = page.evaluate(
        """count => Array.from({length: count}, () => {
            const seen = [
                [...document.querySelectorAll("#seat-0 [data-card]")].map(n => n.dataset.card),
                document.getElementById("told").textContent,
                document.querySelectorAll(".odds").length,
            ];
            document.getElementById("next").click();
            return seen;
        })""",
        len(frames),
    )
    for frame, (cards, told, odds) in zip(frames, shown, strict=True):
        assert sorted(cards) == sorted(frame.game.known(0))
        assert "seat 0 declared nothing" not in told
        assert odds == len(frame.game.view(1).legal)
    page.keyboard.press("Home")
    page.keyboard.press("v")
    assert cards_at(page, 0) == sorted(frames[0].game.hand(0))


def test_names_stay_text_beside_a_policys_opinion(visit):
    record = recorded("mini", MARKUP)
    page = visit(record, policy=FavoursTheLast())
    legal = next(record.positions())[0].legal()
    assert page.locator(".odds").first.inner_text().endswith(f"{0.7 + 0.3 / len(legal):.0%}")
    assert "+25 points" in page.inner_text("#opinion")
    assert page.inner_text("#opinion h2").endswith(FavoursTheLast.name)
    page.keyboard.press("End")
    assert page.inner_text("#seat-1 .plate span") == MARKUP[1].replace("\x1b", "?")
    assert MARKUP[0] in page.title()
    assert page.locator("img").count() == 0
    assert page.evaluate("window.hacked") is None
