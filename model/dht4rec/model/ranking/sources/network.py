"""The network's best items among those that it was trained on."""

from collections.abc import Sequence

import numpy as np

from dht4rec.model.catalogue.string_table import Rows
from dht4rec.model.ranking.context import Context
from dht4rec.model.retrieval.selection import Selection


def best_trained(contexts: Sequence[Context], selections: Sequence[Selection]) -> list[Rows]:
    catalogue, retriever = contexts[0].catalogue, contexts[0].retriever
    if catalogue.added.count:
        # A retriever knows only the trained rows.
        selections = [
            Selection(each.k, each.filter, each.excluded[each.excluded < catalogue.trained_count])
            for each in selections
        ]
    return retriever.shortlist(np.array([context.interest_W for context in contexts]), selections)
