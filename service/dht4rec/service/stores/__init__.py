"""Where histories and the catalogue live: Redis, or an SQLite file."""

from dht4rec.service.stores.base import (
    DEFAULT_STORE_URL,
    STAMP_ON_ARRIVAL,
    Appended,
    CatalogueChanges,
    ServedList,
    Store,
    StoreOptions,
    StoreRefusedError,
    StoreUnavailableError,
    UserPage,
)
from dht4rec.service.stores.opening import open_store

__all__ = [
    "DEFAULT_STORE_URL",
    "STAMP_ON_ARRIVAL",
    "Appended",
    "CatalogueChanges",
    "ServedList",
    "Store",
    "StoreOptions",
    "StoreRefusedError",
    "StoreUnavailableError",
    "UserPage",
    "open_store",
]
