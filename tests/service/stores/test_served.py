import asyncio
import sqlite3
from contextlib import closing

import pytest

from dht4rec.service.stores import ServedList
from dht4rec.service.stores.served import MAX_LISTS_PER_USER

pytestmark = pytest.mark.anyio


async def test_a_list_comes_back_as_it_was(store):
    lists = [
        ServedList("a", 5, ["商品", "007"], "v1", scenario="home", experiment_id="e", is_external=True),
        ServedList("b", 6, []),
    ]
    await store.add_served({"}x": lists}, 60_000)
    assert await store.read_served(["}x", "nobody"]) == [lists, []]


async def test_users_who_share_a_write_each_get_their_own_lists(store):
    lists = [ServedList(str(number), number, ["a"]) for number in range(4)]
    erased = [served._replace(history_ms=5) for served in lists]
    for _ in range(2):
        await store.add_served({"u": lists[:3], "erased": erased, "v": lists[3:]}, 60_000)
    assert await store.read_served(["u", "erased", "v"]) == [lists[:3] * 2, [], lists[3:] * 2]


async def test_only_the_newest_lists_are_kept(store):
    lists = [ServedList(str(number), number, ["a"]) for number in range(2 * MAX_LISTS_PER_USER)]
    for some in (lists[:70], lists[70:71], lists[71:]):
        await store.add_served({"u": some}, 60_000)
    assert await store.read_served(["u"]) == [lists[MAX_LISTS_PER_USER:]]


async def test_sqlite_removes_the_surplus_too(tmp_path, connect):
    store = connect(f"sqlite:///{tmp_path / 'store.db'}")
    for _ in range(30):
        await store.add_served({"u": [ServedList("a", 5, ["a"])] * 7}, 60_000)
    with closing(sqlite3.connect(tmp_path / "store.db")) as db:
        assert db.execute("SELECT count(*) FROM recent_lists").fetchone() == (MAX_LISTS_PER_USER,)


async def test_lists_expire(store):
    await store.add_served({"u": [ServedList("a", 5, ["a"])]}, 20)
    await asyncio.sleep(0.05)
    assert await store.read_served(["u"]) == [[]]
