"""Which server holds a key: the only one, the master that Sentinel names, or the owner of a cluster slot.

redis-py's Sentinel believes the first sentinel that answers, whatever its epoch. Its cluster client has no
breaker for each server, so every read of a frozen shard would wait out the timeout.
"""

import asyncio
import ipaddress
import logging
import random
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, cast

from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot
from redis.exceptions import AskError, MovedError, ResponseError, TryAgainError

from dht4rec.service.stores.base import StoreOptions, StoreRefusedError, StoreUnavailableError
from dht4rec.service.stores.redis.connecting import Connector
from dht4rec.service.stores.redis.errors import SlotMovingError, code_of
from dht4rec.service.stores.redis.link import Command
from dht4rec.service.stores.redis.server import Server
from dht4rec.service.stores.redis.url import Address, RedisUrl

logger = logging.getLogger(__name__)

_DISCOVERY_INTERVAL_SECONDS = 0.25
_REDIRECTIONS = 8
_MIGRATION_WAIT_SECONDS = 0.02


class Router:
    """Routes to a standalone server. Subclasses find their masters, and keep looking."""

    splits_keys = False
    """Whether a command may only touch the keys of one user. Some hosts only say so by refusing one."""

    def __init__(self, url: RedisUrl, options: StoreOptions) -> None:
        self._url = url
        self._options = options
        self._servers: dict[Address, Server] = {}
        self._master = url.addresses[0]
        self._in_use = asyncio.Event()

    async def discover(self) -> None:
        """Learn where the keys are. It must have succeeded once before anything is run."""

    def masters(self) -> list[Server]:
        return [self._server(self._master)]

    async def run(self, commands: Sequence[Command], *, write: bool = False) -> list[Any]:
        """Return each command's reply, or its StoreUnavailableError, after one round trip to each server.

        A command is EVAL, or has its key right after its name.
        """
        self._in_use.set()
        server = self._server(self._master)
        replies = await server.exchange(commands, write=write)
        return [server.settle(reply) for reply in replies]

    async def close(self) -> None:
        await self._keep_only(())

    def _server(self, address: Address, login: dict[str, Any] | None = None) -> Server:
        """A sentinel has its own `login`, and no database."""
        if address not in self._servers:
            settings = login or {**self._url.login, "db": self._url.db}
            connector = Connector(address, settings, self._url.tls, self._certified_names(address))
            self._servers[address] = Server(address, connector, self._options)
        return self._servers[address]

    def _certified_names(self, address: Address) -> list[str]:
        """Hosts announce IP addresses, while their certificates have only the name that the URL has."""
        host = address[0]
        if address in self._url.addresses or not _is_ip_address(host):
            return [host]
        return [*dict.fromkeys(name for name, _ in self._url.addresses if not _is_ip_address(name)), host]

    async def _keep_only(self, addresses: Iterable[Address]) -> None:
        for address in self._servers.keys() - addresses:
            if server := self._servers.pop(address, None):
                await server.close()


class _WatchingRouter(Router, ABC):
    """Keeps looking for its masters while in use: a deposed one can go on accepting writes that are lost."""

    _watching: asyncio.Task[None] | None = None

    async def discover(self) -> None:
        if self._watching is None:
            await self._find_masters()
            self._watching = self._watching or asyncio.create_task(self._watch())

    async def close(self) -> None:
        if self._watching is not None:
            self._watching.cancel()
            await asyncio.wait([self._watching])
        await super().close()

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(_DISCOVERY_INTERVAL_SECONDS)
            await self._in_use.wait()
            self._in_use.clear()
            with suppress(StoreUnavailableError):  # The last known masters may well still serve.
                await self._find_masters()

    @abstractmethod
    async def _find_masters(self) -> None:
        """Find the current masters, and route to them from now on."""


class SentinelRouter(_WatchingRouter):
    async def _find_masters(self) -> None:
        answers = await asyncio.gather(*map(self._ask, self._url.addresses))
        found = [answer for answer in answers if isinstance(answer, tuple)]
        if not found:
            errors = [answer for answer in answers if isinstance(answer, StoreUnavailableError)]
            raise max(errors, key=lambda error: isinstance(error, StoreRefusedError))
        # A sentinel that missed a failover still names the old master, under an older epoch.
        _, master = max(found)
        if master != self._master:
            logger.info("Sentinel names %s:%d as the master.", *master)
            self._master = master
            await self._keep_only([master, *self._url.addresses])

    async def _ask(self, where: Address) -> tuple[int, Address] | StoreUnavailableError:
        sentinel, name = self._server(where, self._url.sentinel_login), self._url.service_name
        commands = [("SENTINEL", "MASTER", name), ("SENTINEL", "GET-MASTER-ADDR-BY-NAME", name)]
        state, address = await sentinel.exchange(commands)
        if isinstance(state, StoreUnavailableError):
            return state
        if not isinstance(state, list) or not isinstance(address, list):
            return StoreRefusedError(
                f"{sentinel.name} is not a sentinel that knows the master {name!r}. Check the store URL."
            )
        return int(state[state.index(b"config-epoch") + 1]), (address[0].decode(), int(address[1]))


class ClusterRouter(_WatchingRouter):
    splits_keys = True

    def __init__(self, url: RedisUrl, options: StoreOptions) -> None:
        super().__init__(url, options)
        # A slot with no known owner goes to a seed, which redirects it or says that the cluster is down.
        self._owners = [url.addresses[0]] * REDIS_CLUSTER_HASH_SLOTS
        self._masters: list[Address] = []
        self._replicas: list[Address] = []

    def masters(self) -> list[Server]:
        return [self._server(address) for address in self._masters]

    async def run(self, commands: Sequence[Command], *, write: bool = False) -> list[Any]:
        self._in_use.set()
        shares: dict[Address, list[int]] = {}
        for index, command in enumerate(commands):
            key = cast(bytes, command[3 if command[0] == "EVAL" else 1])
            shares.setdefault(self._owners[key_slot(key)], []).append(index)
        replies: list[Any] = [None] * len(commands)

        async def run_share(address: Address, indices: list[int]) -> None:
            share = [commands[index] for index in indices]
            answers = await self._server(address).exchange(share, write=write)
            for index, answer in zip(indices, answers, strict=True):
                replies[index] = await self._follow(answer, address, commands[index], write)

        await asyncio.gather(*(run_share(address, indices) for address, indices in shares.items()))
        return replies

    async def _follow(self, reply: Any, address: Address, command: Command, write: bool) -> Any:
        """Follow a slot that has moved. A redirected command has not run, so it is safe to send again."""
        for _ in range(_REDIRECTIONS):
            if isinstance(reply, AskError):
                address = (reply.host or address[0], reply.port)
                if isinstance(reply, MovedError):
                    self._owners[reply.slot_id] = address
            elif isinstance(reply, TryAgainError):
                await asyncio.sleep(_MIGRATION_WAIT_SECONDS)
            else:
                return self._server(address).settle(reply)
            _, reply = await self._server(address).exchange([("ASKING",), command], write=write)
        if isinstance(reply, AskError | TryAgainError):
            return SlotMovingError("Redis Cluster is moving these keys to another server. Retry.")
        return self._server(address).settle(reply)

    async def _find_masters(self) -> None:
        # Asked in turn, no single master with a stale view can mislead us for long.
        masters = random.sample(self._masters, len(self._masters))
        failure = StoreUnavailableError(
            "Redis Cluster has no slots assigned. Create the cluster, then retry."
        )
        for address in (*masters, *self._replicas, *self._url.addresses):
            server = self._server(address)
            (reply,) = await server.exchange([("CLUSTER", "SLOTS")])
            ranges = server.settle(reply)
            if ranges and isinstance(ranges, list):
                self._adopt(sorted(ranges), address[0])
                await self._keep_only([*self._masters, *self._replicas, *self._url.addresses])
                return
            if isinstance(reply, ResponseError) and code_of(reply) in ("ERR", "NOPERM"):
                failure = StoreRefusedError(
                    f"Redis at {server.name} is not part of a cluster, or does not allow CLUSTER SLOTS. "
                    "Start the URL with redis://, or grant the ACL in docs/reference/stores.md."
                )
            elif ranges and not isinstance(failure, StoreRefusedError):
                failure = ranges
        raise failure

    def _adopt(self, ranges: list[Any], asked_host: str) -> None:
        masters: dict[Address, None] = {}
        replicas: dict[Address, None] = {}
        for first, last, *servers in ranges:
            # A server that does not know its own address gives none.
            master, *others = [((host or b"").decode() or asked_host, port) for host, port, *_ in servers]
            self._owners[first : last + 1] = [master] * (last + 1 - first)
            masters[master] = None
            replicas.update(dict.fromkeys(others))
        self._masters, self._replicas = list(masters), list(replicas)


def _is_ip_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


ROUTERS = {"standalone": Router, "sentinel": SentinelRouter, "cluster": ClusterRouter}
