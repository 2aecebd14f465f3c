"""Passwords, ACLs and TLS."""

import asyncio
import logging
import subprocess
import traceback
from contextlib import asynccontextmanager, closing, suppress

import pytest

from dht4rec.model.catalogue.item import Item
from dht4rec.model.events.history import Event
from dht4rec.service.stores import StoreOptions, StoreRefusedError, StoreUnavailableError, open_store
from tests.support.redis import (
    HOST,
    RedisServer,
    cluster_of_three,
    documented_acl,
    require_program,
    unused_port,
)

pytestmark = pytest.mark.anyio

EVENTS = {"u": [Event("a", 1)]}


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("guarded"), password="right-s3cret") as server:
        yield server


def self_signed(folder, name):
    """Return a certificate's file, its key's file, and the lines that make Redis show it."""
    require_program("openssl")
    certificate, key = folder / f"{name[:2]}.pem", folder / f"{name[:2]}-key.pem"
    command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    command += ["-days", "2", "-subj", f"/CN={name[:2]}", "-addext", f"subjectAltName={name}"]
    subprocess.run([*command, "-out", certificate, "-keyout", key], check=True, capture_output=True)
    return certificate, key, [f"tls-cert-file {certificate}", f"tls-key-file {key}"]


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    """The port of a Redis that wants a client certificate, and a file that serves as every certificate."""
    folder, port = tmp_path_factory.mktemp("tls"), unused_port()
    certificate, key, config = self_signed(folder, f"IP:{HOST}")
    with RedisServer(folder, f"tls-port {port}", f"tls-ca-cert-file {certificate}", *config):
        yield port, f"ssl_certfile={certificate}&ssl_keyfile={key}", f"ssl_ca_certs={certificate}"


async def test_the_documented_acl_allows_another_database_and_repairs(guarded, connect):
    """The `hosted` store runs all else under this ACL."""
    guarded.call("ACL", "SETUSER", "app", "on", ">app/s3cret", *documented_acl())
    store = connect(f"redis://app:app%2Fs3cret@{guarded.address}/2", idle_expiry_seconds=600)
    await store.append(EVENTS)
    await store.put_items([Item("a", "A")])
    assert (await store.catalogue_changes()).items == [Item("a", "A")]
    for key, left in (("positions", [Item("a", "A")]), ("records", [])):
        guarded.call("EVAL", f"redis.call('SELECT', 2) redis.call('DEL', 'dht4rec:{{catalogue}}:{key}')", 0)
        assert (await store.catalogue_changes()).items == left
    assert await store.evicted_keys() == 0
    assert guarded.call("ACL", "LOG") == []


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("redis://:wrong-s3cret@{guarded}", "refused the login"),
        ("redis://nobody:right-s3cret@{guarded}", "refused the login"),
        ("redis://{guarded}", "refused the login"),
        ("redis://:unwanted-s3cret@{open}", "refused the login"),
        ("redis://:right-s3cret@{guarded}/99", "no such database"),
        ("redis+cluster://:right-s3cret@{guarded}", "not part of a cluster"),
        ("redis+sentinel://{guarded}/main?sentinel_password=right-s3cret", "not a sentinel"),
    ],
)
async def test_a_refusal_names_its_cause_and_no_password(
    guarded, shared_redis, connect, caplog, template, cause
):
    caplog.set_level(logging.DEBUG)
    store = connect(template.format(guarded=guarded.address, open=shared_redis.address))
    with pytest.raises(StoreRefusedError, match=cause) as refusal:
        await store.check()
    assert "s3cret" not in "".join(
        [*traceback.format_exception(refusal.value), caplog.text, store.description]
    )


async def test_a_password_alone_logs_in(guarded, connect):
    assert (await connect(guarded.url).append(EVENTS)).added == 1


async def test_tls_verifies_the_server_and_shows_a_client_certificate(tls, connect):
    port, identity, authority = tls
    assert (await connect(f"rediss://{HOST}:{port}?{identity}&{authority}").append(EVENTS)).added == 1
    unverified = connect(f"rediss://{HOST}:{port}?{identity}&ssl_cert_reqs=none")
    assert list(await unverified.read_history("u")) == EVENTS["u"]


async def test_tls_refuses_an_unknown_authority_and_a_wrong_host_name(tls, connect):
    port, identity, authority = tls
    for url in (f"rediss://{HOST}:{port}?{identity}", f"rediss://localhost:{port}?{identity}&{authority}"):
        with pytest.raises(StoreRefusedError, match="certificate that cannot be verified"):
            await connect(url).check()


async def test_a_plain_url_for_a_tls_port_is_explained(tls, connect):
    with pytest.raises(StoreUnavailableError, match="rediss"):
        await connect(f"redis://{HOST}:{tls[0]}").check()


async def test_a_cluster_that_announces_ip_addresses_is_verified_by_the_name_in_the_url(tmp_path, connect):
    """The third server's certificate has its address instead, which is as good."""
    named, numbered = (self_signed(tmp_path, name) for name in ("DNS:localhost", f"IP:{HOST}"))
    authorities = tmp_path / "authorities.pem"
    authorities.write_text(named[0].read_text() + numbered[0].read_text())
    ports = [unused_port() for _ in range(3)]

    def own_config(number):
        return [f"tls-port {ports[number]}", *(numbered if number == 2 else named)[2]]

    config = ("tls-cluster yes", "tls-auth-clients no", f"tls-ca-cert-file {authorities}")
    with cluster_of_three(tmp_path, *config, own_config=own_config) as (_, servers):
        query = f"?ssl_ca_certs={authorities}"
        users = {str(number): EVENTS["u"] for number in range(30)}
        assert (await connect(f"rediss+cluster://localhost:{ports[0]}{query}").append(users)).added == 30
        assert all(server.call("KEYS", "dht4rec:h:*") for server in servers)
        # This URL has no name, so nothing vouches for the first two servers.
        with pytest.raises(StoreRefusedError, match="certificate that cannot be verified"):
            await connect(f"rediss+cluster://{HOST}:{ports[2]}{query}").append(users)


async def test_a_login_may_take_longer_than_a_round_trip(guarded, connect):
    store = connect(guarded.url, timeout_seconds=0.5, connect_timeout_seconds=20, pool_size=2)
    hasty = connect(guarded.url, timeout_seconds=0.1, connect_timeout_seconds=0.2)
    guarded.freeze()
    try:
        reads = asyncio.gather(*(store.read_history("nobody") for _ in range(3)))
        with pytest.raises(StoreUnavailableError, match="in time"):
            await hasty.check()
        await asyncio.sleep(1)
    finally:
        guarded.thaw()
    assert [len(history) for history in await reads] == [0, 0, 0]


async def test_nobody_waits_for_a_login_once_the_server_is_known_to_be_down(guarded, connect):
    store = connect(guarded.url, timeout_seconds=0.5, connect_timeout_seconds=3600)
    await store.check()
    guarded.freeze()
    try:
        async with asyncio.timeout(30):
            assert await asyncio.gather(*(store.read_histories(["u"]) for _ in range(8))) == [[None]] * 8
    finally:
        guarded.thaw()


@asynccontextmanager
async def far_away(port, one_way_seconds):
    """Yield a port that passes bytes on to `port` and back, late. The first also wait for TCP's handshake."""
    relays = []

    async def carry(reader, writer):
        with closing(writer), suppress(OSError):
            while data := await reader.read(65536):
                await asyncio.sleep(one_way_seconds)
                writer.write(data)

    async def relay(near_reader, near_writer):
        relays.append(asyncio.current_task())
        await asyncio.sleep(2 * one_way_seconds)
        far_reader, far_writer = await asyncio.open_connection(HOST, port)
        await asyncio.gather(carry(near_reader, far_writer), carry(far_reader, near_writer))

    async with await asyncio.start_server(relay, HOST, 0) as proxy:
        yield proxy.sockets[0].getsockname()[1]
    await asyncio.gather(*relays)


@pytest.fixture
def guarded_tls(tmp_path):
    """A Redis that wants TLS and a password, its port, and the URL for any port that leads to it."""
    port = unused_port()
    certificate, _, config = self_signed(tmp_path, f"IP:{HOST}")
    with RedisServer(
        tmp_path, f"tls-port {port}", "tls-auth-clients no", *config, password="s3cret"
    ) as server:
        yield server, port, f"rediss://:s3cret@{HOST}:{{}}/1?ssl_ca_certs={certificate}".format


async def test_with_the_default_timeouts_no_call_fails_75_ms_away(guarded_tls):
    _, port, url = guarded_tls
    async with far_away(port, 0.075 / 2) as near_port, open_store(url(near_port), StoreOptions()) as store:
        users = [str(number) for number in range(5)]
        # Each of these calls has to open a connection of its own.
        written = await asyncio.gather(*(store.append({user: EVENTS["u"]}) for user in users))
        assert [appended.added for appended in written] == [1] * 5
        for _ in range(2):
            histories = await asyncio.gather(*map(store.read_history, users))
            assert [list(history) for history in histories] == [EVENTS["u"]] * 5


async def test_a_tls_socket_is_closed_without_waiting_for_the_server(guarded_tls, connect):
    server, port, url = guarded_tls
    store = connect(url(port))
    await store.check()
    ((link,),) = (master._idle for master in store._router.masters())
    socket = link._transport.get_extra_info("socket")
    server.freeze()
    try:
        await store.close()
        await asyncio.sleep(0)
        assert socket.fileno() == -1
    finally:
        server.thaw()
