"""Give a large catalogue an index, if a measurement shows that it keeps the lists."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.artifacts.manifest import INDEX, IndexSettings
from dht4rec.model.catalogue.catalogue import Catalogue
from dht4rec.model.catalogue.string_table import NO_ROWS, Rows
from dht4rec.model.errors import MissingExtraError, needs_extra
from dht4rec.model.inputs.gaps import UNKNOWN_GAP
from dht4rec.model.inputs.windows import Windows
from dht4rec.model.retrieval.exact import ExactRetriever
from dht4rec.model.retrieval.selection import Filter, Selection
from dht4rec.model.runtimes.base import Runtime

INDEX_FROM_ITEMS = 100_000
"""Below this, scanning every item takes about as long as the network does."""
MIN_RECALL = 0.99

_RESCORED_CHOICES = {4: (256, 512, 1024), 2: (512, 1024, 2048, 4096)}
"""By the numbers that share a code. The smaller index is quicker, until it needs many proposals."""
_K = 10

_logger = logging.getLogger(__name__)


def write_index(folder: Path, catalogue: Catalogue, runtime: Runtime) -> IndexSettings | None:
    """Return the quickest settings that keep enough of the exact top 10, or None if there is no index."""
    table = catalogue.table
    if len(table) < INDEX_FROM_ITEMS:
        return None
    try:
        with needs_extra("ann", "An index for a catalogue of this size"):
            from dht4rec.model.retrieval.index import IndexRetriever, build_index, index_bytes
    except MissingExtraError as error:
        _logger.warning("%s This version will scan every item, which is slower.", error)
        return None

    interests_BW = _sample_interests(catalogue, runtime)
    everything = Filter(catalogue, np.ones(len(table), dtype=np.bool_))
    selections = [Selection(_K, everything, NO_ROWS)] * len(interests_BW)
    exact = ExactRetriever(table).shortlist(interests_BW, selections)
    for numbers_per_code, choices in _RESCORED_CHOICES.items():
        index = build_index(table, numbers_per_code)
        for rescored in choices:
            proposed = IndexRetriever(index, table, rescored).shortlist(interests_BW, selections)
            if (recall := _recall(exact, proposed)) >= MIN_RECALL:
                (folder / INDEX).write_bytes(index_bytes(index))
                return IndexSettings(rescored, recall)
    _logger.warning(
        "An index kept only %.1f%% of the top 10, so this version scans every item.", 100 * recall
    )
    return None


def _sample_interests(catalogue: Catalogue, runtime: Runtime) -> NDArray[np.float32]:
    """Ask after single items, half of them among the most popular and half from the whole catalogue."""
    random, popular_rows = np.random.default_rng(0), catalogue.table.popular_rows
    pools = popular_rows[: len(popular_rows) // 100 + 1], popular_rows
    rows_BL = np.concatenate([random.choice(pool, (100, 1)) for pool in pools])
    return runtime.interests(Windows(catalogue, rows_BL, np.full_like(rows_BL, UNKNOWN_GAP)))


def _recall(exact: Sequence[Rows], proposed: Sequence[Rows]) -> float:
    return round(float(np.concatenate(list(map(np.isin, exact, proposed))).mean()), 4)
