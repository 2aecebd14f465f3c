"""`interest`: the network's answer to the events of one of the user's interests."""

from dataclasses import replace
from itertools import islice
from weakref import WeakKeyDictionary

from dht4rec.model.catalogue.string_table import NO_ROWS
from dht4rec.model.explain.grouping import Group, group_events
from dht4rec.model.explain.interests import interest_labels
from dht4rec.model.explain.taste_space import TasteSpace
from dht4rec.model.inputs.windows import EventColumns
from dht4rec.model.ranking.context import Context
from dht4rec.model.ranking.kinds.plan import Plan
from dht4rec.model.ranking.kinds.trending import LOG_POPULAR_RANKER
from dht4rec.model.ranking.rankers import SumRanker
from dht4rec.model.runtimes.interest_vectors import VectorCache
from dht4rec.model.trained.model import TrainedModel

_LEAN = 1.5
"""In log odds, for each standard deviation by which an item is like the interest. The network alone follows the
last event and favours what is popular, so its row would stray from the heading."""
_RANKER = SumRanker(("added", "network"), ("network",))
_EMPTY = Plan("model", LOG_POPULAR_RANKER, NO_ROWS, takes_pins=False)
_REMEMBERED_HISTORIES = 256
_GROUPS: WeakKeyDictionary[TrainedModel, VectorCache[list[Group]]] = WeakKeyDictionary()


def interest(context: Context) -> Plan:
    events, number = EventColumns(context.events.rows, context.events.timestamps_ms), context.query.interest
    groups = groups_of(context, events)
    if number >= len(groups):
        return _EMPTY
    own = events.at(groups[number].positions)
    # What the user has seen or disliked stays that of the whole history.
    context.events = replace(
        context.events,
        rows=own.rows,
        timestamps_ms=own.timestamps_ms,
        window=own.at(slice(-context.model.config.window, None)),
    )
    label = next(islice(interest_labels(context.catalogue, [group.rows for group in groups]), number, None))
    lean_W = _LEAN * TasteSpace.of(context.model.table).towards(groups[number].direction_F)
    return Plan("model", _RANKER, label=label, lean_W=lean_W)


def groups_of(context: Context, events: EventColumns) -> list[Group]:
    """A page asks for the interests, and then for each one's row."""
    cache = _GROUPS.setdefault(context.model, VectorCache(_REMEMBERED_HISTORIES))
    key = events.cache_key(context.catalogue)
    if (groups := cache.get(key)) is None:
        cache.put(key, groups := group_events(context.catalogue, events, context.model.config))
    return groups
