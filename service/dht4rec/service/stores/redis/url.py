"""Redis URLs. No message repeats any part of one: in a malformed URL, any part may be the password."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal
from urllib.parse import unquote, urlsplit

from dht4rec.model.errors import InputError

Address = tuple[str, int]
Mode = Literal["standalone", "cluster", "sentinel"]

_MODES: dict[str, Mode] = {"": "standalone", "+cluster": "cluster", "+sentinel": "sentinel"}
_TLS_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")
_TLS_SWITCHES: dict[str, dict[str, object]] = {
    "ssl_cert_reqs": {"required": "required", "none": "none"},
    "ssl_check_hostname": {"true": True, "false": False},
}
_FORMS = (
    "redis://[USER:PASSWORD@]HOST[:PORT][/DB], redis+cluster://HOST:PORT,HOST:PORT, "
    "redis+sentinel://HOST:PORT,HOST:PORT/NAME[/DB] (each with rediss for TLS) or sqlite:///FILE"
)


@dataclass(frozen=True)
class RedisUrl:
    description: str
    mode: Mode
    addresses: list[Address]
    """The server, a cluster's seeds, or the sentinels."""
    service_name: str
    db: int
    tls: dict[str, Any] | None
    """Arguments of redis-py's SSLConnection."""
    login: dict[str, str | None] = field(repr=False)
    sentinel_login: dict[str, str | None] = field(repr=False)


def parse_redis_url(url: str) -> RedisUrl:
    scheme, _, rest = url.strip().partition("://")
    family, plus, variant = scheme.lower().partition("+")
    mode = _MODES.get(plus + variant)
    if family not in ("redis", "rediss") or mode is None:
        raise _malformed("does not start with a known scheme")
    # The last @ ends the credentials, so that a password works whether or not it is percent-encoded.
    credentials, _, rest = rest.rpartition("@")
    location, _, query = rest.partition("?")
    hosts, _, path = location.partition("/")
    if "?" in credentials and "=" in credentials.partition("?")[2]:
        raise InputError("The store URL can be read in two ways. In a password, write ? as %3F and @ as %40.")

    username, _, password = credentials.partition(":")
    parameters = {name: unquote(text) for name, _, text in (p.partition("=") for p in query.split("&") if p)}
    sentinel_login = {
        key: parameters.pop(f"sentinel_{key}", None) if mode == "sentinel" else None
        for key in ("username", "password")
    }
    tls = _take_tls(parameters) if family == "rediss" else None
    if parameters:
        raise InputError(
            f"The store URL has an unknown parameter. With rediss it takes {', '.join(_TLS_FILES)}, "
            f"{' and '.join(_TLS_SWITCHES)}; with Sentinel, sentinel_username and sentinel_password."
        )

    addresses = [_parse_address(host, 26379 if mode == "sentinel" else 6379) for host in hosts.split(",")]
    if mode == "standalone" and len(addresses) > 1:
        raise _malformed("names several hosts, but neither a cluster nor sentinels")
    service_name, db = _parse_path(path.rstrip("/"), mode)
    login = {"username": unquote(username) or None, "password": unquote(password) or None}
    if username and not password:
        raise _malformed(
            "has a user name but no password (a password alone is written redis://:PASSWORD@HOST)"
        )
    return RedisUrl(f"{scheme}://{location}", mode, addresses, service_name, db, tls, login, sentinel_login)


def _parse_address(text: str, default_port: int) -> Address:
    try:
        parts = urlsplit(f"//{text}")
        if parts.hostname and parts.netloc == text and parts.port != 0:
            return parts.hostname, parts.port or default_port
    except ValueError:
        pass
    raise _malformed("has a host or a port that cannot be read")


def _parse_path(path: str, mode: Mode) -> tuple[str, int]:
    service_name = ""
    if mode == "sentinel":
        service_name, _, path = path.partition("/")
        if not service_name:
            raise _malformed("does not end in the name under which Sentinel knows the master")
    if path and not (path.isascii() and path.isdigit() and len(path) < 10):
        raise _malformed("does not end in a database number")
    if mode == "cluster" and int(path or 0):
        raise _malformed("names a database, and a cluster has only database 0")
    return unquote(service_name), int(path or 0)


def _take_tls(parameters: dict[str, str]) -> dict[str, Any]:
    tls: dict[str, Any] = {}
    for name in _TLS_FILES:
        if name in parameters:
            tls[name] = parameters.pop(name)
            if not Path(tls[name]).is_file():
                raise InputError(f"The store URL's {name} is not a file. Give the path of a PEM file.")
    for name, choices in _TLS_SWITCHES.items():
        if name in parameters:
            tls[name] = choices.get(parameters.pop(name).lower())
            if tls[name] is None:
                raise InputError(f"The store URL's {name} is {' or '.join(choices)}.")
    return tls


def _malformed(fault: str) -> InputError:
    return InputError(f"The store URL {fault}. Write it as {_FORMS}.")
