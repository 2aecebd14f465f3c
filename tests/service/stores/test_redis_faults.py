"""A standalone Redis that is slow, gone, full or changed."""

import asyncio
import re
import time
from collections import Counter

import pytest

from dht4rec.model.catalogue.item import Item
from dht4rec.model.events.history import Event
from dht4rec.service.stores import STAMP_ON_ARRIVAL, Appended, StoreRefusedError, StoreUnavailableError
from dht4rec.service.stores.redis.deadline import Countdown, deadline
from tests.service.stores.waiting import eventually
from tests.support.redis import HOST, unused_port, wait_for

pytestmark = pytest.mark.anyio

TWO_USERS = {"a": [Event("of a", 1)], "b": [Event("of b", 1)]}


def without_waiting(coroutine):
    """Return the result of a call that must not even yield to the event loop."""
    with pytest.raises(StopIteration) as end:
        coroutine.send(None)
    return end.value.value


@pytest.mark.parametrize(("fault", "repair"), [("freeze", "thaw"), ("stop", "start")])
async def test_nothing_waits_on_a_store_known_to_be_down_and_it_recovers(
    redis_server, connect, fault, repair
):
    store = connect(redis_server.url, timeout_seconds=0.2)
    await eventually(store.check)
    getattr(redis_server, fault)()
    assert await store.read_histories(["a", "b"]) == [None, None]
    assert without_waiting(store.read_histories(["a"])) == [None]
    with pytest.raises(StoreUnavailableError, match=redis_server.address):
        store.append(TWO_USERS).send(None)
    getattr(redis_server, repair)()
    await eventually(store.append, TWO_USERS)
    assert list(await eventually(store.read_history, "b")) == TWO_USERS["b"]


async def test_a_store_that_is_down_at_the_start_is_used_once_it_is_up(redis_server, connect):
    redis_server.stop()
    store = connect(redis_server.url)
    with pytest.raises(StoreUnavailableError, match="cannot be reached") as failure:
        await store.check()
    assert not isinstance(failure.value, StoreRefusedError)
    redis_server.start()
    assert (await eventually(store.append, TWO_USERS)).added == 2


async def test_a_busy_event_loop_is_not_a_timeout():
    loop = asyncio.get_running_loop()
    reply = loop.create_future()
    loop.call_soon(time.sleep, 0.1)
    loop.call_later(0.03, reply.set_result, "in time")  # ready, but not seen before the time has run out
    async with deadline(0.02):
        assert await reply == "in time"
    with pytest.raises(TimeoutError):
        async with deadline(0.02):
            await loop.create_future()


async def test_a_countdown_that_is_started_again_begins_afresh_and_ends_nothing_in_between():
    ends = asyncio.Queue()
    countdown = Countdown(lambda: ends.put_nowait(time.monotonic()))
    for _ in range(2):
        countdown.start(0.02)
        countdown.stop()
        await asyncio.sleep(0.05)
        assert ends.empty()
        countdown.start(0.001)
        began = time.monotonic()
        countdown.start(0.02)
        assert await ends.get() - began > 0.015


async def test_a_short_countdown_does_not_wait_for_the_timer_of_a_long_one():
    ended = asyncio.Event()
    countdown = Countdown(ended.set)
    countdown.start(3600)
    countdown.stop()
    countdown.start(0.01)
    await asyncio.wait_for(ended.wait(), 30)


async def test_a_cancelled_read_never_answers_the_next_one(redis_server, connect):
    store = connect(redis_server.url, pool_size=2)
    await store.append(TWO_USERS)
    redis_server.freeze()
    read_of_a = asyncio.create_task(store.read_history("a"))
    await asyncio.sleep(0.02)
    read_of_a.cancel()
    read_of_b = asyncio.create_task(store.read_history("b"))
    await asyncio.sleep(0.02)
    redis_server.thaw()
    assert list(await read_of_b) == TWO_USERS["b"]
    assert read_of_a.cancelled()


async def test_200_calls_share_a_pool_of_10(redis_server, connect):
    store = connect(redis_server.url, pool_size=10)
    await store.append(TWO_USERS)
    reads = [store.read_history("a") for _ in range(100)]
    writes = [store.append({"c": [Event("c", number)]}) for number in range(100)]
    results = await asyncio.gather(*reads, *writes)
    assert [list(history) for history in results[:100]] == [TWO_USERS["a"]] * 100
    assert results[100:] == [Appended(added=1)] * 100
    assert len(redis_server.call("CLIENT", "LIST").splitlines()) <= 10 + 1


async def test_200_calls_on_a_frozen_store_all_end(redis_server, connect):
    store = connect(redis_server.url, timeout_seconds=0.2)
    await eventually(store.append, TWO_USERS)
    redis_server.freeze()
    assert await asyncio.gather(*(store.read_histories(["a"]) for _ in range(200))) == [[None]] * 200
    redis_server.thaw()
    assert list(await eventually(store.read_history, "a")) == TWO_USERS["a"]


async def test_stuck_writes_leave_connections_for_reads(redis_server, connect):
    store = connect(redis_server.url)
    await store.append(TWO_USERS)
    redis_server.call("CLIENT", "PAUSE", 60_000, "WRITE")
    writes = asyncio.gather(*(store.append({"c": [Event("c", number)]}) for number in range(50)))
    await asyncio.sleep(0.02)
    assert list(await store.read_history("a")) == TWO_USERS["a"]
    assert not writes.done()
    redis_server.call("CLIENT", "UNPAUSE")
    await writes


async def test_connections_that_redis_closed_while_idle_fail_nothing(redis_server, connect):
    store = connect(redis_server.url)
    await asyncio.gather(store.check(), store.check())
    redis_server.call("CLIENT", "KILL", "TYPE", "normal")
    await asyncio.sleep(0.05)
    assert (await store.append(TWO_USERS)).added == 2


async def test_a_write_whose_reply_is_lost_is_not_sent_again(redis_server, connect):
    async def relay(client_reader, client_writer):
        reader, writer = await asyncio.open_connection(HOST, redis_server.port)
        while request := await client_reader.read(65536):
            writer.write(request)
            reply = await reader.read(65536)
            if b"lose the reply" in request:
                break
            client_writer.write(reply)
        writer.close()
        client_writer.close()

    async with await asyncio.start_server(relay, HOST, 0) as proxy:
        store = connect(f"redis://{HOST}:{proxy.sockets[0].getsockname()[1]}")
        with pytest.raises(StoreUnavailableError):
            await store.append({"u": [Event("lose the reply", STAMP_ON_ARRIVAL), Event("timed", 1)]})
        assert await eventually(store.append, {"u": [Event("timed", 1)]}) == Appended(duplicates=1)
        assert (await store.read_history("u")).item_ids == ["timed", "lose the reply"]
        await store.close()
        await asyncio.sleep(0.02)


async def test_a_master_that_became_a_replica_is_looked_up_again(redis_server, connect):
    store = connect(redis_server.url)
    await store.append(TWO_USERS)
    redis_server.call("REPLICAOF", HOST, unused_port())
    with pytest.raises(StoreUnavailableError, match="is a replica"):
        await store.append({"a": [Event("new", 2)]})
    await asyncio.sleep(0)
    wait_for(lambda: len(redis_server.call("CLIENT", "LIST").splitlines()) == 1, "the connection to close")


async def test_at_maxmemory_writes_are_refused_while_reads_and_deletes_work(redis_server, connect):
    await connect(redis_server.url).append(TWO_USERS)
    redis_server.call("DEL", "dht4rec:{catalogue}:format")
    redis_server.call("CONFIG", "SET", "maxmemory", 1)
    store = connect(redis_server.url)
    for write in (store.append({"a": [Event("new", 2)]}), store.put_items([Item("a", "A")])):
        with pytest.raises(StoreUnavailableError, match="maxmemory"):
            await write
    await store.delete_user("b")
    assert [len(history) for history in await store.read_histories(["a", "b"])] == [1, 0]
    assert (await store.catalogue_changes()).items == []


async def test_when_redis_cannot_save_writes_are_refused_and_reads_work(redis_server, connect):
    store = connect(redis_server.url, timeout_seconds=0.2)
    await eventually(store.append, TWO_USERS)
    (redis_server.folder / "dump.rdb").mkdir()
    redis_server.call("CONFIG", "SET", "save", "3600 1")
    redis_server.call("BGSAVE")
    while b"rdb_last_bgsave_status:err" not in redis_server.call("INFO", "persistence"):
        await asyncio.sleep(0.02)
    redis_server.freeze()  # A store marked as down must also find its way back to such a Redis.
    assert await store.read_histories(["a"]) == [None]
    redis_server.thaw()
    assert len(await eventually(store.read_history, "a")) == 1
    with pytest.raises(StoreUnavailableError, match="disk"):
        await connect(redis_server.url).append({"a": [Event("new", 2)]})


@pytest.mark.parametrize(
    ("policy", "expiry", "at_risk"),
    [
        ("noeviction", 60, []),
        ("allkeys-lru", None, ["histories, the catalogue and everything else"]),
        ("volatile-lru", 60, ["histories, served lists and users' places in experiments"]),
        ("volatile-lru", None, ["served lists and users' places in experiments"]),
    ],
)
async def test_an_evicting_policy_is_warned_of_once(redis_server, connect, caplog, policy, expiry, at_risk):
    redis_server.call("CONFIG", "SET", "maxmemory-policy", policy)
    store = connect(redis_server.url, idle_expiry_seconds=expiry)
    await store.check()
    await store.check()
    assert re.findall(f"{policy}, and will silently drop (.*) when", caplog.text) == at_risk


async def test_many_replicas_writing_to_one_user_lose_nothing(redis_url, connect):
    replicas = [connect(redis_url) for _ in range(8)]
    writes = [
        store.append({"u": [Event(f"{replica}-{number}", STAMP_ON_ARRIVAL)]})
        for replica, store in enumerate(replicas)
        for number in range(50)
    ]
    assert await asyncio.gather(*writes) == [Appended(added=1)] * 400
    assert len(set((await replicas[0].read_history("u")).item_ids)) == 400


async def test_a_slow_replica_gets_its_turn_beside_one_that_never_stops_writing(
    redis_url, shared_redis, connect, monkeypatch
):
    quick, slow = connect(redis_url, history_cap=100_000), connect(redis_url, history_cap=100_000)
    run = slow._router.run

    async def run_from_afar(commands, **options):
        await asyncio.sleep(0.02)
        return await run(commands, **options)

    monkeypatch.setattr(slow._router, "run", run_from_afar)
    monkeypatch.setattr("dht4rec.service.stores.redis.histories._SWAP_ATTEMPTS", 50)
    written = 0
    slow_write = asyncio.create_task(slow.append({"u": [Event("slow", STAMP_ON_ARRIVAL)]}))
    while not slow_write.done():
        written += (await quick.append({"u": [Event("quick", STAMP_ON_ARRIVAL)]})).added
    assert await slow_write == Appended(added=1)
    assert Counter((await quick.read_history("u")).item_ids) == {"slow": 1, "quick": written}
    assert shared_redis.call("KEYS", "*{u:u}") == [b"dht4rec:h:{u:u}"]


@pytest.mark.parametrize("kept", [[], [Item("saved", "Saved")]], ids=["empty", "older"])
async def test_replicas_reload_the_catalogue_when_redis_loses_writes(redis_server, connect, kept):
    store = connect(redis_server.url)
    if kept:
        await store.put_items(kept)
        redis_server.call("SAVE")
    await store.put_items([Item("lost", "Lost")])
    cursor = (await store.catalogue_changes()).cursor
    redis_server.kill()
    redis_server.start()
    changes = await eventually(store.catalogue_changes, cursor)
    assert (changes.items, changes.replace) == (kept, True)
    assert redis_server.call("GET", "dht4rec:{catalogue}:format") == b"1"

    later = [Item(str(number), "Later") for number in range(3)]
    await store.put_items(later)  # The store has now passed the cursor's position again.
    changes = await store.catalogue_changes(cursor)
    assert (changes.items, changes.replace) == (kept + later, True)


async def test_a_newer_format_is_neither_read_nor_written(redis_url, shared_redis, connect):
    running = connect(redis_url)
    await running.append(TWO_USERS)
    shared_redis.call("SET", "dht4rec:{catalogue}:format", 2)
    for call in (connect(redis_url).check(), running.catalogue_changes(), running.append(TWO_USERS)):
        with pytest.raises(StoreRefusedError, match=r"format 2.*Upgrade"):
            await call
    assert await running.read_histories(["a"]) == [None]


async def test_a_damaged_history_fails_its_user_alone_until_deleted(redis_url, shared_redis, connect):
    store = connect(redis_url)
    await store.append(TWO_USERS)
    shared_redis.call("SET", "dht4rec:h:{u:a}", "not a history")
    damaged, sound = await store.read_histories(["a", "b"])
    assert (damaged, list(sound)) == (None, TWO_USERS["b"])
    for call in (store.append(TWO_USERS), store.read_history("a")):
        with pytest.raises(StoreRefusedError, match="damaged"):
            await call
    await store.delete_user("a")
    assert (await store.append(TWO_USERS)).added == 1


async def test_prefixes_and_databases_keep_services_apart(redis_url, shared_redis, connect):
    shop = connect(redis_url, prefix="shop")
    await shop.append(TWO_USERS)
    await shop.put_items([Item("a", "A")])
    assert all(key.startswith(b"shop:") for key in shared_redis.call("KEYS", "*"))
    for other in (connect(redis_url, prefix="shop:h"), connect(f"{redis_url}/1", prefix="shop")):
        assert (await other.list_users(10)).user_ids == []
        assert (await other.catalogue_changes()).items == []


async def test_the_user_list_misses_nobody_while_keys_come_and_go(redis_url, shared_redis, connect):
    store = connect(redis_url)
    users = {str(number) for number in range(60)}
    await store.append({user: [Event("a", 1)] for user in users})
    listed, cursor = await store.list_users(3)
    while cursor:
        shared_redis.call("MSET", *(f"other:{len(listed)}:{number // 2}" for number in range(100)))
        await store.delete_user(listed[-1])
        page, cursor = await store.list_users(3, cursor)
        listed += page
    assert set(listed) == users
