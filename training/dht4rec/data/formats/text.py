"""Bytes in any encoding and with any line ends, as blocks of whole UTF-8 lines."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ftfy import guess_bytes

from dht4rec.data import limits
from dht4rec.data.formats.sources import Source, joined
from dht4rec.data.read_report import ReadReport
from dht4rec.model.errors import InputError

_HEAD_BYTES = 64 * 1024
_MARKED = ("utf-8-sig", "utf-16", "utf-32")
_FOREIGN_WORD = re.compile(r"[^\0-\x7f]{4,}|(?:ƒ.){2,}")


@dataclass(frozen=True)
class Text:
    source: Source
    encoding: str | None
    """None where each line is UTF-8 or Windows-1252. A log that several programs appended to has both."""

    def blocks(self, report: ReadReport, size: int | None = None) -> Iterator[bytes]:
        """Yield blocks that each end in a line feed."""
        for block in whole_lines(self.source.name, self._transcoded(size)):
            if b"\r" in block:
                block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            if not block.isascii():
                # Files that were joined end to end carry their marks along.
                block = block.removeprefix(codecs.BOM_UTF8).replace(b"\n" + codecs.BOM_UTF8, b"\n")
                block = self._as_utf8(block, report)
            yield block

    def head(self) -> bytes:
        return next(self.blocks(ReadReport(), _HEAD_BYTES), b"")

    def start(self) -> str:
        """Return the first characters, roughly decoded, however long the first line is."""
        return self.source.head().decode(self.encoding or "utf-8", "replace").lstrip("\ufeff")

    def whole(self, report: ReadReport) -> str:
        content = joined(self.source.name, self._transcoded(None)).removeprefix(codecs.BOM_UTF8)
        return self._as_utf8(content, report).decode()

    def _transcoded(self, size: int | None) -> Iterator[bytes]:
        blocks = self.source.blocks(size)
        try:
            yield from map(str.encode, codecs.iterdecode(blocks, self.encoding)) if self.encoding else blocks
        except UnicodeError as error:
            raise InputError(
                f"{self.source.name} is binary, or not {self.encoding} ({error}). Name its encoding with --encoding."
            ) from None

    def _as_utf8(self, block: bytes, report: ReadReport) -> bytes:
        # Only for speed: a block in one encoding gives the same text when it is not taken line by line.
        utf8 = block.decode(errors="ignore")
        if len(utf8.encode()) == len(block):
            return block
        lines = [block] if utf8.isascii() else block.split(b"\n")
        # Between line feeds, no line passes for UTF-16 or for an old Mac's file.
        guesses = {line: guess_bytes(b"\n%b\n" % line) for line in lines if not line.isascii()}
        if windows := [text for text, encoding in guesses.values() if "1252" in encoding]:
            _refuse_other_scripts(self.source.name, "".join(windows))
            report.note("not UTF-8, so read as Windows-1252 (--encoding names another).", self.source.name)
        return b"\n".join(line if line.isascii() else guesses[line][0][1:-1].encode() for line in lines)


def open_text(source: Source, encoding: str | None) -> Text:
    """An `encoding` that the user named gives way only to a byte order mark."""
    try:
        "a".encode(encoding or "ascii")
    except (LookupError, ValueError):
        raise InputError(f"--encoding {encoding} is not known. Try a name like cp1251 or gbk.") from None
    # It goes by the mark or the first zero bytes, in any text. Detectors by language take French for Czech.
    found = json.detect_encoding(source.head(4))
    if encoding and found not in _MARKED:
        return Text(source, encoding)
    return Text(source, None if found.startswith("utf-8") else found)


def _refuse_other_scripts(name: str, text: str) -> None:
    """Any bytes pass for Windows-1252. But accents stand alone or in pairs, and other scripts fill whole words."""
    text = "\n".join([line for line in text.split("\n") if not line.isascii()][:500])
    foreign = "".join(_FOREIGN_WORD.findall(text))
    if len(foreign) > len(re.findall(r"[^\0-\x7f]", text)) / 3:
        raise InputError(
            f"{name} is not UTF-8, UTF-16 or Windows-1252 text. Save it as UTF-8, or name its encoding with --encoding."
        )


def whole_lines(name: str, blocks: Iterable[bytes]) -> Iterator[bytes]:
    rest = b""
    for block in blocks:
        block = rest + block
        # Blocks are smaller than the limit, so only the line carried over can pass it.
        if len(block) > limits.LINE_BYTES and not re.search(rb"[\n\r]", block[: limits.LINE_BYTES]):
            raise InputError(
                f"{name} has a line longer than the limit of {limits.LINE_BYTES >> 20} MiB. "
                "Check that it is a log, with one row on each line."
            )
        # A carriage return at the very end may be half of a pair.
        cut = (block.rfind(b"\n") + 1) or (block.rfind(b"\r", 0, -1) + 1)
        rest = block[cut:]
        if cut:
            yield block[:cut]
    if rest := rest.removesuffix(b"\x1a"):
        yield rest + b"\n"
