"""The opaque cursors of the user list, which come back from clients and so cannot be trusted."""

import base64
import json
from typing import Any

from dht4rec.model.errors import InputError


def encode_cursor(*parts: int | str) -> str:
    text = json.dumps(parts, ensure_ascii=False)  # Escaped, a long id would not fit in a URL.
    return base64.urlsafe_b64encode(text.encode()).decode().rstrip("=")


def decode_cursor(cursor: str, *kinds: type) -> list[Any]:
    """Return the parts, which are text or unsigned 64-bit numbers, as `kinds` says."""
    try:
        parts = json.loads(base64.urlsafe_b64decode(cursor + "=="))
        if isinstance(parts, list) and tuple(map(type, parts)) == kinds:
            encode_cursor(*parts)  # This fails on a lone surrogate, as a store would.
            if all(0 <= part < 2**64 for part in parts if isinstance(part, int)):
                return parts
    except (ValueError, RecursionError):
        pass
    raise InputError("The cursor is not one that this store gave. Leave it out to start from the beginning.")
