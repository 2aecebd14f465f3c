"""The users who are most likely to want one item."""

import heapq
from collections.abc import Iterable, Iterator
from itertools import islice
from time import time
from typing import NamedTuple

import numpy as np

from dht4rec.model.catalogue.item import Item
from dht4rec.model.errors import InputError
from dht4rec.model.events.history import History
from dht4rec.model.events.roles import Role
from dht4rec.model.events.times import DAY_MS
from dht4rec.model.query import Query
from dht4rec.model.recommender import Recommender

RIVALS = 50
"""Scores differ in level by user, so the odds are against so many of the user's best new items."""
ACTIVITY_HALF_LIFE_MS = 60 * DAY_MS
_USERS_PER_BATCH = 32


class Prospect(NamedTuple):
    user_id: str
    score: float
    """The log of a rate: the item's odds in one event of the user, times how many events they have lately had."""


def audience(
    recommender: Recommender,
    item_id: str,
    histories: Iterable[tuple[str, History]],
    k: int,
    at_ms: int | None = None,
) -> list[Prospect]:
    """Return the best k of the users whose lists could hold the item, who have an event that the network can read.

    The item is made available in the recommender, since an audience is often wanted before a launch.
    """
    item = recommender.item(item_id)
    if item is None or not recommender.catalogue.has_vector[recommender.catalogue.row_of(item_id)]:
        raise InputError(
            f"The model cannot represent the item {item_id!r}. For a new item, give its title or categories "
            "with --items or POST /items, to a model that was trained with titles or categories."
        )
    recommender.update_items([Item(item_id, available=True)])
    at_ms = int(time() * 1000) if at_ms is None else at_ms
    return heapq.nlargest(
        k, _prospects(recommender, item_id, iter(histories), at_ms), key=lambda each: each.score
    )


def _prospects(
    recommender: Recommender, item_id: str, histories: Iterator[tuple[str, History]], at_ms: int
) -> Iterator[Prospect]:
    while batch := list(islice(histories, _USERS_PER_BATCH)):
        pages = [
            [
                Query(history, user_id, candidates=[item_id], at_ms=at_ms),
                Query(history, user_id, RIVALS, kind="discover", at_ms=at_ms),
            ]
            for user_id, history in batch
        ]
        for (user_id, history), (own, rivals) in zip(batch, recommender.recommend_pages(pages), strict=True):
            if own.items and (own.ran_network or own.was_cached):
                level = np.logaddexp.reduce([rival.score for rival in rivals.items] or [0.0])
                yield Prospect(
                    user_id, own.items[0].score - float(level) + _log_activity(recommender, history, at_ms)
                )


def _log_activity(recommender: Recommender, history: History, at_ms: int) -> float:
    """By the odds alone, a new item's audience would be the users of whom the model is least sure."""
    ages_ms = np.maximum(at_ms - history.timestamps_ms, 0)
    if history.types is not None:
        ages_ms = ages_ms[recommender.event_roles.of(history.types) != Role.IGNORE]
    return float(np.logaddexp.reduce(ages_ms * (-np.log(2) / ACTIVITY_HALF_LIFE_MS)))
