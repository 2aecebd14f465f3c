"""The best few of many scored rows, as a heap in two arrays. The worst is first: of equal scores, the highest row."""

from typing import Any

from dht4rec.model.catalogue.string_table import Rows
from dht4rec.model.runtimes.compiled.product import compiled
from dht4rec.model.runtimes.compiled.weights import Floats


@compiled
def offer(rows: Rows, scores: Floats, count: int, row: Any, score: Any) -> int:
    """Keep the row if there is room, or in place of a worse one. Return how many are kept."""
    if count < len(rows):
        place = count
        while place:
            parent = (place - 1) // 2
            if not _is_worse(row, score, rows[parent], scores[parent]):
                break
            rows[place], scores[place] = rows[parent], scores[parent]
            place = parent
        rows[place], scores[place] = row, score
        return count + 1
    if count and _is_worse(rows[0], scores[0], row, score):
        _replace_worst(rows, scores, count, row, score)
    return count


@compiled
def sort_heap(rows: Rows, scores: Floats) -> None:
    """Put a full heap in order, the best first."""
    for count in range(len(rows) - 1, 0, -1):
        row, score = rows[count], scores[count]
        rows[count], scores[count] = rows[0], scores[0]
        _replace_worst(rows, scores, count, row, score)


@compiled
def _replace_worst(rows: Rows, scores: Floats, count: int, row: Any, score: Any) -> None:
    place = 0
    while place < count // 2:
        left, right = 2 * place + 1, min(2 * place + 2, count - 1)
        child = left + _is_worse(rows[right], scores[right], rows[left], scores[left])
        if not _is_worse(rows[child], scores[child], row, score):
            break
        rows[place], scores[place] = rows[child], scores[child]
        place = child
    rows[place], scores[place] = row, score


@compiled
def _is_worse(row: Any, score: Any, other_row: Any, other_score: Any) -> Any:
    return (score < other_score) | ((score == other_score) & (row > other_row))
