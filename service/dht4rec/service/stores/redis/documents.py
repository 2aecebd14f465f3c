"""Documents in Redis: one hash, which also holds the revision."""

from collections.abc import Iterable

from dht4rec.service.stores.documents import Documents
from dht4rec.service.stores.redis.base import RedisBase, script


class RedisDocuments(RedisBase, Documents):
    async def _put_document(self, key: str, body: bytes, revision: str, limit: int) -> bool:
        command = script("put_document", [self._shared_key("documents")], key, revision, body, limit)
        return bool(await self._call(*command, write=True))

    async def _delete_document(self, key: str, revision: str) -> bool:
        command = script("delete_document", [self._shared_key("documents")], key, revision)
        return bool(await self._call(*command, write=True))

    async def _all_documents(self) -> tuple[str, Iterable[tuple[str, bytes]]]:
        flat = await self._call("HGETALL", self._shared_key("documents"))
        bodies = dict(zip(map(bytes.decode, flat[::2]), flat[1::2], strict=True))
        return bodies.pop("revision", b"").decode(), bodies.items()
