"""The counts as they stood at any moment of a log, for training and evaluation."""

from bisect import bisect_right
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.arrays import stable_order
from dht4rec.model.catalogue.string_table import NO_ROWS, Rows
from dht4rec.model.counts import tallies
from dht4rec.model.counts.base import LEADERS, Counts
from dht4rec.model.counts.tallies import DAYS, FIRST, HOURS, Tallies
from dht4rec.model.counts.voting import votes
from dht4rec.model.events.roles import Roles

_MOST_VOTES_AFTER_CHECKPOINT = 1024


class _Checkpoint(NamedTuple):
    votes: int
    leaders: Rows


class ReplayedCounts(Counts):
    """A moment sees only strictly earlier events. Moments may be asked for in any order, so one batch can mix them."""

    def __init__(
        self,
        users: NDArray[np.integer],
        rows: Rows,
        timestamps_ms: NDArray[np.int64],
        roles: Roles | None = None,
    ) -> None:
        """Take a log's events in any order."""
        order = votes(users, rows, timestamps_ms, roles).nonzero()[0]
        order = order[timestamps_ms[order].argsort(kind="stable")]
        self._rows, self._times_ms = rows[order].astype(np.int64), timestamps_ms[order]
        # Votes by row and then by time, each with its row's tally so far. An empty one comes first.
        by_row = stable_order(self._rows)
        self._stride = len(order) + 1
        self._keys = self._rows[by_row] * self._stride + by_row
        self._tallies_NT = np.concatenate(
            [tallies.empty(1), _running_tallies(self._rows[by_row], self._times_ms[by_row])]
        )
        self._rows_of_tallies = np.append(-1, self._rows[by_row])
        votes_NT = np.concatenate([tallies.empty(1), tallies.of_votes(self._times_ms)])
        self._totals = np.logaddexp2.accumulate(votes_NT[:, :FIRST])
        self._first_votes: Rows = by_row[np.diff(self._rows_of_tallies) != 0]
        self._distinct_rows: Rows = self._rows[self._first_votes]
        self._checkpoints = {field: [_Checkpoint(0, NO_ROWS)] for field in (HOURS, DAYS, FIRST)}
        self._leaders_after = lru_cache(64)(self._find_leaders)

    def tallies(self, rows: Rows, at_ms: int) -> Tallies:
        places = self._keys.searchsorted(rows.astype(np.int64) * self._stride + self._votes_before(at_ms))
        found_NT: Tallies = self._tallies_NT.take(places * (self._rows_of_tallies[places] == rows), axis=0)
        return found_NT

    def newest_ms(self, at_ms: int) -> int:
        return int(self._times_ms[count - 1]) if (count := self._votes_before(at_ms)) else 0

    def total(self, at_ms: int) -> NDArray[np.float64]:
        return tallies.decayed(self._totals[self._votes_before(at_ms)], at_ms)

    def counted_rows(self, at_ms: int) -> Rows:
        return self._distinct_rows[self._first_votes < self._votes_before(at_ms)]

    def _leaders(self, at_ms: int, field: int) -> Rows:
        return self._leaders_after(self._votes_before(at_ms), field)

    def _votes_before(self, at_ms: int) -> int:
        return int(self._times_ms.searchsorted(at_ms))

    def _find_leaders(self, count: int, field: int) -> Rows:
        checkpoints = self._checkpoints[field]
        place = bisect_right(checkpoints, count, key=lambda checkpoint: checkpoint.votes)
        # Going halfway each time leaves checkpoints for the moments before this one too.
        while count - (earlier := checkpoints[place - 1]).votes > _MOST_VOTES_AFTER_CHECKPOINT:
            halfway = (earlier.votes + count) // 2
            checkpoints.insert(place, _Checkpoint(halfway, self._advance(earlier, halfway, field)))
            place += 1
        return self._advance(earlier, count, field)

    def _advance(self, checkpoint: _Checkpoint, count: int, field: int) -> Rows:
        """Tallies only grow, so the leaders are among the checkpoint's and the rows voted for since."""
        rows: Rows = np.sort(np.concatenate([checkpoint.leaders, self._rows[checkpoint.votes : count]]))
        rows = rows[np.diff(rows, prepend=-1) != 0]
        sums: NDArray[np.float64] = self._tallies_NT[
            self._keys.searchsorted(rows * self._stride + count), field
        ]
        leaders: Rows = rows.take((-sums).argsort(kind="stable")[:LEADERS])
        return leaders


def _running_tallies(rows: Rows, timestamps_ms: NDArray[np.int64]) -> Tallies:
    """Sum within each run of one row, by doubling, so that not even rounding depends on a later vote."""
    tallies_NT = tallies.of_votes(timestamps_ms)
    starts = rows.searchsorted(rows)
    tallies_NT[:, FIRST] = timestamps_ms[starts]
    places, reach = np.arange(len(rows)), 1
    while len(places := places[places - reach >= starts[places]]):
        tallies_NT[places, :FIRST] = np.logaddexp2(
            tallies_NT[places, :FIRST], tallies_NT[places - reach, :FIRST]
        )
        reach *= 2
    return tallies_NT
