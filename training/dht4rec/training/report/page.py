"""Gather what the report shows, and fill in its template. The template escapes all text."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from dht4rec.data import EventLog
from dht4rec.data.read_report import counted
from dht4rec.model.events.times import DAY_MS, HOUR_MS, format_timestamp
from dht4rec.model.explain.drawing import draw_tree
from dht4rec.model.query import ScoredItem
from dht4rec.training.counting.matrices import CaseHistories
from dht4rec.training.dataset.sequences import Sequences
from dht4rec.training.dataset.splits import Split
from dht4rec.training.evaluation.result import COLUMNS, MODEL, NETWORK, Evaluation
from dht4rec.training.evaluation.slices import LENGTH_GROUPS, length_groups
from dht4rec.training.metrics import Targets
from dht4rec.training.replay import query_of
from dht4rec.training.report.charts import Columns, Line, ticks

if TYPE_CHECKING:
    from dht4rec.model import Recommender

_EXAMPLE_QUANTILES = {"A short history": 0.15, "A typical history": 0.5, "A long history": 0.9}
_TIMELINE_COLUMNS = 60


@dataclass(frozen=True)
class Example:
    name: str
    length: int
    tree: Markup
    items: Sequence[ScoredItem]
    targets: Mapping[str, str]
    """The title of each item that really came next, by id."""


def render_report(
    log: EventLog,
    split: Split,
    evaluation: Evaluation,
    curve: Sequence[Mapping[str, Any]],
    recommender: Recommender,
) -> str:
    """Return the page. `recommender` is the model that was measured, and `curve` has a point for each epoch."""
    environment = Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(count="{:,}".format, score="{:.4f}".format, counted=counted)
    sequences = split.sequences
    lengths = np.bincount(length_groups(sequences.lengths), minlength=len(LENGTH_GROUPS))
    return environment.get_template("report.html").render(
        evaluation=evaluation,
        model=MODEL,
        network=NETWORK,
        columns=COLUMNS,
        scale=ticks(0, max(each["ndcg"][1] for each in evaluation.intervals.values()))[-1],
        reading=log.summary.describe(recommender.event_roles),
        facts=_facts(sequences),
        lengths=Columns.of(list(LENGTH_GROUPS)[1:], [lengths[1:].tolist()]),
        timeline=_timeline(split),
        training_share=float(split.is_training.mean()),
        curve=curve,
        loss=Line.of([(point["epoch"], point["loss"]) for point in curve]),
        validation=Line.of([(point["epoch"], point["validation_ndcg"]) for point in curve]),
        examples=_examples(split, recommender, evaluation.k),
    )


def _facts(sequences: Sequences) -> dict[str, str]:
    facts = {
        "events": f"{len(sequences):,}",
        "users": f"{np.count_nonzero(sequences.lengths):,}",
        "items": f"{np.count_nonzero(sequences.item_counts):,}",
        "events in the median history": f"{np.median(sequences.lengths[sequences.lengths > 0]):,.0f}",
        "of events repeat an item": f"{sequences.repeat_share:.1%}",
    }
    if sequences.has_times:
        first, last = sequences.timestamps_ms.min(), sequences.timestamps_ms.max()
        hours = (last - first) / HOUR_MS
        span = f"{hours / 24:,.0f} days" if hours >= 48 else f"{hours:.1f} hours"
        facts[f"{format_timestamp(first)[:10]} to {format_timestamp(last)[:10]}"] = span
    return facts


def _timeline(split: Split) -> Columns | None:
    if not split.sequences.has_times:
        return None
    times = split.sequences.timestamps_ms
    edges = np.linspace(times.min(), times.max() + 1, _TIMELINE_COLUMNS + 1)
    stacks = [
        np.histogram(times[part], edges)[0].tolist() for part in (split.is_training, ~split.is_training)
    ]
    shown = slice(0, 10) if edges[-1] - edges[0] > 4 * DAY_MS else slice(5, 16)
    return Columns.of([format_timestamp(int(edge))[shown].replace("T", " ") for edge in edges[:-1]], stacks)


def _examples(split: Split, recommender: Recommender, k: int) -> list[Example]:
    """Pick test cases by the length of their history alone, so that they show misses as well as hits."""
    sequences, cases = split.sequences, split.test
    lengths = CaseHistories(sequences, cases).lengths
    # A tree needs a few events to show anything.
    eligible = np.flatnonzero(lengths >= min(4, lengths.max()))
    eligible = eligible[np.argsort(lengths[eligible], kind="stable")]
    picked = {int(eligible[int(share * len(eligible))]): name for name, share in _EXAMPLE_QUANTILES.items()}
    examples = []
    for case, name in picked.items():
        user, start = int(cases.users[case]), int(cases.starts[case])
        query = replace(query_of(sequences, user, start, k, sequences.has_times), explain=True)
        [answer] = recommender.recommend_batch([query])
        if answer.tree is None:
            continue
        ids = [sequences.item_ids[item] for item in Targets.of(sequences, cases.take(np.array([case]))).items]
        targets = {item_id: _title(recommender, item_id) for item_id in ids}
        examples.append(
            Example(name, len(query.history), Markup(draw_tree(answer.tree)), answer.items, targets)
        )
    return examples


def _title(recommender: Recommender, item_id: str) -> str:
    item = recommender.item(item_id)
    return (item.title if item else None) or item_id
