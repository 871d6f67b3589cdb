"""Nothing hidden reaches a seat.

The other world is made without the engine's sampler: hidden cards change places in the deck, and
the same public moves are played again. The oracle says whether the table would look the same.
"""

import pickle
import random
from collections import Counter

import pytest
from playing import both_games, collector, seen_by, stacked_games
from presets import PRESETS

import bezique_env as bz
from bezique_env.language import describe_view


def sight(referee, seat):
    """What a person in the seat could see, or have seen."""
    shown = [
        [
            (card.name, card.face_up, card.level)
            for card in sorted(hand, key=seen_at)
            if card.seen_at
        ]
        for hand in referee.hands
    ]
    own = sorted(card.name for card in referee.hands[seat])
    return referee.phase, referee.to_move, referee.scores, referee.blank, shown, own


def seen_at(card):
    return card.seen_at or 0


def redealt(deck, referee, seat, rng):
    others = [card for n, hand in enumerate(referee.hands) if n != seat for card in hand]
    places = [card.place for card in (*others, *referee.stock) if not card.seen_at]
    places = rng.sample(places, rng.choice([len(places), min(len(places), 6)]))
    deck, cards = list(deck), [deck[place] for place in places]
    rng.shuffle(cards)
    for place, card in zip(places, cards, strict=True):
        deck[place] = card
    return deck


def replayed(preset, deck, original, scores_before):
    """The same public moves on another deck as both games; None if the table would notice."""
    game, referee = both_games(preset, {}, [deck], original.dealer, "deal")
    for (_, action), scores in zip(original.history, scores_before, strict=True):
        if referee.phase == "declare" and len(action) == 2:
            referee.play("pass")
            game.play("pass")
        if action not in referee.legal() or referee.scores != scores:
            return None
        referee.play(action)
        game.play(action)
    if referee.phase == "declare" != original.phase:
        referee.play("pass")
        game.play("pass")
    return game, referee


@pytest.mark.parametrize("preset", PRESETS)
def test_redealing_hidden_cards_changes_nothing_that_a_seat_receives(preset):
    rng, checked = random.Random(preset), Counter()
    seats = range(bz.Game(preset).rules.players)
    # With two players the endgame hides nothing, so there is nothing to redeal in it.
    stages = ["lead", "follow", "declare", *(["endgame"] if len(seats) > 2 else [])]
    wanted = {(seat, stage) for seat in seats for stage in stages}
    for _ in range(1000):
        game, referee, (deck,) = stacked_games(preset, {}, rng, "deal")
        scores_before = []
        while not game.over:
            stage = "follow" if game.trick else "lead"
            stage = (
                "declare" if game.phase == "declare" else stage if game.stock_size else "endgame"
            )
            seat = rng.choice(seats)
            is_due = (seat, stage) in wanted and checked[seat, stage] < 3
            if is_due and (stage == "declare" or rng.random() < 0.2):
                other = replayed(preset, redealt(deck, referee, seat, rng), referee, scores_before)
                if other and sight(other[1], seat) == sight(referee, seat):
                    assert seen_by(other[0], seat) == seen_by(game, seat)
                    assert other[0].view(seat).history == game.view(seat).history
                    assert describe_view(other[0].view(seat)) == describe_view(game.view(seat))
                    checked[seat, stage] += any(other[0].hand(n) != game.hand(n) for n in seats)
            action = collector(game.legal(), game.hand(game.to_move), rng)
            if action != "pass":
                scores_before.append(list(referee.scores))
            game.play(action)
            referee.play(action)
        if all(checked[case] >= 3 for case in wanted):
            return
    pytest.fail(f"too few redeals fitted: {checked}")


@pytest.mark.parametrize("always_ask", [False, True])
def test_a_declined_declaration_leaves_no_trace(always_ask):
    def world(partner, in_stock):
        rules = bz.Rules(always_ask=always_ask)
        hands = [["AS", "KD", partner], ["7S", "8S", "9S"]]
        game = bz.Game.from_position(rules, hands, ["8C", "9C", in_stock], "TH")
        game.play("AS")
        game.play("7S")
        options = game.legal()
        if game.phase == "declare":
            game.play("pass")
        return game, options

    (declined, options), (had_none, no_options) = world("QD", "JC"), world("JC", "QD")
    assert "marriage:D" in options and "marriage:D" not in no_options
    for _ in range(2):
        assert seen_by(declined, 1) == seen_by(had_none, 1)
        assert describe_view(declined.view(1)) == describe_view(had_none.view(1))
        assert "pass" not in [move.action for move in declined.view(0).history]
        for game in (declined, had_none):
            game.play(game.legal()[0] if game.to_move else "KD")


def test_a_seat_that_is_not_moving_has_no_legal_actions():
    game = bz.Game("three_player", 0)
    for seat in range(3):
        view = game.view(seat)
        assert view.mask.any() == bool(view.legal) == (seat == game.to_move)


def test_a_view_holds_no_way_back_to_the_game():
    games = [
        bz.Game.from_position("two_player", [["AS"], [hidden]], [top], "TH")
        for hidden, top in (("KD", "QC"), ("QC", "KD"))
    ]
    assert pickle.dumps(games[0].view(0)) == pickle.dumps(games[1].view(0))
    assert (games[0].state(0) != games[1].state(0)).any()


def test_a_view_has_no_gap_for_stale_memory_to_show_through():
    record = bz.Game().view(0).as_batch().records.dtype
    assert sum(record[name].itemsize for name in record.names) == record.itemsize
