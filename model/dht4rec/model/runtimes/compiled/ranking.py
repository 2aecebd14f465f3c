"""The loops behind `ranking/loops/compiled.py` and `retriever.py`. Each writes its answer into its last arguments.

`by_row` is scratch, with an entry for every row. Arrays of rows are read as unsigned where it counts, since Numba
would test each index for counting from the end.

Names end in their axes: O owners, K rows, N items, S sums, R relations, D scales, L events, W width.
"""

import math
from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.catalogue.string_table import Rows
from dht4rec.model.runtimes.compiled.machine_code import compile_once
from dht4rec.model.runtimes.compiled.network import Integers, merge
from dht4rec.model.runtimes.compiled.product import compiled
from dht4rec.model.runtimes.compiled.weights import Floats
from dht4rec.model.trained.neighbours import RELATIONS

_RELATIONS = len(RELATIONS)
_LOWEST_KEY = -0x7F800000
"""That of the lowest finite score."""


@cache
def compile_ranking() -> SimpleNamespace:
    """Return the functions below as machine code. `::1` marks an array that must be contiguous."""
    links = "int64[::1], uint32[::1], float32[:, ::1], uint64[::1], int64[:]"
    arguments: dict[Any, str] = {
        best_first: "int64[:], float32[:], int64[::1], float32[::1]",
        scan: "float32[:, ::1], float32[::1], float32[::1], int64[:], int64[::1]",
        levelled_scores: "float32[::1], float32[:, ::1], float32[::1], float32[:, ::1], float32[::1]",
        best_neighbours: f"{links}, boolean[:], int64[:], int64[::1]",
        link_sums: f"{links}, float64[:, :], int64[:], float64[:, :, ::1]",
        block_starts: "float32[:, ::1], int64[::1], boolean, boolean[:, ::1]",
    }
    return SimpleNamespace(
        **{each.__name__: compile_once(each, f"({types})") for each, types in arguments.items()}
    )


def best_first(rows: Rows, scores: Floats, best_K: Rows, best_scores_K: Floats) -> None:
    """An insertion sort that drops what falls off the end, so it is for few rows."""
    for count in range(len(rows)):
        row, score, place = rows[count], scores[count], min(count, len(best_K))
        while place and (score, -row) > (best_scores_K[place - 1], -best_K[place - 1]):
            if place < len(best_K):
                best_K[place], best_scores_K[place] = best_K[place - 1], best_scores_K[place - 1]
            place -= 1
        if place < len(best_K):
            best_K[place], best_scores_K[place] = row, score


def scan(vectors_NW: Floats, biases_N: Floats, interest_W: Floats, excluded: Rows, best_K: Rows) -> int:
    """Return how many there are."""
    scores_N = _scores(vectors_NW, biases_N, interest_W)
    for row in excluded:
        if 0 <= row < len(scores_N):
            scores_N[row] = -np.inf
    return _highest(scores_N, best_K)


def levelled_scores(
    interest_W: Floats, typical_NW: Floats, typical_biases_N: Floats, vectors_KW: Floats, scores_K: Floats
) -> None:
    """The scores come in as the biases."""
    typical_N, top, total = _scores(typical_NW, typical_biases_N, interest_W), np.float32(-np.inf), 0.0
    for score in typical_N:
        top = max(top, score)
    for score in typical_N:
        total += math.exp(score - top)
    level = top + math.log(total / len(typical_N))
    for place, score in enumerate(_scores(vectors_KW, scores_K, interest_W)):
        scores_K[place] = score - level


def best_neighbours(
    offsets: Rows,
    linked: NDArray[np.uint32],
    strengths: Floats,
    by_row: NDArray[np.uint64],
    owners_O: Rows,
    mask: NDArray[np.bool_],
    excluded: Rows,
    best_K: Rows,
) -> int:
    """Return how many there are."""
    listed = 0
    for owner in owners_O:
        for entry in range(*_entries(offsets, owner)):
            by_row[linked[entry]] = listed
            listed += 1
    # A row's strengths gather where it is listed last, which for an excluded one is past the end.
    for row in excluded:
        by_row[row] = listed
    rows, sums = np.empty(listed + 1, np.uint32), np.zeros(listed + 1, np.float32)
    for owner in owners_O:
        for entry in range(*_entries(offsets, owner)):
            place, total = by_row[linked[entry]], np.float32(0)
            for relation in range(_RELATIONS):
                total += strengths[entry, relation]
            rows[place], sums[place] = linked[entry], sums[place] + total * mask[linked[entry]]
    for place in range(listed):
        if sums[place] == 0:
            sums[place] = -np.inf
    count = _highest(sums[:listed], best_K)
    for place in range(count):
        best_K[place] = rows[best_K[place]]
    return count


def link_sums(
    offsets: Rows,
    linked: NDArray[np.uint32],
    strengths: Floats,
    by_row: NDArray[np.uint64],
    owners_O: Rows,
    weights_SO: NDArray[np.float64],
    rows_K: Rows,
    sums_SRK: NDArray[np.float64],
) -> None:
    """The sums come in as zeros."""
    owner_count, row_count = len(owners_O), len(rows_K)
    entries_OK = np.empty((owner_count, row_count), np.uint64)
    for owner in range(owner_count):
        for row in rows_K:
            by_row[row] = 0
        for entry in range(*_entries(offsets, owners_O[owner])):
            by_row[linked[entry]] = entry
        for place in range(row_count):
            entries_OK[owner, place] = by_row[rows_K[place]]
    # In a loop of their own, many of these reads wait for the memory at once.
    strengths_ORK = np.empty((owner_count, _RELATIONS, row_count), np.float32)
    for owner in range(owner_count):
        for place in range(row_count):
            for relation in range(_RELATIONS):
                strengths_ORK[owner, relation, place] = strengths[entries_OK[owner, place], relation]
    for each in range(len(weights_SO)):
        for relation in range(_RELATIONS):
            sums_K = sums_SRK[each, relation]
            for owner in range(owner_count):
                weight = weights_SO[each, owner]
                if weight != 0:
                    for place in range(row_count):
                        sums_K[place] += weight * strengths_ORK[owner, relation, place]


def block_starts(
    vectors_LW: Floats, gaps_L: Integers, split_at_pauses: bool, starts_DL: NDArray[np.bool_]
) -> None:
    start_L = np.arange(len(gaps_L))
    for scale in range(len(starts_DL)):
        if scale and len(gaps_L):
            start_L = merge(start_L, vectors_LW, gaps_L, scale == 1 and split_at_pauses)
        for event in range(len(gaps_L)):
            starts_DL[scale, event] = start_L[event] == event


@compiled
def _scores(vectors_NW: Floats, biases_N: Floats, interest_W: Floats) -> Floats:
    scores_N = np.empty(len(vectors_NW), np.float32)
    for row in range(len(scores_N)):
        total = np.float32(0)
        for column in range(len(interest_W)):
            total += vectors_NW[row, column] * interest_W[column]
        scores_N[row] = total + biases_N[row]
    return scores_N


@compiled
def _highest(scores: Floats, best_K: Rows) -> int:
    """Find the positions of the highest scores, but for minus infinity, and return how many. Overwrites the scores.

    It halves its way to the least that is needed, since counting takes no branch and many scores at a time.
    """
    keys = scores.view(np.int32)
    for place in range(len(keys)):
        keys[place] ^= (keys[place] >> 31) & 0x7FFFFFFF  # Now the bits sort as the scores do.
    # No key below `least` is needed. `above` keys reach `too_high`, and there is always room for those.
    least, too_high, above = _LOWEST_KEY, 2**31, 0
    while too_high - least > 1 and above < len(best_K):
        middle, count = np.int32((least + too_high) // 2), np.int32(0)
        for place in range(len(keys)):
            count = np.int32(count + (keys[place] >= middle))
        if count > len(best_K):
            least = int(middle)
        else:
            too_high, above = int(middle), int(count)
    found, ties = 0, len(best_K) - above
    for place in range(len(keys)):
        if keys[place] >= too_high or (keys[place] == least and ties):
            ties -= keys[place] < too_high
            best_K[found] = place
            found += 1
    return found


@compiled
def _entries(offsets: Rows, owner: int) -> tuple[Any, Any]:
    """An item that came after training has none."""
    last = len(offsets) - 1
    return np.uint64(offsets[min(owner, last)]), np.uint64(offsets[min(owner + 1, last)])
