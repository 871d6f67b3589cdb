"""Finding the move in what a person or a model wrote."""

import contextlib
import random

import pytest
from presets import PRESETS

import bezique_env as bz
from bezique_env.language import describe_view, parse_action
from bezique_env.language.answers import LONGEST_ANSWER
from bezique_env.render.writing import spelt

HAND = "AS QS KH QH TC JD 7H"


def leading(hand=HAND, rules="two_player"):
    game = bz.Game.from_position(rules, [hand, "7S 7S 8S 8S 9S 9S 9D"], "8C 9C 8D", "TH")
    return game.view(0)


def declaring(hand="QS KH QH KC QC JD 7H", rules="two_player:always_ask=true"):
    others = " ".join(["7S", "8S", "8S", "9S", "9S", "9D", "9D", "7D"][: len(hand.split()) + 1])
    game = bz.Game.from_position(rules, [f"TS {hand}", others], "8C 9C 8D", "9H")
    game.play("TS")
    game.play("7S")
    return game.view(0)


CARDS = {
    "KH": ["♥K", "K♥", "♥ K", "k h", "K ♡", "heart king", "the king", "I play a ♥K", "ＫＨ"],
    "TC": ["♣ 10", "10♣\ufe0f", "10c", "ten of clubs", "10 of Clubs", "♣10", "10-C"],
    "QH": ["Q of hearts", "queen of trumps", "the trump queen", "Queen-of-Hearts"],
    "JD": ["knave of diamonds", "I play the jack."],
    "AS": ["as", "AS", "I play as.", "I play the ace of spades", "a of spades"],
    "7H": ["seven", "seven of trumps", "7 of hearts"],
    "QS": [
        *("QS.", "**QS**", "`QS`", '"QS"', "'QS'", "__QS__", "[QS]", "(QS)", "qs", "Qs!"),
        *("I play the queen of spades", "I'll play the **queen of spades**.", "Q♠ (QS)"),
        *("Play: QS", "My move is QS.", "I would lead with the Q♠.", "I’ll go with QS"),
        "KH is tempting, and JD keeps a bezique.\n\nAnswer: QS",
        "I could play AS or KH.\n**Final answer:** QS",
        "A bad move: KH. Move: I'll play QS.",
        "AS? No, wait.\n### Final answer:\n\nQS",
        "Answer: QS\nThe next best choice is KH.",
        "<think>Answer: AS</think>QS",
        "AS wins, KH does not. <answer>QS</answer>",
        r"AS or KH? Answer: $\boxed{\text{QS}}$",
        '{"reasoning": "AS is high. Answer: AS", "move": "QS", "second_best_move": "KH"}',
        'So:\n```json\n{"options": [{"move": "KH"}], "Action": "queen of spades"}\n```',
    ],
}
DECLARATIONS = {
    "marriage:H": [
        *("royal marriage", "marriage in hearts", "Marriage of Hearts", "trump marriage"),
        *("marriage in trumps", "marriage:H", "marriage ♥", "heart marriage", "marriage (hearts)"),
        *("I declare the king and queen of hearts", "I declare KH and QH", "marriage ♥K ♥Q"),
        "marriage in hearts (40 points)",
    ],
    "marriage:C": ["common marriage", "plain marriage", "marriage K♣ Q♣", "marriage clubs"],
    "bezique": [
        "Bézique!",
        "I declare bezique (QS and JD).",
        "single bezique",
        "QS JD",
    ],
    "seven": [
        *("seven", "Exchange the seven", "seven of trumps", "swap the 7♥", "dix"),
        *("I exchange the seven of hearts.", "exchange the seven (10 points)"),
    ],
    "pass": [
        *("pass", "Declare nothing", "I pass.", "none", "No declaration", "Answer: nothing"),
        *("I will not declare anything.", "I don't declare."),
    ],
}


def cases(table):
    return [(text, action) for action, texts in table.items() for text in texts]


@pytest.mark.parametrize(("text", "action"), cases(CARDS))
def test_a_card_is_read_however_it_is_written(text, action):
    assert parse_action(text, leading()) == action


@pytest.mark.parametrize(("text", "action"), cases(DECLARATIONS))
def test_a_declaration_is_read_however_it_is_written(text, action):
    assert parse_action(text, declaring()) == action


@pytest.mark.parametrize(
    ("text", "action"),
    [
        *(("four aces", "four_aces"), ("100 aces", "four_aces"), ("4 Aces", "four_aces")),
        *(("AS AS AH AD", "four_aces"), ("four of a kind", "four_aces")),
        *(("sequence", "sequence:H"), ("trump sequence", "sequence:H"), ("marriage", "marriage:H")),
    ],
)
def test_words_that_fit_one_legal_move_choose_it(text, action):
    hand = "AH TH KH QH JH" if action[-1] == "H" else "AS AS AH AD"
    assert parse_action(text, declaring(hand)) == action


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("QS or KH", "'QS or KH' is not one move: give only the move, or end with"),
        ("QS or 9C", "not one move"),  # although only one of them is legal
        ("Answer: QS, KH", "more than one move"),
        ("QS\nKH", "more than one move"),
        ("♥ K Q", "more than one move"),
        ("Answer: AS\nNo, wait.\nAnswer: QS", "marks more than one move, AS and QS"),
        ('{"move": "QS", "move": "KH"}', "marks more than one move"),
        ("QS now, and I'll play KH next trick.", "not one move"),
        ("KH wins the trick but I want to keep it.\nAnswer: resign", "'resign' is not one move"),
        ("Let me think. My only trump is KH.", "not one move"),
        ("AS is strong and KH is a trump.\n\nQS", "not one move"),
        ("Answer: QS is too good", "not one move"),
        ("Answer: not QS", "not one move"),
        ("Answer: QS?", "not one move"),
        ("My opponent's move: QS", "not one move"),
        ('{"second_best_move": "KH"}', "not one move"),
        ('{"options": [{"move": "KH"}, {"mo', "JSON that is not valid"),
        pytest.param("QS " * 3000, "not one move", id="too many"),
        ("the queen", "'queen' could be QS or QH: say which"),
        ("I won't play QS", "To play: choose from AS, QS"),
        ("<think>I play QS", "the answer is empty: give only"),
        ("", "the answer is empty"),
        ("heartsking", "not one move"),
        ("KS", "KS is illegal: you do not hold KS"),
        ("QS is fine. Answer: KS", "you do not hold KS"),
        ("two of hearts", "there is no two of hearts in this game"),
        ("the nine", "you have no nine to play"),
        ("pass", '"Declare nothing" is illegal: a card must be played now'),
        ("qeen of spades", r"did you mean QS\?"),
        ("kign of spades", "choose from"),  # KS is not held, and KH is another suit
        (None, "an answer is text, not NoneType"),
        pytest.param("QS " * LONGEST_ANSWER, "at most 200,000 characters", id="too long"),
    ],
)
def test_a_card_is_never_guessed(text, reason):
    with pytest.raises(bz.IllegalAction, match=reason):
        parse_action(text, leading())


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("marriage", 'could be "Marriage in hearts" or "Marriage in clubs"'),
        ("bezique or pass", "not one move"),
        ("royal marriage, 7H", "more than one move"),
        ("bezique: KH and QH", "more than one move"),
        ("I declare a royal marriage, then lead 7H.", "not one move"),
        ("royal marriage in clubs", "does not fit, as hearts are trumps"),
        ("exchange the seven of clubs", "does not fit, as hearts are trumps"),
        ("marriage in spades", '"Marriage in spades" is illegal: you lack K♠$'),
        ("sequence", '"Sequence in hearts" is illegal: you lack A♥, 10♥ and J♥$'),
        ("sequence in clubs", "scores only in trumps"),
        ("triple bezique", "it needs 3 Q♠, and this game has only 2"),
        ("double bezique", "2 Q♠, and you have 1; it needs 2 J♦, and you have 1"),
        ("four queens", "it needs 4 queens, and you have 3"),
        ("four tens", "does not score under these rules"),
        ("royal marraige", r'did you mean "Marriage in hearts"\?'),
        ("marraige in spades", "choose from"),
        ("7H", 'must first choose from .*"Exchange the seven", "Declare nothing"'),
        ("I can't declare bezique", "is not one move.*To declare: choose from"),
    ],
)
def test_a_refused_declaration_is_told_what_is_really_wrong(text, reason):
    with pytest.raises(bz.IllegalAction, match=reason):
        parse_action(text, declaring(), spell=spelt)


def test_only_the_seat_to_move_can_answer():
    game = bz.Game(seed=0)
    with pytest.raises(bz.IllegalAction, match="not your turn"):
        parse_action("QS", game.view(1 - game.to_move))
    with pytest.raises(bz.BeziqueError, match="expected a view"):
        parse_action("QS", game)


@pytest.mark.parametrize("preset", PRESETS)
def test_every_move_is_read_back_as_it_is_listed_and_no_illegal_one_is(preset):
    game, rng = bz.Game(preset, 1, episode="deal"), random.Random(0)
    while not game.over:
        view = game.view(game.to_move)
        offered = describe_view(view).rpartition("Legal moves: ")[2].split(", ")
        assert [parse_action(words, view) for words in offered] == view.legal
        for action in rng.sample(bz.ACTIONS, 8):
            if action in view.legal:
                assert parse_action(spelt(action), view) == action
            elif action != "seven":  # in play, the word means a card
                with pytest.raises(bz.IllegalAction):
                    parse_action(spelt(action), view)
        game.play(rng.choice(view.legal))


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("royal marriage", "its suit depends on the trumps"),
        ("marraige hearts", r"did you mean 'marriage:H'\?"),
        ("ace of spaeds", r"did you mean 'AS'\?"),
        ("x" * 1000, r"x\.\.\.' is not an action: write a card"),
    ],
)
def test_without_a_position_a_hint_keeps_to_what_was_written(text, hint):
    with pytest.raises(bz.IllegalAction, match=hint):
        bz.action_id(text)


def test_every_action_is_read_in_words_without_a_position():
    assert [bz.ACTIONS[bz.action_id(spelt(name).upper())] for name in bz.ACTIONS] == [*bz.ACTIONS]


def test_any_jumble_of_words_is_a_legal_move_or_a_refusal():
    texts = [text for text, _ in cases(CARDS) + cases(DECLARATIONS)]
    words = [word for text in texts for word in text.split(" ")]
    words += ["four", "trump", "tens", "triple", "sequence", "kıng", "2", "J's", "♠", "\ud83d"]
    rng, views = random.Random(0), [leading(), declaring(), bz.Game("rubicon", 0).view(0)]
    for _ in range(3000):
        text = rng.choice(["", " ", " ", " "]).join(rng.choices(words, k=rng.randint(1, 5)))
        view = rng.choice(views)
        with contextlib.suppress(bz.IllegalAction):
            assert parse_action(text, view) in view.legal
        with contextlib.suppress(bz.IllegalAction):
            assert 0 <= bz.action_id(text) < len(bz.ACTIONS)


MARKS = [
    *("Answer: {}", "**Final answer:** {}", "Move: {}.", "<answer>{}</answer>", r"\boxed{{{}}}"),
    *('{{"move": "{}"}}', '{{"note": "or KH", "action": "{}"}}'),
]
PROSE = [
    *("{} is tempting", "I'll play {} next trick", "My only trump is {}", "The best move is {}"),
    *("Actually, I play {}", "{}", "A worse answer: {}", "Answer: {}", "Move: not {}", "no"),
    *('"second_best_move": "{}"', '{{"other": "{}"}}', '{{"move": "{}"', "I choose {} instead"),
]


@pytest.mark.parametrize("view", [leading(), declaring()], ids=["play", "declare"])
def test_words_around_an_answer_may_cause_a_refusal_but_never_another_move(view):
    rng, read = random.Random(0), 0

    def prose():
        said = (rng.choice(PROSE).format(rng.choice(view.legal)) for _ in range(rng.randint(0, 3)))
        return "".join(words + rng.choice([". ", ", ", "\n", " "]) for words in said)

    for _ in range(4000):
        move, gap = rng.choice(view.legal), rng.choice(["\n", "\n\n", " "])
        before = prose().rstrip(" ,.\n") + rng.choice([".\n", ". ", "\n"])
        with contextlib.suppress(bz.IllegalAction):
            text = before + rng.choice(MARKS).format(move) + gap + prose()
            assert parse_action(text, view) == move, text
            read += 1
    assert 1000 < read < 4000


@pytest.mark.parametrize(
    "piece", ['{"a":', '{"a":1}', "\\boxed{", "<answer>", "Answer: QS\n", "' "]
)
def test_the_longest_answer_of_any_shape_is_dealt_with(piece):
    with contextlib.suppress(bz.IllegalAction):
        assert parse_action(piece * (LONGEST_ANSWER // len(piece)), leading()) == "QS"
