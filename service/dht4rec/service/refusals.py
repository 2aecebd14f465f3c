"""The ways in which a request is refused. Every reply is {"detail": ...}, as FastAPI's own are."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from dht4rec.model.errors import InputError
from dht4rec.service.stores import StoreUnavailableError

MAX_PROBLEMS_LISTED = 20


class Refusal(Exception):
    """Raised anywhere under the gateway, which turns it into the reply."""

    def __init__(self, status: int, detail: Any, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(detail)
        self.status = status
        self.detail = detail
        self.headers = headers


class Unavailable(Refusal):
    def __init__(self, detail: str) -> None:
        super().__init__(503, detail, {"Retry-After": "1"})


class Overloaded(Unavailable):
    def __init__(self, reason: str) -> None:
        super().__init__("The service is overloaded. Try again shortly, or add workers or replicas.")
        self.reason = reason


class Invalid(Refusal):
    def __init__(self, problems: Iterable[Mapping[str, Any]], within: tuple[str, ...] = ()) -> None:
        # The input is not echoed: it can be megabytes long, and need not be valid in JSON.
        listed = [
            {
                "type": problem["type"],
                "loc": [*within, *problem["loc"]],
                "msg": problem["msg"].removeprefix("Value error, "),
            }
            for problem in islice(problems, MAX_PROBLEMS_LISTED)
        ]
        super().__init__(422, listed)

    @classmethod
    def at(cls, *location: str | int, message: str, kind: str = "value_error") -> "Invalid":
        return cls([{"type": kind, "loc": location, "msg": message}])


class RowError(InputError):
    """A mistake in one row of a page. It stays an InputError, since a browser is not shown the text of those."""

    def __init__(self, message: str, row: int) -> None:
        super().__init__(message)
        self.location = ("body", "rows", row)


def as_refusal(error: Exception) -> Refusal | None:
    """Return the reply to an error that was foreseen."""
    if isinstance(error, Refusal):
        return error
    if isinstance(error, StoreUnavailableError):
        return Unavailable(str(error))
    if isinstance(error, RowError):
        return Invalid.at(*error.location, message=str(error))
    if isinstance(error, InputError):
        return Invalid.at(message=str(error))
    return None
