import itertools

import numpy as np
import pytest

from dht4rec.data import read_events
from dht4rec.model import Item
from dht4rec.model.trained.item_statistics import STATISTICS
from dht4rec.training.counting.item_statistics import count_statistics
from dht4rec.training.counting.item_terms import count_terms
from dht4rec.training.counting.item_tokens import ItemTokens
from dht4rec.training.counting.popularity import recent_popularity
from dht4rec.training.dataset.sequences import prepare_sequences
from tests.support.toy_logs import START, frame_of
from tests.support.toy_splits import DAY


def shop(timed=True, more=()):
    rows = list(more)
    for user, day in itertools.product(range(30), range(20)):
        basket = ["milk", *["kettle"] * (day == 0), *["tinsel"] * (day > 14), f"other-{day}"]
        rows += [(f"u{user}", item, START + DAY * day) for item in basket]
    sequences = prepare_sequences(read_events(frame_of(rows) if timed else frame_of(rows).drop("timestamp")))
    return sequences.item_ids, count_statistics(sequences, recent_popularity(sequences, None))


@pytest.mark.parametrize(
    ("name", "timed", "higher"),
    [
        ("loyalty", True, "milk"),
        ("latest_popularity", True, "tinsel"),
        ("latest_popularity", False, "tinsel"),
    ],
)
def test_statistics_show_what_people_come_back_for_and_what_is_rising(name, timed, higher):
    ids, statistics = shop(timed)
    column = statistics.table_NS[:, STATISTICS.index(name)]
    assert column[ids.index(higher)] > column[ids.index("kettle")] + 1


def test_one_user_cannot_make_an_item_popular():
    ids, statistics = shop(more=[("bot", "spam", START + 60 * step) for step in range(2000)])
    assert statistics.table_NS[:-1, STATISTICS.index("popularity")].argmin() == ids.index("spam")


def test_the_pace_is_the_logs_own_and_a_log_without_times_has_no_traffic():
    statistics = shop()[1]
    assert (statistics.visit_events, statistics.visit_gap_ms) == (2, 1000 * DAY)
    assert 4 * 60 <= statistics.traffic <= 5 * 90
    assert shop(timed=False)[1].traffic == 0


def test_only_terms_that_tell_items_apart_are_kept():
    assert count_terms(ItemTokens([Item("1", "Red"), Item("2", "Blue"), Item("3")])) is None
    assert count_terms(ItemTokens([Item(str(n), "Same") for n in range(3)])) is None
    terms = count_terms(
        ItemTokens([Item(str(n), attributes={"brand": brand, "price": 1}) for n, brand in enumerate("aabbc")])
    )
    assert terms.terms_NT[0] == terms.terms_NT[1] != terms.terms_NT[2]
    np.testing.assert_allclose(terms.weights_NT[:, 0], [1, 1, 1, 1, 0, 0])
