"""Turn a history into what the network reads."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.arrays import all_true, any_true
from dht4rec.model.catalogue.catalogue import Catalogue
from dht4rec.model.catalogue.string_table import NO_ROWS, UNKNOWN, Rows
from dht4rec.model.events.history import History
from dht4rec.model.events.roles import EventRoles, Role, Roles, counts_until
from dht4rec.model.events.times import NO_TIMESTAMP
from dht4rec.model.inputs.windows import EventColumns


@dataclass(slots=True, eq=False)
class UsableEvents:
    """The usable events of a history, oldest first.

    An event is usable if it counts in its item's favour and the model can represent that item. Events that
    differ only in type count as one.
    """

    rows: Rows
    timestamps_ms: NDArray[np.int64]
    window: EventColumns
    """The newest of them, which the network reads."""
    seen_rows: Rows
    """The items of all the events but the ignored ones."""
    ignored_items: list[str]
    """The ids that would be in the window if the model could represent them."""
    favoured: EventColumns
    """The usable events, and also those on items that have a row but no vector."""
    disliked_rows: Rows
    history_rows: Rows
    """This and the next two have an entry for each event of the history, usable or not. A row can be UNKNOWN."""
    history_roles: Roles | None = None
    """None when no event has a type."""
    in_favour: NDArray[np.bool_] | None = None
    """Whether the event counts in its item's favour. None when all do."""


def usable_events(
    history: History, catalogue: Catalogue, window: int, event_roles: EventRoles
) -> UsableEvents:
    all_rows = catalogue.rows_of(history.item_ids)
    known = catalogue.with_vector(all_rows)
    all_known = all_true(known)
    roles = None if history.types is None else event_roles.of(history.types)
    all_in_favour = roles is None or roles.max(initial=0) <= Role.CONVERSION
    events = EventColumns(all_rows, history.timestamps_ms)
    all_differ = len(known) <= window and len(set(history.item_ids)) == len(known)
    if all_known and all_in_favour and (all_differ or not _may_repeat(*events)):
        newest = events.newest(window)
        return UsableEvents(*events, newest, all_rows, [], events, NO_ROWS, all_rows, roles)

    has_row = all_rows != UNKNOWN
    seen, in_favour, disliked_rows = has_row, None, NO_ROWS
    if roles is not None and not all_in_favour:
        items = all_rows if has_row.all() else np.unique(history.item_ids, return_inverse=True)[1]
        in_favour = counts_until(items, roles) == len(roles)
        seen = has_row & (roles != Role.IGNORE)
        disliked_rows = all_rows[has_row & (roles == Role.DISLIKE)]
    positions = (has_row if in_favour is None else has_row & in_favour).nonzero()[0]
    favoured = events.at(positions)
    if _may_repeat(*favoured):
        positions = positions[_first_occurrences(*favoured)]
        favoured = events.at(positions)
    usable, ignored_items = favoured, []
    if not all_known:
        positions = positions[known[positions]]
        usable = events.at(positions)
        ignored = (~known if in_favour is None else ~known & in_favour).nonzero()[0]
        if len(positions) >= window:
            ignored = ignored[ignored > positions[-window]]
        ignored_items = list(dict.fromkeys(history.item_ids[position] for position in ignored.tolist()))
    newest = usable.newest(window)
    return UsableEvents(
        *usable, newest, all_rows[seen], ignored_items, favoured, disliked_rows, all_rows, roles, in_favour
    )


def _may_repeat(rows: Rows, timestamps_ms: NDArray[np.int64]) -> bool:
    """A quick test that never misses two events with one item and one time. Overflow is harmless."""
    keys = (rows << 42) + timestamps_ms
    keys.sort()
    return any_true(keys[1:] == keys[:-1])


def _first_occurrences(rows: Rows, timestamps_ms: NDArray[np.int64]) -> NDArray[np.bool_]:
    order = np.lexsort((rows, timestamps_ms))
    rows, timestamps_ms = rows[order], timestamps_ms[order]
    # Events sent without a time cannot be told apart, so an item that is listed twice happened twice.
    repeats = (rows[1:] == rows[:-1]) & (timestamps_ms[1:] == timestamps_ms[:-1])
    first = np.ones(len(rows), dtype=np.bool_)
    first[order[1:][repeats & (timestamps_ms[1:] != NO_TIMESTAMP)]] = False
    return first
