"""Every source by name, and how their candidates are gathered."""

from collections.abc import Callable, Mapping, Sequence

from dht4rec.model.catalogue.string_table import NO_ROWS, Rows
from dht4rec.model.ranking.context import Context
from dht4rec.model.ranking.sources.added import best_added
from dht4rec.model.ranking.sources.neighbours import best_neighbours
from dht4rec.model.ranking.sources.network import best_trained
from dht4rec.model.ranking.sources.past import habitual_items, past_items
from dht4rec.model.ranking.sources.popular import most_popular
from dht4rec.model.ranking.sources.trending import trending_now
from dht4rec.model.retrieval.selection import Selection, joined

Source = Callable[[Sequence[Context], Sequence[Selection]], list[Rows]]
"""Returns distinct rows for each request of a batch. It applies the selection before its own cut."""


def _one_by_one(propose: Callable[[Context, Selection], Rows]) -> Source:
    return lambda contexts, selections: list(map(propose, contexts, selections))


SOURCES: dict[str, Source] = {
    "added": _one_by_one(best_added),
    "habits": _one_by_one(habitual_items),
    "neighbours": _one_by_one(best_neighbours),
    "network": best_trained,
    "past": _one_by_one(past_items),
    "popular": _one_by_one(most_popular),
    "trending": _one_by_one(trending_now),
}
_COUNTING = frozenset(["neighbours", "trending"])
"""These only add to what other sources found, so half a list from each is enough."""


def gather_candidates(
    depths: Mapping[str, int], contexts: Sequence[Context], selections: Sequence[Selection]
) -> list[Rows]:
    """Ask the named sources in turn, each for k rows that none before it gave, or for its depth if that is more.

    A query's own candidates replace the sources.
    """
    found = [NO_ROWS if selection.candidates is None else selection.candidates for selection in selections]
    searched = [position for position, selection in enumerate(selections) if selection.candidates is None]
    asking = [contexts[position] for position in searched]
    for name, depth in depths.items() if searched else ():
        share, remaining = 2 if name in _COUNTING else 1, []
        for position in searched:
            whole = selections[position]
            excluded = joined(whole.excluded, found[position])
            remaining.append(Selection(max(depth, whole.k // share), whole.filter, excluded))
        for position, rows in zip(searched, SOURCES[name](asking, remaining), strict=True):
            found[position] = joined(found[position], rows)
    return found
