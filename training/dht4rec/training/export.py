"""Write a trained model as a new version in a MODELS folder."""

import copy
import io
import json
import warnings
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save as save_tensors
from torch import Tensor

from dht4rec.model import folder as layout
from dht4rec.model import versions
from dht4rec.model.catalogue import Catalogue
from dht4rec.model.folder import FileStamp, Manifest
from dht4rec.model.item_table import ItemTable
from dht4rec.model.network import Network
from dht4rec.model.parts import ModelParts
from dht4rec.model.runtimes.base import INPUT_NAMES, OUTPUT_NAMES, Runtime
from dht4rec.model.runtimes.onnx import OnnxRuntime
from dht4rec.model.runtimes.torch import (
    ServedNetwork,
    TorchRuntime,
    example_inputs,
    load_network,
    load_torchscript,
    trace,
    tracing_quietly,
)
from dht4rec.model.trained import pack_model
from dht4rec.model.values import format_timestamp
from dht4rec.training.export_check import check_exports
from dht4rec.training.export_index import write_index

_ONNX_OPSET = 18


def write_version(
    models: str | Path,
    parts: ModelParts,
    network: Network,
    *,
    record: dict[str, Any],
    report_html: str | None = None,
) -> Path:
    """Return the new version's folder, which appears once it is whole and checked. It is not promoted."""
    network = copy.deepcopy(network).to("cpu", torch.float32).eval().requires_grad_(False)
    arrays = pack_model(parts)
    with versions.unfinished_folder(Path(models)) as folder:
        layout.write_arrays(folder, arrays)
        _write_network(folder, network)
        if report_html is not None:
            (folder / layout.REPORT).write_text(report_html, encoding="utf-8")

        catalogue = Catalogue(ItemTable(arrays), None)
        _check_network(folder, network, catalogue)
        index = write_index(folder, catalogue, TorchRuntime(ServedNetwork(network)))

        paths = sorted(path for path in folder.rglob("*") if path.is_file())
        files = {path.relative_to(folder).as_posix(): FileStamp.of(path) for path in paths}
        now = datetime.now(UTC)
        manifest = Manifest(
            version=versions.version_name(now),
            created_at=format_timestamp(int(now.timestamp()) * 1000),
            config=parts.config,
            item_count=len(parts.items),
            exclude_seen=bool(parts.exclude_seen),
            event_types=parts.event_types,
            index=index,
            record=record,
            files=files,
        )
        (folder / layout.MANIFEST).write_text(json.dumps(manifest.to_json(), indent=1) + "\n")
        return versions.publish(folder, manifest.version)


class _Explaining(ServedNetwork):
    """The ONNX exporter reads only `forward`."""

    def forward(self, vectors_BLW: Tensor, gaps_BL: Tensor) -> Any:
        return self.explain(vectors_BLW, gaps_BL)


def _write_network(folder: Path, network: Network) -> None:
    # The files are written from bytes, so that a full disk is an OSError and the umask sets their modes.
    tensors = {name: tensor.contiguous() for name, tensor in network.state_dict().items()}
    (folder / layout.CHECKPOINT).write_bytes(save_tensors(tensors))
    (folder / layout.ONNX_NETWORK).write_bytes(_to_onnx(ServedNetwork(network), OUTPUT_NAMES[:1]))
    (folder / layout.ONNX_EXPLAIN).write_bytes(_to_onnx(_Explaining(network), OUTPUT_NAMES))
    script = io.BytesIO()
    with tracing_quietly():
        torch.jit.save(trace(network), script)
    (folder / layout.TORCHSCRIPT).write_bytes(script.getvalue())


def _check_network(folder: Path, network: Network, catalogue: Catalogue) -> None:
    exports: dict[str, Runtime] = {
        "ONNX export": OnnxRuntime(folder, "cpu", threads=1),
        "TorchScript export": TorchRuntime(load_torchscript(folder, network.config, torch.device("cpu"))),
        "checkpoint": TorchRuntime(ServedNetwork(load_network(folder, network.config))),
    }
    check_exports(network, exports, catalogue)


def _to_onnx(module: ServedNetwork, outputs: tuple[str, ...]) -> bytes:
    axes = {name: {0: "batch", 1: "length"} for name in INPUT_NAMES}
    axes |= {name: {0: "batch"} if name == "interest" else {0: "batch", 2: "length"} for name in outputs}
    file: Any = io.BytesIO()
    with tracing_quietly():
        warnings.filterwarnings("ignore", "Constant folding", UserWarning)
        # The tracing exporter takes half a second. The default one takes 19, for a graph that is no faster.
        torch.onnx.export(
            module,
            example_inputs(module.network),
            file,
            dynamo=False,
            input_names=INPUT_NAMES,
            output_names=outputs,
            dynamic_axes=axes,
            opset_version=_ONNX_OPSET,
        )
    return bytes(file.getvalue())
