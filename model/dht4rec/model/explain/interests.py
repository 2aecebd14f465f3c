"""A user's distinct interests, with names that a row's heading can use."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, pairwise

from dht4rec.model.catalogue.catalogue import Catalogue
from dht4rec.model.catalogue.string_table import Rows
from dht4rec.model.explain.grouping import Group
from dht4rec.model.explain.labels import Terms, clipped, item_name
from dht4rec.model.explain.phrases import calmed, plurals_of, shared_phrases
from dht4rec.model.inputs.windows import EventColumns

_NAMING_ITEMS = 16
"""An interest is named after this many of its most typical items, which bounds the cost too."""
_FADING = 0.93
"""From one of them to the next. An interest's row starts with what is like the first few, so its heading must too."""
_LEAST_SHARE_BESIDE_CATEGORIES = 1 / 4


@dataclass(frozen=True, slots=True)
class Interest:
    """A group of related items in one user's history.

    >>> interests = Recommender.load("models").interests(["12", "50", "7"])
    >>> round(sum(interest.share for interest in interests), 2)
    1.0
    """

    label: str
    """No other interest of the user has the same one, unless their items have the same names."""
    share: float
    """Of the events that the model can read. A user's shares add up to 1."""
    item_ids: tuple[str, ...]
    """All of its items, the most typical first. No other interest has any of them."""
    last_ms: int
    """The time of its newest event."""


def describe_interests(catalogue: Catalogue, events: EventColumns, groups: Sequence[Group]) -> list[Interest]:
    return [
        Interest(
            label,
            len(group.positions) / len(events.rows),
            tuple([item.item_id for item in catalogue.items_at(group.rows)]),
            int(events.timestamps_ms[group.positions].max()),
        )
        for group, label in zip(
            groups, interest_labels(catalogue, [group.rows for group in groups]), strict=True
        )
    ]


def interest_labels(catalogue: Catalogue, rows_by_interest: Sequence[Rows]) -> Iterator[str]:
    """Name each interest by its categories, else by phrases of its titles, else by its most typical items."""
    typical = [catalogue.items_at(rows[:_NAMING_ITEMS]) for rows in rows_by_interest]
    every_item = list(chain.from_iterable(typical))
    categories = Terms([tuple(dict.fromkeys(item.categories or ())) for item in every_item])
    titles = [item.title or "" for item in every_item]

    def names(start: int, end: int) -> Iterator[str]:
        """Yield the names that would do, the best first."""
        if category := " and ".join(categories.telling(start, end)):
            yield category
        # Beside categories, a phrase that two titles happen to share is the poorer name.
        least_share = _LEAST_SHARE_BESIDE_CATEGORIES if every_item[start].categories else 0
        others, plurals = titles[:start] + titles[end:], plurals_of(catalogue.table)
        if phrases := shared_phrases(titles[start:end], others, plurals, least_share, _FADING):
            yield clipped(phrases)
        first = calmed(clipped(item_name(every_item[start])))
        if category:
            yield f"{category}, like {first}"
        yield first if end - start == 1 else f"{first} and more"

    taken = set[str]()
    for start, end in pairwise(accumulate(map(len, typical), initial=0)):
        for label in names(start, end):
            if label not in taken:
                break
        taken.add(label)
        yield label
