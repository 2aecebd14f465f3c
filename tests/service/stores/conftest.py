from contextlib import AsyncExitStack

import pytest

from dht4rec.service.stores import StoreOptions, open_store
from tests.support.redis import cluster_of_three


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio", {"use_uvloop": True}


@pytest.fixture(scope="session")
def shared_cluster(tmp_path_factory):
    with cluster_of_three(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture
def cluster(shared_cluster):
    for server in shared_cluster[1]:
        server.call("FLUSHALL")
    return shared_cluster


@pytest.fixture(params=["sqlite", "redis", "hosted", "cluster"])
def url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'store.db'}"
    if request.param == "cluster":
        return request.getfixturevalue("cluster")[0]
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture
async def connect():
    """Opens stores and closes them afterwards. The long timeout allows for a loaded machine."""
    async with AsyncExitStack() as stack:

        def opened(url, **options):
            store = open_store(url, StoreOptions(**{"timeout_seconds": 20, **options}))
            stack.push_async_callback(store.close)
            return store

        yield opened


@pytest.fixture
async def store(url, connect):
    return connect(url)
