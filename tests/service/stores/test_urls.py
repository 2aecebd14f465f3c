import traceback

import pytest

from dht4rec.model.errors import InputError
from dht4rec.service.stores import StoreOptions, open_store
from dht4rec.service.stores.redis.url import parse_redis_url


@pytest.mark.parametrize(
    ("url", "mode", "addresses", "db", "uses_tls"),
    [
        ("redis://cache", "standalone", [("cache", 6379)], 0, False),
        ("rediss://[::1]:7000/3", "standalone", [("::1", 7000)], 3, True),
        ("redis+cluster://a:1,b/", "cluster", [("a", 1), ("b", 6379)], 0, False),
        ("rediss+sentinel://a:1,b/main/2", "sentinel", [("a", 1), ("b", 26379)], 2, True),
    ],
)
def test_urls_name_servers(url, mode, addresses, db, uses_tls):
    parsed = parse_redis_url(url)
    assert (parsed.mode, parsed.addresses, parsed.db, parsed.tls is not None) == (
        mode,
        addresses,
        db,
        uses_tls,
    )


@pytest.mark.parametrize("written", ["s3cret%2F%40%23:+", "s3cret/@#:+"])
def test_a_password_is_read_encoded_or_not_and_never_shown(written):
    parsed = parse_redis_url(f"redis+sentinel://app:{written}@a/main?sentinel_password=s3cret2")
    assert parsed.login == {"username": "app", "password": "s3cret/@#:+"}
    assert parsed.sentinel_login["password"] == "s3cret2"
    assert parsed.description == "redis+sentinel://a/main"
    assert "s3cret" not in repr(parsed)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("postgres://u:s3cret@host", "known scheme"),
        (":s3cret@host:6379", "known scheme"),
        ("redis://u:s3cret", "host or a port"),
        ("redis://:s3cret@host:99999", "host or a port"),
        ("redis://:s3cret@", "host or a port"),
        ("redis://s3cret@host", "no password"),
        ("redis://:s3cret@a,b", "several hosts"),
        ("redis://host/s3cret", "database number"),
        ("redis://host?password=s3cret", "unknown parameter"),
        ("redis://host?ssl_cert_reqs=none", "unknown parameter"),
        ("rediss://host?ssl_ca_certs=s3cret", "not a file"),
        ("rediss://host?ssl_cert_reqs=s3cret", "required or none"),
        ("redis+cluster://:s3cret@host/1", "only database 0"),
        ("redis+sentinel://:s3cret@host", "knows the master"),
        ("redis+sentinel://host/main?sentinel_password=a@s3cret/b", "two ways"),
        ("sqlite://store.db", "is a file"),
        ("sqlite:///:memory:", "is a file"),
    ],
)
def test_a_malformed_url_is_refused_without_being_quoted(url, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        open_store(url)
    assert "s3cret" not in "".join(traceback.format_exception(refusal.value))


@pytest.mark.parametrize(
    "option",
    [
        {"prefix": "a{b}"},
        {"prefix": "a*"},
        {"history_cap": 0},
        {"timeout_seconds": float("nan")},
        {"idle_expiry_seconds": 0},
        {"pool_size": 1},
    ],
)
def test_an_option_out_of_range_is_refused(option):
    with pytest.raises(InputError):
        StoreOptions(**option)
