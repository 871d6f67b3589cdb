"""What the `features` encoding holds. Its size is the same under all rules.

Amounts of points are squashed to `sqrt(points / 400)`, and counts are scaled to lie near 1.
"""

from bezique_env.core.layout import FAMILIES
from bezique_env.observations.features.prospects import GOALS
from bezique_env.observations.pieces import Piece, total_size
from bezique_env.rules import MAX_PLAYERS
from bezique_env.rules.actions import ACTION_COUNT
from bezique_env.rules.cards import KINDS

VERSION = 1
LIMIT = 5.0  # every number is clipped to this size


def _piece(name: str, meaning: str, *shape: int) -> Piece:
    return Piece(name, shape, -LIMIT, LIMIT, meaning)


ACTION_PIECES = (
    _piece("legal", "the action is legal; the rows of other actions are all zero"),
    _piece("rank", "the card's rank, A to 7", 8),
    _piece("trump", "the card, or the declaration's suit, is trumps"),
    _piece("bezique_card", "the card is QS or JD"),
    _piece("twins", "further copies in the hand"),
    _piece("known", "the copy to be played has been seen"),
    _piece("used", "it has served in a marriage, a bezique, a four", FAMILIES),
    _piece("unseen_copies", "its copies that the seat cannot place"),
    _piece("rival_copies", "its copies known to be in opponents' hands"),
    _piece("suit_length", "cards of the suit in the hand"),
    _piece("suit_honours", "how many of the suit's A T K Q J the hand has"),
    _piece("suit_outstanding", "cards of the suit still to be met"),
    _piece("own_higher", "higher cards of the suit in the hand"),
    _piece("higher_outstanding", "higher cards of the suit still to be met"),
    _piece("rival_higher", "an opponent yet to play is known to hold a higher one"),
    _piece("rival_suit_length", "cards of the suit that opponents yet to play should hold"),
    _piece("overtake_chance", "that an opponent yet to play holds a higher one"),
    _piece("void_chance", "that an opponent yet to play has none of the suit"),
    _piece("partner_void", "the partner is known to have none"),
    _piece("beats_best", "the card beats the best in the trick so far"),
    _piece("follows", "it is of the suit led"),
    _piece("cheapest_winner", "no lower legal card of its suit beats the best"),
    _piece("stake", "the trick's points with this card; negative if the side is then behind"),
    _piece("loss", "expected points given up, for each goal", GOALS),
    _piece("total_loss", "their sum, not squashed"),
    _piece("chance", "of the combination that the card is part of, for each goal", GOALS),
    _piece("declarable", "the best declaration left if this card wins"),
    _piece("declarable_drop", "how much less that is than the best one now"),
    _piece("declarable_if_beats", "`declarable`, where the card beats the best"),
    _piece("is_pass", "the action is `pass`"),
    _piece("is_seven", "the action is `seven`"),
    _piece("goal", "a declaration's goal", GOALS),
    _piece("points", "what it scores"),
    _piece("points_below_best", "how much more the best declaration scores"),
    _piece("worth_after", "the hand's expected points once it is made, less those now"),
    _piece("ready_after", "points still ready to declare once it is made"),
    _piece("cards_revealed", "hidden cards that it shows"),
)

TABLE_PIECES = (
    _piece("declaring", "a trick's winner is choosing a declaration"),
    _piece("following", "a card has been led"),
    _piece("plays_last", "the next card completes the trick"),
    _piece("partner_winning", "the best card so far is the partner's"),
    _piece("leader_declared", "the last trick's winner made a declaration"),
    _piece("stock_share", "the share of the cards that is still in the stock"),
    _piece("stock_rounds", "rounds of stock left: 0, 1, 2, 3, and 1 / rounds", 5),
    _piece("hand_share", "how full the hand is"),
    _piece("no_trumps", "there are no trumps"),
    _piece("trick_points", "points in the trick so far"),
    _piece("best_rank", "the best card's rank: A, T, a court, lower", 4),
    _piece("best_is_trump", "the best card is a trump"),
    _piece("turn_up_rank", "the turn-up's rank: A, T, K, Q, J, 9 or 8, 7", 7),
    _piece("turn_up_gain", "expected points from getting the turn-up: own, an opponent's", 2),
    _piece("can_exchange", "the hand holds a seven to exchange"),
    _piece("trumps", "by rank (9 to 7 as one): own, unseen, known with opponents", 3, 6),
    _piece("plain", "the same for plain cards", 3, 6),
    _piece("bezique_cards", "the same for QS and JD", 3, 2),
    _piece("rival_hidden", "the share of opponents' cards that is hidden"),
    _piece("rival_trump_chance", "that an opponent yet to play holds a trump"),
    _piece("worth", "the hand's expected points, for each goal", GOALS),
    _piece("total_worth", "their sum, not squashed"),
    _piece("ready", "the best declaration ready, all of them, and those beyond the rounds left", 3),
    _piece("rival_worth", "the best-placed opponent's expected points, for each goal", GOALS),
    _piece("rival_ready", "the best declaration that an opponent's known cards make"),
    _piece("since_blank", "tricks since a side last led without declaring: own, opponents'", 2),
    _piece("rival_style", "how often opponents lead, lead A or T, take a trick, trump", 4),
    _piece("rival_cards", "their latest cards: plain by rank, trumps, QS or JD", 8),
    _piece("deal_lead", "in a game of one deal, the lead over the best other side"),
    _piece("line_progress", "own and other score over the rubicon line, at most 1", 2),
    _piece("brisque_lead", "the lead in brisques, where a settlement counts them"),
    _piece("match_scores", "in a match: 1, then own and best other score over the target", 3),
    _piece("rules", "extra players, teams, must_win, re-scoring, an ace's, a king's points", 6),
)

MEMORY_PIECES = (
    _piece("hand", "the observer's cards, in halves like the rest", KINDS),
    _piece("played", "cards played in this deal", KINDS),
    _piece("known", "each other seat's seen cards, from the next seat on", MAX_PLAYERS - 1, KINDS),
    _piece("lacks", "cards that each other seat cannot hold", MAX_PLAYERS - 1, KINDS),
    _piece("used", "copies used in each class: own, other seats'", 2, FAMILIES, KINDS),
    _piece("scores", "each seat's side's score, from the observer on", MAX_PLAYERS),
)

ACTION_WIDTH = total_size(ACTION_PIECES)
TABLE_WIDTH = total_size(TABLE_PIECES)
PIECES = (
    _piece("actions", "a row of action features for each action", ACTION_COUNT, ACTION_WIDTH),
    _piece("table", "the table features", TABLE_WIDTH),
    *MEMORY_PIECES,
)
