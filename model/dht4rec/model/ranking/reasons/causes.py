"""An item's reason is the group of signals that added most to its score, of those that can be put into words."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from dht4rec.model.catalogue.string_table import UNKNOWN, Rows
from dht4rec.model.events.times import DAY_MS
from dht4rec.model.query import ItemReason
from dht4rec.model.ranking.context import Context
from dht4rec.model.ranking.reasons import evidence
from dht4rec.model.ranking.reasons.support import NetworkSupport, Supporters
from dht4rec.model.ranking.reasons.wording import NEW, POPULAR, TRENDING, UNEXPLAINED, Wording
from dht4rec.model.retrieval.selection import joined, without
from dht4rec.model.runtimes.interest_vectors import InterestVectors

OWN_PAST = ("past", "roles", "repeat")
_ABOUT_THE_ITEM = ("live", "item")
"""These add something to any item that has had an event, so only what they add beyond the usual is a cause."""
_USUAL_ITEMS = slice(8, 128, 16)
"""Of the most popular."""
_LEAST_AMOUNT = 0.05
_LEAST_VOTES = 0.05
"""One user, two weeks ago."""
_NEW_FOR_MS = DAY_MS


class Causes:
    """Of one list. Each kind of evidence is gathered for all of its rows, when the first of them needs it."""

    def __init__(self, context: Context, rows: Rows, network: InterestVectors) -> None:
        self._vectors = network
        self._context, self._rows, self._wording = context, rows, Wording(context)
        self._found: dict[Callable[[Context, Rows], Rows], list[int]] = {}
        usual = context.model.table.popular_rows[_USUAL_ITEMS]
        asked = joined(rows, without(usual, rows))
        added = context.ranker.contributions(context, asked)
        self.amounts = {group: amounts[: len(rows)] for group, amounts in added.items()}
        """By group: what it added to each row's score."""
        self._has_support = "network" in added and len(context.events.window.rows) > 0
        if len(added) > 1 and len(usual):
            shares = np.equal.outer(asked, usual).sum(axis=1, dtype=np.float32) / len(usual)
            for group in added.keys() & _ABOUT_THE_ITEM:
                self.amounts[group] = self.amounts[group] - added[group] @ shares

    @cached_property
    def support(self) -> NetworkSupport:
        """Only for a list that the network scored, after at least one event."""
        return NetworkSupport(self._context, self._rows, self._vectors)

    @cached_property
    def _supporters(self) -> list[Supporters]:
        return self.support.supporters() if self._has_support else [Supporters([], 0)] * len(self._rows)

    def reasons(self) -> list[ItemReason]:
        amounts = {group: added.tolist() for group, added in self.amounts.items() if group in _EXPLAINERS}
        return [
            self._reason(place, {group: added[place] for group, added in amounts.items()})
            for place in range(len(self._rows))
        ]

    def _reason(self, place: int, amounts: dict[str, float]) -> ItemReason:
        # "You bought this" is the plainest true thing to say, and the other groups owe much to those events too.
        for group in sorted(amounts, key=lambda group: (group in OWN_PAST, amounts[group]), reverse=True):
            # A list with one score has one cause, wherever the zero of that score lies.
            is_cause = amounts[group] > _LEAST_AMOUNT or len(amounts) == 1 or group == "network"
            if is_cause and (reason := _EXPLAINERS[group](self, place)):
                return reason
        return UNEXPLAINED if "network" in amounts else self._live(place) or self._popular(place)

    def _again(self, place: int) -> ItemReason | None:
        row = int(self._rows[place])
        return self._wording.again(row) if row in self._context.events.seen_rows else None

    def _network(self, place: int) -> ItemReason | None:
        supporters, leading = self._supporters[place]
        if int(self._rows[place]) in supporters:
            return self._again(place)
        return self._wording.because_of(supporters, leading) if supporters else None

    def _neighbours(self, place: int) -> ItemReason | None:
        return self._naming(self._wording.together, evidence.linked_events, place)

    def _baskets(self, place: int) -> ItemReason | None:
        return self._naming(self._wording.together, evidence.linked_anchors, place)

    def _content(self, place: int) -> ItemReason | None:
        find = evidence.alike_anchors if self._context.query.kind == "similar" else evidence.alike_events
        return self._naming(self._wording.similar, find, place)

    def _live(self, place: int) -> ItemReason | None:
        votes, ages_ms = self._votes_and_ages
        if votes[place] < _LEAST_VOTES:
            return None
        is_new = self._rows[place] >= self._context.catalogue.trained_count and ages_ms[place] < _NEW_FOR_MS
        return NEW if is_new and self._context.query.kind != "trending" else TRENDING

    def _popular(self, place: int) -> ItemReason:
        return POPULAR if self._rows[place] < self._context.catalogue.trained_count else NEW

    def _naming(
        self, word: Callable[[int], ItemReason], find: Callable[[Context, Rows], Rows], place: int
    ) -> ItemReason | None:
        if find not in self._found:
            named = find(self._context, self._rows)
            self._found[find] = (self.support.unopposed(named) if self._has_support else named).tolist()
        row = self._found[find][place]
        return None if row in (UNKNOWN, self._rows[place]) else word(row)

    @cached_property
    def _votes_and_ages(self) -> tuple[list[float], list[float]]:
        if self._context.counts is None:
            return [0] * len(self._rows), []
        counts = self._context.counts.read(self._rows, self._context.now_ms)
        return counts.days.tolist(), counts.age_ms.tolist()


_EXPLAINERS: dict[str, Callable[[Causes, int], ItemReason | None]] = {
    "past": Causes._again,
    "roles": Causes._again,
    "repeat": Causes._again,
    "network": Causes._network,
    "closeness": Causes._network,
    "neighbours": Causes._neighbours,
    "together": Causes._baskets,
    "content": Causes._content,
    "live": Causes._live,
    "item": Causes._popular,
    "popularity": Causes._popular,
}
"""By the names that rankers give their groups. One that is the same for every item explains nothing."""
