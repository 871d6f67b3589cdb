import json
from pathlib import Path

import numpy as np
import pytest
from presets import PRESETS

import agents
import bezique_env as bz
from bezique_env.game.seat_position import Position

SAMPLE = Path(__file__).parent.parent / "formats" / "position_1.toml"
HAND = "QS QS JD JD 9S 8S 7D 7C"
LATE = {"hand": HAND, "turn_up": "9H", "unseen": "9S 7S 9D 8D 9C 8C 8H AH KH"}


def typed_in(view):
    """A view from real play as a position, with whatever was shown merely known."""
    seats = range(view.rules.players)
    played = list(view.played)
    for card in view.trick:
        played.remove(card)
    return Position(
        view.rules,
        view.hand,
        played=played,
        trick=view.trick,
        turn_up=view.turn_up,
        trump=view.trump,
        known=[view.known(seat) for seat in seats],
        scores=view.scores,
        brisques=view.brisques,
        seat=view.seat,
    )


@pytest.mark.parametrize("rules", PRESETS)
def test_a_position_from_real_play_gives_the_same_view(rules):
    game, player = bz.Game(rules, 1, episode="deal"), agents.load("heuristic")
    same = ("hand", "legal", "stock_size", "played", "trick", "leader", "scores", "trump")
    while not game.over:
        view = game.view(game.to_move)
        if view.phase == "play" and (len(view.played) % 5 == 0 or not view.stock_size):
            entered = typed_in(view).view()
            assert [getattr(entered, name) for name in same] == [getattr(view, n) for n in same]
            tables = [one.as_batch().records["table"] for one in (entered, view)]
            for name in ("unseen", "trick_points"):
                assert np.array_equal(tables[0][name], tables[1][name])
            world = entered.sample(0)
            for seat in range(game.rules.players):
                assert len(world.hand(seat)) == view.hand_size(seat)
        game.play(player.choose(view))


def declarations(rules, hand, *face_up):
    position = Position(
        rules + ",always_ask=true",
        hand,
        unseen="9S 9S 8S 8S 7S 9D 9D 8D 8D 7D 9C 9C" + " 8C 8C" * rules.startswith("rubicon"),
        face_up={0: face_up},
        phase="declare",
        scores=[2000, 2000],
        **({"trump": "H"} if rules.startswith("rubicon") else {"turn_up": "9H"}),
    )
    return set(position.view().legal) - {"pass"}


@pytest.mark.parametrize(
    ("rules", "hand", "face_up", "legal"),
    [
        ("two_player:", "KS QS TS TS TD TD TC", [], {"marriage:S"}),
        ("two_player:", "KS QS TS TS TD TD TC", ["marriage:S"], set()),
        ("two_player:", "KS QS TS TS TD TD TC", ["Marriage spades: Q♠"], set()),  # a widow
        ("two_player:", "KS QS QS TS TD TD TC", ["marriage:S QS"], {"marriage:S"}),
        ("two_player:", "QS QS JD JD TD TD TC", ["bezique"], {"bezique", "double_bezique"}),
        ("two_player:", "QS QS JD JD TD TD TC", ["bezique", "bezique"], set()),
        ("two_player:", "AS AH AD AC TD TD TC", ["four_aces AS"], set()),
        ("two_player:", "AH TH KH QH JH TD TC", ["marriage:H"], {"sequence:H"}),
        ("two_player:", "AH TH KH QH JH TD TC", ["marriage:H", "sequence:H"], set()),
        ("two_player:", "KS QS QS JD TD TD TC", ["marriage:S", "bezique +QS JD"], set()),
        ("rubicon:", "AS AH AD AC TD TD TC TC", ["four_aces AS AH AD"], {"four_aces"}),
        ("rubicon:", "AS AH AD AC AC TD TC TC", ["four_aces AS AH AD AC"], set()),
        ("rubicon:", "KS QS QS TS TD TD TC TC", ["marriage:S"], {"marriage:S"}),
        ("rubicon:", "KS QS QS TS TD TD TC TC", ["marriage:S", "marriage:S KS +QS"], set()),
    ],
)
def test_face_up_cards_keep_their_uses(rules, hand, face_up, legal):
    assert declarations(rules, hand, *face_up) == legal


def test_a_face_up_card_serves_again_unless_it_is_marked_as_a_twin():
    def shown(second):
        face_up = {1: ["marriage:S", second]}
        return Position("two_player", "TS " * 2 + "TD TD TC TC 7C 7C", face_up=face_up, **rest)

    rest = {"turn_up": "9H", "played": "9S 9S 8S 8S"}
    assert shown("bezique").view().face_up(1) == ["KS", "QS", "JD"]
    assert shown("bezique +QS JD").view().face_up(1) == ["KS", "QS", "QS", "JD"]


def test_the_endgame_s_duties_and_voids_bind_the_hidden_hands():
    position = Position(
        "three_player", "AS 9H", trick="KS 7D", trump="H", unseen="TS 8C", voids={1: "clubs"}
    )
    for seed in range(5):
        world = position.view().sample(seed)
        assert (world.hand(1), world.hand(2)) == (["TS"], ["8C"])


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"hand": "QS QS QS JD 9S 8S 7D 7C"}, "QS appears 3 times, but the deck has 2"),
        ({"hand": HAND[:-6]}, "a hand has 8 cards, not 6"),
        ({"hand": HAND[:-3]}, "no whole tricks"),
        ({"hand": "QS 1X"}, "hand: '1X' is not a card"),
        ({"hand": None}, "hand: expected a list"),
        ({"played": "AS AS"}, "not both"),
        ({"trick": "AS AC"}, "it is finished"),
        ({"turn_up": None}, "give turn_up"),
        ({"trump": "S"}, "not of the trump suit"),
        ({"rules": "four_pack"}, "has no turn-up"),
        ({"face_up": {0: "marriage:C"}}, "not in its hand"),
        ({"face_up": {1: "marriage:S KS AS"}}, "no room for that AS"),
        ({"face_up": {1: "sequence:S"}}, "does not score"),
        ({"face_up": {1: "four_aces"}}, "list its cards"),
        ({"face_up": {1: "KS QS"}}, "name the declaration first"),
        ({"face_up": {1: "marriage:S KS"}, "unseen": LATE["unseen"][3:]}, "lacks 1 QS"),
        ({"face_up": {1: "seven"}}, "the turn-up cannot be 9H"),
        ({"face_up": {2: "bezique"}}, "a seat must be from 0 to 1"),
        ({"face_up": ["bezique"]}, "say whose"),
        ({"known": {1: "AS AS TS TS AD AD TD TD AC"}}, "than a hand of 8"),
        ({"voids": {1: "S"}}, "only once the stock is gone"),
        ({"scores": [0, 0]}, "have scored 215"),
        ({"scores": [1]}, "one number a side"),
        ({"brisques": [1, 1]}, "15 aces and tens"),
        ({"phase": "declare", "trick": "AS", "unseen": LATE["unseen"][3:]}, "just after taking"),
        (
            {"phase": "declare", "hand": "TS TS TD TD TC TC 7C", "unseen": LATE["unseen"][3:]},
            "nothing to declare",
        ),
        ({"hand": "AS", "turn_up": None, "trump": "H", "unseen": "9S", "voids": {1: "S"}}, "fit"),
        ({"hand": "AS", "turn_up": None, "trump": "H", "unseen": "9S", "voids": {0: "S"}}, "holds"),
        ({"hand": "AS", "unseen": "", "turn_up": "9H"}, "the stock is gone"),
    ],
)
def test_an_impossible_position_is_refused_with_the_reason(changes, reason):
    with pytest.raises(bz.BeziqueError, match=reason):
        Position(**{"rules": "two_player", **LATE, **changes})


def test_the_stored_sample_opens():
    view = Position.load(SAMPLE).view()
    assert (view.stock_size, view.trick, view.scores) == (6, ["TC"], [180, 310])
    assert view.face_up(1) == ["AH", "KH", "AD"]


@pytest.mark.parametrize("suffix", [".toml", ".json"])
def test_a_file_reads_back(tmp_path, suffix):
    position, path = Position.load(SAMPLE), tmp_path / f"position{suffix}"
    position.save(path)
    assert Position.load(path) == position
    path.write_bytes(path.read_text().upper().replace("\n", "\r\n").encode("utf-8-sig"))
    assert Position.load(path).view().to_dict() == position.view().to_dict()


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        ({**LATE, "version": 2}, "upgrade bezique"),
        ({**LATE, "version": "1"}, "whole number from 1, not '1'"),
        ({**LATE, "turnup": "9H"}, "did you mean 'turn_up'"),
        ({**LATE, "rules": "other.toml"}, "unknown preset"),
        ({"turn_up": "9H"}, "needs a hand"),
        ([], "a table of settings"),
    ],
)
def test_a_bad_file_is_named(tmp_path, data, reason):
    path = tmp_path / "bad.json"
    path.write_text(json.dumps(data))
    with pytest.raises(bz.BeziqueError, match=f"bad.json: .*{reason}"):
        Position.load(path)


@pytest.mark.parametrize(
    "hand",
    [
        "♠ Q Q 9 8 ♦ J J 7 ♣ 7",
        "♠QQ98 ♦JJ7 ♣7",
        "♠Q ♠Q ♦J ♦J ♠9 ♠8 ♦7 ♣ 7",
        "Q♠Q♠J♦J♦9♠8♠7♦7♣",
        "Q ♠ Q ♠ J ♦ J ♦ 9 ♠ 8 ♠ 7 ♦ 7 ♣",
        "queen of spades, Q of spades, knave of diamonds, jd, 9S, 8S, 7D and the seven of clubs",
        ["Q S", "♠Q", "jack of diamonds", "J♦", "9s", "♠ 8", "7-D", "7 of clubs"],
    ],
)
def test_cards_are_read_as_books_print_them(hand):
    assert Position("two_player", hand, turn_up="♥ 9") == Position("two_player", HAND, turn_up="9H")


@pytest.mark.parametrize(
    ("words", "name"),
    [
        ("royal marriage", "marriage:H"),
        ("Marriage in hearts: ♥K, ♥Q", "marriage:H KH QH"),
        ("marriage ♣K ♣Q", "marriage:C"),
        ("common marriage K♣ Q♣", "marriage:C"),
        ("sequence", "sequence:H"),
        ("four aces (♥A ♠A ♠A +♦A)", "four_aces AH AS AS +AD"),
    ],
)
def test_declarations_are_read_as_books_name_them(words, name):
    early = {"hand": HAND, "turn_up": "9H", "played": "7S 7S"}
    views = [Position.from_dict({**early, "face_up": {1: [one]}}).view() for one in (words, name)]
    assert views[0].face_up(1)
    assert views[0].to_dict() == views[1].to_dict()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"face_up": {1: ["marriage"]}}, "say which it is"),
        ({"face_up": {1: ["royal marriage in clubs"]}}, "no such declaration with these trumps"),
        ({"face_up": {1: ["marraige clubs"]}}, "did you mean 'marriage:C'"),
        ({"face_up": {1: ["double marriage:C"]}}, "'double' is not an action"),
        ({"hand": "QS queen JD"}, "'queen' is not a card"),
        ({"hand": "QS 5H"}, "'5H' is not a card"),
        ({"hand": "QS " * 17}, "hand: there can be at most 16 cards"),
        ({"played": "QS " * 3_000_000}, "at most 10,000 characters"),
        ({"played": ["QS"] * 3_000_000}, "at most 320 cards"),
        ({"face_up": {1: ["bezique" + " QS" * 3_000_000]}}, "has over 200 characters"),
        ({"face_up": {1: ["bezique"] * 1_000_000}}, "at most 320 entries"),
        ({"phase": "play" * 1_000_000}, "has over 200 characters"),
        ({"key" * 1_000_000: 1}, "has over 200 characters"),
    ],
)
def test_what_cannot_be_read_or_is_past_a_limit_gets_a_short_refusal(changes, message):
    with pytest.raises(bz.BeziqueError, match=message) as refusal:
        Position.from_dict({"hand": HAND, "turn_up": "9H", "played": "7S 7S", **changes})
    assert len(str(refusal.value)) < 200


def test_a_large_file_is_refused_before_it_is_read(tmp_path):
    (path := tmp_path / "large.toml").write_bytes(b"\xff" * 9_000_000)  # not even text
    with pytest.raises(bz.BeziqueError, match="at most 32,768 bytes, and this has 9,000,000"):
        Position.load(path)


def test_saving_replaces_only_a_position(tmp_path):
    first, second = (Position("two_player", HAND, turn_up=card) for card in ("9H", "8H"))
    bz.Rules().save(other := tmp_path / "house.toml")
    with pytest.raises(bz.BeziqueError, match="is not a position file"):
        first.save(other)
    first.save(path := tmp_path / "position.toml")
    second.save(path)
    assert (Position.load(path), bz.Rules.load(other)) == (second, bz.Rules())


def test_an_ending_without_its_played_cards_is_told_to_list_them():
    hand, other = "AS TS KS QS JS 9S 8S 7S", "AH TH KH QH JH 9H 8H 7H"
    with pytest.raises(bz.BeziqueError, match=r"0 cards are listed as played.*earlier tricks"):
        bz.Position("two_player", hand, trump="S", known=["", other]).view()
