"""Name some items by the phrases that their titles share: "Hot Water Bottle", or "Lip Gloss and Candles"."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from functools import lru_cache
from string import capwords
from weakref import WeakKeyDictionary

from dht4rec.model.catalogue.item_table import ItemTable

Phrase = tuple[str, ...]
"""Words in lower case."""

_WORTH_BY_LENGTH = {1: 1.0, 2: 1.7, 3: 2.1, 4: 2.0}
"""A longer phrase says more, so it may hold for fewer of the items."""
_SAMPLED_ITEMS = 4096
_LEAST_WORD_SHARE = 1 / 4
"""Two titles may share a word by chance, but hardly a longer phrase."""
_ENOUGH_SHARE = 1 / 2
"""A phrase that describes less of the items takes a second beside it."""
_TOKEN = re.compile(r"""[^\s.,;:!?()\[\]"/+&|]+|\S""")
_PLURAL = re.compile(r"\b\w+s\b")
EMPTY_WORDS = frozenset(
    {"and", "are", "for", "from", "into", "not", "our", "that", "the", "this", "was", "with", "you", "your"}
    | {"das", "del", "der", "des", "die", "ein", "les", "los", "mit", "und", "une", "van", "von"}
    | {"iii", "pack", "part", "set"}
)
_VARIANTS = frozenset(
    {"black", "blue", "brown", "gold", "green", "grey", "ivory", "pink", "red", "silver", "white", "yellow"}
    | {"assorted", "colour", "design", "finish", "large", "medium", "mini", "small"}
)
"""These words tell an item from its variants. Nobody would call an interest by one."""
_QUALITIES = frozenset(
    {"ceramic", "glass", "metal", "paper", "plastic", "wood", "wooden"}
    | {"childrens", "childs", "classic", "hanging", "new", "traditional"}
)
"""These can start a name, but are none."""


def shared_phrases(
    titles: Sequence[str],
    other_titles: Sequence[str] = (),
    plurals: Container[str] = (),
    least_share: float = 0,
    fading: float = 1,
) -> str:
    """Return the one or two phrases that best set the titles apart from the others, or nothing.

    Each title counts `fading` times as much as the one before it.
    """
    weights = {title: fading**place for place, title in enumerate(dict.fromkeys(titles))}
    least_counts = max(least_share, _LEAST_WORD_SHARE) * len(weights), least_share * len(weights)
    if not (first := _best_phrase(weights, other_titles, *least_counts)):
        return ""
    names = [_as_written(first, titles)]
    rest = {title: weights[title] for title in weights if set(first).isdisjoint(_words(title.lower()))}
    if sum(rest.values()) > _ENOUGH_SHARE * sum(weights.values()) and (
        second := _best_phrase(rest, other_titles, *least_counts)
    ):
        names.append(_as_written(second, rest))
    names = [f"{name}s" if f"{name.lower()}s" in plurals else name for name in names]
    return (", " if any(" and " in name for name in names) else " and ").join(names)


@lru_cache(maxsize=4096)
def calmed(text: str) -> str:
    """Many catalogues are in capitals, and a heading should not shout."""
    if not text.isupper() or " " not in text:
        return text
    first, *others = capwords(text).split()
    return " ".join([first, *(word if _names_something(word.lower()) else word.lower() for word in others)])


_PLURALS: WeakKeyDictionary[ItemTable, frozenset[str]] = WeakKeyDictionary()


def plurals_of(table: ItemTable) -> frozenset[str]:
    """People like "Bags", not "Bag". Only the catalogue can tell which words take an s."""
    if table not in _PLURALS:
        titles = (table.read_item(row).title or "" for row in table.popular_rows[:_SAMPLED_ITEMS].tolist())
        _PLURALS[table] = frozenset(_PLURAL.findall(" ".join(titles).lower()))
    return _PLURALS[table]


def _best_phrase(
    weights: Mapping[str, float], other_titles: Sequence[str], least_of_word: float, least: float
) -> Phrase:
    """The weights are by title. Of equal phrases, that of the earliest title is the best."""
    holders = defaultdict[Phrase, list[float]](list)
    for title, weight in weights.items():
        for phrase in _phrases(title):
            holders[phrase].append(weight)
    # One title's worth is taken off, since a phrase says nothing until it is shared.
    scores = {
        phrase: (sum(held) - sum(held) / count) * _WORTH_BY_LENGTH[len(phrase)]
        for phrase, held in holders.items()
        if (count := len(held)) >= 2 and count >= (least if len(phrase) > 1 else least_of_word)
    }
    for phrase in sorted(scores, key=scores.__getitem__, reverse=True):
        if not other_titles or not all(phrase in _phrases(title) for title in other_titles):
            return phrase
    return ()


@lru_cache(maxsize=4096)
def _phrases(title: str) -> tuple[Phrase, ...]:
    words = _words(title.lower())
    found: dict[Phrase, None] = {}
    starts: list[int] = []
    for position, word in enumerate(words):
        if word in _VARIANTS or not word[0].isalpha():
            starts = []
        elif _names_something(word):
            starts.append(position)
            for start in () if word in _QUALITIES else starts:
                if position - start < len(_WORTH_BY_LENGTH):
                    found[words[start : position + 1]] = None
    return tuple(found)


@lru_cache(maxsize=4096)
def _words(title: str) -> tuple[str, ...]:
    return tuple(_TOKEN.findall(title))


def _names_something(word: str) -> bool:
    return len(word) > 2 and word not in EMPTY_WORDS


def _as_written(phrase: Phrase, titles: Iterable[str]) -> str:
    title = next(title for title in titles if phrase in _phrases(title))
    written = {word.lower(): word for word in _words(calmed(title))}
    text = " ".join(written.get(word, word) for word in phrase)
    return text[0].upper() + text[1:]
