"""How like the history's last event, its last few and its recent ones an item is, by what describes it."""

import numpy as np

from dht4rec.model.catalogue.string_table import Rows
from dht4rec.model.ranking.context import Context
from dht4rec.model.ranking.signals.group import SignalGroup
from dht4rec.model.ranking.signals.neighbours import SPAN_SHARES, SPANS, recent_rows
from dht4rec.model.trained.blend import Floats
from dht4rec.model.trained.item_terms import TERM_COUNT, ItemTerms


def _read(context: Context, rows: Rows) -> Floats:
    """Each signal is the mean cosine between the item's terms and those of a span's events."""
    table = context.model.required(ItemTerms)
    recent = recent_rows(context)
    terms_ET = table.terms_NT.take(recent, axis=0, mode="clip")
    weights_ET = table.weights_NT.take(recent, axis=0, mode="clip")
    # The history's terms get columns from 1 up, and column 0 takes all others.
    columns = np.zeros(TERM_COUNT, np.intp)
    columns[terms_ET.ravel()] = np.arange(1, terms_ET.size + 1)
    by_event = np.zeros((len(recent), terms_ET.size + 1))
    by_event[np.arange(len(recent))[:, None], columns.take(terms_ET)] = weights_ET
    profiles = SPAN_SHARES[len(recent)] @ by_event
    shared_SKT = profiles.take(columns.take(table.terms_NT.take(rows, axis=0, mode="clip")), axis=1)
    signals_SK: Floats = np.vecdot(shared_SKT, table.weights_NT.take(rows, axis=0, mode="clip"))
    return np.sqrt(signals_SK)


CONTENT = SignalGroup(tuple(f"like_{span}" for span in SPANS), _read)
