"""The second stage: several sources propose candidates, and the blend scores them by their signals."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, chain

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.catalogue.string_table import Rows
from dht4rec.model.errors import ModelError
from dht4rec.model.ranking.context import Context
from dht4rec.model.ranking.ordering import ScoredRows
from dht4rec.model.ranking.signals.registry import SIGNAL_GROUPS
from dht4rec.model.ranking.sources.registry import gather_candidates
from dht4rec.model.ranking.traffic import live_traffic
from dht4rec.model.retrieval.selection import Selection
from dht4rec.model.trained.blend import Floats, Scorer

PERSONAL_SOURCES = {"habits": 50, "network": 40, "added": 10, "neighbours": 30, "trending": 20}
"""How many candidates each source adds to those before it. A long list gets more."""
FIRST_VISIT_SOURCES = {"trending": 40, "popular": 20}


class SignalReader:
    """Reads the groups that hold some signals, and no others."""

    def __init__(self, signals: Sequence[str]) -> None:
        self._groups = {
            name: group for name, group in SIGNAL_GROUPS.items() if not set(group.names).isdisjoint(signals)
        }
        self.signals = tuple(chain.from_iterable(group.names for group in self._groups.values()))
        if unknown := ", ".join(name for name in signals if name not in self.signals):
            raise ModelError(
                f"The model reads signals that this release does not know: {unknown}. "
                "Upgrade dht4rec, or promote an older version."
            )
        ends = list(accumulate(len(group.names) for group in self._groups.values()))
        self.spans = dict(zip(self._groups, map(slice, [0, *ends], ends), strict=True))
        """Where each group lies among the signals."""
        groups_S = np.searchsorted(ends, np.arange(len(self.signals)), side="right")
        self.kept_SG = np.not_equal.outer(groups_S, np.arange(len(ends) + 1)).astype(np.float64)
        """A column for each group, which silences it, and a last one that silences none."""

    def __call__(self, context: Context, rows: Rows) -> Floats:
        return np.concatenate(
            [group.read(context, rows) for group in self._groups.values()], dtype=np.float64
        )


class BlendRanker:
    """Scores with one scorer while there is live traffic, and with another while there is none."""

    needs_vectors = False

    def __init__(self, sources: Mapping[str, int], live: Scorer, quiet: Scorer) -> None:
        self._live, self._quiet = _with_reader(live), _with_reader(quiet)
        self._sources = dict(sources)
        # Scorers that do not read the links would seldom put a neighbour in the list.
        if not any("neighbours" in reader.spans for _, reader in (self._live, self._quiet)):
            self._sources.pop("neighbours", None)

    def score(self, contexts: Sequence[Context], selections: Sequence[Selection]) -> list[ScoredRows]:
        found = gather_candidates(self._sources, contexts, selections)
        return list(map(ScoredRows, found, map(self.score_rows, contexts, found)))

    def score_rows(self, context: Context, rows: Rows) -> NDArray[np.float32]:
        scorer, read = self._choose(context)
        return scorer(read(context, rows)).astype(np.float32)

    def contributions(self, context: Context, rows: Rows) -> dict[str, NDArray[np.float32]]:
        scorer, read = self._choose(context)
        silenced_SGK = read(context, rows)[:, None] * read.kept_SG[..., None]
        scores_GK = scorer(silenced_SGK.reshape(len(silenced_SGK), -1)).reshape(-1, len(rows))
        return dict(zip(read.spans, (scores_GK[-1] - scores_GK[:-1]).astype(np.float32), strict=True))

    def _choose(self, context: Context) -> tuple[Scorer, SignalReader]:
        return self._live if context.once(live_traffic) else self._quiet


def _with_reader(scorer: Scorer) -> tuple[Scorer, SignalReader]:
    reader = SignalReader(scorer.signals)
    return scorer.over(reader.signals), reader
