"""Answer a batch of pages, each of which is one or more queries whose lists share no item.

A query passes these stages: inputs, its kind's plan, the network, rules, a ranker, the listing, reasons.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from time import perf_counter

from dht4rec.model.catalogue.catalogue import Catalogue
from dht4rec.model.catalogue.item import RESERVED_NAMES
from dht4rec.model.catalogue.string_table import Rows
from dht4rec.model.cursor import cursor_after
from dht4rec.model.errors import InputError
from dht4rec.model.explanation import add_explanation, needs_trace
from dht4rec.model.filters import check as check_filter
from dht4rec.model.inputs.usable_events import UsableEvents
from dht4rec.model.query import Query, Recommendation, ScoredItem
from dht4rec.model.ranking.context import Context
from dht4rec.model.ranking.kinds.plan import POPULAR, Plan
from dht4rec.model.ranking.kinds.registry import kind_named, plan_for
from dht4rec.model.ranking.kinds.trending import LOG_POPULAR_RANKER
from dht4rec.model.ranking.listing.filling import Filled, Listing, narrowed
from dht4rec.model.ranking.rankers import POPULAR_RANKER, Ranker
from dht4rec.model.ranking.rules.selector import Selector
from dht4rec.model.retrieval.selection import Selection, joined
from dht4rec.model.runtimes.interest_vectors import InterestVectors
from dht4rec.model.trained.model import TrainedModel
from dht4rec.model.trained.user_vectors import UserVectors

_ALWAYS_GIVEN = (*RESERVED_NAMES, "title")
_scored_item = partial(tuple.__new__, ScoredItem)
"""Makes one with no later fields, and runs no Python code to do so."""


@dataclass(slots=True, eq=False)
class _Row:
    context: Context
    plan: Plan
    answer: Recommendation
    above: "_Row | None"
    """On the same page."""
    taken: Rows = field(init=False)
    """The items of this row and those above it, once it is filled."""


@dataclass(slots=True)
class Answerer:
    """It lasts for one batch, which so sees one snapshot of the catalogue."""

    context_of: Callable[[Query, Catalogue, UsableEvents | None], Context]
    selector: Selector
    network: InterestVectors
    ranker: Ranker
    popular_ranker: Ranker

    def answer(self, pages: Sequence[Sequence[Query]]) -> list[list[Recommendation]]:
        started = perf_counter()
        stage_seconds: dict[str, float] = {}
        rows_by_depth: list[list[_Row]] = []
        answers = [self._prepare(page, rows_by_depth, stage_seconds) for page in pages]
        stage_seconds["prepare"] = (prepared := perf_counter()) - started
        rows = [*chain(*rows_by_depth)]
        if self._run_network(rows):
            stage_seconds["network"] = perf_counter() - prepared
        for depth, level in enumerate(rows_by_depth):
            try:
                self._fill(level)
            except InputError as error:
                error.row = depth
                raise
        seconds = perf_counter() - prepared - stage_seconds.get("network", 0)
        if any(row.plan is not POPULAR for row in rows):
            stage_seconds["rank"] = seconds
        else:
            stage_seconds["prepare"] += seconds
        return answers

    def _prepare(
        self, page: Sequence[Query], rows_by_depth: list[list[_Row]], stage_seconds: dict[str, float]
    ) -> list[Recommendation]:
        """Add the page's rows, and return their answers, which are still empty."""
        answers: list[Recommendation] = []
        above = events = history = None
        for depth, query in enumerate(page):
            context = self.context_of(
                query, self.selector.catalogue, events if query.history is history else None
            )
            events, history = context.events, query.history
            try:
                plan = plan_for(context)
            except InputError as error:
                error.row = depth
                raise
            context.ranker = plan.ranker or self._own_ranker(query, plan)
            answers.append(Recommendation([], plan.source, [], None, False, stage_seconds, plan.label))
            if depth == len(rows_by_depth):
                rows_by_depth.append([])
            rows_by_depth[depth].append(above := _Row(context, plan, answers[-1], above))
        return answers

    def _own_ranker(self, query: Query, plan: Plan) -> Ranker:
        if plan.source != "popular":
            return self.ranker
        needs_log_scale = query.boosts or query.rotate or query.kind != "for_you"
        return (
            LOG_POPULAR_RANKER
            if needs_log_scale and self.popular_ranker is POPULAR_RANKER
            else self.popular_ranker
        )

    def _run_network(self, rows: Sequence[_Row]) -> bool:
        """Give each context that needs one its interest vector. Return whether any was not in the cache."""
        by_window: dict[tuple[int, str | None], list[_Row]] = {}
        for row in filter(_needs_network, rows):
            by_window.setdefault((id(row.context.events.window), row.context.query.user_id), []).append(row)
        if not by_window:
            return False
        groups, windows, traced = by_window.values(), [], []
        for group in groups:
            windows.append(group[0].context.events.window)
            traced.append(any(map(_needs_tree, group)))
        interests = self.network.interests(self.selector.catalogue, windows, traced)
        users = rows[0].context.model.part(UserVectors)
        for position, group in enumerate(groups):
            first, interest_W = group[0], interests.vectors_BW[position]
            first.answer.ran_network = interests.computed[position]
            first.answer.was_cached = not first.answer.ran_network
            if users:
                users.add_to(interest_W, first.context.query.user_id)
            for row in group:
                lean_W = row.plan.lean_W
                row.context.interest_W = interest_W if lean_W is None else interest_W + lean_W
                row.context.trace = (
                    interests.traces[position] if traced[position] and _needs_tree(row) else None
                )
        return any(interests.computed)

    def _fill(self, rows: Sequence[_Row]) -> None:
        """Fill rows of different pages. Those that share a ranker are scored together."""
        by_ranker: dict[int, list[tuple[_Row, Listing, Context, Selection]]] = {}
        for row in rows:
            context = row.context
            selection = self.selector.select(context)
            if row.above is not None:
                selection = narrowed(selection, row.above.taken)
            listing = Listing(context, row.plan, selection)
            by_ranker.setdefault(id(context.ranker), []).append((row, listing, context, listing.selection))
        for group in by_ranker.values():
            _, _, contexts, selections = zip(*group, strict=True)
            for (row, listing, context, _), scored in zip(
                group, contexts[0].ranker.score(contexts, selections), strict=True
            ):
                filled = listing.fill(scored)
                row.taken = filled.rows if row.above is None else joined(row.above.taken, filled.rows)
                _write_answer(row.answer, context, filled)
                add_explanation(row.answer, filled.rows, context, self.network)


def _needs_tree(row: _Row) -> bool:
    return needs_trace(row.context)


def _needs_network(row: _Row) -> bool:
    is_read = (row.plan.ranker is None and row.plan.source == "model") or row.plan.lean_W is not None
    is_wanted = is_read or row.context.query.include_tree
    return is_wanted and len(row.context.events.window.rows) > 0


def _write_answer(answer: Recommendation, context: Context, filled: Filled) -> None:
    query, catalogue = context.query, context.catalogue
    items, listed_ids = [], [*query.earlier_items]
    for item, score in zip(catalogue.items_at(filled.rows), filled.scores.tolist(), strict=True):
        items.append(_scored_item((item.item_id, score, item.title, item.categories or (), None)))
        listed_ids.append(item.item_id)
    if query.fields is not None:
        found = catalogue.columns.attributes_at(filled.rows, _attribute_names(query, catalogue))
        items = [item._replace(attributes=each) for item, each in zip(items, found, strict=True)]
    if query.explain and filled.reasons:
        reasons = map(filled.reasons.get, filled.rows.tolist())
        items = [item._replace(reason=reason) for item, reason in zip(items, reasons, strict=True)]
    answer.items, answer.ignored_items = items, context.events.ignored_items
    if filled.has_more:
        answer.next_cursor = cursor_after(listed_ids)


def check_query(query: Query, model: TrainedModel, catalogue: Catalogue) -> None:
    kind_named(query.kind, model)
    for text in (*query.filters, *(boost.where for boost in query.checked_boosts)):
        check_filter(text, catalogue, query.params)
    for name in query.max_per or ():
        catalogue.columns.check_name(name)
    _attribute_names(query, catalogue)


def _attribute_names(query: Query, catalogue: Catalogue) -> list[str]:
    names = [name for name in dict.fromkeys(query.fields or ()) if name not in _ALWAYS_GIVEN]
    for name in names:
        catalogue.columns.check_name(name)
    return names
