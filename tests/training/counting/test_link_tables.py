import numpy as np
import pytest

from dht4rec.data import read_events
from dht4rec.model.trained.neighbours import RELATIONS
from dht4rec.training.counting import link_tables
from dht4rec.training.counting.link_tables import MAX_REPEATS, count_baskets, count_neighbours
from dht4rec.training.dataset.sequences import prepare_sequences
from tests.support.toy_logs import START, frame_of
from tests.support.toy_splits import DAY, spelled


def shopping(*users):
    """Each user is a list of baskets of one-letter items, a day apart."""
    rows = [
        (f"u{user:03}", item, START + day * DAY)
        for user, baskets in enumerate(users)
        for day, basket in enumerate(baskets)
        for item in basket
    ]
    return prepare_sequences(read_events(frame_of(rows)))


def links_of(table, sequences, item):
    links = table.links(np.array([sequences.item_ids.index(item)]))
    return {
        sequences.item_ids[row]: table.strengths[entry]
        for row, entry in zip(links.rows, links.entries, strict=True)
    }


def test_a_neighbour_has_the_relations_that_the_log_shows():
    sequences = shopping(["a", "bc"], ["x", "y"])
    table = count_neighbours(sequences)
    found = {
        item: {name for name, strength in zip(RELATIONS, strengths, strict=True) if strength}
        for item, strengths in links_of(table, sequences, "b").items()
    }
    assert found == {"a": {"precedes", "shares_user"}, "c": {"follows", "shares_visit", "shares_user"}}
    assert not table.strengths[0].any()


def test_an_item_that_came_after_training_has_no_links():
    sequences = shopping(["ab"], ["bc"])
    links = count_neighbours(sequences).links(np.array([3, 0, 1000]))
    assert (links.owners.tolist(), links.rows.tolist()) == ([1], [1])


def test_an_item_in_every_basket_goes_with_nothing():
    sequences = shopping(*[["abz"]] * 3, *[["az"]] * 2, *[["cdz"]] * 20)
    assert list(links_of(count_baskets(sequences), sequences, "a")) == ["b"]


@pytest.mark.parametrize("count", [count_baskets, count_neighbours])
def test_one_user_cannot_decide_what_goes_with_an_item(count):
    sequences = shopping(*[["ab"]] * (4 * MAX_REPEATS), ["ac"] * 500, *[["xy"]] * 200)
    links = links_of(count(sequences), sequences, "a")
    assert links["b"].sum() > links["c"].sum()


def test_a_large_catalogue_keeps_fewer_neighbours_for_each_item(monkeypatch):
    monkeypatch.setattr(link_tables, "_MAX_ENTRIES", 12 * 26)
    sequences = prepare_sequences(read_events(spelled("abcdefghijklmnopqrstuvwxyz")))
    table = count_neighbours(sequences)
    assert set(np.diff(table.offsets)) == {12}
    assert {"l", "n"} <= set(links_of(table, sequences, "m"))


def test_a_deadline_leaves_the_rarer_items_without_links(monkeypatch):
    monkeypatch.setattr("dht4rec.training.counting.matrices._BLOCK_CELLS", 1)
    sequences = shopping(*[["ab"]] * 3, *[["ac"]] * 3, ["xy"])
    warnings = []
    table = count_neighbours(sequences, deadline=0, warn=warnings.append)
    assert ["only the 1 most popular of 5 items" in warning for warning in warnings] == [True]
    assert set(links_of(table, sequences, "a")) == {"b", "c"}
    assert not links_of(table, sequences, "x")
