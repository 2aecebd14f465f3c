r"""In a quoted cell, Spark and MySQL write a quote as \" and a backslash as \\. Others double the quote."""

import re
from collections.abc import Iterable, Iterator

from dht4rec.data.formats.sources import Source
from dht4rec.data.read_report import ReadReport

_SPARK_FILE = r"part-\d+-.*"
_ESCAPED_CELL = re.compile(rb'"(?:[^"\\]|\\.)*+"')


def unescaped(blocks: Iterable[bytes], separator: str, source: Source, report: ReadReport) -> Iterator[bytes]:
    """Rewrite escapes as plain CSV, once the file's name or a row that makes sense only so has shown them."""
    end = re.escape(separator).encode()
    doubled_line, escaped_line, escaped, doubled = (
        rb'(?:(?:"(?:%b)*+"|[^"\n%b]*+)(?:%b|$))++$' % (inside, end, end)
        for inside in (rb'[^"\n]|""', rb'[^"\\\n]|\\.', rb'[^"\\]|\\.', rb'[^"]|""')
    )
    records = re.compile(
        rb"(?m)^(?:(?P<either>(?=%b)%b)|(?P<doubled>%b)|(?P<escaped>%b)|%b)"
        % (doubled_line, escaped_line, doubled_line, escaped, doubled)
    )
    has_escapes = re.fullmatch(_SPARK_FILE, source.plain_name) is not None
    for block in blocks:
        may_escape = b"\\" in block and re.search(rb'\\["\\]', block)
        if may_escape and (plain := records.sub(_plain, block)) != block:
            kinds = {found.lastgroup for found in records.finditer(block) if re.search(rb'\\"|""', found[0])}
            has_escapes = "escaped" in kinds or (has_escapes and "doubled" not in kinds)
            if has_escapes:
                report.note(r'\" and \\ in quotes were read as " and \, as Spark writes them.', source.name)
                block = plain
            elif "doubled" not in kinds:
                report.note(r"\\ in quotes was kept as two backslashes. Spark would mean one.", source.name)
        yield block


def _plain(record: re.Match[bytes]) -> bytes:
    if record.lastgroup not in ("either", "escaped") or b"\\" not in record[0]:
        return record[0]
    return _ESCAPED_CELL.sub(
        lambda cell: re.sub(rb'\\(["\\])', lambda found: found[1].replace(b'"', b'""'), cell[0]), record[0]
    )
