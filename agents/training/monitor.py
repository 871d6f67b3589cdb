"""How a run is doing: results against the bots, a progress bar, and the learning curves."""

import io
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, TaskProgressColumn, TimeRemainingColumn
from rich.progress import Progress as Bar

import bezique_env as bz
from agents.arena.duel import duel
from agents.loading import load
from agents.policy.tensor_files import write_atomically
from agents.policy.trained import TrainedPolicy as Policy
from agents.training.config import Config
from agents.training.run_folder import Progress

BOTS = ("greedy", "heuristic")
# Far from the seeds that people type, so that a later tournament's deals are fresh.
_REPORT_SEED = 0x7EA1_0000_0000


class Monitor:
    def __init__(self, config: Config, policy: Policy, silent: bool) -> None:
        self._config, self._policy = config, policy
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

    def __enter__(self) -> "Monitor":
        self._bar.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._bar.stop()

    def say(self, text: str) -> None:
        self._console.print(text)

    def show(self, progress: Progress, share: float) -> None:
        rate = progress.steps / max(progress.seconds, 1e-9)
        text = f"{progress.steps:,} decisions, {rate:,.0f} a second"
        self._bar.update(self._task, completed=share, description=text)

    def results(self, deals: int) -> dict[str, float]:
        """Points a deal against each bot, with the half-width of the 95% interval."""
        rules = self._policy.description.rules
        found: dict[str, float] = {}
        if not deals:
            return {}
        for name, bot in self._bots.items():
            points = duel(self._policy, bot, rules, max(deals, 2), _REPORT_SEED).points
            found |= {name: points.mean, f"{name}_error": (points.high - points.low) / 2}
        if rules == bz.Rules.preset("mini"):
            from agents.exact import exact_exploitability

            found["exploitability"] = exact_exploitability(self._policy)
        return found

    def report(self, progress: Progress) -> dict[str, float]:
        found = self.results(self._config.eval_deals)
        line = f"{progress.seconds:6.0f} s {progress.steps:>13,} decisions"
        for name in BOTS if found else ():
            line += f"   vs {name} {found[name]:+4.0f} ± {found[f'{name}_error']:.0f}"
        if "exploitability" in found:
            line += f"   exploitability {found['exploitability']:.3f}"
        self.say(line)
        return found


def draw_curves(rows: list[dict[str, Any]], path: Path) -> None:
    """Plot the metrics, if matplotlib is installed."""
    if not rows or not find_spec("matplotlib"):
        return
    from matplotlib.figure import Figure

    names = [name for name in ("entropy", "value_loss", "exploitability") if name in rows[-1]]
    figure = Figure((3.6 * (len(names) + 1), 3.2), layout="constrained")
    strength, *others = figure.subplots(1, len(names) + 1, squeeze=False)[0]

    def column(name: str, of: str) -> list[float]:
        return [row[name] / (1e6 if name == "steps" else 1) for row in rows if of in row]

    for bot in BOTS:
        errors = column(f"{bot}_error", bot)
        strength.errorbar(column("steps", bot), column(bot, bot), errors, label=f"vs {bot}")
    strength.axhline(0, color="grey", linewidth=0.8)
    strength.set_title("points a deal, with 95% intervals")
    strength.legend()
    for axes, name in zip(others, names, strict=True):
        axes.plot(column("steps", name), column(name, name))
        axes.set_title(name.replace("_", " "))
    figure.supxlabel("millions of decisions")
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=100)
    write_atomically(path, picture.getvalue())
