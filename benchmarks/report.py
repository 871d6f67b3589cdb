"""A run's results as Markdown and as a chart."""

from pathlib import Path
from statistics import median
from typing import Any

from agents.speed.sections import EVERY_PRESET
from benchmarks.measuring import AEC, COMPACT, HEURISTIC, ONE_THREAD, TWO_THREADS
from benchmarks.peers import HOLDEM, PEERS, PGX, PGX_BATCH

_MAIN = "two_player"


def ratio(rounds: dict[str, list[float]], ours: str, base: str) -> float:
    """Taken within each round, so that a slow spell of the machine cancels."""
    return median(a / b for a, b in zip(rounds[ours], rounds[base], strict=True))


def markdown(results: dict[str, Any]) -> str:
    rounds = results["rounds"]
    setting = {**results["machine"], **results["peers"]}
    lines = [", ".join(f"{key} {value}" for key, value in setting.items()), ""]
    lines += ["| One core | Decisions a second | Slowest to fastest round | Times Pgx |"]
    lines += ["|---|--:|--:|--:|"]
    for name in (COMPACT, *EVERY_PRESET, AEC, *PEERS):
        rates = rounds[name]
        spread, times = f"{min(rates):,.0f} to {max(rates):,.0f}", ratio(rounds, name, PGX)
        lines.append(f"| {_label(name)} | {median(rates):,.0f} | {spread} | {times:.3g} |")
    lines += [
        "",
        f"- AEC: {ratio(rounds, AEC, HOLDEM):.1f} times {HOLDEM}",
        f"- two threads: {ratio(rounds, TWO_THREADS, ONE_THREAD):.2f} times one",
        f"- heuristic against itself: {median(rounds[HEURISTIC]):,.0f} deals a second",
    ]
    for figure in results["start"] + results["memory"]:
        lines.append("- {name}: {value:,.1f} {unit}".format(**figure))
    return "\n".join(lines) + "\n"


def draw_chart(results: dict[str, Any], path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import EngFormatter

    rates = {name: median(results["rounds"][name]) for name in (_MAIN, COMPACT, AEC, *PEERS)}
    names = sorted(rates, key=rates.__getitem__)
    figure = Figure(figsize=(8, 3.4), dpi=120, layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(
        [_label(name) for name in names],
        [rates[name] for name in names],
        color=["#a3a9ad" if name in PEERS else "#1d6546" for name in names],
    )
    axes.bar_label(bars, [f"{float(f'{rates[name]:.3g}'):,.0f}" for name in names], padding=4)
    axes.margins(x=0.16)
    axes.xaxis.set_major_formatter(EngFormatter())
    axes.set_xlabel("decisions a second on one core; the peers play other games")
    axes.set_title(results["machine"]["processor"], loc="right", size=9, color="#666")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path)


def _label(name: str) -> str:
    if name in PEERS:
        return f"{name}, {PGX_BATCH} games" if name == PGX else name
    if name == AEC:
        return "Bezique AEC, one game"
    return f"Bezique {_MAIN}, compact" if name == COMPACT else f"Bezique {name}, planes"
