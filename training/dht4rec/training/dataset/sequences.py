"""A log as the model sees it: each user's events, as dense indices in flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dht4rec.data import EventLog
from dht4rec.data.read_report import listing
from dht4rec.model.errors import InputError
from dht4rec.model.events.history import History
from dht4rec.model.events.roles import DEFAULT_ROLES, EventRoles, Role, Roles, counts_until
from dht4rec.model.inputs.gaps import PAUSE_MS

Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]

MAX_HISTORY = 10_000
"""Every model is given at most this many events, so that a bot cannot make the work quadratic."""


@dataclass(frozen=True, eq=False)
class LoggedEvents:
    """Every row of a log, whatever its type: what a store would hold. Users and items are those of `Sequences`."""

    offsets: Indices
    users: Indices
    items: Indices
    timestamps_ms: Indices
    types: NDArray[np.object_] | None
    roles: Roles
    rows_before: Indices
    """For each event of the `Sequences`, the row at which the history before it ends."""
    counts_until: Indices
    """For each event of the `Sequences`, the row that undoes it, or one past the last."""

    def __len__(self) -> int:
        return len(self.items)


@dataclass(frozen=True, eq=False)
class Sequences:
    """The events that show interest. User u's are the positions from offsets[u] up to offsets[u + 1], oldest first."""

    user_ids: Sequence[str]
    item_ids: Sequence[str]
    offsets: Indices
    items: Indices
    timestamps_ms: Indices
    has_times: bool
    goal: str | None = None
    """The type of event that is optimised for. None means all."""
    is_goal: Mask | None = None
    typed: LoggedEvents | None = None
    """The log that these events were picked from, if it has types. Read it as `logged`."""

    @classmethod
    def from_events(
        cls, events: pl.DataFrame, has_times: bool, roles: EventRoles = DEFAULT_ROLES, goal: str | None = None
    ) -> "Sequences":
        """Take the events of an `EventLog`."""
        users = events["user_id"].rle().struct.unnest()
        item_ids = events["item_id"].unique().sort()
        every_row = cls(
            user_ids=users["value"].to_list(),
            item_ids=item_ids.to_list(),
            offsets=offsets_of(users["len"].to_numpy()),
            items=_codes(events["item_id"], item_ids),
            timestamps_ms=events["timestamp_ms"].to_numpy(),
            has_times=has_times,
        )
        names = events["type"].drop_nulls().unique().sort()
        if goal is not None:
            _check_goal(goal, names.to_list(), roles)
        return every_row._with_types(events["type"], names, roles, goal) if len(names) else every_row

    def _with_types(
        self, types: pl.Series, names: pl.Series, roles: EventRoles, goal: str | None
    ) -> "Sequences":
        """Keep the events whose role counts in their item's favour. Those that differ only in type become one."""
        codes, named = _codes(types, names), np.array([*names, None], dtype=object)
        row_roles = roles.of(named.tolist())[codes]
        until = counts_until(self.users * len(self.item_ids) + self.items, row_roles)
        visits = np.cumsum(self.visit_starts) - 1
        favouring = np.flatnonzero(row_roles <= Role.CONVERSION)
        rows = pl.DataFrame(
            {"row": np.arange(len(self)), "visit": visits, "item": self.items, "until": until}
        )
        merged = (
            rows.with_columns(is_goal=(types == goal).fill_null(False) if goal else False)[favouring]
            .group_by("visit", "item", maintain_order=True)
            .agg(pl.col("row").first(), pl.col("until").max(), pl.col("is_goal").any())
        )
        firsts = merged["row"].to_numpy()
        picked = self.select(np.isin(np.arange(len(self)), firsts))
        # Nothing of a visit is known before it, not even the rows that the export happens to list first.
        rows_before = np.where(picked.visit_starts, np.flatnonzero(self.visit_starts)[visits[firsts]], firsts)
        logged = replace(
            self.logged,
            types=named[codes],
            roles=row_roles,
            rows_before=rows_before,
            counts_until=merged["until"].to_numpy(),
        )
        return replace(
            picked, typed=logged, goal=goal, is_goal=merged["is_goal"].to_numpy() if goal else None
        )

    def __len__(self) -> int:
        return len(self.items)

    @cached_property
    def lengths(self) -> Indices:
        return np.diff(self.offsets)

    @cached_property
    def users(self) -> Indices:
        """Each event's user."""
        return np.repeat(np.arange(len(self.user_ids)), self.lengths)

    @cached_property
    def item_counts(self) -> Indices:
        return np.bincount(self.items, minlength=len(self.item_ids))

    @cached_property
    def visit_starts(self) -> Mask:
        """True at the first of a user's events with one timestamp."""
        starts = np.ones(len(self), dtype=np.bool_)
        starts[1:] = (np.diff(self.timestamps_ms) != 0) | (np.diff(self.users) != 0)
        return starts

    @cached_property
    def after_pause(self) -> Mask:
        """True at a user's first event, and at each that follows a pause of over half an hour."""
        starts = np.ones(len(self), dtype=np.bool_)
        starts[1:] = (np.diff(self.timestamps_ms) > PAUSE_MS) | (np.diff(self.users) != 0)
        return starts

    @cached_property
    def later_repeats(self) -> NDArray[np.int32]:
        """For each event, how many more its user has on its item."""
        pairs = self.users * len(self.item_ids) + self.items
        order = pairs.argsort(kind="stable")
        pairs, repeats = pairs[order], np.empty(len(self), np.int32)
        repeats[order] = pairs.searchsorted(pairs, side="right") - np.arange(1, len(self) + 1)
        return repeats

    @cached_property
    def logged(self) -> LoggedEvents:
        size = len(self)
        return self.typed or LoggedEvents(
            self.offsets,
            self.users,
            self.items,
            self.timestamps_ms,
            types=None,
            roles=np.full(size, Role.UNTYPED, np.uint8),
            rows_before=np.arange(size),
            counts_until=np.full(size, size),
        )

    @cached_property
    def repeat_share(self) -> float:
        """The share of events whose user had the item in an earlier event.

        No user weighs more than a hundredth of the events, or than the median user where that is more.
        """
        lengths = self.lengths[self.lengths > 0]
        if not len(lengths):
            return 0.0
        distinct = np.bincount(self.users[self.later_repeats == 0], minlength=len(self.user_ids))[
            self.lengths > 0
        ]
        weights = np.minimum(lengths, max(len(self) / 100, np.median(lengths)))
        return float(np.average(1 - distinct / lengths, weights=weights))

    @cached_property
    def last_times_ms(self) -> Indices:
        """The times of the users' last events, rising."""
        return np.sort(self.timestamps_ms[self.offsets[1:][self.lengths > 0] - 1])

    def logged_ends(self, users: Indices, ends: Indices) -> Indices:
        """The rows of `logged` at which the users' histories end, when they end before these positions."""
        is_whole = ends == self.offsets[users + 1]
        return np.where(
            is_whole, self.logged.offsets[users + 1], self.logged.rows_before.take(ends, mode="clip")
        )

    def standing(self, happened: Mask) -> Mask:
        """Mark the events that none of these rows of `logged` undoes."""
        return ~np.append(happened, False)[self.logged.counts_until]

    def select(self, kept: Mask) -> "Sequences":
        """Keep the marked events. Users and items keep their indices, even if they are left with no event."""
        lengths = np.bincount(self.users[kept], minlength=len(self.user_ids))
        return replace(self._at(kept), offsets=offsets_of(lengths))

    def newest_repeats(self, limit: int) -> "Sequences":
        """Keep at most so many of each user's events on one item."""
        return self.select(self.later_repeats < limit)

    def compact(self) -> "Sequences":
        """Drop the users and items that have no event, so that nothing depends on events left out earlier."""
        users = np.flatnonzero(self.lengths)
        users = users[np.argsort(np.array(self.user_ids, dtype=object)[users], kind="stable")]
        positions = ranges(self.offsets[users], self.offsets[users + 1])
        present = self.item_counts > 0
        return replace(
            self._at(positions),
            user_ids=[self.user_ids[user] for user in users.tolist()],
            item_ids=[self.item_ids[item] for item in np.flatnonzero(present).tolist()],
            offsets=offsets_of(self.lengths[users]),
            items=(np.cumsum(present) - 1)[self.items[positions]],
        )

    def history(self, user: int, end: int | None = None, newest: int | None = None) -> History:
        """The user's logged events before the position `end`, at most `newest`, as a `Recommender` takes them."""
        logged = self.logged
        first, stop = logged.offsets[user : user + 2]
        if end is not None and end < self.offsets[user + 1]:
            stop = logged.rows_before[end]
        span = slice(first if newest is None else max(first, stop - newest), stop)
        types = None if logged.types is None else logged.types[span].tolist()
        return History(self._item_ids[logged.items[span]].tolist(), logged.timestamps_ms[span], types)

    @cached_property
    def _item_ids(self) -> NDArray[np.object_]:
        return np.array(self.item_ids, dtype=object)

    def _at(self, positions: Indices | Mask) -> "Sequences":
        return replace(
            self,
            items=self.items[positions],
            timestamps_ms=self.timestamps_ms[positions],
            is_goal=None if self.is_goal is None else self.is_goal[positions],
            typed=None,
        )


@dataclass(frozen=True)
class Minimums:
    """The fewest events with which a user or an item takes part."""

    user_events: int = 1
    item_events: int = 1

    def met_by(self, sequences: Sequences, counted: Mask) -> Mask:
        """Drop rare users and items from the counted events, until all that remain have enough."""
        while max(self.user_events, self.item_events) > 1:
            left = sequences.select(counted)
            kept = counted & (left.lengths[sequences.users] >= self.user_events)
            kept &= left.item_counts[sequences.items] >= self.item_events
            if not kept.any():
                raise InputError("No event is left. Lower --min-user-events or --min-item-events.")
            if np.array_equal(kept, counted):
                break
            counted = kept
        return counted


def offsets_of(lengths: NDArray[np.integer]) -> Indices:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def ranges(starts: Indices, ends: Indices) -> Indices:
    """All positions of each range [start, end), one range after another."""
    lengths = ends - starts
    return np.arange(lengths.sum()) + np.repeat(starts - offsets_of(lengths)[:-1], lengths)


def places_among(ids: Sequence[str], known: Sequence[str]) -> Indices:
    """Each id's index among the known ones, or one past the last."""
    indices = pl.Series(ids, dtype=pl.String).replace_strict(
        list(known), np.arange(len(known)), default=len(known)
    )
    return indices.to_numpy().astype(np.int64)


def prepare_sequences(log: EventLog, roles: EventRoles = DEFAULT_ROLES, goal: str | None = None) -> Sequences:
    """`goal` is the type of event that is optimised for."""
    if log.events.is_empty():
        raise InputError("The log has no events. Check the files and the filters with `dht4rec inspect`.")
    sequences = Sequences.from_events(log.events, log.has_times, roles, goal)
    if not len(sequences):
        raise InputError(
            f"No event counts as interest. The log's types are: {listing(list(log.summary.types))}. "
            "Check --event-types and --event-role."
        )
    return sequences


def _codes(texts: pl.Series, distinct: pl.Series) -> Indices:
    """Each text's place among the distinct ones, and one past the last for a null."""
    return texts.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64).fill_null(len(distinct)).to_numpy()


def _check_goal(goal: str, types: list[str], roles: EventRoles) -> None:
    usable = [name for name in types if roles.role_of(name) <= Role.CONVERSION]
    if goal not in usable:
        offer = f"Choose from: {listing(usable)}." if usable else "The log has none: see --type-column."
        raise InputError(
            f"--optimise-for needs a type of event that counts as interest, not {goal!r}. {offer}"
        )
