"""The opaque cursors of the user list, which come back from clients and so cannot be trusted."""

import base64
import json
from typing import Any

from dht4rec.model.errors import InputError


def encode_cursor(*parts: int | str) -> str:
    return base64.urlsafe_b64encode(json.dumps(parts).encode()).decode().rstrip("=")


def decode_cursor(cursor: str, *kinds: type) -> list[Any]:
    """Return the parts, which are text or unsigned 64-bit numbers, as `kinds` says."""
    try:
        parts = json.loads(base64.urlsafe_b64decode(cursor + "=="))
        if isinstance(parts, list) and tuple(map(type, parts)) == kinds:
            for part in parts:
                part.encode() if isinstance(part, str) else part.to_bytes(8)
            return parts
    except (ValueError, OverflowError, RecursionError):
        pass
    raise InputError("The cursor is not one that this store gave. Leave it out to start from the beginning.")
