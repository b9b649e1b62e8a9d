"""Short vectors of floats for numba kernels, where LLVM would not keep sums in registers by itself.

LLVM maps them to whatever the processor has: AVX-512, AVX2 or NEON. They exist only in compiled
code. After changing this file, delete numba's cache, which does not notice it.
"""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, register_model

LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INDEX = ir.IntType(32)
_FUSED = ("contract",)

intrinsic: Any = extending.intrinsic  # callers leave out the first argument, which numba supplies


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_lanes = _Lanes()


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _address(context: Any, builder: Any, kinds: Any, arguments: Any, count: int = LANES) -> Any:
    """Return a pointer to ``count`` values from an index of a flat array."""
    array = context.make_array(kinds[0])(context, builder, arguments[0])
    index = context.cast(builder, arguments[1], kinds[1], types.intp)
    if context.enable_boundscheck:
        for end in (index, builder.add(index, index.type(count - 1))):
            cgutils.do_boundscheck(context, builder, end, array.nitems)
    return builder.bitcast(
        builder.gep(array.data, [index]), ir.VectorType(ir.FloatType(), count).as_pointer()
    )


def _repeated(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_VECTOR(ir.Undefined), value, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, LANES)(None))


def _is_flat_floats(array: Any) -> bool:
    return (array.dtype, array.ndim, array.layout) == (types.float32, 1, "C")


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Return ``array[index : index + 16]``."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature.args, arguments), align=4)

    return (_lanes(array, index), build) if _is_flat_floats(array) else None


@intrinsic
def store_at_least(_: Any, array: Any, index: Any, vector: Any, floor: Any) -> Any:
    """Set ``array[index : index + 16] = maximum(vector, floor)``."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        values, floors = arguments[2], _repeated(builder, arguments[3])
        greater = builder.select(builder.fcmp_ordered(">", values, floors), values, floors)
        builder.store(greater, _address(context, builder, signature.args, arguments), align=4)

    return (
        (types.none(array, index, vector, types.float32), build) if _is_flat_floats(array) else None
    )


@intrinsic
def multiply_add(_: Any, number: Any, vector: Any, total: Any) -> Any:
    """Return ``number * vector + total``."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        product = builder.fmul(_repeated(builder, arguments[0]), arguments[1], flags=_FUSED)
        return builder.fadd(product, arguments[2], flags=_FUSED)

    return _lanes(types.float32, vector, total), build


@intrinsic
def copy_pair(_: Any, array: Any, index: Any, source: Any, start: Any) -> Any:
    """Set ``array[index : index + 2] = source[start : start + 2]``."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pair = builder.load(
            _address(context, builder, signature.args[2:], arguments[2:], 2), align=4
        )
        builder.store(pair, _address(context, builder, signature.args, arguments, 2), align=4)

    signature = types.none(array, index, source, start)
    return (signature, build) if _is_flat_floats(array) and _is_flat_floats(source) else None


@intrinsic
def add_outer(_: Any, array: Any, index: Any, a: Any, b: Any, table: Any, start: Any) -> Any:
    """Add ``outer([a, b], table[start : start + 4])`` to ``array[index : index + 8]``."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def spread(vector: Any, order: list[int]) -> Any:
            return builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, 8)(order))

        sums = _address(context, builder, signature.args[:2], arguments[:2], 8)
        four = builder.load(
            _address(context, builder, signature.args[4:], arguments[4:], 4), align=4
        )
        two = ir.VectorType(ir.FloatType(), 2)(ir.Undefined)
        for lane in range(2):
            two = builder.insert_element(two, arguments[2 + lane], _INDEX(lane))
        factors = spread(two, [0] * 4 + [1] * 4), spread(four, [0, 1, 2, 3] * 2)
        product = builder.fmul(*factors, flags=_FUSED)
        builder.store(
            builder.fadd(product, builder.load(sums, align=4), flags=_FUSED), sums, align=4
        )

    signature = types.none(array, index, types.float32, types.float32, table, start)
    return (signature, build) if _is_flat_floats(array) and _is_flat_floats(table) else None
