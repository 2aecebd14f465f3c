"""Keep machine code on disk, so that an installation compiles it once.

Numba's own cache fits no image: it is read only from a folder that can be written, and only on the very model
of CPU that filled it. It also misses a change to any file but the function's own. The files here are named
after all of the source, and any CPU that has the instructions that one was compiled for can run it.
"""

import hashlib
import logging
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime.nrt import rtsys
from numba.core.serialize import dumps

from dht4rec.model.inputs import gaps, merges
from dht4rec.model.trained.neighbours import RELATIONS

_COMPILED_MODULES = ("network", "product", "ranking", "scope", "weights")

_logger = logging.getLogger(__name__)


def compile_once(source: Callable[..., object], argument_types: str | tuple[Any, ...]) -> Any:
    """Return machine code: from the disk, or after some seconds of compiling.

    It checks only the size of an array's elements. The caller answers for their type, the layout and all bounds.
    """
    function: Any = numba.njit(source, nogil=True)
    function._cache = MachineCodeCache(source.__name__)
    return function.compile(argument_types)


def cache_folders() -> list[Path]:
    """The installation's own, then the user's for an installation that cannot be written."""
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return [Path(sys.prefix, "share/dht4rec"), Path(user_cache, "dht4rec")]


class MachineCodeCache(NullCache):
    """For a function of one signature."""

    def __init__(self, function_name: str) -> None:
        # Read now, since the files could be replaced while the code that was imported from them compiles.
        self._source = function_name.encode() + b"".join(
            Path(__file__).with_name(f"{name}.py").read_bytes() for name in _COMPILED_MODULES
        )

    def load_overload(self, signature: Any, context: Any) -> Any:
        triple, _, features = context.codegen().magic_tuple()
        usable = []
        for folder in cache_folders():
            with suppress(OSError):
                for path in folder.glob(f"{_build_name(self._source, triple)}-*.pickle"):
                    # A file that is damaged is compiled again.
                    with suppress(OSError, EOFError, ValueError, pickle.UnpicklingError):
                        needed, code = pickle.loads(path.read_bytes())
                        if needed <= _instructions(features):
                            usable.append((needed, code))
        if not usable:
            _logger.info("Compiling a function for this CPU. It is done once.")
            return None
        rtsys.initialize(context)
        _, code = max(usable, key=lambda entry: len(entry[0]))
        return CompileResult._rebuild(context, *code)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        triple, _, features = compiled.codegen.magic_tuple()
        content = dumps((_instructions(features), compiled._reduce()))
        for folder in cache_folders():
            path = folder / f"{_build_name(self._source, triple)}-{_digest(features.encode())}.pickle"
            # Several workers may be saving the same code.
            unfinished = path.with_suffix(f".{os.getpid()}")
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                unfinished.write_bytes(content)
                unfinished.replace(path)
                return
        _logger.warning(
            "The machine code could not be saved, so every start compiles it. Make one of these writable: %s",
            ", ".join(map(str, cache_folders())),
        )


def _instructions(features: str) -> set[str]:
    return {feature for feature in features.split(",") if feature.startswith("+")}


def _build_name(source: bytes, triple: str) -> str:
    constants = gaps.FIRST_PAUSE, gaps.PADDING, merges.AFFINITY_SCALE, merges.TIE_MARGIN, RELATIONS
    tools = triple, sys.implementation.cache_tag, numba.__version__, llvmlite.__version__
    return f"code-{_digest(source + repr((constants, tools)).encode())}"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
