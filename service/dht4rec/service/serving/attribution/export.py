"""Attribution's part of a dump: the totals, and the ledgers that let a running experiment go on elsewhere."""

import json
import secrets
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any

from dht4rec.model.events.times import DAY_MS
from dht4rec.service.experiments.experiment import experiments_in
from dht4rec.service.experiments.ledger import LIFETIME_MS, Ledger
from dht4rec.service.experiments.totals import DAYS_KEPT, day_sheet, experiment_sheet
from dht4rec.service.serving.attribution.bookkeeper import replacing
from dht4rec.service.serving.served import USERS_PER_STEP
from dht4rec.service.stores import Store, StoreUnavailableError
from dht4rec.service.stores.base import now_ms
from dht4rec.service.stores.ledgers import StoredLedger
from dht4rec.service.stores.totals import Sheets


async def export_totals(store: Store) -> Sheets:
    today = now_ms() // DAY_MS
    names = [day_sheet(day) for day in range(today - DAYS_KEPT, today + 1)]
    names += [experiment_sheet(one.id) for one in experiments_in(await store.read_documents()).values()]
    sheets = zip(names, await store.read_totals(names), strict=True)
    return {name: dict(sorted(sheet.items())) for name, sheet in sheets if sheet}


async def restore_totals(store: Store, sheets: Sheets) -> None:
    """An entry that the store has already is left as it is, so that a second import changes nothing."""
    for name, present in zip(sheets, await store.read_totals(list(sheets)), strict=True):
        if missing := {entry: amount for entry, amount in sheets[name].items() if entry not in present}:
            await store.add_totals({name: missing}, secrets.token_hex(8), 1)


async def export_ledgers(store: Store) -> AsyncIterator[tuple[str, Any]]:
    """Give each user's id and their ledger, as JSON."""
    user_ids = await store.users_with_ledgers()
    for start in range(0, len(user_ids), USERS_PER_STEP):
        some = user_ids[start : start + USERS_PER_STEP]
        for user_id, stored in zip(some, await store.read_ledgers(some), strict=True):
            if stored is None:
                raise StoreUnavailableError("The store stopped answering. Retry.")
            if stored.body and Ledger.decode(stored.body).merged_into is None:
                yield user_id, json.loads(stored.body)


async def restore_ledgers(store: Store, ledgers: Mapping[str, Sequence[Any]]) -> None:
    """A user who has a ledger already keeps it."""
    writes = [
        replacing(user_id, StoredLedger(), Ledger.decode(json.dumps(ledger).encode()).encode(), LIFETIME_MS)
        for user_id, ledger in ledgers.items()
    ]
    for start in range(0, len(writes), USERS_PER_STEP):
        if None in await store.write_ledgers(writes[start : start + USERS_PER_STEP]):
            raise StoreUnavailableError("The store stopped answering. Import again: that is safe.")
