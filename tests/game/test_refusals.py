"""Why a move is refused, for a program and for a person."""

import pytest

import bezique_env as bz
from bezique_env.game.refusals import refusal
from bezique_env.render.writing import spelt


def test_a_person_is_addressed_as_the_screen_writes():
    game = bz.Game.from_position("classic", ["KH 7S 7C", "TH 7H AS"], trump="C")
    game.play("KH")
    said = [
        refusal(game.view(1), bz.action_id(card), spelt, you=True) for card in ("AS", "7H", "TD")
    ]
    assert said == [
        "A♠ is illegal: you must follow hearts",
        "7♥ is illegal: you must win the trick by beating K♥",
        "10♦ is illegal: you do not hold 10♦",
    ]


@pytest.mark.parametrize(
    ("rescoring", "reason"),
    [("false", "KH has already scored in a marriage"), ("true", "needs a card that has not yet")],
)
def test_a_card_is_blamed_only_if_it_may_not_serve_again(rescoring, reason):
    """Under re-scoring a married king may marry again, though not the same queen."""
    game = bz.Game.from_position(
        f"two_player:rescoring={rescoring},always_ask=true",
        ["KH QH AS", "7S 8S 7D"],
        stock="7H 8H",
        trump="C",
        declared=[["marriage:H"], []],
    )
    game.play("AS")
    game.play("7S")
    with pytest.raises(bz.IllegalAction, match=reason):
        game.play("marriage:H")
