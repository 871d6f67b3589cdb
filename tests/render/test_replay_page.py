"""The replay page, in a real browser."""

import tracemalloc

import pytest
from browsers import SIZES, chromium, cut_off, photograph
from playing import played
from watched_games import MARKUP, FavoursTheLast, frames_of, recorded

from bezique_env import BeziqueError, render
from bezique_env.records import Record


@pytest.fixture(scope="module")
def browser():
    yield from chromium()


@pytest.fixture
def visit(browser, tmp_path):
    page, errors, requests = browser.new_page(has_touch=True), [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: requests.append(request.url))
    path = tmp_path / "game.html"

    def open_page(record, **options):
        path.write_text(render.replay_page(record, **options), "utf-8")
        page.goto(path.as_uri())
        page.wait_for_selector(".place", timeout=60_000)
        return page

    yield open_page
    page.close()
    assert errors == []
    assert {url for url in requests if not url.startswith("blob:")} == {path.as_uri()}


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
    assert page.inner_text("#status").startswith(f"Won by seat {record.result.winner} and")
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
    assert page.inner_text("#seat-1 .plate bdi") == MARKUP[1].replace("\x1b", "?")
    assert MARKUP[0] in page.title()
    assert page.locator("img").count() == 0
    assert page.evaluate("window.hacked") is None


def price_of(record, index, mistake):
    game, action = list(record.positions())[index]
    best = next(other for other in game.legal() if other != action)
    figures = {"cost": 41.2, "low": 35.0, "high": 47.4, "mistake": mistake}
    return {"index": index, "seat": game.to_move, "action": action, "best": best, **figures}


def test_a_mistake_is_marked_with_the_better_move(visit):
    record = recorded("two_player:target=300", episode="match")
    index = max(  # in a later deal, where frames and moves are numbered apart
        index
        for index, (game, action) in enumerate(record.positions())
        if game.phase == "play" and game.stock_size
    )
    assert index > 70
    price = price_of(record, index, True)
    page = visit(record, prices=[price_of(record, 0, False), price])
    assert page.locator("#mistakes button").count() == 1
    page.keyboard.press("m")
    held = f"#seat-{price['seat']}"
    assert page.get_attribute(f"{held} .mistaken", "data-card") == price["action"]
    assert page.get_attribute(f"{held} .better", "data-card") == price["best"]
    assert "gives up 41 ± 6 points" in " ".join(page.inner_text("#verdict").split())
    page.select_option("#seat", str(1 - price["seat"]))  # the better card is a hidden one
    assert page.inner_text("#verdict") == ""
    assert page.locator("#mistakes button, .better").count() == 0


def all_mistakes(record):
    """Every third choice, and every `pass` among them, as a mistake."""
    return [
        {**price_of(record, index, True), "cost": 10.0 + index % 17, "reason": f"<b>No. {index}."}
        for index, (game, action) in enumerate(record.positions())
        if len(game.legal()) > 1 and (index % 3 == 0 or action == "pass")
    ]


def position(page):
    return int(page.input_value("#slider"))


def test_every_mistake_can_be_reached_by_touch(visit):
    record = recorded()
    prices = all_mistakes(record)
    page = visit(record, prices=prices)
    page.set_viewport_size(SIZES["phone"])
    assert page.locator("#mistakes button").count() == len(prices) > 15
    page.tap("#next-mistake")
    assert position(page) == prices[1]["index"]
    assert page.inner_text("#verdict").endswith(prices[1]["reason"])
    assert cut_off(page, "#next-mistake, #verdict, .chosen") == []
    listed = page.inner_text(f"#mistakes button[value='{prices[1]['index']}']")
    assert listed.startswith(f"Move {prices[1]['index'] + 1}:") and prices[1]["reason"] in listed
    photograph(page, "next-mistake-phone")
    page.tap("#run")
    page.tap(f"#mistakes button[value='{prices[-1]['index']}']")
    assert (position(page), page.inner_text("#run")) == (prices[-1]["index"], "Play")
    assert cut_off(page, "#verdict, .chosen") == []
    dot = page.locator("#graph circle").last
    page.tap("#first")
    dot.scroll_into_view_if_needed()
    box = dot.bounding_box()
    page.touchscreen.tap(box["x"] + box["width"] + 6, box["y"])
    assert position(page) == prices[-1]["index"]


def test_a_reload_and_a_round_of_views_keep_the_position(visit):
    record = recorded()
    index = record.actions.index("pass")
    page = visit(record, prices=[price_of(record, index, True)])
    page.keyboard.press("m")
    for _ in range(3):
        page.keyboard.press("v")
    assert position(page) == index and "“Declare nothing” gives up" in page.inner_text("#verdict")
    page.keyboard.press("v")
    before = position(page), page.input_value("#seat")
    page.reload()
    page.wait_for_selector(".place")
    assert (position(page), page.input_value("#seat")) == before


def test_nothing_is_cut_off_at_any_size(visit):
    record = Record.from_game(played("two_player", 5, episode="deal"), ["heuristic"] * 2)
    page = visit(record, policy=FavoursTheLast(), prices=all_mistakes(record))
    late = max(
        price["index"]
        for price in all_mistakes(record)
        if price["seat"] == 1 and price["index"] < 55 and len(price["action"]) == 2
    )
    page.fill("#slider", str(late))
    for name, size in SIZES.items():
        page.set_viewport_size(size)
        photograph(page, f"replay-{name}")
        assert cut_off(page, "h1, #title, .plate, .plate > bdi, .declared, #verdict") == []
        plate, card = (
            page.locator(f"#seat-1 {one}").bounding_box() for one in (".plate", ".chosen")
        )
        assert card["y"] - 4 >= plate["y"] + plate["height"]
        if "phone" not in name:
            assert cut_off(page, "#opinion, #graph") == []
    assert page.locator("#seat option").all_inner_texts()[1] == "heuristic (0)’s view"


def test_another_games_prices_are_refused():
    with pytest.raises(BeziqueError, match="of another game: move 1 is not"):
        render.replay_page(recorded(seed=2), prices=[price_of(recorded(), 0, True)])


def test_a_longer_game_costs_only_a_few_bytes_more_for_each_move():
    short, long = (recorded(f"mini:target={target}", episode="match") for target in (200, 2000))
    render.replay_page(short)
    peaks = []
    for record in (short, long):
        tracemalloc.start()
        render.replay_page(record)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    moves = len(long.actions) - len(short.actions)
    assert moves > 300
    assert peaks[1] - peaks[0] < 1000 * moves  # less than a kept frame would take
