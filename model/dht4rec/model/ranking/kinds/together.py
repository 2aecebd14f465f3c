"""`together`: what shares a basket or a visit with the query's `items`."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.catalogue.string_table import UNKNOWN, Rows
from dht4rec.model.errors import InputError
from dht4rec.model.ranking.context import Context
from dht4rec.model.ranking.kinds.plan import POPULAR, Plan
from dht4rec.model.ranking.ordering import ScoredRows
from dht4rec.model.ranking.positions import last_positions
from dht4rec.model.ranking.sources.popular import most_popular
from dht4rec.model.retrieval.selection import Selection, joined
from dht4rec.model.trained.model import TrainedModel
from dht4rec.model.trained.neighbours import BasketTable, Links

_UNLINKED_SCORE = -30.0
"""Below that of any link. An item without one scores about this, and more the more popular it is."""


def together(context: Context) -> Plan:
    item_ids, catalogue = context.query.items, context.catalogue
    rows = catalogue.rows_of(item_ids).tolist()
    uncounted = [
        item_id
        for item_id, row in zip(item_ids, rows, strict=True)
        if not UNKNOWN < row < catalogue.trained_count
    ]
    context.ignore(uncounted)
    return POPULAR if len(uncounted) == len(item_ids) else Plan("model", TOGETHER)


def check_together(model: TrainedModel) -> None:
    if model.part(BasketTable) is None:
        raise InputError(
            "The kind 'together' needs baskets to be counted at training, and this model has none. "
            "Train a new version, with a preset other than 'paper'."
        )


def _cart_links(context: Context) -> Links:
    check_together(context.model)
    rows = np.unique(context.catalogue.rows_of(context.query.items))
    return context.model.required(BasketTable).links(rows[rows != UNKNOWN])


class TogetherRanker:
    """An item's score is the log of the root of its links' squared strengths: one strong link beats a few weak."""

    needs_vectors = True

    def score(self, contexts: Sequence[Context], selections: Sequence[Selection]) -> list[ScoredRows]:
        found = list(map(self._candidates, contexts, selections))
        return list(map(ScoredRows, found, map(self.score_rows, contexts, found)))

    def score_rows(self, context: Context, rows: Rows) -> NDArray[np.float32]:
        links = context.once(_cart_links)
        strengths = context.model.required(BasketTable).strengths.take(links.entries).astype(np.float64)
        sums = np.bincount(last_positions(context, links.rows, rows), strengths**2, len(rows) + 1)[:-1]
        scores = _UNLINKED_SCORE + np.log1p(context.catalogue.popularity_at(rows), dtype=np.float64) / 2
        scores[sums > 0] = np.log(sums[sums > 0]) / 2
        return scores.astype(np.float32)

    def contributions(self, context: Context, rows: Rows) -> dict[str, NDArray[np.float32]]:
        linked = np.isin(rows, context.once(_cart_links).rows)
        added = self.score_rows(context, rows) - np.float32(_UNLINKED_SCORE)
        return {"together": added * linked, "popularity": added * ~linked}

    def _candidates(self, context: Context, selection: Selection) -> Rows:
        if selection.candidates is not None:
            return selection.candidates
        linked = selection.allowed(np.unique(context.once(_cart_links).rows))
        if len(linked) >= selection.k:
            return linked
        return joined(linked, most_popular(context, selection.excluding(linked)))


TOGETHER = TogetherRanker()
