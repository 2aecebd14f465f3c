"""From paths, folders, globs and archives to named streams of bytes."""

import bz2
import glob
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath
from typing import IO, Any
from zipfile import BadZipFile, ZipFile, ZipInfo

from polars.exceptions import PanicException, PolarsError

from dht4rec.data import limits
from dht4rec.model.artifacts.manifest import CHECKPOINT
from dht4rec.model.artifacts.versions import CURRENT, PROMOTED
from dht4rec.model.errors import InputError

BLOCK_BYTES = 8 * limits.MIB

_COMPRESSIONS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
_COMPRESSED_SUFFIX = re.compile(r"\.(gz|gzip|bz2|xz)$")
_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, BadZipFile, PolarsError, PanicException, NotImplementedError)
"""zipfile raises the last for a compression method that it does not know."""


@dataclass(frozen=True)
class Source:
    name: str
    open: Callable[[], AbstractContextManager[IO[bytes]]]
    path: Path | None = None
    """Set when the bytes are a file of their own on disk."""
    member_size: int = 0

    @property
    def plain_name(self) -> str:
        """The file's own name in lower case, without the suffix of a compression."""
        return _COMPRESSED_SUFFIX.sub("", PurePath(self.name).name.lower())

    def blocks(self, size: int | None = None) -> Iterator[bytes]:
        """Yield the bytes, unpacked. The first block is small, since a look at the first rows needs no other."""
        with reading(self.name), self.open() as raw:
            unpack = _unpacker(raw)
            total = 0
            with unpack(raw) if unpack else raw as stream:
                while block := stream.read(size or (BLOCK_BYTES if total else BLOCK_BYTES // 32 + 1)):
                    total += len(block)
                    if unpack:
                        check_unpacked_size(self.name, total, raw.tell())
                    yield block

    def head(self, size: int = 4096) -> bytes:
        return next(self.blocks(size), b"")

    def count(self, head: bytes, *marks: bytes) -> int:
        """Estimate how often the marks occur in all the bytes, from those at the `head`."""
        with reading(self.name), self.open() as raw:
            size = self.member_size or raw.seek(0, io.SEEK_END)
            raw.seek(0)
            if unpack := _unpacker(raw):
                size = size * len(unpack(raw).read(limits.MIB)) // raw.tell()
        return size * sum(map(head.count, marks)) // max(1, len(head))

    def whole(self) -> bytes:
        return joined(self.name, self.blocks())


def joined(name: str, blocks: Iterator[bytes]) -> bytes:
    content = io.BytesIO()
    for block in blocks:
        content.write(block)
        check_document_size(name, content.tell())
    return content.getvalue()


def _unpacker(raw: IO[bytes]) -> Callable[[IO[bytes]], Any] | None:
    start = raw.read(8)
    raw.seek(0)
    return next((opener for magic, opener in _COMPRESSIONS.items() if re.match(magic, start)), None)


def check_unpacked_size(name: str, unpacked: int, packed: int) -> None:
    allowed = min(limits.UNPACKED_BYTES, max(limits.RATIO_FROM_BYTES, packed * limits.UNPACKED_RATIO))
    if unpacked > allowed:
        raise InputError(
            f"{name} is past the limit on decompressed size: {limits.UNPACKED_RATIO} times the compressed "
            f"size, and {limits.UNPACKED_BYTES >> 30} GiB. If it really is a log, unpack it first."
        )


def check_document_size(name: str, size: int) -> None:
    if size > limits.DOCUMENT_BYTES:
        raise InputError(
            f"{name} is past the limit of {limits.DOCUMENT_BYTES >> 20:,} MiB for a file that must be read "
            "whole. Save it as CSV, JSON Lines or uncompressed Parquet."
        )


@contextmanager
def reading(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, *_DAMAGE) as error:
        if cause := getattr(error, "strerror", None):
            raise InputError(f"Cannot read {name}: {cause}. Check the path and its rights.") from error
        cause = str(error).partition("\n")[0]
        raise InputError(f"{name} is damaged or cut short ({cause}). Export or copy it again.") from error


def find_sources(places: Sequence[str | PurePath]) -> list[Source]:
    """Return each file once: in the order given, and by name within a folder, glob or archive."""
    return [member for path in find_files(places).values() for member in _members(_file(path))]


def find_files(places: Sequence[str | PurePath]) -> dict[Path, Path]:
    """Map each file's real path to the path by which it was found. No file is opened."""
    paths: dict[Path, Path] = {}
    for place in places:
        with reading(str(place)):
            for path in _expand(str(place)):
                paths.setdefault(path.resolve(), path)
    return paths


def _expand(place: str) -> list[Path]:
    if re.match(r"\w{2,}://", place):
        raise InputError(f"{place} is a URL, and logs are read from disk. Download it first.")
    path = Path(place).expanduser()
    # Path.glob takes no absolute pattern.
    matches = [path] if path.exists() else list(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    if not place or not matches:
        raise InputError(f"{place} does not exist, and matches no file. Check the path.")
    files = [file for match in matches for file in (_walk(match) if match.is_dir() else [match])]
    if not files:
        raise InputError(f"The folder {place} holds no file. Check the path.")
    return sorted(files, key=lambda file: _natural(str(file)))


def _walk(folder: Path) -> list[Path]:
    files = [path for path in folder.rglob("*") if path.is_file() and not _hidden(path.relative_to(folder))]
    # `train . --out models` leaves a model among the logs.
    versions = {file.parent for file in files if file.name == CHECKPOINT}
    ours = versions | {version.parent / name for version in versions for name in (CURRENT, PROMOTED)}
    return [file for file in files if ours.isdisjoint((file, *file.parents))] if ours else files


def _hidden(path: PurePath) -> bool:
    """Tell the litter of Finder, Spark and Office."""
    litter = r"[.]|~[$]|__MACOSX$|_(SUCCESS|temporary|delta_log|started|committed)"
    return any(re.match(litter, part) for part in path.parts)


def _natural(name: str) -> list[str]:
    """Put part2 before part10: without times, the order of the files is the order of the events."""
    return [part.zfill(24) if part.isdigit() else part for part in re.split(r"([0-9]+)", name)]


def _file(path: Path) -> Source:
    if path.is_file():
        return Source(str(path), lambda: path.open("rb"), path)
    # A pipe can be read only once, and a file is opened first to look and then to read.
    with reading(str(path)), path.open("rb") as pipe:
        content = pipe.read(limits.DOCUMENT_BYTES + 1)
    check_document_size(str(path), len(content))
    return Source(str(path), partial(io.BytesIO, content))


def is_workbook(archive: ZipFile) -> bool:
    return any(name.startswith("xl/workbook.") or name == "content.xml" for name in archive.namelist())


def _members(source: Source) -> list[Source]:
    with reading(source.name), source.open() as raw:
        if raw.read(4) not in (b"PK\x03\x04", b"PK\x05\x06"):
            return [source]
        with ZipFile(raw) as archive:
            if is_workbook(archive):
                return [source]
            members = [m for m in archive.infolist() if not m.is_dir() and not _hidden(PurePath(m.filename))]
        check_unpacked_size(source.name, sum(m.file_size for m in members), raw.seek(0, io.SEEK_END))
    if not members:
        raise InputError(f"The archive {source.name} holds no file. Check it.")
    if any(member.flag_bits & 1 for member in members):
        raise InputError(f"{source.name} is protected by a password. Unpack it first.")
    members.sort(key=lambda member: _natural(member.filename))
    return [
        Source(f"{source.name}/{m.filename}", partial(_open_member, source, m), None, m.file_size)
        for m in members
    ]


@contextmanager
def _open_member(source: Source, member: ZipInfo) -> Iterator[IO[bytes]]:
    with source.open() as raw, ZipFile(raw) as archive, archive.open(member) as stream:
        yield stream
