"""The table in a terminal, for `play` and `replay`."""

import contextlib
import sys

from rich.console import Console
from rich.text import Text

from bezique_env.render.opinions import Opinion
from bezique_env.render.scene import Scene, printable
from bezique_env.render.writing import with_symbol, write_scene
from bezique_env.rules.cards import CARDS


class Screen:
    """Prints text as it is: nothing in it is read as markup or as a control code."""

    def __init__(self) -> None:
        self.console = Console(soft_wrap=True)
        self.has_symbols = self.console.encoding.startswith("utf")

    def spell(self, action: str) -> str:
        return with_symbol(action) if action in CARDS and self.has_symbols else action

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
