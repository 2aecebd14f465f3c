"""Small JSON documents that every replica keeps a copy of, such as scenarios.

They are few and seldom change, so each write leaves a new random revision, and a reader who has another one
reads them all.
"""

import json
import secrets
from abc import abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from dht4rec.model.errors import InputError
from dht4rec.service.stores.base import BaseStore

MAX_DOCUMENTS = 1000
MAX_DOCUMENT_BYTES = 32 * 1024
NO_REVISION = ""
"""That of a store to which no document was ever written."""
SCENARIO, EXPERIMENT = "scenario", "experiment"
"""The kinds of document."""

Document = Mapping[str, Any]


class DocumentSet(NamedTuple):
    revision: str
    by_kind: Mapping[str, Mapping[str, Document]]

    def of(self, kind: str) -> Mapping[str, Document]:
        """Return one kind's documents by name, in the order of their names."""
        return self.by_kind.get(kind, {})


NO_DOCUMENTS = DocumentSet(NO_REVISION, {})


class Documents(BaseStore):
    async def put_document(self, kind: str, name: str, document: Document, *, spare_bytes: int = 0) -> None:
        """`spare_bytes` keeps room for what a later version of the document will add."""
        body = json.dumps(document, separators=(",", ":"), allow_nan=False).encode()
        if len(body) > (most := MAX_DOCUMENT_BYTES - spare_bytes):
            raise InputError(
                f"This {kind} takes {len(body):,} bytes, and at most {most:,} are kept. "
                "Put long lists of items into an attribute, and filter by that."
            )
        if not await self._put_document(f"{kind}:{name}", body, secrets.token_hex(8), MAX_DOCUMENTS):
            raise InputError(
                f"The store keeps at most {MAX_DOCUMENTS:,} scenarios and experiments. Delete one."
            )

    async def delete_document(self, kind: str, name: str) -> bool:
        """Return whether there was one."""
        return await self._delete_document(f"{kind}:{name}", secrets.token_hex(8))

    async def read_documents(self) -> DocumentSet:
        revision, bodies = await self._all_documents()
        by_kind: dict[str, dict[str, Document]] = {}
        for key, body in sorted(bodies):
            kind, _, name = key.partition(":")
            by_kind.setdefault(kind, {})[name] = json.loads(body)
        return DocumentSet(revision, by_kind)

    @abstractmethod
    async def _put_document(self, key: str, body: bytes, revision: str, limit: int) -> bool:
        """In one atomic write, store the body and the revision, unless that makes over `limit` documents."""

    @abstractmethod
    async def _delete_document(self, key: str, revision: str) -> bool: ...

    @abstractmethod
    async def _all_documents(self) -> tuple[str, Iterable[tuple[str, bytes]]]:
        """In one atomic read, return the revision and each key with its body."""
