"""Every kind, by name."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from dht4rec.model.errors import InputError
from dht4rec.model.ranking.context import Context
from dht4rec.model.ranking.kinds.interest import interest
from dht4rec.model.ranking.kinds.own_items import buy_again, recent
from dht4rec.model.ranking.kinds.personal import discover, for_you
from dht4rec.model.ranking.kinds.plan import Plan
from dht4rec.model.ranking.kinds.similar import similar
from dht4rec.model.ranking.kinds.together import check_together, together
from dht4rec.model.ranking.kinds.trending import trending
from dht4rec.model.trained.model import TrainedModel


class Kind(NamedTuple):
    plan: Callable[[Context], Plan]
    """It runs before the rules and the network, so it may change the context's `events` and `excludes_seen`."""
    about: Literal["user", "items", "all"]
    """What a request must name: a user or history, some items, or nothing."""
    check: Callable[[TrainedModel], object] = lambda model: None
    """Raises if the model was not trained for this kind."""


KINDS: dict[str, Kind] = {
    "for_you": Kind(for_you, "user"),
    "discover": Kind(discover, "user"),
    "buy_again": Kind(buy_again, "user"),
    "recent": Kind(recent, "user"),
    "trending": Kind(trending, "all"),
    "similar": Kind(similar, "items"),
    "together": Kind(together, "items", check_together),
    "interest": Kind(interest, "user"),
}


def kind_named(name: str, model: TrainedModel) -> Kind:
    if (kind := KINDS.get(name)) is None:
        raise InputError(f"There is no kind {name!r:.60}. The kinds are {', '.join(KINDS)}.")
    kind.check(model)
    return kind


def plan_for(context: Context) -> Plan:
    query = context.query
    kind = kind_named(query.kind, context.model)
    if kind.about == "items" and not len(query.items):
        raise InputError(f"The kind {query.kind} needs 'items': the product that is shown, or the cart.")
    return kind.plan(context)
