"""Name a run of events by what sets it apart from the rest of the window."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import chain

from dht4rec.model.catalogue.item import Item
from dht4rec.model.explain.phrases import EMPTY_WORDS, shared_phrases

_MOST_TERMS = 2
_LEAST_SHARE = 1 / 3
"""A term must describe this much of a run, or the label would mislead."""
_EVERYWHERE = 0.9
"""A term that describes this much of the other events sets nothing apart."""
_ELSEWHERE_DISCOUNT = 0.5
"""Below 1, so that a run of horror films is called Horror even if the user has watched many others."""
_LEAST_LEAD = 0.2
MAX_PRINTED_LENGTH = 80

_WORD = re.compile(r"[^\W\d_]{3,}(?:['\u2019][^\W\d_]+)?")


def item_name(item: Item) -> str:
    """Return the title, or the id where there is none."""
    return (item.title or "").strip() or item.item_id


def clipped(name: str) -> str:
    """Cut a name to what a heading or a card's caption can hold. A title may have thousands of characters."""
    if len(name) <= MAX_PRINTED_LENGTH:
        return name
    return name[: MAX_PRINTED_LENGTH - 1].rstrip() + "\N{HORIZONTAL ELLIPSIS}"


class Labeller:
    """Labels the runs of one window: by categories, else by title words, else by their items."""

    def __init__(self, items: Sequence[Item], *, by_phrases: bool = False) -> None:
        """Without `by_phrases` titles give single words, as in release 0.1.0: "Hot, Water"."""
        self._items, self._by_phrases = items, by_phrases

    def label(self, start: int, end: int) -> str:
        """Return the label of the events from `start` up to, but not including, `end`."""
        if end - start == 1:
            return item_name(self._items[start])
        # Any word of an item that is merely repeated is shared by its events, and says less than its name.
        names = {item.item_id: item_name(item) for item in reversed(self._items[start:end])}
        newest, *others = names.values()
        if not others:
            return f"{newest} \N{MULTIPLICATION SIGN}{end - start}"
        if shared := ", ".join(self._categories.telling(start, end)) or self._in_titles(start, end):
            return shared
        return f"{others[0]} + {newest}" if len(others) == 1 else f"{newest} + {len(others)} more"

    def _in_titles(self, start: int, end: int) -> str:
        if self._by_phrases:
            return shared_phrases(
                [item.title or "" for item in self._items[start:end]], least_share=_LEAST_SHARE
            )
        return ", ".join(self._words.telling(start, end))

    @cached_property
    def _categories(self) -> "Terms":
        return Terms([tuple(dict.fromkeys(item.categories or ())) for item in self._items])

    @cached_property
    def _words(self) -> "Terms":
        return Terms([_title_words(item.title or "") for item in self._items])


class Terms:
    """The distinct terms of each of some events."""

    def __init__(self, by_event: Sequence[tuple[str, ...]]) -> None:
        self._by_event = by_event
        self._totals = Counter(chain.from_iterable(by_event))

    def telling(self, start: int, end: int) -> list[str]:
        """Return the terms that are commonest in the run when set against the other events, best first."""
        inside = end - start
        outside = max(len(self._by_event) - inside, 1)
        leads = {}
        for term, count in Counter(chain.from_iterable(self._by_event[start:end])).items():
            share, elsewhere = count / inside, (self._totals[term] - count) / outside
            if count >= 2 and share >= _LEAST_SHARE and elsewhere < _EVERYWHERE:
                leads[term] = share - _ELSEWHERE_DISCOUNT * elsewhere
        best = sorted(leads, key=leads.__getitem__, reverse=True)[:_MOST_TERMS]
        return [term for term in best if leads[term] >= max(_LEAST_LEAD, leads[best[0]] / 2)]


@lru_cache(maxsize=4096)
def _title_words(title: str) -> tuple[str, ...]:
    words = dict.fromkeys(_WORD.findall(title.lower()))
    return tuple(word.capitalize() for word in words if word not in EMPTY_WORDS)
