from dataclasses import replace

import numpy as np
import pytest

from dht4rec.model import Event, InputError, Item, Recommender
from dht4rec.model.explain.grouping import MAX_INTERESTS
from tests.support.models import random_model, random_network
from tests.support.themes import CONFIG, HOUR_MS, START_MS, in_turn, themed_model, themes_of

HISTORY = in_turn(("Garden", range(9)), ("Music", range(21)), ("Toys", range(11)), ("Garden", range(9, 16)))


def recommender_of(**settings):
    model = random_model(**settings)
    return Recommender.in_memory(model, random_network(model.config))


@pytest.fixture(scope="module")
def recommender():
    return recommender_of(**themed_model())


def test_runs_that_are_alike_are_one_interest_whatever_lies_between_them(recommender):
    found = recommender.interests(HISTORY)
    assert [(interest.label, themes_of(interest.item_ids), interest.share) for interest in found] == [
        ("Music", {"Music"}, 21 / 48),
        ("Garden", {"Garden"}, 16 / 48),
        ("Toys", {"Toys"}, 11 / 48),
    ]
    assert [interest.last_ms for interest in found] == [HISTORY[last].timestamp_ms for last in (29, 47, 40)]


def test_a_gift_in_the_middle_of_a_long_run_is_an_interest_of_its_own(recommender):
    _, gift = recommender.interests(
        in_turn(("Music", range(20)), ("Toys", range(4)), ("Music", range(20, 35)))
    )
    assert sorted(gift.item_ids) == ["Toys-0", "Toys-1", "Toys-2", "Toys-3"]


@pytest.mark.parametrize("length", range(3, 7))
def test_short_visits_to_two_themes_in_turn_are_two_interests(recommender, length):
    history = [
        Event(f"{theme}-{visit * length + place}", START_MS + visit * 24 * HOUR_MS + place * 1000)
        for visit, theme in enumerate(["Music", "Toys"] * 2)
        for place in range(length)
    ]
    assert [themes_of(each.item_ids) for each in recommender.interests(history)] == [{"Toys"}, {"Music"}]


def test_one_theme_is_one_interest(recommender):
    assert [interest.label for interest in recommender.interests(in_turn(("Sport", range(40))))] == ["Sport"]


def test_no_usable_event_gives_no_interest_and_one_event_gives_one(recommender):
    assert recommender.interests([]) == recommender.interests(["unknown"]) == []
    (interest,) = recommender.interests(["unknown", "Toys-3"])
    assert (interest.label, interest.share, interest.item_ids) == ("No. 3", 1, ("Toys-3",))


@pytest.mark.parametrize("length", [2, 7, 300, 5000])
def test_the_interests_divide_any_history_among_them(length):
    ids = np.random.default_rng(length).integers(1, 101, length).astype(str).tolist()
    found = recommender_of().interests(ids)
    assert sorted(item_id for interest in found for item_id in interest.item_ids) == sorted(set(ids))
    assert len({interest.label for interest in found}) == len(found) <= MAX_INTERESTS
    shares = [interest.share for interest in found]
    assert sum(shares) == pytest.approx(1) and shares == sorted(shares, reverse=True)


def test_without_categories_words_or_typical_items_name_an_interest():
    titles = {"Garden": "WATERING CAN {}", "Music": "{} guitar", "Toys": "{}"}
    settings = themed_model(lambda theme, n: Item(f"{theme}-{n}", titles.get(theme, "").format(n)))
    music, garden, toys = recommender_of(**settings).interests(HISTORY)
    assert (music.label, garden.label) == ("Guitar", "Watering Can")
    assert toys.label == toys.item_ids[0].removeprefix("Toys-") + " and more"


def test_a_label_names_the_most_typical_items_since_the_row_starts_with_their_like():
    def labelled(titles):
        settings = themed_model(lambda theme, n: Item(f"{theme}-{n}", titles.get(f"{theme}-{n}")))
        (interest,) = recommender_of(**settings).interests(in_turn(("Sport", range(16))))
        return interest

    by_typicality = enumerate(labelled({}).item_ids)
    titles = {item_id: f"{'Teacup' if place < 8 else 'Wall art'} {place}" for place, item_id in by_typicality}
    assert "Teacup" in labelled(titles).label


@pytest.mark.parametrize("item_ids", [["1"], ["1", "2"]])
def test_a_label_is_cut_to_fit_a_heading(item_ids):
    titles = [Item(item_id, f"{'x' * 1000} {item_id}", ()) for item_id in item_ids]
    recommender = recommender_of()
    recommender.update_items(titles)
    assert recommender.interests(item_ids)[0].label.lower() == "x" * 79 + "\N{HORIZONTAL ELLIPSIS}"


def test_two_interests_in_one_category_get_different_labels():
    settings = themed_model(
        lambda theme, n: Item(f"{theme}-{n}", None, ("Toys" if theme == "Toys" else "Home",))
    )
    music, garden, _ = recommender_of(**settings).interests(HISTORY)
    assert (music.label, garden.label) == ("Home", f"Home, like {garden.item_ids[0]}")


@pytest.mark.parametrize("changes", [{}, {"affinity": "learned", "causal": False}])
def test_the_whole_tree_ends_in_the_windows_tree_and_the_rest_has_no_weight(changes):
    recommender = recommender_of(**themed_model() | {"config": replace(CONFIG, **changes)})
    whole, window = recommender.interest_tree(HISTORY, span="all"), recommender.interest_tree(HISTORY)
    unread = len(HISTORY) - CONFIG.window
    assert [item.item_id for item in whole.items] == [event.item_id for event in HISTORY]
    assert [
        (n.scale, n.start - unread, n.end - unread, n.weight) for n in whole.nodes() if n.end > unread
    ] == [(node.scale, node.start, node.end, node.weight) for node in window.nodes()]
    older = [node for node in whole.nodes() if node.end <= unread]
    assert {node.weight for node in older} == {0}
    assert {node.scale for node in older} == {0, 2}, "an hour is a pause, which scale 1 never spans"


def test_a_short_history_has_one_tree_whatever_the_span(recommender):
    short = [Event("unknown"), *HISTORY[:5]]
    assert (
        recommender.interest_tree(short, span="all").to_json() == recommender.interest_tree(short).to_json()
    )
    assert recommender.interest_tree(["unknown"], span="all") is None
    with pytest.raises(InputError, match='"window" or "all"'):
        recommender.interest_tree(short, span="everything")
