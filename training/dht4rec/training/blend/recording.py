"""Record the candidates and signals that serving would give each validation case."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dht4rec.model import Recommender
from dht4rec.model.catalogue.string_table import Rows
from dht4rec.model.events.roles import Role
from dht4rec.model.network.dht4rec import Network
from dht4rec.model.query import Query
from dht4rec.model.ranking.blending import FIRST_VISIT_SOURCES, PERSONAL_SOURCES, SignalReader
from dht4rec.model.ranking.context import Context
from dht4rec.model.ranking.ordering import ScoredRows
from dht4rec.model.ranking.rankers import SumRanker
from dht4rec.model.ranking.signals import live
from dht4rec.model.ranking.signals.registry import SIGNAL_GROUPS
from dht4rec.model.ranking.sources.registry import gather_candidates
from dht4rec.model.ranking.traffic import live_traffic
from dht4rec.model.retrieval.selection import Selection
from dht4rec.model.trained.blend import Situation
from dht4rec.model.trained.item_statistics import ItemStatistics
from dht4rec.model.trained.item_terms import ItemTerms
from dht4rec.model.trained.model import TrainedModel
from dht4rec.training.blend.examples import LIST_LENGTH, Example
from dht4rec.training.dataset.splits import Split
from dht4rec.training.metrics import Targets
from dht4rec.training.progress import Reporter
from dht4rec.training.replay import replay

MAX_CASES = 25_000
MAX_EXAMPLES = 6_000
"""The cases stop at so many with a target among their candidates. These take up to 150 MB for each situation."""


class Recording(NamedTuple):
    signals: tuple[str, ...]
    examples: list[Example]


def record(
    model: TrainedModel, network: Network, split: Split, reporter: Reporter, deadline: float
) -> dict[Situation, Recording]:
    """Each case is recorded for every situation, so that each scorer has all of them to learn from."""
    cases, item_ids = split.validation.sample(MAX_CASES), split.sequences.item_ids
    targets = Targets.of(split.sequences, cases)
    targets_by_case = np.split(targets.items, targets.cases.searchsorted(np.arange(1, len(cases))))
    recorder = _Recorder(signals_by_situation(model, split))
    recommender = Recommender.in_memory(model, network, recorder)
    with reporter.count("Recording", len(cases), "validation cases") as advance:
        for batch, queries in replay(recommender, split, cases, LIST_LENGTH, deadline=deadline):
            recorder.pending = {
                query: (cases.users[case], [item_ids[item] for item in targets_by_case[case]])
                for case, query in zip(batch, queries, strict=True)
            }
            recommender.recommend_batch(queries)
            advance(len(batch))
            if max(len(recording.examples) for recording in recorder.recordings.values()) >= MAX_EXAMPLES:
                break
    return recorder.recordings


def signals_by_situation(model: TrainedModel, split: Split) -> dict[Situation, list[str]]:
    """Leave out the groups that would have nothing to say, so that no request pays for them."""
    roles = np.unique(split.sequences.logged.roles[split.logged_in_training])
    silent = {
        "past": model.exclude_seen,
        "roles": model.exclude_seen or np.count_nonzero(roles <= Role.CONVERSION) < 2,
        "content": model.part(ItemTerms) is None,
    }
    quiet = [
        signal
        for name, group in SIGNAL_GROUPS.items()
        if name != "live" and not silent.get(name)
        for signal in group.names
    ]
    if not model.required(ItemStatistics).traffic:
        return {"quiet": quiet}
    return {"quiet": quiet, "live": [*quiet, *live.LIVE.names], "first_visit": list(live.LIVE.names)}


class _Recorder(SumRanker):
    """Takes the blend's place in a Recommender, so that what it sees is what the blend will."""

    def __init__(self, signals: Mapping[Situation, Sequence[str]]) -> None:
        super().__init__((), ("network",))
        self._readers = {name: SignalReader(each) for name, each in signals.items()}
        self.recordings = {name: Recording(reader.signals, []) for name, reader in self._readers.items()}
        self.pending: dict[Query, tuple[int, list[str]]] = {}
        """The user and the targets of each query that is being asked."""

    def score(self, contexts: Sequence[Context], selections: Sequence[Selection]) -> list[ScoredRows]:
        for situation in self._readers:
            asking = [context.without_counts() for context in contexts] if situation == "quiet" else contexts
            sources = FIRST_VISIT_SOURCES if situation == "first_visit" else PERSONAL_SOURCES
            for context, rows in zip(asking, gather_candidates(sources, asking, selections), strict=True):
                if situation == "quiet" or context.once(live_traffic):
                    self._record(situation, context, rows)
        return super().score(contexts, selections)

    def _record(self, situation: Situation, context: Context, rows: Rows) -> None:
        user, item_ids = self.pending[context.query]
        is_target_K = (rows[:, None] == context.catalogue.rows_of(item_ids)).any(axis=1)
        if is_target_K.any():
            signals_KS = self._readers[situation](context, rows).T.astype(np.float32)
            self.recordings[situation].examples.append(Example(user, signals_KS, is_target_K, len(item_ids)))
