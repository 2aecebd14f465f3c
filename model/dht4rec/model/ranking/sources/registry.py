"""Every source by name, and how their candidates are gathered."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from dht4rec.model.catalogue.string_table import NO_ROWS, Rows
from dht4rec.model.ranking.context import Context
from dht4rec.model.ranking.sources.added import best_added
from dht4rec.model.ranking.sources.neighbours import best_neighbours
from dht4rec.model.ranking.sources.network import best_trained
from dht4rec.model.ranking.sources.past import habitual_items, past_items
from dht4rec.model.ranking.sources.popular import most_popular
from dht4rec.model.ranking.sources.trending import trending_now
from dht4rec.model.ranking.traffic import live_traffic
from dht4rec.model.retrieval.selection import Selection, joined

_Propose = Callable[[Sequence[Context], Sequence[Selection]], list[Rows]]


class Source(NamedTuple):
    propose: _Propose
    """Returns distinct rows for each request of a batch. It applies the selection before its own cut."""
    serves: Callable[[Context], object] = lambda _: True
    """Whether a request is put to it at all."""
    divisor: int = 1
    """With 2 it is asked for half a list, which is enough from one that only adds to what others found."""


def _one_by_one(propose: Callable[[Context, Selection], Rows]) -> _Propose:
    return lambda contexts, selections: list(map(propose, contexts, selections))


def _allows_seen(context: Context) -> bool:
    return not context.excludes_seen


SOURCES: dict[str, Source] = {
    "added": Source(_one_by_one(best_added), lambda context: context.catalogue.added.count),
    "habits": Source(_one_by_one(habitual_items), _allows_seen),
    "neighbours": Source(_one_by_one(best_neighbours), divisor=2),
    "network": Source(best_trained),
    "past": Source(_one_by_one(past_items), _allows_seen),
    "popular": Source(_one_by_one(most_popular)),
    "trending": Source(_one_by_one(trending_now), lambda context: context.once(live_traffic), divisor=2),
}


def gather_candidates(
    depths: Mapping[str, int], contexts: Sequence[Context], selections: Sequence[Selection]
) -> list[Rows]:
    """Ask the named sources in turn, each for k rows that none before it gave, or for its depth if that is more.

    A query's own candidates replace the sources.
    """
    found = [NO_ROWS if selection.candidates is None else selection.candidates for selection in selections]
    for name, depth in depths.items():
        propose, serves, divisor = SOURCES[name]
        positions, asking, remaining = [], [], []
        for position, whole in enumerate(selections):
            if whole.candidates is None and serves(contexts[position]):
                positions.append(position)
                asking.append(contexts[position])
                excluded = joined(whole.excluded, found[position])
                remaining.append(Selection(max(depth, whole.k // divisor), whole.filter, excluded))
        if positions:
            for position, rows in zip(positions, propose(asking, remaining), strict=True):
                found[position] = joined(found[position], rows)
    return found
