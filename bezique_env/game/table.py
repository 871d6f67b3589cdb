"""The public part of a game, read in the players' own words."""

from typing import NamedTuple

from bezique_env.core.layout import EVENT_SEAT_SHIFT, NONE, OVER, Record, TableRecord
from bezique_env.errors import whole_number
from bezique_env.rules import Rules
from bezique_env.rules.actions import ACTIONS
from bezique_env.rules.cards import CARDS, SUITS, counted_names

PHASES = ("play", "declare", "deal", "draw", "deal", "over")


class Move(NamedTuple):
    """A public move: who made it, and the action's name."""

    seat: int
    action: str


class Table:
    """What everybody can see. `Game` and `View` both offer it."""

    rules: Rules
    _table: TableRecord

    @property
    def to_move(self) -> int:
        """The seat that must decide."""
        return int(self._table["to_move"])

    @property
    def phase(self) -> str:
        """`play`, `declare` or `over`; also `deal` or `draw` while a card is awaited."""
        return PHASES[self._table["phase"]]

    @property
    def over(self) -> bool:
        """Whether the episode has ended."""
        return int(self._table["phase"]) == OVER

    @property
    def winner(self) -> int | None:
        """The winning side; None until the end, and for a draw."""
        side = int(self._table["winner"])
        return None if side == NONE else side

    @property
    def forfeited_by(self) -> int | None:
        """The side that forfeited the game, if one did."""
        side = int(self._table["forfeited_by"])
        return None if side == NONE else side

    @property
    def settlement(self) -> int:
        """What a finished Rubicon or six-pack game is worth to its winner; otherwise 0."""
        return int(self._table["settlement"])

    @property
    def dealer(self) -> int:
        """The seat that dealt this deal."""
        return int(self._table["dealer"])

    @property
    def leader(self) -> int:
        """Who led this trick, or has just won the last one."""
        return int(self._table["leader"])

    @property
    def deal_number(self) -> int:
        """How many deals of the match came before this one."""
        return int(self._table["deal_number"])

    @property
    def episode(self) -> str:
        """`deal` or `match`."""
        return "deal" if self._table["single_deal"] else "match"

    @property
    def trump(self) -> str | None:
        """`S`, `H`, `D` or `C`; None while there are no trumps."""
        suit = int(self._table["trump"])
        return None if suit == NONE else SUITS[suit]

    @property
    def turn_up(self) -> str | None:
        """The card turned up under the stock, if there is one."""
        card = int(self._table["turn_up"])
        return None if card == NONE else CARDS[card]

    @property
    def stock_size(self) -> int:
        """Cards left to draw, the turn-up included."""
        return int(self._table["stock_size"])

    @property
    def scores(self) -> list[int]:
        """One running total a side."""
        return self._table["scores"][: self.rules.sides].tolist()

    @property
    def brisques(self) -> list[int]:
        """Aces and tens that each side has taken in this deal."""
        return self._table["brisques"][: self.rules.sides].tolist()

    @property
    def trick(self) -> list[str]:
        """The cards in this trick, from the leader's on."""
        return [CARDS[card] for card in self._table["trick"][: self._table["trick_size"]]]

    @property
    def played(self) -> list[str]:
        """The cards played in this deal, sorted."""
        return counted_names(self._table["played"])

    @property
    def history(self) -> list[Move]:
        """This deal's cards and declarations. A `pass` is private, so none is listed."""
        events = self._table["events"][: self._table["event_count"]].tolist()
        moves = (divmod(event, 1 << EVENT_SEAT_SHIFT) for event in events)
        return [Move(seat, ACTIONS[action]) for seat, action in moves]

    def hand_size(self, seat: int) -> int:
        """How many cards a seat holds, face-up ones included."""
        return int(self._table["seats"][self._seat(seat)]["hand_size"])

    def known(self, seat: int) -> list[str]:
        """A seat's cards that everybody has seen: face up, taken up, or shown for carte blanche."""
        return [CARDS[card] for card in sorted(self._shown(seat)["card"])]

    def face_up(self, seat: int) -> list[str]:
        """A seat's declared cards."""
        shown = self._shown(seat)
        return [CARDS[card] for card in sorted(shown["card"][shown["face_up"]])]

    def _shown(self, seat: int) -> Record:
        place = self._table["seats"][self._seat(seat)]
        return place["shown"][: place["shown_count"]]

    def _seat(self, seat: int) -> int:
        return whole_number("seat", seat, 0, self.rules.players - 1)
