"""Matrix products, which are most of the network's arithmetic.

Numba's own need SciPy, which serving does without, and plain loops keep their sums in memory. So the inner
loop is written in LLVM's vector types, which keep a tile of the result in registers on any CPU. Array names
end in their axes: M rows, K the inner one, N columns, L events. N is a multiple of TILE_COLUMNS.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from dht4rec.model.runtimes.compiled.scope import TILE_COLUMNS
from dht4rec.model.runtimes.compiled.weights import Floats

_TILE_ROWS = 5
"""A tile then takes ten of AVX2's sixteen registers, and none overhangs the default window."""

_Function = TypeVar("_Function", bound=Callable[..., object])


def compiled(function: _Function) -> _Function:
    """For a function that only compiled code calls. Its sums may be reordered, but NaNs are passed on."""
    options: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(
        _Function, njit(function, fastmath={"reassoc", "contract", "nsz"}, error_model="numpy", **options)
    )


@compiled
def multiply(left_MK: Floats, right_KN: Floats) -> Floats:
    result_MN = np.empty((len(left_MK), right_KN.shape[1]), np.float32)
    for column in range(0, right_KN.shape[1], TILE_COLUMNS):
        for row in range(0, len(left_MK), _TILE_ROWS):
            _fill_tile(left_MK, right_KN, result_MN, row, column, 0, len(right_KN))
    return result_MN


@compiled
def multiply_into_blocks(left_LK: Floats, right_KN: Floats, start_L: NDArray[np.int64]) -> Floats:
    """Row r of the result is set only in the columns from `start_L[r]` to r."""
    result_LN = np.empty((len(left_LK), right_KN.shape[1]), np.float32)
    for row in range(0, len(left_LK), _TILE_ROWS):
        first, end = start_L[row] - start_L[row] % TILE_COLUMNS, min(row + _TILE_ROWS, len(left_LK))
        for column in range(first, end, TILE_COLUMNS):
            _fill_tile(left_LK, right_KN, result_LN, row, column, 0, len(right_KN))
    return result_LN


@compiled
def multiply_blocks(left_LL: Floats, right_LN: Floats, start_L: NDArray[np.int64]) -> Floats:
    """Row r of `left_LL` must be zero outside the columns from `start_L[r]` to r."""
    result_LN = np.empty(right_LN.shape, np.float32)
    for row in range(0, len(left_LL), _TILE_ROWS):
        for column in range(0, right_LN.shape[1], TILE_COLUMNS):
            _fill_tile(
                left_LL, right_LN, result_LN, row, column, start_L[row], min(row + _TILE_ROWS, len(left_LL))
            )
    return result_LN


def _tile_code(
    typing: Any, left: Any, right: Any, result: Any, row: Any, column: Any, start: Any, end: Any
) -> Any:
    """Work out the tile whose corner is at a row and a column, summing over the inner axis from start to end."""
    matrix, whole = types.float32[:, ::1], cgutils.intp_t
    vector = ir.VectorType(ir.FloatType(), TILE_COLUMNS)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        left, right, result = (context.make_array(matrix)(context, builder, array) for array in arguments[:3])
        first_row, column, start, end = arguments[3:]

        def address(array: Any, row: Any, column: Any) -> Any:
            row_start = builder.mul(row, builder.extract_value(array.shape, 1))
            return builder.gep(array.data, [builder.add(row_start, column)])

        def tile_address(array: Any, row: Any) -> Any:
            return builder.bitcast(address(array, row, column), vector.as_pointer())

        def load_repeated(pointer: Any) -> Any:
            first = builder.insert_element(vector(None), builder.load(pointer), whole(0))
            return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), TILE_COLUMNS)(None))

        # Where a tile overhangs the matrix, it works out its first row again.
        row_count = builder.extract_value(left.shape, 0)
        rows = [builder.add(first_row, whole(step)) for step in range(_TILE_ROWS)]
        rows = [builder.select(builder.icmp_signed("<", row, row_count), row, first_row) for row in rows]
        sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in rows]
        with cgutils.for_range(builder, end, start=start) as inner:
            factors = builder.load(tile_address(right, inner.index), align=4)
            for row, total in zip(rows, sums, strict=True):
                factor = load_repeated(address(left, row, inner.index))
                term = builder.fmul(factor, factors, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        for row, total in zip(rows, sums, strict=True):
            builder.store(builder.load(total), tile_address(result, row), align=4)

    return types.void(matrix, matrix, matrix, *[types.intp] * 4), generate


_fill_tile: Callable[[Floats, Floats, Floats, int, int, int, int], None] = cast(Any, intrinsic(_tile_code))
