"""Documents in SQLite: one table, which also holds the revision."""

from collections.abc import Iterable
from functools import partial
from sqlite3 import Connection

from dht4rec.service.stores.documents import NO_REVISION, Documents
from dht4rec.service.stores.sqlite.base import SqliteBase

_SET = "INSERT OR REPLACE INTO documents VALUES (?, ?)"


class SqliteDocuments(SqliteBase, Documents):
    async def _put_document(self, key: str, body: bytes, revision: str, limit: int) -> bool:
        return await self._file.write(partial(_put, key, body, revision, limit))

    async def _delete_document(self, key: str, revision: str) -> bool:
        return await self._file.write(partial(_delete, key, revision))

    async def _all_documents(self) -> tuple[str, Iterable[tuple[str, bytes]]]:
        bodies = await self._file.read(lambda db: dict(db.execute("SELECT key, body FROM documents")))
        return bodies.pop("revision", NO_REVISION), bodies.items()


def documents_revision(db: Connection) -> str:
    row = db.execute("SELECT body FROM documents WHERE key = 'revision'").fetchone()
    return str(row[0]) if row else NO_REVISION


def _put(key: str, body: bytes, revision: str, limit: int, db: Connection) -> bool:
    (others,) = db.execute(
        "SELECT count(*) FROM documents WHERE key NOT IN (?, 'revision')", (key,)
    ).fetchone()
    if others >= limit:
        return False
    db.executemany(_SET, [(key, body), ("revision", revision)])
    return True


def _delete(key: str, revision: str, db: Connection) -> bool:
    if not db.execute("DELETE FROM documents WHERE key = ?", (key,)).rowcount:
        return False
    db.execute(_SET, ("revision", revision))
    return True
