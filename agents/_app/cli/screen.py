"""The table in a terminal, for `play` and `replay`."""

import contextlib
import sys
import warnings
from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from agents._support.statistics.estimates import Estimate
from agents.analysis.reasons import whole
from bezique_env.render.opinions import Opinion
from bezique_env.render.scene import Scene, printable
from bezique_env.render.writing import spelt, write_scene
from bezique_env.rules.cards import CARDS


@contextlib.contextmanager
def plain_warnings() -> Iterator[None]:
    """Print each warning once, as a line for the user, with no file name or source code."""
    said: set[str] = set()

    def show(message: Warning | str, *_: object, **__: object) -> None:
        if (words := printable(str(message))) not in said:
            said.add(words)
            print(f"warning: {words}", file=sys.stderr)

    with warnings.catch_warnings():
        warnings.showwarning = show
        yield


class Screen:
    """Prints text as it is: nothing in it is read as markup or as a control code."""

    def __init__(self) -> None:
        self.console = Console(soft_wrap=True)
        self.has_symbols = self.console.encoding.startswith("utf")

    def spell(self, action: str) -> str:
        return action if action in CARDS and not self.has_symbols else spelt(action)

    def priced(self, cost: Estimate) -> str:
        # The low end may have been cut at 0.
        error, sign = round(cost.high - cost.mean), "±" if self.has_symbols else "+-"
        figure = f"{whole(cost.mean)} {sign} {error}" if error else str(whole(cost.mean))
        return f"{figure} point{'s' * (figure != '1')}"

    def verdict(self, action: str, best: str, cost: Estimate) -> str:
        return f"{self.spell(action)} gives up {self.priced(cost)}; better is {self.spell(best)}"

    def say(self, words: str = "", style: str = "") -> None:
        encoding = self.console.encoding
        safe = "\n".join(map(printable, words.split("\n")))
        text = Text(safe.encode(encoding, "replace").decode(encoding), style)
        text.highlight_regex(r"(10|[AKQJ987])[♥♦]", "bold red")
        text.highlight_regex(r"(10|[AKQJ987])[♠♣]", "bold")
        text.highlight_regex(r"##", "blue")
        self.console.print(text)

    def show(self, scene: Scene) -> None:
        self.console.rule(characters="─" if self.has_symbols else "-", style="green")
        self.say(write_scene(scene, self.spell))

    def show_opinion(self, name: str, opinion: Opinion) -> None:
        moves = ", ".join(
            f"chooses {self.spell(move)}" if chance is None else f"{self.spell(move)} {chance:.0%}"
            for move, chance in opinion.moves
        )
        self.say(f"{name}: {moves}" + (f"\nvalue: {opinion.value}" if opinion.value else ""))

    def ask(self, prompt: str) -> str | None:
        """A line of input, or None at its end."""
        if sys.stdin is None:
            return None
        if sys.stdin.isatty():
            with contextlib.suppress(ImportError):
                import readline  # noqa: F401  (importing it gives `input` editing keys)
        try:
            return input(prompt).strip()
        except UnicodeDecodeError:
            return "?"
        except EOFError:
            self.say()
            return None
