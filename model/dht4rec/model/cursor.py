"""A cursor is the ids of the items on the pages so far, compressed.

Holding ids, and no rank or score, is what lets any replica go on from it after new events or with a new model.
"""

import struct
import zlib
from base64 import b64decode, urlsafe_b64encode
from collections.abc import Sequence

from dht4rec.model.errors import InputError

MAX_PAGED_ITEMS = 10_000
MAX_PAGED_BYTES = 256 * 1024
"""Of the ids together. Paging ends at either limit."""
MAX_CURSOR_LENGTH = 2 * MAX_PAGED_BYTES
_FORMAT = "1."
_COMPRESSED_FROM_BYTES = 512
_STORED_HEAD = struct.Struct("<3shh")
_ONE_STORED_BLOCK = b"\x18\x19\x01"
"""zlib's header for the smallest window, then the mark of a last block that is not compressed."""


def cursor_after(item_ids: Sequence[str]) -> str | None:
    """Return None if the items are too many to go on."""
    text = "\0".join(item_ids).encode(errors="surrogatepass")
    if len(item_ids) >= MAX_PAGED_ITEMS or len(text) > MAX_PAGED_BYTES:
        return None
    # Nearly every reply has a cursor, and few are used. A short one gets only zlib's checksum.
    packed = _stored(text) if len(text) < _COMPRESSED_FROM_BYTES else zlib.compress(text, 1)
    return _FORMAT + urlsafe_b64encode(packed).decode()


def _stored(text: bytes) -> bytes:
    """What zlib writes at level 0 (RFC 1950 and 1951), without setting up its tables."""
    return _STORED_HEAD.pack(_ONE_STORED_BLOCK, len(text), ~len(text)) + text + zlib.adler32(text).to_bytes(4)


def items_before(cursor: str) -> list[str]:
    unusable = InputError(
        "This is not a cursor. Send a reply's next_cursor as it came, or none to start again."
    )
    if not isinstance(cursor, str) or not cursor.startswith(_FORMAT) or len(cursor) > MAX_CURSOR_LENGTH:
        raise unusable
    unpacker = zlib.decompressobj()
    try:
        packed = b64decode(cursor.removeprefix(_FORMAT), altchars="-_", validate=True)
        text = unpacker.decompress(packed, MAX_PAGED_BYTES + 1).decode(errors="surrogatepass")
    except (ValueError, zlib.error):
        raise unusable from None
    if not unpacker.eof or unpacker.unused_data or text.count("\0") >= MAX_PAGED_ITEMS:
        raise unusable
    return text.split("\0") if text else []
