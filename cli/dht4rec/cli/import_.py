"""dht4rec import"""

import asyncio
import gc
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, starmap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.progress import Progress

from dht4rec.cli.dump_state import check_state, restore_state, state_path
from dht4rec.cli.overlap import lined_up
from dht4rec.cli.reading import read_item_file, stream_log, with_read_options
from dht4rec.cli.store_flags import TIMEOUT_SECONDS, StorePrefix, StoreUrl
from dht4rec.cli.store_reading import USERS_PER_READ, read_histories
from dht4rec.model.catalogue.item import Item, merged
from dht4rec.model.errors import InputError
from dht4rec.model.events.history import EVENT_FIELDS, Event
from dht4rec.model.events.roles import DEFAULT_ROLES, EventRoles, parse_role_choices
from dht4rec.service.stores import (
    DEFAULT_STORE_URL,
    Appended,
    Store,
    StoreOptions,
    StoreUnavailableError,
    open_store,
)
from dht4rec.service.stores.recounting import recount

if TYPE_CHECKING:
    import polars as pl

    from dht4rec.data import EventLog, ReadOptions

_DEFAULTS = StoreOptions()
_ROWS_PER_STEP = 10_000


@dataclass(frozen=True)
class ImportReport:
    store: str
    history_cap: int
    events: Appended
    items: int
    changed_items: int
    restored: Sequence[str] = ()

    def describe(self) -> list[str]:
        events = self.events
        lines = []
        if events != Appended() or not self.items:
            lines.append(f"Added {events.added:,} events to {self.store}; {events.duplicates:,} were there.")
        if events.trimmed or events.evicted:
            lines.append(
                f"The cap of {self.history_cap:,} events a user left out {events.trimmed:,} older events of the "
                f"log, and pushed {events.evicted:,} out of the store. To keep more, raise "
                "DHT4REC_HISTORY_CAP for both import and serve."
            )
        if self.items:
            lines.append(f"Added or changed {self.changed_items:,} of {self.items:,} items in {self.store}.")
        return [*lines, *self.restored]


@dataclass(frozen=True)
class _Source:
    listed_items: "pl.DataFrame"
    suggested_items: "pl.DataFrame"
    frames: Iterable["pl.DataFrame"] = ()
    """Each holds whole users."""
    event_count: int = 0
    has_order_column: bool = False
    state_files: Sequence[Path] = ()


@with_read_options
def command(
    events: Annotated[list[str] | None, typer.Argument(help="Log files, folders or globs.")] = None,
    items: Annotated[
        Path | None, typer.Option(help="Titles, categories, availability and attributes.")
    ] = None,
    store: StoreUrl = DEFAULT_STORE_URL,
    store_prefix: StorePrefix = _DEFAULTS.prefix,
    history_cap: Annotated[
        int, typer.Option(envvar="DHT4REC_HISTORY_CAP", help="How many events a user keeps.")
    ] = _DEFAULTS.history_cap,
    idle_expiry_seconds: Annotated[
        float | None,
        typer.Option(envvar="DHT4REC_IDLE_EXPIRY_SECONDS", help="Forget users who get no event for so long."),
    ] = None,
    event_role: Annotated[
        list[str] | None, typer.Option(metavar="TYPE=ROLE", help="As given to train. Repeatable.")
    ] = None,
    *,
    reading: "ReadOptions",
) -> None:
    """Load logs and item files into the store. It is safe to repeat, and to run while serving."""
    options = StoreOptions(store_prefix, history_cap, TIMEOUT_SECONDS, idle_expiry_seconds)
    roles = EventRoles.for_log(chosen=parse_role_choices(event_role or ()))
    # A mistyped URL is refused here, before the log is read. No file is made until the log has passed.
    target = open_store(store, options)
    if events:
        with stream_log(events, items, reading) as log:
            state_files = [path for name in log.summary.files if (path := state_path(Path(name))).is_file()]
            for path in state_files:
                check_state(path)
            source = _Source(
                log.listed_items,
                log.suggested_items,
                log.frames(),
                log.summary.events,
                bool(reading.order_column),
                state_files,
            )
            # Events become objects by the million, and each collection would walk every imported module.
            gc.freeze()
            report = asyncio.run(_load(target, source, roles))
    elif items is not None:
        listed = read_item_file(items, reading)
        report = asyncio.run(_load(target, _Source(listed, listed.clear()), roles))
    else:
        raise InputError("There is nothing to import. Name a log, or an item file with --items.")
    print("\n".join(report.describe()))


def import_log(
    log: "EventLog", store_url: str, options: StoreOptions | None = None, roles: EventRoles = DEFAULT_ROLES
) -> ImportReport:
    store = open_store(store_url, options or StoreOptions(timeout_seconds=TIMEOUT_SECONDS))
    has_order_column = bool(log.options.order_column)
    source = _Source(log.listed_items, log.suggested_items, [log.events], log.events.height, has_order_column)
    return asyncio.run(_load(store, source, roles))


async def _load(store: Store, source: _Source, roles: EventRoles) -> ImportReport:
    appended, changed_items = Appended(), 0
    item_ids = source.listed_items["item_id"].clone().append(source.suggested_items["item_id"])
    console = Console(stderr=True)
    async with store:
        with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
            bar = progress.add_task("Importing", total=item_ids.n_unique() + source.event_count)
            try:
                # Items go first, so that a serving replica knows them by the time that histories hold them.
                for updates in _items_in_steps(source):
                    changed_items += await store.put_items(updates)
                    progress.advance(bar, len(updates))
                for histories in (step for frame in source.frames for step in _histories_in_steps(frame)):
                    if source.has_order_column:
                        await _line_up(histories, store)
                    appended += await store.append(histories, roles)
                    progress.advance(bar, sum(map(len, histories.values())))
                if source.event_count:
                    progress.add_task("Counting", total=None)
                    await recount(store, roles)
                restored = [await restore_state(path, store) for path in source.state_files]
            except StoreUnavailableError as error:
                raise type(error)(f"{error} The import stopped part way: run it again to finish.") from None
    cap = store.options.history_cap
    return ImportReport(store.description, cap, appended, item_ids.n_unique(), changed_items, restored)


def _items_in_steps(source: _Source) -> Iterator[list[Item]]:
    """Give one update for each item. What a log's rows suggest is marked so, and only fills gaps."""
    import polars as pl

    from dht4rec.data import as_items
    from dht4rec.data.item_frames import stacked

    rows = stacked([source.listed_items, source.suggested_items.with_columns(suggested=pl.lit(True))])
    rows = rows.sort(pl.int_range(pl.len()).min().over("item_id"), maintain_order=True)
    updates: dict[str, Item] = {}
    for item in (item for some in rows.iter_slices(_ROWS_PER_STEP) for item in as_items(some)):
        if item.item_id not in updates and len(updates) >= _ROWS_PER_STEP:
            yield list(updates.values())
            updates = {}
        updates[item.item_id] = merged(updates.get(item.item_id), item)
    yield list(updates.values())


def _histories_in_steps(events: "pl.DataFrame") -> Iterator[dict[str, list[Event]]]:
    """Give whole users, a few at a time: as Python objects a large log would not fit in memory."""
    rows = starmap(Event, events.select(name for name in EVENT_FIELDS if name in events.columns).iter_rows())
    step: dict[str, list[Event]] = {}
    size = 0
    for count, user_id in events["user_id"].rle().struct.unnest().iter_rows():
        step[user_id] = list(islice(rows, count))
        size += count
        if size >= _ROWS_PER_STEP:
            yield step
            step, size = {}, 0
    if step:
        yield step


async def _line_up(histories: dict[str, list[Event]], store: Store) -> None:
    user_ids = list(histories)
    for first in range(0, len(user_ids), USERS_PER_READ):
        for user_id, stored in await read_histories(store, user_ids[first : first + USERS_PER_READ]):
            if stored:
                histories[user_id] = lined_up(histories[user_id], stored)
