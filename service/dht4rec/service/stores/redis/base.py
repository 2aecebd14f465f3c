"""What the concerns share in Redis: the connection, the names of keys, and scripts."""

import asyncio
import logging
import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from dht4rec.service.stores.base import (
    FORMAT_VERSION,
    BaseStore,
    StoreOptions,
    StoreRefusedError,
    StoreUnavailableError,
    require_format,
)
from dht4rec.service.stores.redis.errors import CrossSlotError
from dht4rec.service.stores.redis.link import Command
from dht4rec.service.stores.redis.routing import ROUTERS, ClusterRouter
from dht4rec.service.stores.redis.server import Server
from dht4rec.service.stores.redis.url import RedisUrl

logger = logging.getLogger(__name__)

HISTORY, SERVED, LEDGER, CLAIM = b"h", b"l", b"a", b"c"
_LAST_SERVED = b"s"
"""Only release 0.1.0 writes this kind."""
USER_KEY_KINDS = (HISTORY, SERVED, LEDGER, CLAIM, _LAST_SERVED)
"""Keys of these kinds are erased with their user. The history comes first."""
_COMMANDS_PER_ROUND_TRIP = 500


class RedisBase(BaseStore):
    def __init__(self, url: RedisUrl, options: StoreOptions) -> None:
        super().__init__(url.description, options)
        self._router = ROUTERS[url.mode](url, options)
        self._prefix = options.prefix.encode()
        self._verified = False
        self._evicted: dict[str, int] = {}
        """Each server's last known count, so that the sum does not fall while a shard is down."""

    async def check(self) -> None:
        await self._router.discover()
        if not self._verified:
            await self._inspect_servers()
        key = self._shared_key("format")
        (version,) = checked(await self._router.run([("GET", key)]))
        if version is None:
            # A full Redis refuses this, and can still be read.
            await self._router.run([("SET", key, FORMAT_VERSION, "NX")], write=True)
        else:
            self._verified = False
            require_format(version.decode(errors="replace"), self.description)
        self._verified = True

    async def _inspect_servers(self) -> None:
        for server in self._router.masters():
            info = await _info(server)
            mode = re.search(r"_mode:(cluster|sentinel)", info)
            is_wrong_url = mode and not isinstance(self._router, ClusterRouter)
            if mode and is_wrong_url and (mode[1] == "sentinel" or await _names_other_masters(server)):
                raise StoreRefusedError(
                    f"Redis at {server.name} runs in {mode[1]} mode. Start the URL with redis+{mode[1]}://."
                )
            if policy := re.search(r"maxmemory_policy:((allkeys|volatile)-\w+)", info):
                logger.warning(
                    "Redis at %s has the maxmemory-policy %s, and will silently drop %s when it is full. "
                    "Set it to noeviction.",
                    server.name,
                    policy[1],
                    self._what_is_evicted(only_expiring=policy[2] == "volatile"),
                )

    def _what_is_evicted(self, *, only_expiring: bool) -> str:
        if not only_expiring:
            return "histories, the catalogue and everything else"
        histories = "histories, " if self.options.idle_expiry_ms else ""
        return f"{histories}served lists and users' places in experiments"

    async def evicted_keys(self) -> int:
        masters = self._router.masters()
        infos = await asyncio.gather(*(_info(server, "stats") for server in masters))
        for server, info in zip(masters, infos, strict=True):
            if count := re.search(r"\bevicted_keys:(\d+)", info):
                self._evicted[server.name] = int(count[1])
        return sum(self._evicted.get(server.name, 0) for server in masters)

    async def close(self) -> None:
        await self._router.close()

    async def _call(self, *command: str | bytes | int, write: bool = False) -> Any:
        return (await self._run([command], write=write))[0]

    async def _run(self, commands: Sequence[Command], *, write: bool = False) -> list[Any]:
        await self._verify()
        replies = []
        for start in range(0, len(commands), _COMMANDS_PER_ROUND_TRIP):
            share = commands[start : start + _COMMANDS_PER_ROUND_TRIP]
            replies += checked(await self._router.run(share, write=write))
        return replies

    async def _run_each(self, commands: Sequence[Command], *, write: bool = False) -> list[Any]:
        """In one round trip, give each command's reply or its error: one shard may be down, and no other."""
        try:
            await self._verify()
        except StoreUnavailableError as error:
            return [error] * len(commands)
        return await self._router.run(commands, write=write) if commands else []

    async def _get_each(self, keys: Sequence[bytes], *, write: bool = False) -> list[Any]:
        """Like `_run_each` for a GET of each key, but as one command where the server allows that."""
        if keys and not self._router.splits_keys:
            (reply,) = await self._run_each([("MGET", *keys)], write=write)
            if not isinstance(reply, CrossSlotError):
                return [reply] * len(keys) if isinstance(reply, Exception) else list(reply)
            self._router.splits_keys = True
        return await self._run_each([("GET", key) for key in keys], write=write)

    async def _verify(self) -> None:
        if not self._verified:
            await self.check()

    def _user_key(self, kind: bytes, user_id: str) -> bytes:
        # The braces put a user's keys in one cluster slot. "u:" keeps them from being empty for the id "}x".
        return b"%b:%b:{u:%b}" % (self._prefix, kind, user_id.encode())

    def _shared_key(self, name: str) -> bytes:
        """These keys are all in one cluster slot, so that one script can touch any of them."""
        return f"{self.options.prefix}:{{catalogue}}:{name}".encode()


async def _info(server: Server, *section: str) -> str:
    """Empty if an ACL denies it, or if this shard is down, which must not keep the others from being used."""
    (reply,) = await server.exchange([("INFO", *section)])
    return reply.decode(errors="replace") if isinstance(reply, bytes) else ""


async def _names_other_masters(server: Server) -> bool:
    """An endpoint that hides its shards, or has only one, serves every key itself."""
    (ranges,) = await server.exchange([("CLUSTER", "SLOTS")])
    return isinstance(ranges, list) and len({tuple(master[:2]) for _, _, master, *_ in ranges}) > 1


def checked(replies: list[Any]) -> list[Any]:
    for reply in replies:
        if isinstance(reply, Exception):
            raise reply
    return replies


def script(name: str, keys: Sequence[bytes], *arguments: str | bytes | int) -> Command:
    """Send the source each time. Redis caches it compiled, and no restart or failover can then lose it."""
    return "EVAL", _source(name), len(keys), *keys, *arguments


@cache
def _source(name: str) -> bytes:
    text = files(__package__).joinpath(f"{name}.lua").read_text()
    return re.sub(r"(?m)^\s*(--.*\n)*\s*", "", text).encode()
