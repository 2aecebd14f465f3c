"""Opening a connection, and choosing the name that the server's certificate must have."""

import ssl
from collections.abc import Mapping, Sequence
from typing import Any

from redis.asyncio.connection import Connection, SSLConnection
from redis.exceptions import RedisError

from dht4rec.service.stores.redis.url import Address


class _NamedConnection(SSLConnection):
    """redis-py has no option for a certificate's name that differs from the host, nor for closing at once."""

    def __init__(self, certified_name: str, **settings: Any) -> None:
        super().__init__(**settings)
        self._certified_name = certified_name

    def _connection_arguments(self) -> Mapping[str, Any]:
        return {**super()._connection_arguments(), "server_hostname": self._certified_name}

    async def disconnect(self, *arguments: Any, **options: Any) -> None:
        if self._writer is not None:
            # Closing TLS waits for the server's goodbye, and keeps the socket for 30 s if none comes.
            self._writer.transport.abort()
        await super().disconnect(*arguments, **options)


class Connector:
    def __init__(
        self, address: Address, login: dict[str, Any], tls: dict[str, Any] | None, names: Sequence[str]
    ) -> None:
        """The certificate must have one of the `names`."""
        self._settings: dict[str, Any] = {
            "host": address[0],
            "port": address[1],
            "protocol": 2,
            "driver_info": None,
            "socket_timeout": None,
            "socket_connect_timeout": None,
            **login,
        }
        self._tls = tls
        self._names = list(names)

    async def connect(self) -> Connection:
        if self._tls is None:
            return await _opened(Connection(**self._settings))
        *earlier, last = self._names
        for name in earlier:
            try:
                return await self._connect_as(name, self._tls)
            except RedisError as error:
                if not isinstance(error.__cause__, ssl.SSLCertVerificationError):
                    raise
        return await self._connect_as(last, self._tls)

    async def _connect_as(self, name: str, tls: dict[str, Any]) -> Connection:
        connection = await _opened(_NamedConnection(name, **self._settings, **tls))
        self._names.sort(key=name.__ne__)
        return connection


async def _opened(connection: Connection) -> Connection:
    try:
        await connection.connect()
        if await connection.can_read():
            # A server that turns a client away says why unasked, and this raises it.
            await connection.read_response()
    except BaseException:
        await connection.disconnect(nowait=True)
        raise
    return connection
