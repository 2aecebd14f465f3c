"""Each format's reader gives tables of text. The format is told from the content, since names mislead."""

import re

from dht4rec.data.formats.delimited import open_delimited
from dht4rec.data.formats.dumps import open_text_dump
from dht4rec.data.formats.frames import open_parquet
from dht4rec.data.formats.json_files import open_json
from dht4rec.data.formats.sheets import open_workbook
from dht4rec.data.formats.sources import Source
from dht4rec.data.formats.text import open_text
from dht4rec.data.formats.xml_files import open_xml
from dht4rec.data.options import ReadOptions
from dht4rec.data.read_report import ReadReport
from dht4rec.data.table import Table
from dht4rec.model.errors import InputError

_XML = rb"(?i)(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*)?+<(?!!doctype html|html|table)(!doctype|[^>]*>\s*<)|\xff\xfe<\0\?"
_FORMATS = {
    rb"PAR1": open_parquet,
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": open_workbook,
    _XML: open_xml,
}
"""A pattern for a format's first bytes, and its opener. A file that matches none is JSON or delimited text."""
_JSON = re.compile(r"""\s*(\{\s*["'}]|\[\s*[\[{\]])""")
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_REFUSED_FORMATS = {
    rb"\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!|\x1f\x8b": "compressed in a way that is not read. Unpack it first",
    rb"(?s).{257}ustar[\0 ]": "a tar archive. Unpack it first",
    rb"SQLite format 3": "an SQLite database. Export its events as CSV; for a store, use dht4rec dump",
    rb"%PDF-": "a PDF. Export the events as CSV",
    rb"(?i)\s*<(\?xml|!doctype|html|table)": "HTML. Export the events as CSV",
    rb"version https://git-lfs": "a Git LFS pointer. Fetch the file with git lfs pull",
}


def open_tables(source: Source, options: ReadOptions, report: ReadReport) -> list[Table]:
    """Return no table for an empty file, and one for each sheet of a workbook."""
    magic = source.head()
    for pattern, opener in _FORMATS.items():
        if re.match(pattern, magic):
            return opener(source, options)
    for pattern, kind in _REFUSED_FORMATS.items():
        if re.match(pattern, magic):
            raise InputError(f"{source.name} is {kind}.")
    if dump := open_text_dump(source):
        return [dump]
    text = open_text(source, options.encoding)
    start = text.start()
    if len(re.findall("[\x00\x02-\x08\x0e-\x19]", start)) > 2 + len(start) / 50:
        raise InputError(
            f"{source.name} is binary. Give CSV, Parquet, JSON, XML or xlsx, or name its --encoding."
        )
    # A file that is named as JSON but starts otherwise is best told what is wrong with it as JSON.
    is_json = _JSON.match(start) or (source.plain_name.endswith(_JSON_SUFFIXES) and "{" in start)
    return open_json(text, options.item_column, report) if is_json else open_delimited(text, options)
