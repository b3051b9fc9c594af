"""Vector arithmetic for kernels: one lane for each of several origins.

Numba does not vectorise loops this short, so these few operations are given to LLVM directly.
A table of lanes is a C-contiguous float array with `LANES` columns.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

LANES = 8
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


class _LanesType(types.Type):
    pass


_lanes = _LanesType("lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _row_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    table = context.make_array(signature.args[0])(context, builder, arguments[0])
    row = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.gep(builder.bitcast(table.data, _VECTOR.as_pointer()), [row])


@intrinsic
def load_lanes(_: Any, table: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_row_pointer(context, builder, signature, arguments), align=8)

    return _lanes(table, row), emit


@intrinsic
def store_lanes(_: Any, table: Any, row: Any, values: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _row_pointer(context, builder, signature, arguments), align=8)
        return context.get_dummy_value()

    return types.none(table, row, values), emit


@intrinsic
def min_plus(_: Any, best: Any, others: Any, cost: Any) -> Any:
    """min(best, others + cost) in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        known, start, scalar = arguments
        index = ir.IntType(32)
        first = builder.insert_element(_VECTOR(None), scalar, index(0))
        spread = builder.shuffle_vector(first, first, ir.VectorType(index, LANES)(None))
        offered = builder.fadd(start, spread)
        return builder.select(builder.fcmp_ordered("<", offered, known), offered, known)

    return _lanes(_lanes, _lanes, types.float64), emit
