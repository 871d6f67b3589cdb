"""What the reports of tournaments and experiments say first, and whether they can be read."""

import base64
import re
import shlex
from itertools import product

import browsers
import pytest
from arena_bots import Cheats, Raises
from arena_helpers import rows_of
from browsers import chromium

import agents
from agents._app.cli import main
from agents.arena.result import answer

PREFIX = "runs/sweep_of_learning_rates/with_a_long_common_prefix_"
SIZES = [(360, 640), (390, 844), (1366, 768), (1920, 1080)]
RIGHT_EDGE = "node => node.getBoundingClientRect().right"


@pytest.mark.parametrize(
    ("players", "settings", "said"),
    [
        (
            ["random", "pretrained"],
            {},
            "pretrained is first by points per deal, and that is clear. It is ahead of random by +",
        ),
        (["greedy", "greedy"], {}, "greedy is first by points per deal, but it is not"),
        (
            ["random", "pretrained"],
            {"against": "greedy", "same_deals": True},
            "pretrained is first among the challengers by points per deal, and that is clear.",
        ),
        (["random"], {"against": "pretrained"}, "pretrained is first by points per deal, and that"),
    ],
)
def test_the_answer(players, settings, said):
    assert answer(agents.evaluate(players, "mini", 200, **settings).summary).startswith(said)


def test_long_names_are_shown_whole_in_every_table_chart_and_replay(tmp_path, page):
    names = [
        f"{kind}_selfplay_lr{rate}_entropy_annealed_width256_seed{seed}"
        for kind, rate, seed in product(("ppo", "dmc"), ("0003", "0030"), (1, 2))
    ]
    result = agents.evaluate(dict.fromkeys(names, "random"), "mini", 4, out=tmp_path)
    check_readable(page, tmp_path / "report.html")
    assert page.locator("#standings tbody th").all_inner_texts() == result.ranking
    svg = base64.b64decode(page.locator("img").first.get_attribute("src").partition(",")[2])
    assert "".join(result.ranking) in "".join(re.findall(r">([^<>\s]+)</text>", svg.decode()))
    assert "…" not in page.inner_text("body") and "±" in page.inner_text("#matrix td:has(small)")
    size = "node => parseFloat(getComputedStyle(node).fontSize)"
    assert page.locator("#matrix small").first.evaluate(size) >= 13
    for label in ("phone", "laptop"):
        page.set_viewport_size(browsers.SIZES[label])
        page.goto((tmp_path / "report.html").as_uri())
        browsers.photograph(page, f"report-{label}", whole=True)
        page.goto((tmp_path / "replay_widest_win.html").as_uri())
        page.click("#last")
        browsers.photograph(page, f"long-names-{label}")
        assert len({*page.locator(".plate bdi").all_inner_texts()} & {*names}) == 2
        assert page.locator("#last-trick small").all_inner_texts()[0].startswith("seat ")
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    out = tmp_path_factory.mktemp("a crowd")
    players = {f"{PREFIX}{n:02}": f"pretrained:temperature={n}" for n in range(11)}
    players |= {"raises": Raises, "cheats": Cheats}
    return out, agents.evaluate(
        players, "mini", 12, time_limit=None, sealed=False, out=out, records=True
    )


def test_a_forfeit_is_explained_linked_and_can_be_replayed(crowded, capsys, monkeypatch):
    out, result = crowded
    monkeypatch.chdir(out)
    report = (out / "report.html").read_text("utf-8")
    assert "counts as a loss by 1,000 points" in report
    command = re.search(r"<code>bezique (replay .*) 1</code>", report)[1].replace("&#39;", "'")
    for name in ("raises", "cheats"):
        file, number = re.search(
            rf'href="(.*)">First forfeit by {name}<.*\(game (\d+)\)', report
        ).groups()
        row = rows_of(out)[int(number) - 1]
        assert row[f"agent_{row['forfeit_seat']}"] == name and (out / file).exists()
        assert f"first in game {number}:" in repr(result).replace("\n", " ")
        assert main([*shlex.split(command.replace("&#34;", '"').replace("\\", "/")), number]) == 0
        assert name in capsys.readouterr().out


def test_a_cell_has_the_shade_of_what_it_prints(crowded):
    report = (crowded[0] / "report.html").read_text("utf-8")
    matrix = report[report.index('id="matrix"') :].partition("</table>")[0]
    cells = re.findall(r"background: rgb\((\d+) [^>]*>([-+][\d.]+)<", matrix)
    assert len(cells) > 10
    assert all((red == "0") == (float(points) > 0) for red, points in cells)


@pytest.fixture(scope="module")
def page():
    for browser in chromium():
        yield browser.new_page()


def check_readable(page, file):
    """At every size: nothing is cut off, and no chart is shrunk below 8 pixels a letter."""
    page.goto(file.as_uri())
    for width, height in SIZES:
        page.set_viewport_size({"width": width, "height": height})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        scales = page.evaluate("[...document.images].map(one => one.width / one.naturalWidth)")
        assert min(scales) * 13.3 >= 8  # the pixels of 10-point text
        cut = "[...document.querySelectorAll('th span')].filter(e => e.scrollWidth > e.clientWidth)"
        assert page.evaluate(f"{cut}.length") == 0
        assert page.locator("tbody td").first.evaluate(RIGHT_EDGE) <= width - 16  # the margin


def test_a_crowded_report_can_be_read(crowded, page):
    check_readable(page, crowded[0] / "report.html")
    assert " is first" in page.locator("p").first.inner_text()


def test_an_experiment_says_what_is_best_and_which_way_is_better(tmp_path, page):
    train = {"rules": "mini", "steps": 0, "threads": 1}
    arms = {f"{PREFIX}a": {"width": 8}, f"{PREFIX}b": {"init": "pretrained"}}
    evaluate = {"exploitability": True, "checkpoints": "last"}
    found = agents.experiment(
        None, tmp_path, seeds=3, train=train, arms=arms, evaluate=evaluate, quiet=True
    )
    said = f"{PREFIX}b has the lowest exploitability, and that is clear."
    check_readable(page, tmp_path / "report.html")
    assert page.locator("p").first.inner_text() == said
    svg = base64.b64decode(page.locator("img").first.get_attribute("src").partition(",")[2])
    # A phone shows the left half of the chart, and the legend must begin there.
    assert float(re.search(rf' x="([\d.]+)"[^>]*>{PREFIX}a<', svg.decode())[1]) < 50
    for text in (str(found), page.inner_text("body")):
        assert said in text and "Lower is better." in text and "Difference from the first" in text
