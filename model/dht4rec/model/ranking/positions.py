"""Find rows among other rows without sorting, at a cost that does not grow with the catalogue."""

import threading

import numpy as np

from dht4rec.model.catalogue.string_table import Rows
from dht4rec.model.ranking.context import Context


class _Scratch(threading.local):
    """A thread keeps its array, since a large new one costs a page fault for every entry that is written."""

    by_row = np.empty(0, np.intp)


_SCRATCH = _Scratch()


def scratch_by_row(context: Context) -> Rows:
    """An entry for every row, which holds whatever was last left there."""
    if len(by_row := _SCRATCH.by_row) < len(context.catalogue.available):
        by_row = _SCRATCH.by_row = np.empty(len(context.catalogue.available) * 9 // 8, np.intp)
    return by_row


def last_positions(context: Context, wanted: Rows, among: Rows) -> Rows:
    """Return where each wanted row last stands among the others, or `len(among)` if nowhere."""
    by_row = scratch_by_row(context)
    if wanted is not among:
        by_row[wanted] = len(among)
    by_row[among] = np.arange(len(among))
    return by_row.take(wanted)
