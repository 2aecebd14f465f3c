"""The last stage of a request: its interest tree, and a reason for each item of its list."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.catalogue.string_table import Rows
from dht4rec.model.explain.reasons import Reason, RepeatCredit, explain, measure_effects, strongest_nodes
from dht4rec.model.explain.tree import DeferredRoots, InterestTree, build_tree
from dht4rec.model.inputs.gaps import gap_buckets
from dht4rec.model.inputs.windows import EventColumns
from dht4rec.model.query import Recommendation, ScoredItem
from dht4rec.model.ranking.context import Context
from dht4rec.model.ranking.reasons.causes import OWN_PAST, Causes
from dht4rec.model.runtimes.interest_vectors import InterestVectors


def needs_trace(context: Context) -> bool:
    """The pass that gives a trace costs several plain ones, so reasons do without it where they can."""
    query = context.query
    return query.include_tree or (
        query.explain and (_is_from_0_1(context) or context.model.config.affinity == "learned")
    )


def add_explanation(answer: Recommendation, rows: Rows, context: Context, network: InterestVectors) -> None:
    """Give the answer as much as its query asks for. `rows` are those of its items."""
    if context.trace is not None or (context.query.explain and len(context.events.window.rows)):
        answer.tree = _window_tree(context, network)
    if not context.query.explain or not len(rows):
        return
    causes = Causes(context, rows, network)
    nodes: Sequence[Reason | None] = [None] * len(rows)
    if answer.tree is not None and "network" in causes.amounts:
        nodes = _nodes(context, answer.tree, rows, causes, network)
    # An item that a rule put into the list has its reason already.
    answer.items = [
        ScoredItem(*item[:4], node, item.reason or reason, item.attributes)
        for item, node, reason in zip(answer.items, nodes, causes.reasons(), strict=True)
    ]


def whole_tree(context: Context, network: InterestVectors) -> InterestTree | None:
    """Return the window's tree, exactly as the network built it, after the tree of the older events."""
    catalogue, events = context.catalogue, context.events
    if not len(events.rows):
        return None
    trace = network.interests(catalogue, [events.window], [True]).traces[0]
    unread = len(events.rows) - len(events.window.rows)
    older_DL = _block_starts(context, EventColumns(events.rows[:unread], events.timestamps_ms[:unread]))
    starts_DL = np.hstack([older_DL, trace.starts_DL])
    weights_DL = np.pad(trace.weights_DL, [(0, 0), (unread, 0)])
    items, by_phrases = catalogue.items_at(events.rows), not _is_from_0_1(context)
    return build_tree(items, events.timestamps_ms, starts_DL, weights_DL, unread, by_phrases=by_phrases)


def _block_starts(context: Context, events: EventColumns) -> NDArray[np.bool_]:
    vectors_LW, gaps_L = context.catalogue.vectors_at(events.rows), gap_buckets(events.timestamps_ms)
    return context.loops.block_starts(vectors_LW, gaps_L, context.model.config)


def _is_from_0_1(context: Context) -> bool:
    """Such a model has no roles. Its `because` and its labels stay what they were."""
    return not context.model.event_roles.by_type


def _window_tree(context: Context, network: InterestVectors) -> InterestTree:
    catalogue, window, known = context.catalogue, context.events.window, context.trace
    items, by_phrases = catalogue.items_at(window.rows), not _is_from_0_1(context)

    def build() -> InterestTree:
        trace = known or network.interests(catalogue, [window], [True]).traces[0]
        return build_tree(
            items, window.timestamps_ms, trace.starts_DL, trace.weights_DL, by_phrases=by_phrases
        )

    if known:
        return build()
    return InterestTree(
        context.model.config.scales, items, window.timestamps_ms.tolist(), DeferredRoots(build), 0, by_phrases
    )


def _nodes(
    context: Context, tree: InterestTree, rows: Rows, causes: Causes, network: InterestVectors
) -> Sequence[Reason | None]:
    """Return each row's `because`."""
    catalogue, window, trace = context.catalogue, context.events.window, context.trace
    credit = _repeat_credit(context, rows, causes)
    if trace is not None and _is_from_0_1(context):
        if trace.measured is None:
            trace.measured = measure_effects(tree, partial(network.interests_of_subsets, catalogue, window))
        return explain(tree, trace.estimated_LW, trace.measured, catalogue.vectors_at(rows), credit)
    starts_DL = _block_starts(context, window) if trace is None else trace.starts_DL
    return strongest_nodes(tree, starts_DL, causes.support.by_event_RK, credit)


def _repeat_credit(context: Context, rows: Rows, causes: Causes) -> RepeatCredit | None:
    boosts_K = next((causes.amounts[group] for group in OWN_PAST if group in causes.amounts), None)
    if boosts_K is None or not boosts_K.any():
        return None
    own_SK = context.events.rows[:, None] == rows
    return RepeatCredit(boosts_K, own_SK.sum(axis=0), own_SK[-len(context.events.window.rows) :])
