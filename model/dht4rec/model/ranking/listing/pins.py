"""A query's `pins`."""

from operator import attrgetter

from dht4rec.model.catalogue.string_table import UNKNOWN
from dht4rec.model.ranking.context import Context
from dht4rec.model.retrieval.selection import Selection


def pinned_rows(context: Context, selection: Selection) -> dict[int, int]:
    """Return the pinned row of each place, counted from 0 at this page's start. Some may lie past its end.

    Of an item's pins the first counts. A pin whose place is taken gets the next.
    """
    query = context.query
    pins = [pin for pin in query.checked_pins if pin.period.holds(context.now_ms)]
    pins.sort(key=attrgetter("position"))
    rows = context.catalogue.rows_of([pin.item_id for pin in pins])
    allowed = set(selection.allowed(rows[rows != UNKNOWN]).tolist())
    if selection.candidates is not None:
        allowed.intersection_update(selection.candidates.tolist())
    by_place: dict[int, int] = {}
    place = -1
    for pin, row in zip(pins, rows.tolist(), strict=True):
        if row in allowed:
            allowed.remove(row)
            place = max(place + 1, pin.position - 1 - len(query.earlier_items))
            by_place[place] = row
    return by_place
