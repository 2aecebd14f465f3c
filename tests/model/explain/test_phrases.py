import pytest

from dht4rec.model import Item
from dht4rec.model.explain.phrases import calmed, plurals_of, shared_phrases
from tests.support.models import random_model

PLURALS = plurals_of(random_model(items=[Item("1", "Set of 3 bags"), Item("2", "Christmas mug")]).table)


@pytest.mark.parametrize(
    ("titles", "name"),
    [
        ("LOVE HOT WATER BOTTLE; HOT WATER BOTTLE KEEP CALM; OWL HOT WATER BOTTLE", "Hot Water Bottle"),
        ("ZINC T-LIGHT HOLDER; STAR T-LIGHT HOLDER", "T-light Holder"),
        ("PLASTERS IN TIN OWLS; PLASTERS IN TIN CIRCUS", "Plasters in Tin"),
        ("Star Trek: Generations (1994); Star Trek: First Contact (1996)", "Star Trek"),
        ("jumbo bag; lunch bag; wash bag", "Bags"),
        ("christmas star; christmas tree", "Christmas"),
        ("key fob shed; key fob door; cherry lip gloss; plum lip gloss; vase", "Key fob and Lip gloss"),
        ("cup and saucer 1; cup and saucer 2; plum lip gloss; lip gloss; vase", "Cup and saucer, Lip gloss"),
        ("red wooden spoon; red wooden horse", ""),
        ("blue vase; blue vase; ; ", ""),
        ("İstanbul kupa; İstanbul kupa 2", "İstanbul kupa"),
    ],
)
def test_titles_are_named_by_what_they_share(titles, name):
    assert shared_phrases(titles.split("; "), [], PLURALS) == name


def test_with_fading_the_first_titles_are_named_though_the_later_ones_are_as_many():
    titles = [f"{name} {number}" for name in ("Teacup", "Wall art") for number in range(8)]
    assert shared_phrases(titles) == "Wall art"
    assert shared_phrases(titles, fading=0.95) == "Wall art and Teacup"


def test_a_phrase_that_all_other_titles_have_names_nothing():
    titles = ["Acme kettle", "Acme steel kettle", "Acme pan"]
    assert shared_phrases(titles, ["Acme tent", "Acme rope"], PLURALS) == "Kettle"


def test_only_whole_titles_in_capitals_are_calmed():
    assert calmed("SET OF 6 POPPY'S MUGS") == "Set of 6 Poppy's Mugs"
    assert [calmed(text) for text in ("85123A", "USB cable")] == ["85123A", "USB cable"]
