"""Served lists in Redis: one list of them for each user."""

from collections.abc import Mapping, Sequence

from dht4rec.service.stores.redis.base import HISTORY, SERVED, RedisBase, checked, script
from dht4rec.service.stores.redis.errors import CrossSlotError
from dht4rec.service.stores.redis.link import Command
from dht4rec.service.stores.served import MAX_LISTS_PER_USER, NO_HISTORY, ServedList, ServedLists


class RedisServedLists(RedisBase, ServedLists):
    _splits_scripts = False
    """Some hosts read the keys of many users in one command, but refuse a script on them."""

    async def add_served(self, served: Mapping[str, Sequence[ServedList]], lifetime_ms: int) -> None:
        if not (self._router.splits_keys or self._splits_scripts):
            (reply,) = await self._run_each([self._adding(served, lifetime_ms)], write=True)
            if not isinstance(reply, CrossSlotError):
                checked([reply])
                return
            self._splits_scripts = True
        commands = [self._adding({user_id: lists}, lifetime_ms) for user_id, lists in served.items()]
        checked(await self._run_each(commands, write=True))

    def _adding(self, served: Mapping[str, Sequence[ServedList]], lifetime_ms: int) -> Command:
        keys: list[bytes] = []
        arguments: list[str | bytes | int] = [self._within_idle_expiry(lifetime_ms), MAX_LISTS_PER_USER]
        for user_id, lists in served.items():
            kept = lists[-MAX_LISTS_PER_USER:]
            keys += self._user_key(HISTORY, user_id), self._user_key(SERVED, user_id)
            arguments += b"0" if lists[0].history_ms == NO_HISTORY else b"1", b"%d" % len(kept)
            arguments += map(ServedList.encode, kept)
        return script("add_served", keys, *arguments)

    async def read_served(self, user_ids: Sequence[str]) -> list[list[ServedList] | None]:
        replies = await self._run_each([("LRANGE", self._user_key(SERVED, user), 0, -1) for user in user_ids])
        return [
            None if isinstance(reply, Exception) else [ServedList.decode(one.decode()) for one in reply]
            for reply in replies
        ]
