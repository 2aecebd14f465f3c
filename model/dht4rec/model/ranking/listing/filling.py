"""Fill a list's places: pins first, then the best items that the caps admit, then explored ones."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.catalogue.string_table import Rows
from dht4rec.model.query import ItemReason
from dht4rec.model.ranking.context import Context
from dht4rec.model.ranking.kinds.plan import Plan
from dht4rec.model.ranking.listing.caps import Caps
from dht4rec.model.ranking.listing.depth import depth_for, leaders
from dht4rec.model.ranking.listing.exploration import draw_for, explored_count, explorers
from dht4rec.model.ranking.listing.lifts import Lifts
from dht4rec.model.ranking.listing.pins import pinned_rows
from dht4rec.model.ranking.ordering import ScoredRows
from dht4rec.model.ranking.reasons.wording import FEATURED, NEW, RARE
from dht4rec.model.retrieval.selection import Selection, without


class Filled(NamedTuple):
    rows: Rows
    scores: NDArray[np.float32]
    reasons: dict[int, ItemReason]
    """By row, for those that a rule put into the list."""
    has_more: bool


class Listing:
    """One list in the making. Give `fill` the ranker's answer to `selection`."""

    def __init__(self, context: Context, plan: Plan, selection: Selection) -> None:
        query = context.query
        self.context = context
        self._pins = pinned_rows(context, selection) if query.checked_pins and plan.takes_pins else {}
        if plan.only is not None:
            rows = selection.allowed(plan.only)
            if selection.candidates is not None:
                rows = np.intersect1d(rows, selection.candidates, assume_unique=True)
            selection.candidates = rows
        if self._pins:
            selection = narrowed(selection, _rows(*self._pins.values()))
        self._is_plain = not (self._pins or query.boosts or query.rotate or query.max_per or query.explore)
        if query.boosts or query.rotate or query.max_per:
            selection.k = depth_for(query.k)
        self.selection = selection

    def fill(self, scored: ScoredRows) -> Filled:
        if self._is_plain:
            best = self.context.loops.best_first(scored.rows, scored.scores, self.context.query.k)
            return Filled(*best, {}, len(scored.rows) > len(best.rows) or self._has_more(best.rows))
        k = self.context.query.k
        self._lifts, self._caps = Lifts(self.context), Caps(self.context)
        self._scores: dict[int, float] = {}
        """Of the rows that have a place."""
        self._reasons: dict[int, ItemReason] = {}
        pins = {place: row for place, row in self._pins.items() if place < k}
        if pins:
            self._caps.count(self._place(_rows(*pins.values()), FEATURED))
        rows = self._best_and_explored(k - len(pins), scored)
        for place, row in pins.items():
            rows.insert(place, row)
        has_more = self._has_more(_rows(*rows))
        if later := [row for place, row in self._pins.items() if place >= k]:
            # A pin past the list's end comes last.
            room = 0 if has_more else k - len(rows)
            rows += self._place(_rows(*later[:room]), FEATURED).tolist()
            has_more |= len(later) > room
        scores = np.array([self._scores[row] for row in rows], np.float32)
        return Filled(_rows(*rows), scores, self._reasons, has_more)

    def _best_and_explored(self, count: int, scored: ScoredRows) -> list[int]:
        context = self.context
        if not context.query.explore:
            return self._best(count, scored)
        draw = draw_for(context)
        share = min(count, explored_count(context, draw))
        rows, explored = self._best(count - share, scored), []
        if share:
            found = explorers(context, self._remaining(), self._lifts, draw)
            explored = self._place(found[list(self._caps.take(found, share))], RARE).tolist()
            self._reasons |= {row: NEW for row in explored if row >= context.catalogue.trained_count}
            rows += self._best(share - len(explored), None)
        length = len(rows) + len(explored)
        for number, row in enumerate(explored, start=1):
            rows.insert(number * length // len(explored) - 1, row)
        return rows

    def _best(self, count: int, scored: ScoredRows | None) -> list[int]:
        """Place the best `count` rows that the caps admit, or all that they do."""
        context, selection, taken = self.context, self.selection, list[int]()
        while len(taken) < count:
            if scored is None:
                selection = self._caps.still_open(self._remaining())
                (scored,) = context.ranker.score([context], [selection])
            best, are_all = leaders(context, selection, self._lifts, count - len(taken), scored)
            rows, scores = best.rows.tolist(), best.scores.tolist()
            for position in self._caps.take(best.rows, count - len(taken)):
                taken.append(rows[position])
                self._scores[rows[position]] = scores[position]
            if are_all:
                break
            scored = None
        if context.query.explain and context.query.boosts and taken:
            self._credit_boosts(taken)
        return taken

    def _credit_boosts(self, rows: list[int]) -> None:
        """A boost is the reason for an item that would score below the whole list without it."""
        lowest = self._scores[rows[-1]]
        for row, lift in zip(rows, self._lifts.at(_rows(*rows)).tolist(), strict=True):
            if lift > 0 and self._scores[row] - lift < lowest:
                self._reasons[row] = FEATURED

    def _place(self, rows: Rows, reason: ItemReason) -> Rows:
        if len(rows):
            scores = self.context.ranker.score_rows(self.context, rows) + self._lifts.at(rows)
            self._scores.update(zip(rows.tolist(), scores.tolist(), strict=True))
            self._reasons |= dict.fromkeys(rows.tolist(), reason)
        return rows

    def _remaining(self) -> Selection:
        return narrowed(self.selection, _rows(*self._scores))

    def _has_more(self, listed: Rows) -> bool:
        selection = self.selection
        if selection.candidates is not None:
            return len(without(selection.candidates, listed)) > 0
        if selection.filter.trained_count > len(selection.excluded) + len(listed):
            return True
        return len(self.context.ranker.score([self.context], [selection.excluding(listed)])[0].rows) > 0


def narrowed(selection: Selection, rows: Rows) -> Selection:
    """Leave out the rows, from the candidates too."""
    rest = selection.excluding(rows)
    if selection.candidates is not None:
        rest.candidates = without(selection.candidates, rows)
    return rest


def _rows(*rows: int) -> Rows:
    return np.array(rows, np.int64)
