"""A checkpoint's weights, laid out for the compiled network.

Their types do not depend on the config, so one compilation serves every model. Array names end in their axes:
Y layers, D scales, H heads, W width, E a head's width, F the feed-forward width, G gaps, L distances.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.inputs.gaps import GAP_BUCKETS
from dht4rec.model.network.config import EXACT_DISTANCES, ModelConfig
from dht4rec.model.runtimes.compiled.scope import TILE_COLUMNS

Floats = NDArray[np.float32]
_CACHE_LINE = 64


class Forgettings(NamedTuple):
    rate_YHW: Floats
    bias_YH: Floats


class FeedForwards(NamedTuple):
    norm_YW: Floats
    up_YWF: Floats
    down_YFW: Floats


class Layers(NamedTuple):
    """The base layers, then the tree's. A part that only the first of them have is a shorter stack."""

    norm_YW: Floats
    query_YHWE: Floats
    key_YHWE: Floats
    value_YHWE: Floats
    output_YHEW: Floats
    distance_YHL: Floats
    forgetting: Forgettings
    feed_forward: FeedForwards
    with_residual: int


class TopLayer(NamedTuple):
    node_norm_W: Floats
    scale_embedding_DW: Floats
    query_norm_W: Floats
    query_HWW: Floats
    output_HWW: Floats
    distance_DHL: Floats
    forgetting: Forgettings
    feed_forward: FeedForwards
    final_norm_W: Floats


class Weights(NamedTuple):
    gap_embedding_GW: Floats
    layers: Layers
    top_layer: TopLayer
    base_layers: int
    split_at_pauses: bool
    node_mean: bool


def lay_out(tensors: Mapping[str, Floats], config: ModelConfig) -> Weights:
    """Every array is shaped by the config here, since the compiled code checks no bounds."""
    width, heads, scales = config.width, config.heads, config.scales
    head_width, hidden = width // heads, config.feed_forward_ratio * width
    base = [f"base_layers.{number}" for number in range(config.base_layers)]
    layers, top = base + [f"tree_layers.{number}" for number in range(scales - 1)], ["top_layer"]

    def stack(owners: Sequence[str], name: str, *shape: int) -> Floats:
        return _aligned(np.reshape([tensors[f"{owner}.{name}"] for owner in owners], (len(owners), *shape)))

    def forgettings(owners: Sequence[str]) -> Forgettings:
        owners = owners if config.forgetting else []
        return Forgettings(
            stack(owners, "forgetting.rate.weight", heads, width),
            stack(owners, "forgetting.rate.bias", heads),
        )

    def feed_forwards(owners: Sequence[str]) -> FeedForwards:
        return FeedForwards(
            stack(owners, "feed_forward.norm.weight", width),
            _aligned(stack(owners, "feed_forward.up.weight", hidden, width).mT),
            _aligned(stack(owners, "feed_forward.down.weight", width, hidden).mT),
        )

    buckets_L = _distance_buckets(config.window)
    reach = int(buckets_L[-1])

    def by_distance(owners: Sequence[str], *shape: int) -> Floats:
        return _aligned(stack(owners, "distance.table", *shape, 2 * reach + 1)[..., reach + buckets_L])

    def whole_tiles(per_head_YHEW: Floats) -> Floats:
        return np.pad(per_head_YHEW, [(0, 0), (0, 0), (0, -head_width % TILE_COLUMNS), (0, 0)])

    projections = stack(layers, "query_key_value.weight", 3, heads, head_width, width).swapaxes(0, 1)
    query_YHEW, key_YHEW, value_YHEW = map(whole_tiles, projections)
    output_YHEW = stack(layers, "output.weight", width, heads, head_width).transpose(0, 2, 3, 1)
    gaps_GW = (
        tensors["gap_embedding.weight"] if config.time_gaps else np.zeros(GAP_BUCKETS * width, np.float32)
    )
    return Weights(
        _aligned(gaps_GW.reshape(GAP_BUCKETS, width)),
        Layers(
            stack(layers, "norm.weight", width),
            _aligned(query_YHEW.mT / math.sqrt(head_width)),
            _aligned(key_YHEW.mT),
            _aligned(value_YHEW.mT),
            _aligned(whole_tiles(output_YHEW)),
            by_distance(layers, heads),
            forgettings(base),
            feed_forwards(layers if config.tree_feed_forward else base),
            len(layers if config.residual else base),
        ),
        TopLayer(
            stack(top, "node_norm.weight", width)[0],
            stack(top, "scale_embedding", scales, width)[0],
            stack(top, "query_norm.weight", width)[0],
            _aligned(stack(top, "query.weight", heads, width, width)[0].mT / math.sqrt(width)),
            _aligned(stack(top, "output.weight", width, heads, width)[0].transpose(1, 2, 0)),
            by_distance(top, scales, heads)[0],
            forgettings(top),
            feed_forwards(top),
            stack(top, "final_norm.weight", width)[0],
        ),
        int(config.base_layers),
        bool(config.split_at_pauses),
        bool(config.node_mean),
    )


def _distance_buckets(window: int) -> NDArray[np.int64]:
    """As in `DistanceBias`, for keys at or before the query."""
    distance_L = np.arange(window)
    far_L = EXACT_DISTANCES + (3 * np.log2(np.maximum(distance_L, 1) / EXACT_DISTANCES)).astype(np.int64)
    return np.where(distance_L < EXACT_DISTANCES, distance_L, far_L)


def _aligned(array: NDArray[np.floating]) -> Floats:
    """Copy to the start of a cache line, so that no row of a tile straddles two."""
    room = np.empty(4 * array.size + _CACHE_LINE, np.uint8)
    start = -room.ctypes.data % _CACHE_LINE
    copy = room[start : start + 4 * array.size].view(np.float32).reshape(array.shape)
    copy[...] = array
    return copy
