"""The bytes that a visitor is sent do not depend on anything that their seat cannot see."""

import random

import pytest
from playing import played
from visitors import Visitor, saved_games, serving, turn_of

import agents
import bezique_env as bz
from agents._app.web import lobby
from agents._app.web.pricing import Pricer
from bezique_env.agent import as_agent
from bezique_env.records import Record


def follow(script, table, legal):
    """The script's next public move, or `pass` where that is no declaration."""
    due = script[len(table.history) :]
    return due[0].action if due and due[0].action in legal else legal[-1]


def redealt(game, seat, rng):
    """A game with the same public moves, and the cards that a seat has not seen shuffled."""
    record, rules = Record.from_game(game), game.rules
    deck, size = list(record.decks[0]), rules.hand_size
    places = {}  # in the deck, of the cards that each seat has been given
    for step in range(rules.players):
        places[(game.dealer + 1 + step) % rules.players] = list(
            range(step * size, (step + 1) * size)
        )
    top = len(deck) - len(next(record.positions())[0].stock)
    for now, _ in record.walk():
        for step in range(len(deck) - len(now.stock) - top):
            places[(now.leader + step) % rules.players].append(top + step)
        top = len(deck) - len(now.stock)
    unseen = list(range(top, len(deck)))
    for other in places.keys() - {seat}:
        for card in set(game.hand(other)):
            copies = [place for place in reversed(places[other]) if deck[place] == card]
            unseen += copies[: game.hand(other).count(card) - game.known(other).count(card)]
    for place, card in zip(unseen, rng.sample([deck[p] for p in unseen], len(unseen)), strict=True):
        deck[place] = card
    twin = bz.Game(rules, episode=game.episode, deck=deck, dealer=game.dealer)
    while len(twin.history) < len(game.history) or twin.to_move != seat:
        twin.play(follow(game.history, twin, twin.legal()))
    return twin


def everything_sent(game, seat, seed, folder, monkeypatch):
    """Play a game's public moves through a server, asking for all that there is."""
    record, script = Record.from_game(game), game.history
    dealt = bz.Game(game.rules, episode=game.episode, deck=record.decks[0], dealer=record.dealer)
    opponent = as_agent(lambda view: follow(script, view, view.legal))
    monkeypatch.setattr(lobby, "Game", lambda *_, **__: dealt)
    monkeypatch.setattr(agents, "load", lambda *_, **__: opponent)
    monkeypatch.setattr(Pricer, "work_ahead", lambda *_: None)  # it is slow, and sends nothing
    terms = {"rules": game.rules, "episode": game.episode, "seat": seat, "seed": seed}
    with serving(folder, **terms, review=True) as link:
        ann = Visitor(link, "bezique-visitor=ann")
        ann.ask("/")
        state = ann.start()
        for before, action in record.positions():
            if before.to_move == seat:
                ann.move(state, "quadruple_bezique")
                state = ann.move(state, action).json
        assert ann.ask("/hint", turn_of(state)).status == 200
        ann.ask("/state", log="true")
        ann.ask("/review", game=1, deal=1)
        ann.ask("/replay", game=1, deal=1)
    assert saved_games(folder)[0].actions == record.actions
    return ann.answers


def passes(game, seat):
    moves = Record.from_game(game).positions()
    return [len(now.history) for now, action in moves if action == "pass" and now.to_move != seat]


def twins(rules, seat):
    """Two games that look alike to a seat, though others passed in one and not in the other."""
    for seed in range(200):
        rng, game = random.Random(seed), played(rules, seed, moves=30)
        while game.to_move != seat:
            game.play(game.legal()[-1])
        twin = redealt(game, seat, rng)
        seen = [one.view(seat).as_batch().records.tobytes() for one in (game, twin)]
        if seen[0] == seen[1] and len(passes(game, seat)) != len(passes(twin, seat)):
            return game, twin
    raise AssertionError("no such games were found")


@pytest.mark.parametrize(
    ("rules", "seat"), [("two_player", 1), ("partnership", 2), ("six_pack", 0)]
)
def test_redealing_the_hidden_cards_changes_no_byte(rules, seat, tmp_path, monkeypatch):
    game, twin = twins(rules, seat)
    assert game.stock != twin.stock and game.hand(seat - 1 if seat else 1) != twin.hand(
        seat - 1 if seat else 1
    )
    sent = everything_sent(game, seat, 11, tmp_path / "one", monkeypatch)
    assert sent == everything_sent(twin, seat, 987654321, tmp_path / "other", monkeypatch)


def test_a_finished_deals_replay_holds_nothing_of_the_next(tmp_path, monkeypatch):
    deck, pages = list(bz.Rules.preset("mini").deck), []
    monkeypatch.setattr(
        lobby, "Game", lambda rules, seed, episode: bz.Game(rules, seed, deck=deck, dealer=0)
    )
    for seed in (1, 2):
        with serving(
            tmp_path / str(seed), rules="mini:target=500", episode="match", seed=seed, review=True
        ) as link:
            ann = Visitor(link, "bezique-visitor=ann")
            ann.finish_deal(ann.start())
            pages.append([ann.ask(path, game=1, deal=1) for path in ("/review", "/replay")])
    assert saved_games(tmp_path / "1")[0].decks[1] != saved_games(tmp_path / "2")[0].decks[1]
    assert pages[0] == pages[1] and pages[0][1].status == 200
