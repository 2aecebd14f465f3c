"""What users changed in the catalogue, and following those changes.

Each changed item takes the next position, and each write leaves a random mark. A cursor is a position and the
newest mark seen. A store that lacks that mark has lost writes, even if it has since passed that position
again, so its reader starts afresh.
"""

import asyncio
import secrets
from abc import abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from dht4rec.model.catalogue.item import Item
from dht4rec.service.stores.base import BaseStore
from dht4rec.service.stores.item_records import StoredItem, decode_items, encode_item

ITEMS_PER_STEP = 500
KEPT_MARKS = 10_000
"""A reader that has missed more writes than this reads the whole catalogue again."""
_NO_MARK = ""


class CatalogueChanges(NamedTuple):
    items: list[Item]
    """Each with every field that the store holds for it, not only the changed ones."""
    cursor: str
    replace: bool
    """`items` is the whole catalogue, perhaps an empty one: forget what was read before."""


class SharedChanges(NamedTuple):
    """All that a replica polls for."""

    catalogue: CatalogueChanges
    documents_revision: str
    counts_revision: str
    went_back: bool
    """The store is empty, or older than at the cursor."""


class ChangedRecords(NamedTuple):
    knows_mark: bool
    newest_mark: str
    last_position: int
    records: list[tuple[str, bytes, bytes]]
    """Each item's id, record and extras."""
    documents_revision: str
    counts_revision: str
    was_emptied: bool = False


class Items(BaseStore):
    async def put_items(self, items: Sequence[Item]) -> int:
        """Store the fields that are given and keep the others. Return how many items changed."""
        changed = 0
        for start in range(0, len(items), ITEMS_PER_STEP):
            updates = [(item.item_id, encode_item(item)) for item in items[start : start + ITEMS_PER_STEP]]
            changed += await self._put_records(new_mark(), updates, KEPT_MARKS)
        return changed

    async def catalogue_changes(self, cursor: str | None = None) -> CatalogueChanges:
        """Without a cursor, or when the store has come back empty or older, return the whole catalogue."""
        return (await self.shared_changes(cursor)).catalogue

    async def shared_changes(self, cursor: str | None) -> SharedChanges:
        """Return what changed since `cursor`: one small command when nothing did."""
        mark, _, digits = (cursor or ":0").partition(":")
        position, replace, was_emptied = int(digits), cursor is None, False
        items: dict[str, Item] = {}
        step = await self._changed_records(mark, position)
        while True:
            was_emptied |= step.was_emptied and cursor is not None
            if mark != _NO_MARK and not step.knows_mark:
                mark, position, replace = _NO_MARK, 0, True
                items.clear()
                step = await self._changed_records(mark, position)
                continue
            mark, position = step.newest_mark, step.last_position
            if len(step.records) == ITEMS_PER_STEP:
                # The store reads the next step while this one is decoded.
                step, _ = await asyncio.gather(
                    self._changed_records(mark, position), _decode_into(items, step)
                )
            else:
                await _decode_into(items, step)
                changes = CatalogueChanges(list(items.values()), f"{mark}:{position}", replace)
                return SharedChanges(
                    changes,
                    step.documents_revision,
                    step.counts_revision,
                    was_emptied or position < int(digits),
                )

    @abstractmethod
    async def _put_records(self, mark: str, updates: list[tuple[str, StoredItem]], kept_marks: int) -> int:
        """In one atomic write, lay each update over what is stored. Return how many changed."""

    @abstractmethod
    async def _changed_records(self, mark: str, position: int) -> ChangedRecords:
        """Read up to `ITEMS_PER_STEP` records that follow `position`."""


async def _decode_into(items: dict[str, Item], step: ChangedRecords) -> None:
    items.update({item.item_id: item for item in decode_items(step.records)})


def new_mark() -> str:
    return secrets.token_hex(8)
