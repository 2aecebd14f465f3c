"""The GPU path: the item table stays on the device, which is sent only rows and gaps."""

from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dht4rec.model.catalogue.item_table import ItemTable
from dht4rec.model.errors import ModelError
from dht4rec.model.hardware.cuda_graph import BATCH_SIZES, CaptureStream, Replay, fitted
from dht4rec.model.inputs.gaps import PADDING
from dht4rec.model.inputs.windows import Windows
from dht4rec.model.network.config import ModelConfig
from dht4rec.model.retrieval.gpu import GpuRetriever
from dht4rec.model.runtimes.base import GPU_BATCHING
from dht4rec.model.runtimes.torch import TorchRuntime, inferring


class ResidentRuntime(TorchRuntime):
    def __init__(self, module: Any, window: int, vectors_NW: Tensor) -> None:
        super().__init__(module)
        self.batching = GPU_BATCHING
        self._window = window
        stream = CaptureStream.on(vectors_NW.device)
        self._replays = {
            size: Replay(
                partial(_interests, module, vectors_NW),
                [torch.zeros(2, size, window, dtype=torch.int64, device=vectors_NW.device)],
                stream,
            )
            for size in BATCH_SIZES
        }

    def interests(self, windows: Windows) -> NDArray[np.float32]:
        count = len(windows.rows_BL)
        # Added items' vectors are not in the table on the device, so they are sent along.
        if count > BATCH_SIZES[-1] or windows.catalogue.holds_added(windows.rows_BL):
            return super().interests(windows)
        size = next(size for size in BATCH_SIZES if size >= count)
        rows_and_gaps = fitted(np.stack([windows.rows_BL, windows.gaps_BL]), (2, size, self._window), PADDING)
        return self._replays[size](rows_and_gaps)[-count:]


def open_resident(module: Any, config: ModelConfig, table: ItemTable) -> tuple[ResidentRuntime, GpuRetriever]:
    """Put the item table on the device that holds the module."""
    try:
        retriever = GpuRetriever(table, next(module.parameters()).device)
        return ResidentRuntime(module, config.window, retriever.vectors_NW), retriever
    except RuntimeError as error:
        raise ModelError(
            f"The model could not be set up on the GPU: {error}. Free its memory, or use --device cpu."
        ) from error


def _interests(module: Any, vectors_NW: Tensor, rows_and_gaps: Tensor) -> Tensor:
    with inferring(module):
        interests_BW: Tensor = module(torch.embedding(vectors_NW, rows_and_gaps[0]), rows_and_gaps[1])
    return interests_BW
