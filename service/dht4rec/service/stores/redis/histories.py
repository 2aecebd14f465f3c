"""Histories in Redis: one string for each user, which is read, changed here, and swapped in if nobody came between."""

import asyncio
import random
import secrets
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from functools import cached_property
from hashlib import sha1
from time import perf_counter
from typing import Any
from weakref import WeakValueDictionary

from dht4rec.model.events.history import History
from dht4rec.model.events.roles import DEFAULT_ROLES, EventRoles
from dht4rec.service.stores.base import StoreUnavailableError
from dht4rec.service.stores.encoding import decode_history, decode_if_readable
from dht4rec.service.stores.histories import Histories, Outcome, Rewrite, UserPage
from dht4rec.service.stores.redis.base import CLAIM, HISTORY, USER_KEY_KINDS, RedisBase, checked, script
from dht4rec.service.stores.redis.errors import SlotMovingError
from dht4rec.service.stores.redis.link import Command
from dht4rec.service.stores.redis.scan import scan_page

_MERGE_ATTEMPTS = 20
_SWAP_ATTEMPTS = 200
_PLAIN_ATTEMPTS = 2
"""After these a writer claims the next turn. A slow replica would otherwise lose to a quick one for ever."""
_LONGEST_PAUSE_SECONDS = 0.05
_LONGEST_RUN_SECONDS = 0.002
"""Rewriting many long histories lets other requests have the event loop this often."""


class RedisHistories(RedisBase, Histories):
    @cached_property
    def _user_turns(self) -> WeakValueDictionary[str, asyncio.Lock]:
        """This process's writes to one user take turns, so that a swap can only lose to another process."""
        return WeakValueDictionary()

    async def read_histories(self, user_ids: Sequence[str]) -> list[History | None]:
        replies = await self._get_each([self._user_key(HISTORY, user_id) for user_id in user_ids])
        return [None if isinstance(reply, Exception) else decode_if_readable(reply) for reply in replies]

    async def read_history(self, user_id: str) -> History:
        return decode_history(await self._call("GET", self._user_key(HISTORY, user_id)))

    async def _rewrite_histories(
        self,
        user_ids: Sequence[str],
        rewrite: Rewrite[Outcome],
        done: Callable[[Outcome], None],
        *,
        renews_expiry: bool,
    ) -> None:
        idle_ms = self.options.idle_expiry_ms
        expiry: tuple[str | int, ...] = (
            ("KEEPTTL",) if not renews_expiry else ("PX", idle_ms) if idle_ms else ()
        )
        async with AsyncExitStack() as turns:
            for user_id in sorted(user_ids):
                await turns.enter_async_context(self._user_turns.setdefault(user_id, asyncio.Lock()))
            claimant: str | None = ""
            for attempt in range(1, _SWAP_ATTEMPTS + 1):
                unwritten = await self._swap(user_ids, rewrite, done, expiry, claimant)
                if not (user_ids := list(unwritten)):
                    return
                if any(isinstance(reply, SlotMovingError) for reply in unwritten.values()):
                    claimant = None  # While a slot moves, only commands with a single key run.
                elif attempt == _PLAIN_ATTEMPTS and claimant is not None:
                    claimant = secrets.token_hex(8)
                if all(reply == b"claimed" for reply in unwritten.values()):
                    await asyncio.sleep(random.uniform(0, min(attempt / 1000, _LONGEST_PAUSE_SECONDS)))
        raise StoreUnavailableError("Many replicas are writing to one user at once. Retry.")

    async def _swap(
        self,
        user_ids: Sequence[str],
        rewrite: Rewrite[Outcome],
        done: Callable[[Outcome], None],
        expiry: tuple[str | int, ...],
        claimant: str | None,
    ) -> dict[str, Any]:
        """Return the users to try again, each with the reply. With None for a claimant, claims are ignored."""
        keys = [self._user_key(HISTORY, user_id) for user_id in user_ids]
        stored = checked(await self._get_each(keys, write=True))
        swaps, commands = [], list[Command]()
        pause_at = perf_counter() + _LONGEST_RUN_SECONDS
        for user_id, key, old in zip(user_ids, keys, stored, strict=True):
            if perf_counter() > pause_at:
                await asyncio.sleep(0)
                pause_at = perf_counter() + _LONGEST_RUN_SECONDS
            new, outcome = rewrite(user_id, old)
            if new is None:
                done(outcome)
                continue
            swaps.append((user_id, outcome))
            if old is None and not claimant:
                commands.append(("SET", key, new, "NX", *expiry))
            else:
                digest = sha1(old or b"", usedforsecurity=False).hexdigest()
                touched = [key] if claimant is None else [key, self._user_key(CLAIM, user_id)]
                commands.append(script("swap_history", touched, digest, claimant or "", new, *expiry))
        replies = await self._router.run(commands, write=True) if commands else []
        # One shard can fail while the others write, and a resend would find their events to be duplicates.
        unwritten = {}
        for (user_id, outcome), reply in zip(swaps, replies, strict=True):
            if reply == b"OK":
                done(outcome)
            else:
                unwritten[user_id] = reply
        checked([one for one in replies if claimant is None or not isinstance(one, SlotMovingError)])
        return unwritten

    async def delete_user(self, user_id: str) -> None:
        await self._call("DEL", *(self._user_key(kind, user_id) for kind in USER_KEY_KINDS), write=True)

    async def merge_users(self, user_id: str, from_user_id: str, roles: EventRoles = DEFAULT_ROLES) -> int:
        """Copy, then delete: the two users may live on different servers, and no failure may lose events."""
        if user_id == from_user_id:
            return 0
        keys = [self._user_key(kind, from_user_id) for kind in USER_KEY_KINDS]
        moved = 0
        for _ in range(_MERGE_ATTEMPTS):
            encoded = await self._call("GET", keys[0])
            moving = {user_id: list(decode_history(encoded))}
            moved += (await self.append(moving, roles)).added
            if await self._call(*script("delete_unchanged", keys, encoded or b""), write=True):
                # A merge in the opposite direction may have just deleted our copy, trusting the original.
                return moved + (await self.append(moving, roles)).added
        raise StoreUnavailableError("The user to merge from keeps getting new events. Retry.")

    async def list_users(self, limit: int, cursor: str | None = None) -> UserPage:
        await self._verify()
        start = self._user_key(HISTORY, "")[:-1]
        keys, next_cursor = await scan_page(self._router.masters(), start + b"*", limit, cursor)
        user_ids = [key[len(start) : -1].decode() for key in keys]
        return UserPage(list(dict.fromkeys(user_ids)), next_cursor)
