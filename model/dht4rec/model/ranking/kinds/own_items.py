"""`recent` and `buy_again`: lists of the user's own items."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.catalogue.string_table import NO_ROWS, UNKNOWN, Rows
from dht4rec.model.events.roles import Role, counts_until
from dht4rec.model.events.times import DAY_MS, UNTIMED_BEFORE_MS
from dht4rec.model.ranking.context import Context
from dht4rec.model.ranking.kinds.plan import KindRanker, Plan
from dht4rec.model.ranking.ordering import ScoredRows

_USUAL_GAP_DAYS = 30
"""Assumed until a user has bought something twice."""
_DAYS_BETWEEN_VISITS = 0.5
_HALF_LIFE_VISITS = 16
_HALF_DUE_SHARE = 1 / 3
"""Of an item's usual gap. Real shoppers are so irregular that waiting longer finds fewer of their purchases."""
_NOTHING = ScoredRows(NO_ROWS, np.empty(0, np.float32))


def _standing_events(context: Context, *, purchases_only: bool) -> tuple[Rows, NDArray[np.int64]]:
    """The rows and times of the events that still count, whether or not the network reads them."""
    history, rows = context.query.history, context.events.history_rows
    kept = rows != UNKNOWN
    if history.types is not None:
        roles = context.model.event_roles.or_default().of(history.types)
        kept &= counts_until(rows, roles) == len(rows)
        if purchases_only:
            kept &= (roles == Role.CONVERSION) | (roles == Role.UNTYPED)
    return rows[kept], history.timestamps_ms[kept]


def _recency(context: Context) -> ScoredRows:
    """The nth newest item scores -ln(n)."""
    rows, _ = _standing_events(context, purchases_only=False)
    rows, events_since = np.unique(rows[::-1], return_index=True)
    return ScoredRows(rows, -np.log1p(events_since.argsort().argsort(), dtype=np.float32) + 0)


def _dueness(context: Context) -> ScoredRows:
    """How often the user buys an item, held back until the time since its last purchase nears its usual gap."""
    rows, times_ms = _standing_events(context, purchases_only=True)
    if not len(rows):
        return _NOTHING
    timed = times_ms >= UNTIMED_BEFORE_MS
    now = context.now_ms / DAY_MS
    days = np.where(timed, times_ms / DAY_MS, now)
    # Without times, each event is a visit.
    visits = (np.append(True, np.abs(np.diff(days)) >= _DAYS_BETWEEN_VISITS) | ~timed).cumsum()
    _, purchases = np.unique(rows * (visits[-1] + 1) + visits, return_index=True)
    rows, days, visits_ago = rows[purchases], days[purchases], visits[-1] - visits[purchases]
    firsts = np.append(True, rows[1:] != rows[:-1]).nonzero()[0]
    last = np.maximum.reduceat(days, firsts)
    spans, gap_counts = last - np.minimum.reduceat(days, firsts), np.diff(firsts, append=len(rows)) - 1
    usual = max(spans.sum() / gap_counts.sum(), 1) if gap_counts.any() else _USUAL_GAP_DAYS
    # The user's usual gap counts as half an observation, which steadies an item that was seldom bought.
    gaps = (spans + usual / 2) / (gap_counts + 0.5)
    ripeness = np.maximum((now - last) / gaps, 0.01) / _HALF_DUE_SHARE
    log_counts = np.logaddexp.reduceat(visits_ago * (-np.log(2) / _HALF_LIFE_VISITS), firsts)
    return ScoredRows(rows[firsts], (log_counts - np.log1p(ripeness**-3)).astype(np.float32))


def _kind(score: Callable[[Context], ScoredRows]) -> Callable[[Context], Plan]:
    """`score` gives the user's items, with rising rows."""

    def scores_of(context: Context, rows: Rows) -> NDArray[np.float32]:
        own = context.once(score)
        if not len(own.rows):
            return np.zeros(len(rows), np.float32)
        positions = own.rows.searchsorted(rows)
        is_own = own.rows.take(positions, mode="clip") == rows
        return np.where(is_own, own.scores.take(positions, mode="clip"), own.scores.min())

    ranker = KindRanker("past", scores_of)

    def plan(context: Context) -> Plan:
        # The model's own setting would leave nothing.
        context.excludes_seen = bool(context.query.exclude_seen)
        return Plan("history", ranker, context.once(score).rows)

    return plan


recent = _kind(_recency)
buy_again = _kind(_dueness)
