"""The causal network for one history at a time, in loops that Numba compiles. It mirrors `model/network/`.

PyTorch's form needs masks and padding. Here an event reads only its own block, and only a block's last event
makes a node. Array names end in their axes: B batch, L events, N nodes, H heads, W width, E a head's width.
"""

import math
from typing import Any

import numpy as np
from numba.typed import List
from numpy.typing import NDArray

from dht4rec.model.inputs.gaps import FIRST_PAUSE, PADDING
from dht4rec.model.inputs.merges import AFFINITY_SCALE, TIE_MARGIN
from dht4rec.model.runtimes.compiled.product import compiled, multiply, multiply_blocks, multiply_into_blocks
from dht4rec.model.runtimes.compiled.scope import TILE_COLUMNS
from dht4rec.model.runtimes.compiled.weights import (
    FeedForwards,
    Floats,
    Forgettings,
    Layers,
    TopLayer,
    Weights,
)

Integers = NDArray[np.int64]

_NORM_EPSILON = 1e-5
_LOGIT_RANGE = 50.0
"""A key this far below the best gets no weight. Otherwise it could get a subnormal one, which is slow."""


def hold(weights: Weights) -> Any:
    """Put the weights in a list of Numba's, which a call takes as one pointer and not array by array."""
    held = List()
    held.append(weights)
    return held


def interests(held: Any, vectors_BLW: Floats, gaps_BL: Integers, interests_BW: Floats) -> None:
    """Write the interest after the newest event. Histories are padded on the left."""
    weights = held[0]
    batch, length, width = vectors_BLW.shape
    for row in range(batch):
        first = 0
        while first < length - 1 and gaps_BL[row, first] == PADDING:
            first += 1
        nodes_NW, scale_N, end_N = _grow_tree(weights, vectors_BLW[row][first:], gaps_BL[row][first:])
        interest_1W = _top_layer(weights.top_layer, nodes_NW, scale_N, end_N)
        for column in range(width):
            interests_BW[row, column] = interest_1W[0, column]


@compiled
def _grow_tree(weights: Weights, vectors_LW: Floats, gaps_L: Integers) -> tuple[Floats, Integers, Integers]:
    """Return the nodes of all scales, the events first, with each one's scale and last event."""
    length, width = vectors_LW.shape
    scales = len(weights.top_layer.scale_embedding_DW)
    x_LW, stretch = np.empty((length, width), np.float32), np.float32(math.sqrt(width))
    start_L = np.empty(length, np.int64)  # The first event of each event's block.
    for event in range(length):
        start_L[event] = 0
        gap_W = weights.gap_embedding_GW[gaps_L[event]]
        for column in range(width):
            x_LW[event, column] = vectors_LW[event, column] * stretch + gap_W[column]
    for layer in range(weights.base_layers):
        x_LW = _layer(weights.layers, layer, x_LW, start_L)

    nodes_NW, count = np.empty((scales * length, width), np.float32), 0
    scale_N, end_N = np.empty(scales * length, np.int64), np.empty(scales * length, np.int64)
    for event in range(length):
        start_L[event] = event
    for scale in range(scales):
        if scale:
            start_L = merge(start_L, vectors_LW, gaps_L, scale == 1 and weights.split_at_pauses)
            x_LW = _layer(weights.layers, weights.base_layers + scale - 1, x_LW, start_L)
        for event in range(length):
            if event == length - 1 or start_L[event + 1] == event + 1:
                _mean(x_LW, start_L[event] if weights.node_mean else event, event + 1, nodes_NW[count])
                scale_N[count], end_N[count] = scale, event
                count += 1
    return nodes_NW[:count], scale_N[:count], end_N[:count]


@compiled
def merge(start_L: Integers, vectors_LW: Floats, gaps_L: Integers, split_at_pauses: bool) -> Integers:
    """Return the next scale's blocks. A boundary stays only where the affinity dips below the one before it."""
    merged_L, before_W = np.empty(len(start_L), np.int64), np.empty(vectors_LW.shape[1], np.float32)
    merged_L[0], rival = 0, np.float64(-math.inf)
    for event in range(1, len(start_L)):
        merged_L[event] = merged_L[event - 1]
        if start_L[event] == event:
            _mean(vectors_LW, start_L[event - 1], event, before_W)
            own_W = vectors_LW[event]
            lengths = math.sqrt((_dot(before_W, before_W) + 1e-12) * (_dot(own_W, own_W) + 1e-12))
            affinity = AFFINITY_SCALE * np.float64(_dot(before_W, own_W)) / lengths
            if affinity - rival < -TIE_MARGIN or (split_at_pauses and gaps_L[event] >= FIRST_PAUSE):
                merged_L[event] = event
            rival = affinity
    return merged_L


@compiled
def _layer(layers: Layers, layer: int, x_LW: Floats, start_L: Integers) -> Floats:
    """Pre-norm self-attention, in which an event sees its block so far, then a feed-forward step."""
    length, width = x_LW.shape
    normed_LW = _norm(x_LW, layers.norm_YW[layer])
    out_LW, attention_LL = _zeros(length, width), _zeros(length, length)
    for head in range(layers.query_YHWE.shape[1]):
        query_LE = multiply(normed_LW, layers.query_YHWE[layer, head])
        key_EL = _transposed(multiply(normed_LW, layers.key_YHWE[layer, head]))
        logits_LL = multiply_into_blocks(query_LE, key_EL, start_L)
        fade_L, distance_L = (
            _fades(layers.forgetting, layer, head, normed_LW),
            layers.distance_YHL[layer, head],
        )
        for event in range(length):
            for key in range(start_L[event], event + 1):
                logits_LL[event, key] += distance_L[event - key] + fade_L[key]
            _softmax(logits_LL, event, start_L[event], event + 1, attention_LL)
        value_LE = multiply(normed_LW, layers.value_YHWE[layer, head])
        attended_LE = multiply_blocks(attention_LL, value_LE, start_L)
        _add(out_LW, multiply(attended_LE, layers.output_YHEW[layer, head]))
    if layer < layers.with_residual:
        _add(out_LW, x_LW)
    if layer < len(layers.feed_forward.norm_YW):
        _feed_forward(layers.feed_forward, layer, out_LW)
    return out_LW


@compiled
def _top_layer(top: TopLayer, nodes_NW: Floats, scale_N: Integers, end_N: Integers) -> Floats:
    """The newest event attends to the nodes of all scales. Return the interest [1, W]."""
    # Numba would compile each function that it is passed to anew for a literal 0.
    newest, zero = end_N[-1], end_N[0]
    keys_NW = _norm(nodes_NW, top.node_norm_W)
    for node in range(len(keys_NW)):
        _add(keys_NW[node : node + 1], top.scale_embedding_DW[scale_N[node] :])
    x_1W, attention_1N = nodes_NW[newest : newest + 1], _zeros(zero + 1, len(keys_NW))
    normed_1W = _norm(x_1W, top.query_norm_W)
    for head in range(len(top.query_HWW)):
        query_W = multiply(normed_1W, top.query_HWW[head])[0]
        fade_L = _fades(top.forgetting, zero, head, keys_NW[: newest + 1])
        for node in range(len(keys_NW)):
            bias = top.distance_DHL[scale_N[node], head, newest - end_N[node]] + fade_L[end_N[node]]
            attention_1N[0, node] = _dot(query_W, keys_NW[node]) + bias
        _softmax(attention_1N, zero, zero, len(keys_NW), attention_1N)
        _add(x_1W, multiply(multiply(attention_1N, keys_NW), top.output_HWW[head]))
    _feed_forward(top.feed_forward, zero, x_1W)
    return _norm(x_1W, top.final_norm_W)


@compiled
def _fades(forgetting: Forgettings, layer: int, head: int, normed_LW: Floats) -> Floats:
    """Return the running sum of what each event fades those before it: zeros, if the layer does not forget."""
    fade_L, total = np.empty(len(normed_LW), np.float32), np.float32(0)
    for event in range(len(normed_LW)):
        if layer < len(forgetting.bias_YH):
            rate = _dot(normed_LW[event], forgetting.rate_YHW[layer, head]) + forgetting.bias_YH[layer, head]
            total += rate if rate > 20 else np.float32(math.log1p(math.exp(rate)))
        fade_L[event] = total
    return fade_L


@compiled
def _feed_forward(steps: FeedForwards, layer: int, x_LW: Floats) -> None:
    up_LF = multiply(_norm(x_LW, steps.norm_YW[layer]), steps.up_YWF[layer])
    for event in range(up_LF.shape[0]):
        for column in range(up_LF.shape[1]):
            up_LF[event, column] = np.float32(0) if up_LF[event, column] < 0 else up_LF[event, column]
    _add(x_LW, multiply(up_LF, steps.down_YFW[layer]))


@compiled
def _norm(x_LW: Floats, weight_W: Floats) -> Floats:
    length, width = x_LW.shape
    normed_LW = np.empty((length, width), np.float32)
    for event in range(length):
        total = squares = np.float32(0)
        for column in range(width):
            total += x_LW[event, column]
        mean = total / np.float32(width)
        for column in range(width):
            squares += (x_LW[event, column] - mean) * (x_LW[event, column] - mean)
        factor = np.float32(1 / math.sqrt(squares / width + _NORM_EPSILON))
        for column in range(width):
            normed_LW[event, column] = (x_LW[event, column] - mean) * factor * weight_W[column]
    return normed_LW


@compiled
def _softmax(logits: Floats, query: int, start: int, end: int, weights: Floats) -> None:
    """Write one query's weights for the keys in [start, end)."""
    top, total = logits[query, start], np.float32(0)
    for key in range(start, end):
        top = logits[query, key] if logits[query, key] > top else top
    for key in range(start, end):
        below = logits[query, key] - top
        weights[query, key] = np.float32(0) if below < -_LOGIT_RANGE else math.exp(below)
        total += weights[query, key]
    share = np.float32(1) / total
    for key in range(start, end):
        weights[query, key] *= share


@compiled
def _mean(x_LW: Floats, start: int, end: int, mean_W: Floats) -> None:
    share = np.float32(1 / (end - start))
    for column in range(len(mean_W)):
        mean_W[column] = 0
    for event in range(start, end):
        for column in range(len(mean_W)):
            mean_W[column] += x_LW[event, column] * share


@compiled
def _transposed(x_LW: Floats) -> Floats:
    """Zeros fill each row up to whole tiles."""
    length, width = x_LW.shape
    x_WL = _zeros(width, length + -length % TILE_COLUMNS)
    for event in range(length):
        for column in range(width):
            x_WL[column, event] = x_LW[event, column]
    return x_WL


# NumPy's own forms of these three take Numba seconds to compile, or need SciPy.


@compiled
def _zeros(rows: int, columns: int) -> Floats:
    zeros = np.empty((rows, columns), np.float32)
    for row in range(rows):
        for column in range(columns):
            zeros[row, column] = 0
    return zeros


@compiled
def _add(total_LW: Floats, term_LW: Floats) -> None:
    for event in range(total_LW.shape[0]):
        for column in range(total_LW.shape[1]):
            total_LW[event, column] += term_LW[event, column]


@compiled
def _dot(left_W: Floats, right_W: Floats) -> np.float32:
    total = np.float32(0)
    for column in range(len(left_W)):
        total += left_W[column] * right_W[column]
    return total
