"""Every setting of the service. Each is also an environment variable: `port` is DHT4REC_PORT."""

import ipaddress
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AnyHttpUrl, Field, SecretStr, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from dht4rec.model.errors import InputError
from dht4rec.service.stores import DEFAULT_STORE_URL, StoreOptions

ENV_PREFIX = "DHT4REC_"
_DAY_SECONDS = 24 * 3600
_STORE_DEFAULTS = StoreOptions()


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=ENV_PREFIX,
        env_ignore_empty=True,
        frozen=True,
        allow_inf_nan=False,
        hide_input_in_errors=True,
    )

    model: Path
    backend: Literal["auto", "compiled", "onnx", "torchscript"] = "auto"
    device: Literal["auto", "cpu", "cuda"] = "auto"
    threads: int | None = Field(None, ge=1)
    model_poll_seconds: float = Field(0.5, gt=0)

    host: str = Field("127.0.0.1", min_length=1)
    port: int = Field(8000, ge=0, le=65535)
    workers: int = Field(1, ge=1)
    keep_alive_seconds: int = Field(75, ge=1)
    shutdown_delay_seconds: int = Field(0, ge=0)
    shutdown_timeout_seconds: int = Field(20, ge=1)

    api_key: SecretStr | None = None
    serving_key: SecretStr | None = None
    allow_anonymous: bool = False
    allowed_hosts: Annotated[tuple[str, ...], NoDecode] = ()
    allowed_origins: Annotated[tuple[str, ...], NoDecode] = ()
    token_seconds: int = Field(_DAY_SECONDS, ge=1, le=400 * _DAY_SECONDS)
    visitor_token_seconds: int = Field(90 * _DAY_SECONDS, ge=1, le=400 * _DAY_SECONDS)
    token_rate_per_minute: int = Field(300, ge=1)
    visitor_rate_per_minute: int = Field(60, ge=1)
    proxy_hops: int = Field(0, ge=0)

    store: str | None = Field(None, repr=False)
    store_prefix: str = _STORE_DEFAULTS.prefix
    store_timeout_seconds: float = _STORE_DEFAULTS.timeout_seconds
    store_connect_timeout_seconds: float = _STORE_DEFAULTS.connect_timeout_seconds
    store_pool_size: int = _STORE_DEFAULTS.pool_size
    history_cap: int = _STORE_DEFAULTS.history_cap
    idle_expiry_seconds: float | None = _STORE_DEFAULTS.idle_expiry_seconds
    catalogue_poll_seconds: float = Field(0.25, gt=0)
    idle_poll_seconds: float = Field(10, gt=0)

    max_body_bytes: int = Field(8 * 1024 * 1024, ge=1)
    max_json_depth: int = Field(8, ge=4, le=100)
    max_list_length: int = Field(10_000, ge=1)
    body_timeout_seconds: float = Field(10, gt=0)
    max_pending_requests: int = Field(256, ge=1)
    max_wait_seconds: float = Field(1, gt=0)
    max_batch_size: int = Field(32, ge=1)

    attribution: bool = True
    attribution_window_seconds: float = Field(_DAY_SECONDS, ge=1, le=30 * _DAY_SECONDS)
    quality_sample_rate: float = Field(0.05, ge=0, le=1)
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    access_log: bool = False

    @field_validator("allowed_hosts", "allowed_origins", mode="before")
    @classmethod
    def _split_hosts(cls, hosts: Any) -> tuple[str, ...]:
        listed = hosts.split(",") if isinstance(hosts, str) else hosts
        return tuple(host.strip().lower() for host in listed if host.strip())

    @field_validator("allowed_origins")
    @classmethod
    def _check_origins(cls, origins: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(map(_as_browsers_write_it, origins))

    @field_validator("log_level", mode="before")
    @classmethod
    def _ignore_case(cls, level: object) -> str:
        return str(level).lower()

    @field_validator("api_key", "serving_key")
    @classmethod
    def _check_key(cls, key: SecretStr | None) -> SecretStr | None:
        if key is None:
            return None
        # A key read from a secret file often ends in a line break, which no header can carry.
        text = key.get_secret_value().strip()
        if not (text and text.isascii() and text.isprintable()):
            raise ValueError("A key is printable ASCII text, so that it fits in a header")
        return SecretStr(text)

    @model_validator(mode="after")
    def _check_exposure(self) -> Self:
        if not is_loopback(self.host):
            if self.api_key is None and not self.allow_anonymous:
                raise ValueError(
                    f"On {self.host}, anybody who reaches the port could read and change histories. "
                    "Set DHT4REC_API_KEY, or pass --allow-anonymous if the network is private"
                )
            if self.store is None:
                raise ValueError(
                    "Off loopback the store must be named, or each replica would keep histories of its own. "
                    f"Pass --store redis://HOST:6379, or --store {DEFAULT_STORE_URL} for one machine"
                )
        self.store_options()
        return self

    @model_validator(mode="after")
    def _check_credentials(self) -> Self:
        if self.serving_key is not None and self.api_key in (None, self.serving_key):
            raise ValueError("DHT4REC_SERVING_KEY limits nobody until DHT4REC_API_KEY is set to another key")
        is_public = not all(is_loopback(urlsplit(origin).hostname or "") for origin in self.allowed_origins)
        if is_public and self.api_key is None and not self.allow_anonymous:
            raise ValueError(
                "If that site's visitors can reach the service, anybody could read and change histories. "
                "Set DHT4REC_API_KEY with DHT4REC_ALLOWED_ORIGINS, or pass --allow-anonymous if the site is private"
            )
        return self

    def store_options(self) -> StoreOptions:
        return StoreOptions(
            prefix=self.store_prefix,
            history_cap=self.history_cap,
            timeout_seconds=self.store_timeout_seconds,
            idle_expiry_seconds=self.idle_expiry_seconds,
            pool_size=self.store_pool_size,
            connect_timeout_seconds=self.store_connect_timeout_seconds,
        )


def load_settings(**overrides: Any) -> Settings:
    """Read the environment, under the overrides that are not None."""
    try:
        return Settings(**{name: value for name, value in overrides.items() if value is not None})
    except ValidationError as error:
        raise InputError(" ".join(map(_describe, error.errors()))) from None


def _describe(problem: Any) -> str:
    if problem["type"] == "missing":
        return "No model is named. Pass --model with the folder that train wrote, or set DHT4REC_MODEL."
    reason = problem["msg"].removeprefix("Value error, ").removesuffix(".")
    if not problem["loc"]:
        return f"{reason}."
    name = str(problem["loc"][0])
    return f"The setting {name} ({ENV_PREFIX}{name.upper()}) cannot be used. {reason}."


def _as_browsers_write_it(origin: str) -> str:
    """That is in lower case and Punycode, without a default port or a final slash."""
    advice = "Give each origin in full, with no path and no *, as in https://shop.example"
    try:
        url = AnyHttpUrl(origin)
    except ValidationError:
        raise ValueError(advice) from None
    if url.path != "/" or not set("*@?#").isdisjoint(origin):
        raise ValueError(advice)
    return str(url).removesuffix("/")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
