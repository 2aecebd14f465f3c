"""Turn histories into ranked lists. The service, evaluation and library users all go through here."""

from __future__ import annotations

import threading
from collections.abc import Container, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path
from time import time
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from dht4rec.model.answering import Answerer, check_query
from dht4rec.model.artifacts import versions
from dht4rec.model.artifacts.manifest import Manifest, verify
from dht4rec.model.catalogue.attributes import AttributeTable
from dht4rec.model.catalogue.catalogue import Catalogue
from dht4rec.model.catalogue.content import ContentTables
from dht4rec.model.catalogue.item import Item
from dht4rec.model.catalogue.string_table import UNKNOWN
from dht4rec.model.counts.ballots import Ballot, tally_ballots
from dht4rec.model.counts.base import Counts
from dht4rec.model.counts.by_id import ItemTallies
from dht4rec.model.counts.feed import CountsFeed
from dht4rec.model.errors import InputError
from dht4rec.model.events.history import Event, History
from dht4rec.model.events.ids import parse_id
from dht4rec.model.events.times import parse_timestamp
from dht4rec.model.explain.interests import Interest, describe_interests
from dht4rec.model.explanation import whole_tree
from dht4rec.model.inputs.usable_events import UsableEvents, usable_events
from dht4rec.model.inputs.windows import EventColumns, Windows
from dht4rec.model.query import Query, Recommendation, ScoredItem, as_count, as_history, as_item
from dht4rec.model.ranking.context import Context
from dht4rec.model.ranking.kinds.interest import groups_of
from dht4rec.model.ranking.kinds.similar import SCORE_PER_COSINE
from dht4rec.model.ranking.loops.choice import loops_beside
from dht4rec.model.ranking.rankers import Ranker, popular_ranker_for, ranker_for
from dht4rec.model.ranking.rules.selector import Selector
from dht4rec.model.retrieval.exact import ExactRetriever
from dht4rec.model.runtimes.interest_vectors import InterestVectors
from dht4rec.model.runtimes.opening import check_options, open_backend
from dht4rec.model.trained.blend import Blend
from dht4rec.model.trained.model import TrainedModel

if TYPE_CHECKING:
    from dht4rec.model.explain.tree import InterestTree
    from dht4rec.model.network.dht4rec import Network
    from dht4rec.model.ranking.loops.plain import Loops
    from dht4rec.model.retrieval.base import Retriever
    from dht4rec.model.runtimes.base import Runtime

DEFAULT_CACHE_SIZE = 50_000
"""Interest vectors. At a width of 64 they take about 20 MB."""
_IN_MEMORY_CACHE_SIZE = 256
"""Enough for `network_alone` to answer the same batch with no second pass."""


class Recommender:
    """One version of a model, ready to answer. Any number of threads may use it. Make one with `load`.

    >>> recommender = Recommender.load("models")
    >>> answer = recommender.recommend(["12", "50"], k=3, exclude_items=["7"])
    >>> len(answer.items)
    3
    """

    def __init__(
        self,
        model: TrainedModel,
        runtime: Runtime,
        retriever: Retriever,
        *,
        version: str = "unsaved",
        manifest: Manifest | None = None,
        cache_size: int = 0,
        ranker: Ranker | None = None,
        loops: Loops | None = None,
    ) -> None:
        self.version = version
        self.created_ms = parse_timestamp(manifest.created_at if manifest else time())
        self.metrics: dict[str, Any] = (manifest.record.get("metrics") if manifest else None) or {}
        self.config = model.config
        self.exclude_seen = model.exclude_seen
        self.event_roles = model.event_roles
        self.backend = runtime.backend
        self.device = runtime.device
        self.counts: Counts | None = None
        self._model = model
        self._network = InterestVectors(runtime, model.config.width, model.config.window, cache_size)
        self._retriever = retriever
        self._loops = loops or loops_beside(runtime)
        self._selector = Selector(
            Catalogue(model.table, model.part(ContentTables), model.part(AttributeTable))
        )
        self._ranker = ranker or ranker_for(model)
        self._popular_ranker = popular_ranker_for(model)
        self._feed = CountsFeed()
        self._updating = threading.Lock()

    @classmethod
    def load(
        cls,
        model: str | Path,
        *,
        backend: str = "auto",
        device: str = "auto",
        threads: int | None = None,
        cache_size: int = DEFAULT_CACHE_SIZE,
    ) -> Recommender:
        """Verify and open the current version of a MODELS folder, or one version's own folder."""
        check_options(backend, device, threads)
        folder = versions.resolve(model)
        manifest = verify(folder)
        trained = TrainedModel.load(folder, manifest)
        runtime, retriever = open_backend(folder, manifest, trained.table, backend, device, threads)
        version = versions.name_of(folder, manifest)
        return cls(trained, runtime, retriever, version=version, manifest=manifest, cache_size=cache_size)

    @classmethod
    def in_memory(cls, model: TrainedModel, network: Network, ranker: Ranker | None = None) -> Recommender:
        """Run a network as it is, with no export, on the device that holds it."""
        from dht4rec.model.runtimes.torch import ServedNetwork, TorchRuntime

        return cls(
            model,
            TorchRuntime(ServedNetwork(network)),
            ExactRetriever(model.table),
            cache_size=_IN_MEMORY_CACHE_SIZE,
            ranker=ranker,
        )

    def network_alone(self) -> Recommender | None:
        """Return this recommender as it stands but without its blend, for comparison. None if it has no blend."""
        if (blend := self._model.part(Blend)) is None:
            return None
        alone = copy(self)
        parts = [part for part in self._model.trained_parts if part is not blend]
        alone._model = replace(self._model, trained_parts=parts)
        alone._ranker, alone._popular_ranker = ranker_for(alone._model), popular_ranker_for(alone._model)
        return alone

    @property
    def catalogue(self) -> Catalogue:
        """The items as they are now. A later update does not change what this returned."""
        return self._selector.catalogue

    @property
    def item_count(self) -> int:
        """The trained items, and those added since that the model can represent."""
        return self._selector.catalogue.item_count

    def recommend(
        self,
        history: Iterable[str | int | Event] | History = (),
        k: int = 10,
        *,
        user_id: str | int | None = None,
        **fields: Any,
    ) -> Recommendation:
        """Return the best k items after a history, which is given oldest first. `fields` are those of `Query`."""
        query = Query(as_history(history), None if user_id is None else parse_id(user_id), k, **fields)
        return self.recommend_batch([query])[0]

    def recommend_batch(self, queries: Sequence[Query]) -> list[Recommendation]:
        """Answer many queries at once. Each gets what it would get alone."""
        return [answer for (answer,) in self.recommend_pages([(query,) for query in queries])]

    def recommend_pages(self, pages: Sequence[Sequence[Query]]) -> list[list[Recommendation]]:
        """Answer each page's rows, with no item in two of them. Earlier rows choose first.

        Rows that have the same `History` object share one pass of the network.
        """
        answerer = Answerer(self._context, self._selector, self._network, self._ranker, self._popular_ranker)
        return answerer.answer(pages)

    def check(self, query: Query) -> None:
        """Raise what answering would, whatever history, items and further params came with the query."""
        check_query(query, self._model, self._selector.catalogue)

    def interest_tree(
        self, history: Iterable[str | int | Event] | History, *, span: Literal["window", "all"] = "window"
    ) -> InterestTree | None:
        """Return the tree of the history's window or of all of it, or None if none of its events is usable."""
        if span == "window":
            return self.recommend(history, 1, candidates=(), include_tree=True).tree
        if span != "all":
            raise InputError(f'The span is "window" or "all", not {span!r}.')
        return whole_tree(self._context(Query(as_history(history)), self._selector.catalogue), self._network)

    def interests(self, history: Iterable[str | int | Event] | History) -> list[Interest]:
        """Return the distinct interests of the whole history, the strongest first."""
        catalogue = self._selector.catalogue
        context = self._context(Query(as_history(history)), catalogue)
        events = EventColumns(context.events.rows, context.events.timestamps_ms)
        return describe_interests(catalogue, events, groups_of(context, events))

    def similar(self, item_id: str | int, k: int = 10, **fields: Any) -> list[ScoredItem]:
        """Return the items closest to one, scored by cosine, or none if the model cannot represent it."""
        answer = self.recommend((), k, kind="similar", items=[parse_id(item_id)], **fields)
        items = answer.items if answer.source == "model" else []
        return [item._replace(score=item.score / SCORE_PER_COSINE) for item in items]

    def item(self, item_id: str | int) -> Item | None:
        return self._selector.catalogue.item(parse_id(item_id))

    def was_trained_on(self, item_id: str) -> bool:
        return self._model.table.rows[item_id] != UNKNOWN

    def search(self, text: str, limit: int = 20) -> list[Item]:
        """Return the item with this id, then those whose titles hold every word, the closest first."""
        return self._selector.catalogue.search(text, as_count(limit, "limit"))

    def categories(self, limit: int = 200) -> list[str]:
        """Return the names of categories, the largest first."""
        return self._selector.catalogue.category_names(as_count(limit, "limit"))

    def update_items(self, items: Iterable[Item], *, replace: bool = False, merge: bool = True) -> None:
        """Lay item data over the model's own. With `replace`, earlier updates are forgotten.

        Without `merge`, each item takes the place of the earlier updates to it, as a store's record does.
        All of one call's changes take effect together, for the batches that start after it.
        """
        with self._updating:
            catalogue = self._selector.catalogue
            self._selector = Selector(
                (catalogue.cleared() if replace else catalogue).updated(map(as_item, items), merge=merge)
            )
            if replace and len(self._feed.book):
                self._use_counts(*self._feed.place_again(self.catalogue))

    def count_events(
        self,
        events: Mapping[Any, Iterable[Event] | History],
        earlier: Mapping[Any, Iterable[Event] | History] | None = None,
    ) -> None:
        """Add each user's new events to the live counts, which `trending` and a model's blend read.

        No user id is kept, so give the same users' `earlier` events too: a user counts once a day for an item.
        """
        ballots = (
            Ballot(as_history(new), as_history((earlier or {}).get(user_id, ())))
            for user_id, new in events.items()
        )
        votes = tally_ballots(ballots, self.event_roles.or_default(), int(time() * 1000))
        with self._updating:
            self._use_counts(*self._feed.place(self._feed.book.add(votes), self.catalogue))

    def update_counts(self, totals: ItemTallies, *, replace: bool = False) -> None:
        """Take in tallies as a store keeps them. With `replace`, earlier counts are forgotten."""
        with self._updating:
            if replace:
                self._feed = CountsFeed()
            self._use_counts(*self._feed.place(totals, self.catalogue))

    def _use_counts(self, catalogue: Catalogue, counts: Counts | None) -> None:
        if catalogue is not self.catalogue:
            self._selector = Selector(catalogue)
        self.counts = counts

    def note_items(self, item_ids: Iterable[str], keep: Container[str] = ()) -> None:
        """Let lists hold items of which only the id is known. See `Catalogue.with_ids`."""
        with self._updating:
            catalogue = self._selector.catalogue.with_ids(item_ids, keep)
            if catalogue is not self._selector.catalogue:
                self._selector = Selector(catalogue)

    def warm(self) -> None:
        """Run each path once, so that the first request does not pay for it and a broken model fails now."""
        table, window = self._model.table, self.config.window
        rows = np.resize(table.popular_rows[:window], window).tolist()
        history = History.of(Event(table.ids[row]) for row in rows)
        self.recommend_batch([Query(history), Query(history, explain=True), Query(History.of())])
        self.recommend(history, include_tree=True)
        self.recommend(history, filter="item_id is not null", explore=0.1)
        # A window of one event takes other kernels on a GPU, unless a longer one shares its batch.
        for include_tree in (False, True):
            self.recommend([table.ids[rows[0]]], include_tree=include_tree)

    def check_device(self) -> None:
        """Run the network past the cache. After a fatal error of a GPU, this raises until the process ends."""
        event = EventColumns(np.zeros(1, np.int64), np.zeros(1, np.int64))
        self._network.runtime.interests(Windows.of(self.catalogue, [event]))

    def _context(self, query: Query, catalogue: Catalogue, events: UsableEvents | None = None) -> Context:
        events = events or usable_events(
            query.history, catalogue, self.config.window, self._model.applied_roles
        )
        excludes_seen = self.exclude_seen if query.exclude_seen is None else query.exclude_seen
        now_ms = int(time() * 1000) if query.at_ms is None else query.at_ms
        counts = counts.within(len(catalogue.available)) if (counts := self.counts) else None
        return Context(
            query, self._model, self._retriever, self._loops, catalogue, events, excludes_seen, now_ms, counts
        )
