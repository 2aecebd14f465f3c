"""Run the checkpoint's weights on the compiled network. Trees and their contributions come from ONNX."""

from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load as load_tensors

from dht4rec.model.artifacts.manifest import CHECKPOINT, ONNX_EXPLAIN
from dht4rec.model.errors import reading
from dht4rec.model.inputs.windows import Windows
from dht4rec.model.network.config import ModelConfig
from dht4rec.model.runtimes.base import CPU_BATCHING, OUTPUT_NAMES, Explained
from dht4rec.model.runtimes.compiled import network
from dht4rec.model.runtimes.compiled.machine_code import compile_once
from dht4rec.model.runtimes.compiled.weights import Floats, Weights, lay_out
from dht4rec.model.runtimes.onnx import open_session


class CompiledRuntime:
    backend = "compiled"
    device = "cpu"
    # It skips padding, so windows of any lengths can share a call.
    batching = CPU_BATCHING._replace(call_cost_events=float("inf"))

    def __init__(self, folder: Path, config: ModelConfig, threads: int) -> None:
        self._config = config
        with reading(folder / CHECKPOINT):
            weights = lay_out(load_tensors((folder / CHECKPOINT).read_bytes()), config)
        hold, self._interests = compile_network()
        self._held = hold(weights)
        self._explain = open_session(folder / ONNX_EXPLAIN, threads, cuda=False)

    def interests(self, windows: Windows) -> NDArray[np.float32]:
        vectors_BLW, gaps_BL = windows.inputs()
        if not 0 < gaps_BL.shape[1] <= self._config.window or vectors_BLW.shape[2] != self._config.width:
            raise ValueError(f"The network cannot read vectors of the shape {vectors_BLW.shape}.")
        interests_BW = np.empty((len(gaps_BL), self._config.width), np.float32)
        self._interests(
            self._held,
            np.ascontiguousarray(vectors_BLW, np.float32),
            np.ascontiguousarray(gaps_BL, np.int64),
            interests_BW,
        )
        return interests_BW

    def explain(self, windows: Windows) -> Explained:
        return Explained(*self._explain.run(OUTPUT_NAMES, windows.inputs()._asdict()))


@cache
def compile_network() -> tuple[Any, Any]:
    """Return `hold` and `interests` as machine code."""
    weights = _numba_type(Weights)
    arrays = numba.float32[:, :, ::1], numba.int64[:, ::1], numba.float32[:, ::1]
    return compile_once(network.hold, (weights,)), compile_once(
        network.interests, (numba.types.ListType(weights), *arrays)
    )


def _numba_type(annotation: Any, name: str = "") -> Any:
    """An array has as many axes as its name ends in."""
    if annotation == Floats:
        return numba.types.Array(numba.float32, len(name.rpartition("_")[2]), "C")
    if issubclass(annotation, tuple):
        fields = [_numba_type(field, name) for name, field in annotation.__annotations__.items()]
        return numba.types.BaseTuple.from_types(fields, annotation)
    return numba.typeof(annotation())
