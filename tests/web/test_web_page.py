"""The table, in a real browser."""

import re

import pytest
from browsers import SIZES, chromium, cut_off, photograph
from playwright.sync_api import expect
from visitors import saved_games, serving
from watched_games import MARKUP

import bezique_env as bz
from agents._app.play.review import review
from agents._app.web import answers, lobby
from agents.analysis import Price

REASON = "It breaks up a sequence (424 points)."
NEWS_IS_WHOLE = """() => {
    const log = document.getElementById("told");
    const [box, news] = [log, log.lastChild].map(node => node.getBoundingClientRect());
    return news.top > box.top - 1 && news.bottom < box.bottom + 1 && news.top >= 0;
}"""
FOCUS_SHOWS = """() => document.activeElement !== document.body
    && getComputedStyle(document.activeElement).outlineStyle !== "none"
    && document.activeElement.getBoundingClientRect().width > 0"""
OUT_OF_SIGHT = """() => [...document.querySelectorAll("#felt .card, #felt button, .plate")]
    .map(node => node.getBoundingClientRect()).filter(box => box.width)
    .filter(box => box.left < 0 || box.right > innerWidth).length
    + [...document.querySelectorAll("#near .legal, #choices button")]
        .filter(node => node.getBoundingClientRect().bottom > innerHeight + 1).length
    + (document.documentElement.scrollWidth > innerWidth)"""


@pytest.fixture(scope="module")
def browser():
    yield from chromium()


@pytest.fixture
def visit(browser):
    """Opens tabs of one browser, and at the end checks that none failed or asked elsewhere."""
    context = browser.new_context(reduced_motion="reduce", has_touch=True)
    errors, links, requests = [], [], []
    context.set_default_timeout(60_000)
    context.add_init_script("if (location.protocol === 'http:') localStorage.pace ??= 0")
    context.on("weberror", lambda error: errors.append(error.error))
    context.on("console", lambda line: "Content Security" in line.text and errors.append(line.text))
    context.on("request", lambda request: requests.append(request.url))

    def open_tab(link, name=None, size="laptop"):
        links.append(link.partition("?")[0])
        page = context.new_page()
        page.set_viewport_size(SIZES[size])
        page.goto(link)
        if name:
            page.wait_for_selector("[data-busy=false] #name")
            photograph(page, f"welcome-{size}")
            page.fill("#name", name)
            page.keyboard.press("Enter")
        page.wait_for_selector("[data-busy=false] :is(.legal, #onward)")
        return page

    yield open_tab
    context.close()
    assert errors == []
    assert [url for url in requests if not url.startswith((*links, "blob:"))] == []


def settle(page):
    page.wait_for_selector("[data-busy=false]")


def click_a_move(page, by="click"):
    """On a card's corner, which is all that shows in a crowded hand."""
    move = page.locator("#choices [data-action], #near .legal").first
    getattr(move, by)(position={"x": 12, "y": 20})
    settle(page)


def finish_deal(page, by="click"):
    while not page.locator("#onward").count():
        click_a_move(page, by)


def sit_down(page, name):
    page.fill("#name", name)
    page.keyboard.press("Enter")
    page.wait_for_selector("[data-busy=false] .legal")


def points_row(page, label):
    return list(
        map(int, page.locator("#points tr", has_text=label).locator("td").all_inner_texts())
    )


def hand_of(page):
    return sorted(page.eval_on_selector_all("#near .card", "all => all.map(c => c.dataset.card)"))


def own_moves(folder):
    [record] = saved_games(folder)
    return sum(game.to_move == 0 for game, _ in record.positions())


@pytest.mark.slow
@pytest.mark.parametrize("size", ["phone", "laptop"])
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
            assert page.evaluate(NEWS_IS_WHOLE) and cut_off(page, "#near .hand") == []
            if rules == "two_player":
                assert cut_off(page, ".declared, .plate") == []
            if moves in (9, 19):
                photograph(page, f"{rules}-{size}-{moves}")
            if page.locator("#choices [data-action]").count() > 2:
                photograph(page, f"{rules}-{size}-declaring")
            click_a_move(page, "tap" if "phone" in size else "click")
            moves += 1
        if rules != "six_pack":
            page.wait_for_selector("#summary a")
            worst = review(*saved_games(tmp_path), seat).mistakes[:5]
            assert page.locator("#slips > li").count() == len(worst)
            face_up = [card for one in worst for card in one.view.face_up(seat)]
            assert page.locator("#slips .face-up").count() == len(face_up)
            assert face_up or rules != "two_player"
        assert page.evaluate(OUT_OF_SIGHT) == 0
        photograph(page, f"{rules}-{size}-end")
        [record] = saved_games(tmp_path)
        side = record.rules.side_of(seat)
        scores = record.result.scores
        assert points_row(page, "This deal") == [scores[side], scores[1 - side]]
        assert cut_off(page, "#points, #onward") == []
        assert page.inner_text("#status").startswith("You won") == (record.result.winner == side)


def test_a_match_by_keyboard_with_a_hint_a_review_and_its_replay(visit, tmp_path):
    name = MARKUP[0]
    terms = {"rules": "mini:target=150", "episode": "match", "seed": 2, "review": True}
    with serving(tmp_path, **terms, host="127.0.0.1") as link:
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
            assert page.evaluate(FOCUS_SHOWS)
            settle(page)
            assert page.evaluate(FOCUS_SHOWS)
        page.keyboard.press("Enter")  # one too many
        settle(page)
        assert page.is_visible("#points") and page.is_visible("#review")
        with page.context.expect_page() as opened:
            page.click("#summary a")
        opened.value.wait_for_selector("#mistakes h2")
        assert name in opened.value.inner_text("h1")
        assert [tab.locator("img").count() for tab in page.context.pages] == [0, 0]
        page.reload()
        settle(page)
        page.keyboard.press("ArrowRight")
        page.keyboard.press("Enter")
        page.wait_for_selector("[data-busy=false] .legal")
        page.reload()
        settle(page)
        assert page.inner_text("#title") == "Mini game, deal 2 of a match to 150"
        [record] = saved_games(tmp_path)
        assert (len(record.decks), record.players[0]) == (2, name)
        assert hand_of(page) == sorted(record.replay().hand(0))
        finish_deal(page)
        [record] = saved_games(tmp_path)
        first, second, *_ = (deal.result.scores for deal in record.deals())
        assert points_row(page, "This deal") == list(second)
        assert points_row(page, "Match so far") == [first[0] + second[0], first[1] + second[1]]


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


def test_a_phone_by_touch_with_the_rules_the_log_and_the_review(visit, tmp_path):
    with serving(tmp_path, rules="mini", review=True) as link:
        page = visit(link, "Ann", "phone")
        page.tap("#rules")
        assert page.is_visible("#how") and cut_off(page, "#how h3:first-child, #close") == []
        photograph(page, "rules-phone")
        page.tap("#close")
        click_a_move(page, "tap")
        click_a_move(page, "tap")
        told = page.text_content("#told")
        page.reload()
        settle(page)
        assert page.text_content("#told") == told and " dealt" in told
        finish_deal(page, "tap")
        assert "bonus for the last trick (+10)" in page.inner_text("#told p:last-child")
        assert page.evaluate(NEWS_IS_WHOLE) and cut_off(page, "#points, #onward") == []
        page.wait_for_selector("#slips li")
        assert " point" in page.locator("#slips .reason").first.inner_text()
        assert "estimates" in page.inner_text("#review") and "±" in page.inner_text("#about-costs")


def test_a_tab_never_plays_for_a_visitor_whom_it_is_not_showing(visit, tmp_path):
    with serving(tmp_path, rules="mini") as link:
        ann = visit(link, "Ann")
        finish_deal(ann)
        ann.evaluate("document.onvisibilitychange = null")  # as in two windows, side by side
        bob = visit(link)
        bob.click("#leave")
        sit_down(bob, "Bob")
        finish_deal(bob)
        ann.click("#onward")
        settle(ann)
        assert "changed in another tab" in ann.inner_text("#refusal")
        assert ann.locator("#waiting button").all_inner_texts() == ["Go on as Ann", "Go on as Bob"]
    assert sorted(record.players[0] for record in saved_games(tmp_path)) == ["Ann", "Bob"]


def players_of(folder):
    return sorted((one.players[0], len(one.actions) > 1) for one in saved_games(folder))


def test_two_welcome_forms_seat_two_people(visit, tmp_path):
    with serving(tmp_path) as link:
        carol = visit(link, "Carol")
        carol.on("dialog", lambda dialog: dialog.accept())
        carol.click("#leave")
        carol.wait_for_selector("[data-busy=false] #name")
        dave = carol.context.new_page()
        dave.goto(link)
        dave.wait_for_selector("[data-busy=false] #name")
        sit_down(carol, "Carla")
        sit_down(dave, "Dave")
        click_a_move(dave)
        assert dave.inner_text("#who").startswith("Dave")
        click_a_move(carol)
        carol.get_by_role("button", name="Go on as Carla").click()
        carol.wait_for_selector("[data-busy=false] .legal")
        assert carol.inner_text("#who").startswith("Carla")
    assert players_of(tmp_path) == [("Carla", False), ("Carol", False), ("Dave", True)]


def test_a_restart_never_gives_a_tab_the_game_of_an_earlier_person(visit, tmp_path):
    with serving(tmp_path, "heuristic") as link:
        click_a_move(page := visit(link, "Ann"))
    port = int(link.strip("/").rpartition(":")[2])
    with serving(tmp_path, "greedy", port=port):
        page.reload()
        page.wait_for_selector("[data-busy=false] #name")
        sit_down(page, "Ben")
    before = [one.actions for one in saved_games(tmp_path)]
    with serving(tmp_path, "heuristic", port=port):
        click_a_move(page)
        assert page.is_visible("#welcome") and page.inner_text("#waiting") == "Go on as Ann"
    assert [one.actions for one in saved_games(tmp_path)] == before


def test_changing_player_waits_for_the_cards_and_warns_only_within_a_deal(visit, tmp_path):
    with serving(tmp_path, rules="mini:target=150", episode="match") as link:
        page, warnings = visit(link, "Ann"), []
        page.on("dialog", lambda dialog: (warnings.append(dialog.message), dialog.accept()))
        finish_deal(page)
        page.click("#leave")
        sit_down(page, "Bob")
        assert not warnings
        page.select_option("#pace", "0.5")
        page.locator("#near .legal").first.click()
        page.locator("[data-busy=true] #leave").click()
        page.wait_for_selector("[data-busy=false] #name")
        assert len(warnings) == 1


def test_leaving_a_deal_is_warned_of_and_can_be_undone(visit, tmp_path):
    with serving(tmp_path, rules="mini") as link:
        page, warnings = visit(link, "Ann"), []
        click_a_move(page)
        hand = hand_of(page)
        page.on("dialog", lambda dialog: (warnings.append(dialog.message), dialog.accept()))
        page.click("#leave")
        page.get_by_role("button", name="Go on as Ann").click()
        page.wait_for_selector("[data-busy=false] .legal")
        assert (hand_of(page), own_moves(tmp_path)) == (hand, 1)
        assert "count as abandoned" in warnings[0]


def test_changing_player_at_one_port_leaves_the_table_at_another_alone(visit, tmp_path):
    name = "علی\u200cرضا"
    with serving(tmp_path / "a", rules="mini") as here, serving(tmp_path / "b") as there:
        staying, leaving = visit(here, name), visit(there, "Ann")
        leaving.on("dialog", lambda dialog: dialog.accept())
        leaving.click("#leave")
        sit_down(leaving, "Bob")
        click_a_move(staying)
        assert staying.inner_text("#refusal") == ""
        assert (staying.text_content("#who bdi"), own_moves(tmp_path / "a")) == (name, 1)


def test_a_restart_with_another_episode_is_explained_and_the_game_goes_on(visit, tmp_path):
    with serving(tmp_path, rules="mini:target=99") as link:
        hand = hand_of(visit(link, "Ann"))
    with serving(tmp_path, rules="mini:target=99", episode="match") as link:
        page = visit(link)
        assert "began as a single deal" in page.inner_text("#advice") and hand_of(page) == hand
        finish_deal(page)
        page.click("#onward")
        page.wait_for_selector("[data-busy=false] .legal")
        assert page.inner_text("#title") == "Mini game, deal 1 of a match to 99"


def test_a_finger_scrolls_the_log_back_to_the_first_trick(visit, tmp_path):
    with serving(tmp_path) as link:
        page = visit(link, "Ann", "phone")
        # A quick second tap is ignored as a double click, so count the moves that were made.
        while page.locator("#told p").count() < 9:
            click_a_move(page, "tap")
        log, screen = page.locator("#told"), page.context.new_cdp_session(page)
        assert log.evaluate("node => node.scrollTop") > 0
        box = log.bounding_box()
        for kind, down in [("touchStart", 0), *(("touchMove", y) for y in range(20, 320, 20))]:
            finger = {"x": box["x"] + box["width"] / 2, "y": box["y"] + 10 + down}
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [finger]})
        screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        expect(log).to_have_js_property("scrollTop", 0, timeout=60_000)


def dealing(monkeypatch, rules, hand, others):
    """Have seat 0 dealt a hand, and the lead."""
    rest = list(bz.Rules.preset(rules).deck)
    for card in (top := f"{hand} {others}".split()):
        rest.remove(card)
    game = bz.Game(rules, episode="deal", deck=top + rest, dealer=1)
    monkeypatch.setattr(lobby, "Game", lambda *_, **__: game)


def hinting(monkeypatch, cost, order=1):
    def hint(sitting):
        legal = sitting.view.legal[::order]
        return [Price(one, legal[0], cost, False, False, reason=REASON) for one in legal]

    monkeypatch.setattr(answers.Sitting, "hint", hint)


def test_many_choices_and_their_hints_fit_a_small_phone(visit, tmp_path, monkeypatch):
    hand = "AH KS QS KH QH KD QD KC QC JD AS AD"
    dealing(monkeypatch, "six_pack", hand, "7C 7C 7C 7C 7C 7C 8C 8C 8C 8C 8C JC")
    hinting(monkeypatch, [1424.0] * 3, order=-1)
    with serving(tmp_path, rules="six_pack") as link:
        page = visit(link, "Ann", "phone")
        page.tap("#near [data-card=AH]")
        settle(page)
        assert page.locator("#choices button").count() == 8
        for size in reversed(SIZES):
            page.set_viewport_size(SIZES[size])
            page.reload()
            settle(page)
            photograph(page, f"choices-{size}")
            assert cut_off(page, "#near .card, #choices button, .plate") == []
            assert page.evaluate("scrollY") == 0 and page.evaluate(NEWS_IS_WHOLE)
        page.tap("#hint")
        page.wait_for_selector(".price")
        photograph(page, "choices-hint-phone")
        assert page.inner_text("#advice").startswith("Best is “Declare nothing”.")
        assert cut_off(page, "#near .card, #choices button") == []


def test_no_hints_badge_is_covered_on_a_small_phone(visit, tmp_path, monkeypatch):
    hinting(monkeypatch, (424.0, 400.0, 448.0))
    with serving(tmp_path) as link:
        page = visit(link, "Ann", "phone")
        page.tap("#hint")
        page.wait_for_selector(".price")
        photograph(page, "hint-phone")
        covered = """all => all.filter(node => {
            const { left, right, top, height } = node.getBoundingClientRect();
            node.style.pointerEvents = "auto";
            const isOnTop = x => document.elementFromPoint(x, top + height / 2) === node;
            return !isOnTop(left + 2) || !isOnTop(right - 2);
        }).length"""
        assert page.locator(".price").count() == 8
        assert page.eval_on_selector_all(".price", covered) == 0
        assert "A badge is the points" in page.inner_text("#advice")
        assert page.inner_text("#advice .reason") == REASON
        assert "left out of a study" in page.inner_text("#advice")


@pytest.mark.parametrize(("cost", "verb"), [((0, 0, 0), "is"), ((2, 0, 5), "may be")])
def test_a_hint_names_a_move_that_is_as_good(visit, tmp_path, monkeypatch, cost, verb):
    hinting(monkeypatch, cost)
    with serving(tmp_path) as link:
        page = visit(link, "Ann")
        page.click("#hint")
        page.wait_for_selector(".price")
        assert re.match(rf"Best is [^.]+, but [^.]+ {verb} as good\.", page.text_content("#advice"))
