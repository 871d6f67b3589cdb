"""A run's results as Markdown and as a chart."""

import re
from pathlib import Path
from statistics import median
from typing import Any

from agents._app.speed.sections import EVERY_PRESET
from benchmarks.measuring import (
    AEC,
    COMPACT,
    GYMNASIUM,
    HEURISTIC,
    ONE_THREAD,
    TWO_THREADS,
    VECTOR,
    VECTOR_GAMES,
)
from benchmarks.paths import PATHS, SPIEL_MOVE
from benchmarks.peers import GIN_RUMMY, HOLDEM, JAX, MAHJONG, PEERS, PGX, PGX_BATCH
from bezique_env import BeziqueError
from bezique_env.files import write_atomically

_MAIN = "two_player"
_SUMMARY_HEAD = "| One core, unless stated | Measured |\n|---|---|\n"
_ENVIRONMENTS = {
    JAX: "Bezique under JAX, planes",
    VECTOR: f"Bezique gym.make_vec, {VECTOR_GAMES} games",
    AEC: "Bezique AEC, one game",
    GYMNASIUM: "Bezique gym.make, one game",
}


def ratio(rounds: dict[str, list[float]], ours: str, base: str) -> float:
    """Taken within each round, so that a slow spell of the machine cancels."""
    return median(a / b for a, b in zip(rounds[ours], rounds[base], strict=True))


def markdown(results: dict[str, Any]) -> str:
    rounds = results["rounds"]
    setting = {**results["machine"], **results["peers"]}
    lines = [", ".join(f"{key} {value}" for key, value in setting.items()), ""]
    lines += ["| One core | Decisions per second | Slowest to fastest round | Times Pgx |"]
    lines += ["|---|--:|--:|--:|"]
    for name in (COMPACT, *EVERY_PRESET, *_ENVIRONMENTS, *PEERS):
        rates = rounds[name]
        spread, times = f"{min(rates):,.0f} to {max(rates):,.0f}", ratio(rounds, name, PGX)
        lines.append(f"| {_label(name)} | {median(rates):,.0f} | {spread} | {times:.3g} |")
    lines += [
        "",
        f"- AEC: {ratio(rounds, AEC, HOLDEM):.1f} times {HOLDEM}",
        f"- two threads: {ratio(rounds, TWO_THREADS, ONE_THREAD):.2f} times one",
        f"- heuristic against itself: {median(rounds[HEURISTIC]):,.0f} deals per second",
    ]
    lines += [f"- {name}: {measured}" for name, measured in _paths(rounds).items()]
    for figure in results["start"] + results["memory"]:
        lines.append("- {name}: {value:,.1f} {unit}".format(**figure))
    return "\n".join(lines) + "\n"


def _paths(rounds: dict[str, list[float]]) -> dict[str, str]:
    times = {name: f"{float(f'{1e6 / median(rounds[name]):.2g}'):g} µs" for name in PATHS}
    times[SPIEL_MOVE] += f"; {ratio(rounds, SPIEL_MOVE, GIN_RUMMY):.1f} times its gin rummy's speed"
    return times


def summary(results: dict[str, Any]) -> str:
    """The table of speed on the page of results."""
    rounds = results["rounds"]
    figures = {one["name"]: one["value"] for one in results["start"] + results["memory"]}
    counts = results["budget"]["game_counts"]
    others = sorted((ratio(rounds, name, PGX), name) for name in EVERY_PRESET if name != _MAIN)

    def rate(name: str) -> str:
        return _rounded(median(rounds[name]))

    def by_count(what: str) -> str:
        return ", ".join(f"{figures[f'{what}, {count:,} games']:,.0f}" for count in counts)

    sizes = ", ".join(f"{count:,}" for count in counts)
    rows = {
        "`Batch`, `two_player`, `planes`": (
            f"{rate(_MAIN)} decisions per second; {ratio(rounds, _MAIN, PGX):.1f} times Pgx"
        ),
        "The same with `compact`, the encoding that the trainer learns from": (
            f"{rate(COMPACT)}; {ratio(rounds, COMPACT, PGX):.2f} times Pgx"
        ),
        "`planes` in the other presets": (
            "from {:.1f} times Pgx (`{}`) to {:.1f} (`{}`)".format(*others[0], *others[-1])
        ),
        "`BeziqueJaxEnv` with `planes`, in a jitted `scan`": (
            f"{rate(JAX)}; {ratio(rounds, JAX, PGX):.1f} times Pgx's Leduc hold'em, and "
            f"{ratio(rounds, JAX, MAHJONG):.0f} times its Sparrow Mahjong"
        ),
        f"Two threads, {results['budget']['large_batch']:,} games": (
            f"{ratio(rounds, TWO_THREADS, ONE_THREAD):.1f} times one thread"
        ),
        "`gym.make`, against `heuristic`": f"{rate(GYMNASIUM)} of the learner's steps per second",
        f"`gym.make_vec`, the same with {VECTOR_GAMES} games": rate(VECTOR),
        "AEC environment, one game": (
            f"{rate(AEC)} decisions per second; "
            f"{ratio(rounds, AEC, HOLDEM):.0f} times `texas_holdem`"
        ),
        "`heuristic` against itself": f"{rate(HEURISTIC)} deals per second",
        **_paths(rounds),
        "First use, compiling; a later start": (
            f"{figures['first use, compiling']:.0f} s; {figures['later start']:.1f} s"
        ),
        f"Memory, with outputs, at {sizes} games": (
            f"{by_count('memory')} bytes per game, of which the state is {figures['state']:,}"
        ),
        "Time at the same sizes": f"{by_count('time')} ns per decision",
    }
    lines = [f"| {name} | {measured} |\n" for name, measured in rows.items()]
    return "".join([_SUMMARY_HEAD, *lines])


def refresh_page(results: dict[str, Any], page: Path) -> None:
    """Replace the table and the picture of speed on the page of results."""
    table = re.compile(re.escape(_SUMMARY_HEAD) + r"(?:\|.*\n)+")
    text, found = table.subn(lambda _: summary(results), page.read_text(encoding="utf-8"))
    if found != 1:
        raise BeziqueError(f"{page} has no table of results to replace")
    write_atomically(page, text.encode())
    draw_chart(results, page.parent / "images" / "speed.png")


def draw_chart(results: dict[str, Any], path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import EngFormatter

    shown = _MAIN, COMPACT, *_ENVIRONMENTS, *PEERS
    rates = {name: median(results["rounds"][name]) for name in shown}
    names = sorted(rates, key=rates.__getitem__)
    figure = Figure(figsize=(8, 4.6), dpi=120, layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(
        [_label(name) for name in names],
        [rates[name] for name in names],
        color=["#a3a9ad" if name in PEERS else "#1d6546" for name in names],
    )
    axes.bar_label(bars, [_rounded(rates[name]) for name in names], padding=4)
    axes.margins(x=0.2)
    axes.xaxis.set_major_formatter(EngFormatter())
    axes.set_xlabel("decisions per second on one core; the peers play other games")
    axes.set_title(results["machine"]["processor"], loc="right", size=9, color="#666")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path)


def _rounded(rate: float) -> str:
    return f"{float(f'{rate:.3g}'):,.0f}"


def _label(name: str) -> str:
    if name in PEERS:
        return f"{name}, {PGX_BATCH} games" if name == PGX else name
    if name in _ENVIRONMENTS:
        return _ENVIRONMENTS[name]
    return f"Bezique {_MAIN}, compact" if name == COMPACT else f"Bezique {name}, planes"
