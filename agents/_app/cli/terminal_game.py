"""A person's game in the terminal."""

import textwrap
from functools import cached_property
from pathlib import Path

import agents
from agents._app.cli.screen import Screen
from agents._app.play.review import finished_deal, review
from agents._app.play.saved_game import SaveFile, Seating
from agents._app.play.sitting import Sitting, seated
from agents._support.references.spec import parse
from bezique_env import Agent, BeziqueError, IllegalAction
from bezique_env.files import shell_word
from bezique_env.language import describe_rules, describe_view, parse_action
from bezique_env.language.situation import legal_moves
from bezique_env.records import Record
from bezique_env.render import guide
from bezique_env.render.opinions import opinion_of
from bezique_env.render.scene import scene_of

_HELP = """\
Type a card (QS, 10h, queen of spades) or a declaration (royal marriage, bezique, pass), or:
  hint        price each of your moves, and ask the agent what it would do in your place
  rules       explain the game, with the combinations and what they score
  describe    tell the position in words, with every trick so far
  show        show the table again
  save FILE   keep the game in FILE from now on; it is saved after every move anyway
  q, quit     leave; so do Ctrl-C and Ctrl-D"""
_MISTAKES_SHOWN = 5
_WIDEST_PROSE = 100


class TerminalGame:
    def __init__(
        self, start: Record, seating: Seating, file: SaveFile, hints: bool, reviews: bool
    ) -> None:
        seating, agent = seated(seating, start.rules)
        self.sitting = Sitting(start, seating, "you", agent, self._keep)
        self.file, self.hints, self.reviews = file, hints, reviews
        self.screen = Screen()
        self.is_saved = False

    def run(self) -> None:
        self._save(self.file)  # a bad path fails before anything is at stake
        self._show_combinations()
        if change := self.sitting.change:
            self.screen.say(
                f"The opponent has changed since this game was saved: {change}.", "yellow"
            )
        self.screen.say("Type help for the commands, or rules for how to play.")
        try:
            self._play_on()
        except KeyboardInterrupt:
            self.screen.say()
        finally:
            self._say_where_it_is()

    def _play_on(self) -> None:
        game = self.sitting.game
        while True:
            self.sitting.let_agent_play()
            # All at once, so that not even a pause between lines betrays a private decision.
            self._tell()
            self._show()
            if game.over:
                self._review(game.deal_number + 1)
            if game.over or not self._take_turn():
                return

    def _take_turn(self) -> bool:
        """Read until a move has been made; False if the person leaves instead."""
        game, spell = self.sitting.game, self.screen.spell
        while (typed := self.screen.ask("> ")) is not None:
            command, _, rest = typed.partition(" ")
            try:
                match command.lower():
                    case "q" | "quit" | "exit" if not rest:  # `Q S` is a card
                        break
                    case "help" | "?":
                        self.screen.say(_HELP)
                    case "show" | "":
                        self._show()
                    case "rules":
                        self._say_prose(describe_rules(game.rules, game.episode, spell=spell))
                    case "describe":
                        self._say_prose(describe_view(self.sitting.view, spell=spell))
                    case "hint":
                        self._hint()
                    case "save":
                        self._save_as(rest.strip().strip("'\""))
                    case _:
                        action = parse_action(typed, self.sitting.view, spell=spell)
                        self.sitting.play(action, spell)
                        return True
            except IllegalAction as error:
                self.screen.say(f"{error}\nType help for the commands.", "yellow")
            except (ValueError, OSError, RuntimeError) as error:
                self.screen.say(str(error), "yellow")
        return False

    def _tell(self) -> None:
        sitting = self.sitting
        for frame in sitting.news(sitting.players, self.screen.spell):
            self.screen.say(frame.told)
            if frame.between_deals:
                self.screen.show(frame.scene(sitting.players, sitting.seat))
                self._review(frame.game.deal_number + 1)
                self.screen.say()

    def _show(self) -> None:
        view = self.sitting.view
        self.screen.show(scene_of(view, self.sitting.players))
        if view.legal:
            self.screen.say(f"legal: {legal_moves(view, self.screen.spell)}")

    def _show_combinations(self) -> None:
        rows = guide.combinations(self.sitting.game.rules, self.screen.spell)
        width = max((len(row.name) for row in rows), default=0)
        for name, cards, points in rows:
            self.screen.say(f"{points:>6}  {name:<{width}}  {cards}".rstrip())

    def _say_prose(self, text: str) -> None:
        width = min(self.screen.console.width, _WIDEST_PROSE)
        self.screen.say("\n".join(textwrap.fill(line, width) for line in text.split("\n")))

    @cached_property
    def _adviser(self) -> Agent:
        """Not the opponent itself, which might remember the person's cards."""
        return agents.load(self.sitting.seating.agent, seed=0)

    def _hint(self) -> None:
        if not self.hints:
            raise BeziqueError("there are no hints in this game")
        screen, (best, *others) = self.screen, self.sitting.hint()
        screen.say(f"best: {screen.spell(best.action)}")
        for one in others:
            cost = f"{screen.spell(one.action)} gives up {screen.priced(one.cost)}"
            screen.say(f"  {cost}. {one.reason}" if one.reason else f"  {cost}")
        screen.say("A deal with a hint is left out of a study's figure.")
        self.screen.show_opinion(self._adviser.name, opinion_of(self._adviser, self.sitting.view))

    def _review(self, deal: int) -> None:
        if not self.reviews:
            return
        screen, spell = self.screen, self.screen.spell
        screen.say("\nPricing your moves...")
        found = review(finished_deal(self.sitting.record(), deal), self.sitting.seat)
        screen.say(found.summary, "bold")
        for mistake in found.mistakes[:_MISTAKES_SHOWN]:
            view = mistake.view
            after = f", after {' '.join(map(spell, view.trick))}" if view.trick else ""
            screen.say(f"  trick {mistake.trick}{after}, holding {' '.join(map(spell, view.hand))}")
            screen.say(f"    {screen.verdict(mistake.action, mistake.best, mistake.cost)}")
            if mistake.reason:
                screen.say(f"    {mistake.reason}")

    def _keep(self, record: Record) -> None:
        was_saved, self.is_saved = self.is_saved, False
        try:
            self.file.write(record)
        except (BeziqueError, OSError) as error:
            if was_saved:
                self.screen.say(f"Not saved: {error}. Type save FILE to keep the game.", "yellow")
        else:
            self.is_saved = True

    def _save(self, file: SaveFile) -> None:
        file.write(self.sitting.record())
        self.file, self.is_saved = file, True

    def _save_as(self, name: str) -> None:
        path = Path(name).expanduser() if name else self.file.path
        self._save(self.file if path.resolve() == self.file.path.resolve() else SaveFile(path))
        self.screen.say(f"Saved in {self.file.path}")

    def _say_where_it_is(self) -> None:
        if not self.is_saved and not self._rescue():
            return
        path, agent = shell_word(self.file.path), self.sitting.seating.agent
        if self.sitting.game.over:
            self.screen.say(f"Saved. To watch it: bezique replay {path}")
        else:
            code = shell_word(agent) + " " if parse(agent).runs_code else ""
            self.screen.say(f"Saved. To go on: bezique play {code}--resume {path}")

    def _rescue(self) -> bool:
        """Save a game whose last save failed or was interrupted, in a new file if need be."""
        for file in (self.file, SaveFile()):
            try:
                self._save(file)
            except (BeziqueError, OSError):
                continue
            return True
        self.screen.say("The game could not be saved. This is its record:", "yellow")
        self.screen.say(self.sitting.record().to_line())
        return False
