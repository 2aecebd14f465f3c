"""Choose the runtime and the retriever for a model folder. Each library is imported only if it is chosen."""

import logging
from pathlib import Path

from dht4rec.model.artifacts.manifest import INDEX, Manifest
from dht4rec.model.catalogue.item_table import ItemTable
from dht4rec.model.errors import InputError, MissingExtraError, ModelError, needs_extra
from dht4rec.model.hardware.cpus import limit_blas_threads, usable_cpus
from dht4rec.model.network.config import ModelConfig
from dht4rec.model.retrieval.base import Retriever
from dht4rec.model.retrieval.exact import ExactRetriever
from dht4rec.model.runtimes.base import Runtime
from dht4rec.model.runtimes.compiled.scope import TILE_COLUMNS, can_be_compiled

BACKENDS = ("auto", "compiled", "onnx", "torchscript")
DEVICES = ("auto", "cpu", "cuda")
_MAX_DEFAULT_THREADS = 4
"""The network is small: more threads spend longer waking than working."""

_logger = logging.getLogger(__name__)


def check_options(backend: str, device: str, threads: int | None) -> None:
    for name, value, choices in (("backend", backend, BACKENDS), ("device", device, DEVICES)):
        if value not in choices:
            raise InputError(f"The {name} is one of {', '.join(choices)}, not {value!r}.")
    if threads is not None and threads < 1:
        raise InputError(f"The number of threads must be at least 1, not {threads}.")


def open_backend(
    folder: Path, manifest: Manifest, table: ItemTable, backend: str, device: str, threads: int | None
) -> tuple[Runtime, Retriever]:
    limit_blas_threads(threads or usable_cpus())
    threads = threads or min(usable_cpus(), _MAX_DEFAULT_THREADS)
    if backend != "torchscript":
        runtime = _runtime_without_torch(folder, manifest.config, backend, device, threads)
        return runtime, _cpu_retriever(folder, manifest, table, runtime.backend)

    with needs_extra("train", "The TorchScript backend"):
        import torch

        from dht4rec.model.runtimes.torch import TorchRuntime, choose_device, load_torchscript

    torch.set_num_threads(min(threads, torch.get_num_threads()))
    chosen = choose_device(device)
    module = load_torchscript(folder, manifest.config, chosen)
    if chosen.type == "cpu":
        return TorchRuntime(module), _cpu_retriever(folder, manifest, table, backend)

    from dht4rec.model.runtimes.resident import open_resident

    return open_resident(module, manifest.config, table)


def _runtime_without_torch(
    folder: Path, config: ModelConfig, backend: str, device: str, threads: int
) -> Runtime:
    """Prefer ONNX on a GPU, then the compiled network, then ONNX on the CPU."""
    from dht4rec.model.runtimes.onnx import OnnxRuntime, has_cuda_provider

    if backend == "compiled":
        if device == "cuda":
            raise InputError("The compiled backend runs on a CPU. Use --device cpu, or another backend.")
        return _compiled_runtime(folder, config, threads)
    if backend == "onnx" or device == "cuda" or not can_be_compiled(config):
        return OnnxRuntime(folder, device, threads)
    if device == "auto" and has_cuda_provider():
        runtime = OnnxRuntime(folder, device, threads)
        if runtime.device == "cuda":
            return runtime
    try:
        return _compiled_runtime(folder, config, threads)
    except MissingExtraError:
        pass
    except ImportError as error:
        # Numba refuses a NumPy that is newer than it knows, and another program may have installed either.
        _logger.warning("The compiled backend cannot be used, so ONNX runs, which is slower: %s", error)
    return OnnxRuntime(folder, "cpu", threads)


def _compiled_runtime(folder: Path, config: ModelConfig, threads: int) -> Runtime:
    if not can_be_compiled(config):
        raise ModelError(
            "The compiled backend runs causal networks with the cosine affinity and a width that is a multiple "
            f"of {TILE_COLUMNS}, and this model is not one. Use --backend auto or onnx."
        )
    with needs_extra("compiled", "The compiled backend"):
        from dht4rec.model.runtimes.compiled.runtime import CompiledRuntime

    return CompiledRuntime(folder, config, threads)


def _cpu_retriever(folder: Path, manifest: Manifest, table: ItemTable, backend: str) -> Retriever:
    if manifest.index:
        try:
            with needs_extra("ann", "This model's index"):
                from dht4rec.model.retrieval.index import IndexRetriever

            return IndexRetriever.load(folder / INDEX, table, manifest.index.rescored)
        except MissingExtraError as error:
            _logger.warning("%s Until then every item is scanned, which is slower.", error)
    if backend != "compiled":
        return ExactRetriever(table)
    from dht4rec.model.runtimes.compiled.retriever import CompiledRetriever

    return CompiledRetriever(table)
