import pytest

from dht4rec.model.catalogue.item import Item
from dht4rec.model.explain.labels import Labeller


def label(run, rest=()):
    """Each event is (title, *categories), and events with one title are of one item."""
    items = [Item(f"id-{title}", title, tuple(categories)) for title, *categories in [*run, *rest]]
    return Labeller(items).label(0, len(run))


def test_a_category_that_the_whole_window_shares_gives_way_to_one_that_sets_the_run_apart():
    run = [("A", "Drama", "Horror"), ("B", "Drama", "Horror")]
    assert label(run, [("C", "Drama"), ("D", "Drama", "War")]) == "Horror"


def test_at_most_two_categories_are_named_and_the_more_telling_comes_first():
    run = [("A", "Crime", "Thriller", "Horror"), ("B", "Crime", "Thriller", "Horror")]
    rest = [("C", "Crime", "Thriller"), ("D", "Crime"), ("E", "War"), ("F", "War"), ("G", "War")]
    assert label(run, rest) == "Horror, Thriller"


def test_a_category_of_a_small_part_of_the_run_does_not_name_it():
    run = [("A", "War"), ("B", "War"), *((letter, letter) for letter in "CDEFG")]
    assert label(run, [("H", "Comedy")]) == "G + 6 more"


def test_title_words_serve_where_categories_do_not():
    run = [("JUMBO BAG WITH THE APPLES 2011", "Gifts"), ("JUMBO BAG WITH THE PEARS 2011", "Gifts")]
    assert label(run, [("RED LANTERN", "Gifts")]) == "Jumbo, Bag"


def test_title_words_may_be_in_any_alphabet():
    assert label([("Чайник белый",), ("Чайник синий",)], [("Кружка",)]) == "Чайник"


@pytest.mark.parametrize(
    ("run", "expected"),
    [
        ([("Mug", "Kitchen")], "Mug"),
        ([("Mug",), ("Lamp",)], "Mug + Lamp"),
        ([("Mug",), ("Lamp",), ("Rug",)], "Rug + 2 more"),
        ([("Blue mug", "Kitchen")] * 3, "Blue mug \N{MULTIPLICATION SIGN}3"),
    ],
)
def test_otherwise_the_items_name_the_run(run, expected):
    assert label(run, [("Tent", "Outdoors")]) == expected


def test_ids_stand_in_for_missing_and_blank_titles():
    assert Labeller([Item("007"), Item("7", " ")]).label(0, 2) == "007 + 7"


def test_what_the_whole_run_has_comes_before_a_rarer_category_of_half_of_it():
    run = [("A", "Horror", "Comedy"), ("B", "Horror", "Comedy"), ("C", "Horror"), ("D", "Horror")]
    assert label(run, [("E", "Horror"), ("F", "Horror"), ("G", "Drama")]) == "Horror, Comedy"


def test_words_that_stand_together_stay_together_but_not_on_an_old_model():
    items = [Item("1", "HAND WARMER OWL"), Item("2", "RED HAND WARMER"), Item("3", "VASE")]
    labels = [Labeller(items, by_phrases=by_phrases).label(0, 2) for by_phrases in (True, False)]
    assert labels == ["Hand Warmer", "Hand, Warmer"]
