"""How a run is doing: results against the bots, a progress bar, and the learning curves."""

import io
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, TaskProgressColumn, TimeRemainingColumn
from rich.progress import Progress as Bar

import bezique_env as bz
from agents._support.reports.pacing import Pace
from agents.arena.duel import duel
from agents.loading import load
from agents.training.learner import Learner
from agents.training.run_folder import Progress
from bezique_env.files import write_atomically

BOTS = ("greedy", "heuristic")
# Far from the seeds that people type, so that no batch has these deals.
_REPORT_SEED = 0x7EA1_0000_0000


class Monitor:
    def __init__(self, learner: Learner, silent: bool) -> None:
        self._learner, self._config = learner, learner.config
        self._rules = learner.rules  # the first, if they vary
        self._bots = {name: load(name) for name in BOTS}
        self._console = Console(quiet=silent, highlight=False, markup=False, soft_wrap=True)
        self._bar = Bar(
            "{task.description}",
            BarColumn(),
            TaskProgressColumn(),
            TimeRemainingColumn(),
            console=self._console,
            disable=silent or not self._console.is_terminal,
            transient=True,
        )
        self._task = self._bar.add_task("training", total=1)
        self._pace = Pace(self._console)

    def __enter__(self) -> "Monitor":
        self._bar.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._bar.stop()

    def say(self, text: str) -> None:
        self._console.print(text)

    def show(self, progress: Progress, share: float) -> None:
        rate = progress.steps / max(progress.seconds, 1e-9)
        text = f"{progress.steps:,} decisions, {rate:,.0f} per second"
        self._bar.update(self._task, completed=share, description=text)

    def results(self, deals: int) -> dict[str, float]:
        """Points per deal and the win rate against each bot, with half their 95% intervals."""
        if not deals:
            return {}
        learner = self._learner
        found: dict[str, float] = {}
        terms = self._rules, max(deals, 2), _REPORT_SEED, self._config.episode
        jobs = [partial(duel, learner.policy(), bot, *terms, False) for bot in self._bots.values()]
        duels = learner.in_threads(jobs) if self._config.threads > 1 else [job() for job in jobs]
        for bot, result in zip(BOTS, duels, strict=True):
            for name, figure in ((bot, result.points), (f"{bot}_win_rate", result.win_rate)):
                found |= {name: figure.mean, f"{name}_error": (figure.high - figure.low) / 2}
        if self._rules == bz.Rules.preset("mini"):
            from agents.exact import exact_exploitability

            found["exploitability"] = exact_exploitability(learner.policy(temperature=1.0))
        return found

    def report(self, progress: Progress, is_midway: bool = False) -> dict[str, float]:
        """Measure the policy. A log is spared the lines from midway that come close together."""
        found = self.results(self._config.eval_deals)
        line = f"{progress.seconds:6.0f} s {progress.steps:>13,} decisions"
        for bot in BOTS if found else ():
            if self._config.reward == "win":
                rate, error = found[f"{bot}_win_rate"], found[f"{bot}_win_rate_error"]
                line += f"   vs {bot} wins {rate:5.1%} ± {100 * error:.1f}"
            else:
                line += f"   vs {bot} {found[bot]:+4.0f} ± {found[f'{bot}_error']:.0f}"
        if "exploitability" in found:
            line += f"   exploitability {found['exploitability']:.3f}"
        if not is_midway or self._pace.is_live or self._pace.is_due():
            self.say(line)
        return found


def draw_curves(rows: list[dict[str, float]], path: Path, by_wins: bool) -> None:
    """Plot the metrics, if matplotlib is installed."""
    names = ["greedy", "entropy", "value_loss", "loss", "exploitability"]
    names = [name for name in names if any(name in row for row in rows)]
    if not names or not find_spec("matplotlib"):
        return
    from matplotlib.figure import Figure

    def column(name: str, of: str) -> list[float]:
        return [row[name] / (1e6 if name == "steps" else 1) for row in rows if of in row]

    figure = Figure((3.6 * len(names), 3.2))
    for axes, name in zip(figure.subplots(1, len(names), squeeze=False)[0], names, strict=True):
        if name != "greedy":
            axes.plot(column("steps", name), column(name, name))
            axes.set_title(name.replace("_", " "))
            continue
        for bot in BOTS:
            key = f"{bot}_win_rate" if by_wins else bot
            errors = column(f"{key}_error", key)
            axes.errorbar(column("steps", key), column(key, key), errors, label=f"vs {bot}")
        axes.grid(axis="y")
        axes.set_title(f"{'win rate' if by_wins else 'points per deal'}, with 95% intervals")
        axes.legend()
    figure.supxlabel("millions of decisions")
    figure.subplots_adjust(0.17 / len(names), 0.18, 0.98, 0.9, wspace=0.25)
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=100)
    write_atomically(path, picture.getvalue())
