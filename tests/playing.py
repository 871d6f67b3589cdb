"""Decks and players that reach the corners of the rules, for the engine's tests."""

import json
import random

from oracle.referee import Referee
from oracle.settings import full_deck, settings

import bezique_env as bz
from bezique_env.rules import as_rules


def stacked(deck, rng):
    """A shuffle in which the cards of some combination come early, or else a fair one."""
    suit, rank = rng.choice("SHDC"), rng.choice("ATKQJ")
    theme = rng.choice(
        [
            set(),
            {"QS", "JD"},
            {"QS", "JD", "KS", "KD", "QD"},
            {"K" + suit, "Q" + suit},
            {"K" + suit, "Q" + suit, rank + suit},
            {r + suit for r in "ATKQJ"},
            {r + suit for r in "ATKQJ7"},
            {rank + s for s in "SHDC"},
            {r + s for r in "KQ" for s in "SHDC"},
            {r + s for r in "AT987" for s in "SHDC"},
        ]
    )
    head_start = rng.choice([0.02, 0.1, 0.3])
    return sorted(deck, key=lambda name: rng.random() * (head_start if name in theme else 1))


def collector(legal, hand, rng):
    """Nearly always declares, and mostly keeps high cards, so that combinations pile up."""
    legal = sorted(legal)
    if "pass" in legal:
        declarations = [name for name in legal if name != "pass"]
        return rng.choice(declarations if declarations and rng.random() < 0.85 else legal)
    spare = [name for name in legal if name[0] in "987"]
    single = [name for name in legal if hand.count(name) == 1]
    return rng.choice((spare or single or legal) if rng.random() < 0.75 else legal)


def both_games(preset, overrides, decks, dealer, episode="match"):
    """The engine and the oracle, set to be dealt the same decks."""
    rules = as_rules(preset).replace(**overrides)
    game = bz.Game.from_decks(rules, decks, 0, episode=episode, dealer=dealer)
    return game, Referee(settings(preset, **overrides), decks, dealer, episode == "deal")


def stacked_games(preset, overrides, rng, episode="match", deals=24):
    rules = settings(preset, **overrides)
    deals = 1 if episode == "deal" or rules.target is None else deals
    decks = [stacked(full_deck(rules), rng) for _ in range(deals)]
    return *both_games(preset, overrides, decks, rng.randrange(rules.players), episode), decks


def played(rules, seed, moves=None, **options):
    """A game after so many of the collector's moves, or at its end."""
    game, rng = bz.Game(rules, seed, **options), random.Random(seed)
    while not game.over and moves != 0:
        game.play(collector(game.legal(), game.hand(game.to_move), rng))
        moves = moves and moves - 1
    return game


def seen_by(game, seat):
    """All that a seat is given, as bytes."""
    view = game.view(seat)
    encoded = (view.encode(name) for name in ("planes", "features", "compact", "history"))
    parts = view.as_batch().records, view.mask, *encoded, *view.as_batch().arrays
    return [*(part.tobytes() for part in parts), json.dumps(view.to_dict())]
