"""The ids of users and items: text, kept exactly as written."""

import re

from dht4rec.model.arrays import WHOLE_NUMBER
from dht4rec.model.errors import InputError

MAX_ID_LENGTH = 256
_NOT_IN_IDS = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def parse_id(value: object) -> str:
    """Return an id exactly as written. An integer means its digits."""
    if not isinstance(value, str):
        if isinstance(value, bool) or not isinstance(value, WHOLE_NUMBER):
            raise InputError(f"An id is text or an integer, not {type(value).__name__}.")
        value = str(value)
    if not 1 <= len(value) <= MAX_ID_LENGTH:
        raise InputError(f"An id has 1 to {MAX_ID_LENGTH} characters, and this one has {len(value)}.")
    if _NOT_IN_IDS.search(value):
        raise InputError("An id cannot hold a control character or a lone surrogate.")
    return value
