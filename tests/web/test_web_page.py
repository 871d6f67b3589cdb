"""The table, in a real browser. Set BEZIQUE_SCREENSHOTS to a folder to get pictures of it."""

import os
from pathlib import Path

import pytest
from browsers import chromium
from visitors import saved_games, serving
from watched_games import MARKUP

SIZES = {"desktop": {"width": 1280, "height": 720}, "phone": {"width": 360, "height": 660}}
OUT_OF_SIGHT = """() => [...document.querySelectorAll("#felt .card, #felt button, .plate")]
    .map(node => node.getBoundingClientRect()).filter(box => box.width)
    .filter(box => box.left < 0 || box.right > innerWidth).length
    + [...document.querySelectorAll("#near .legal, #choices button")]
        .filter(node => node.getBoundingClientRect().bottom + scrollY > innerHeight).length
    + (document.documentElement.scrollWidth > innerWidth)"""


@pytest.fixture(scope="module")
def browser():
    yield from chromium()


@pytest.fixture
def visit(browser):
    """Opens tabs of one browser, and at the end checks that none failed or asked elsewhere."""
    context, errors, links, requests = browser.new_context(reduced_motion="reduce"), [], [], []
    context.set_default_timeout(120_000)
    context.add_init_script("if (location.protocol === 'http:') localStorage.pace ??= 0")
    context.on("weberror", lambda error: errors.append(error.error))
    context.on("console", lambda line: "Content Security" in line.text and errors.append(line.text))
    context.on("request", lambda request: requests.append(request.url))

    def open_tab(link, name=None, size="desktop"):
        links.append(link.partition("?")[0])
        page = context.new_page()
        page.set_viewport_size(SIZES[size])
        page.goto(link)
        if name:
            page.fill("#name", name)
            page.keyboard.press("Enter")
        page.wait_for_selector("[data-busy=false] .legal")
        return page

    yield open_tab
    context.close()
    assert errors == []
    assert [url for url in requests if not url.startswith((*links, "blob:"))] == []


def settle(page):
    page.wait_for_selector("[data-busy=false]")


def click_a_move(page):
    """On a card's corner, which is all that shows in a crowded hand."""
    page.locator("#choices [data-action], #near .legal").first.click(position={"x": 12, "y": 20})
    settle(page)


def hand_of(page):
    return sorted(page.eval_on_selector_all("#near .card", "all => all.map(c => c.dataset.card)"))


def photograph(page, name):
    if folder := os.environ.get("BEZIQUE_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"))


def own_moves(folder):
    [record] = saved_games(folder)
    return sum(game.to_move == 0 for game, _ in record.positions())


@pytest.mark.slow
@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize(
    ("rules", "seat"), [("two_player", 0), ("partnership", 3), ("six_pack", 1)]
)
def test_a_whole_deal_by_clicking(visit, tmp_path, rules, seat, size):
    with serving(tmp_path, "heuristic", rules, seat=seat, review=rules != "six_pack") as link:
        page, moves = visit(link, "Ann", size), 0
        while not page.locator("#onward").count():
            if moves % 8 == 0:
                game = saved_games(tmp_path)[0].replay()
                assert hand_of(page) == sorted(game.hand(seat))
            assert page.evaluate(OUT_OF_SIGHT) == 0
            if moves in (9, 19):
                photograph(page, f"{rules}-{size}-{moves}")
            if page.locator("#choices [data-action]").count() > 2:
                photograph(page, f"{rules}-{size}-declaring")
            click_a_move(page)
            moves += 1
        if rules != "six_pack":
            page.wait_for_selector("#slips li")
        assert page.evaluate(OUT_OF_SIGHT) == 0
        photograph(page, f"{rules}-{size}-end")
        [record] = saved_games(tmp_path)
        side = record.rules.side_of(seat)
        assert page.inner_text("#near .plate b") == str(record.result.scores[side])
        assert page.inner_text("#status").startswith("You won") == (record.result.winner == side)


def test_a_match_by_keyboard_with_a_hint_a_review_and_its_replay(visit, tmp_path):
    name = MARKUP[0]
    with serving(
        tmp_path, rules="mini:target=150", episode="match", seed=2, host="127.0.0.1"
    ) as link:
        page = visit(link, name)
        assert page.inner_text("#combinations tr:last-child td") == "40"
        page.keyboard.press("h")
        page.wait_for_selector("#near .better")
        page.keyboard.press("ArrowRight")
        while not page.locator("#onward").count():
            assert " of " in page.evaluate(
                "document.activeElement.ariaLabel ?? 'a choice of words'"
            )
            page.keyboard.press("Enter")
            settle(page)
        with page.context.expect_page() as opened:
            page.click("#summary a")
        opened.value.wait_for_selector("#mistakes h2")
        assert name in opened.value.inner_text("h1")
        assert [tab.locator("img").count() for tab in page.context.pages] == [0, 0]
        page.reload()
        page.click("#onward")
        page.wait_for_selector("[data-busy=false] .legal")
        [record] = saved_games(tmp_path)
        assert (len(record.decks), record.players[0]) == (2, name)
        assert hand_of(page) == sorted(record.replay().hand(0))


def test_a_double_click_a_second_tab_and_a_restart_play_nothing_twice(visit, tmp_path):
    with serving(tmp_path) as link:
        page, stale = visit(link, "Ann"), visit(link)
        page.locator("#near .legal").first.dblclick(delay=150)
        settle(page)
        assert own_moves(tmp_path) == 1
        click_a_move(stale)
        assert "moved on" in stale.inner_text("#refusal")
        assert (own_moves(tmp_path), hand_of(stale)) == (1, hand_of(page))
    page.locator("#choices [data-action], #near .legal").first.click()
    page.wait_for_selector("#refusal :text('out of reach'), #refusal:has-text('out of reach')")
    with serving(tmp_path, port=int(link.strip("/").rpartition(":")[2])):
        settle(page)
        assert (own_moves(tmp_path), page.inner_text("#refusal")) == (2, "")


def test_the_card_drawn_and_the_last_trick_stay_and_a_refusal_names_its_rule(visit, tmp_path):
    with serving(tmp_path, rules="two_player:packs=1,ranks=AT9,hand_size=5", seed=1) as link:
        page = visit(link, "Ann")
        before = hand_of(page)
        click_a_move(page)
        page.reload()
        settle(page)
        [drawn] = set(hand_of(page)) - set(before)
        assert page.get_attribute("#near .just-drawn", "data-card") == drawn
        assert page.get_by_role("group", name="last trick").get_by_role("img").count() == 2
        while not page.locator("#near .illegal").count():
            click_a_move(page)
        moves = own_moves(tmp_path)
        page.locator("#near .illegal").first.click(force=True)
        settle(page)
        assert "you must" in page.get_by_role("alert").inner_text()
        assert own_moves(tmp_path) == moves
