"""Between arrays and vectors."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from phm_dask.simd.lanes import INDEX, LANES, Lanes, call_llvm, converted, intrinsic

_LINE = 64  # bytes that the cache fetches together


def _address(context: Any, builder: Any, kinds: Any, arguments: Any, count: int) -> Any:
    """Return a pointer to ``count`` values, from an array and an index."""
    if kinds[0].layout != "C":
        raise TypeError("vectors need C-contiguous arrays")
    array = context.make_array(kinds[0])(context, builder, arguments[0])
    index = context.cast(builder, arguments[1], kinds[1], types.intp)
    if context.enable_boundscheck:
        for end in (index, builder.add(index, index.type(count - 1))):
            cgutils.do_boundscheck(context, builder, end, array.nitems)
    vector = ir.VectorType(context.get_value_type(kinds[0].dtype), count)
    return builder.bitcast(builder.gep(array.data, [index]), vector.as_pointer())


@intrinsic
def load(_: Any, array: Any, index: Any, count: Any) -> Any:
    """Return ``array[index : index + count]``."""
    kind = Lanes(array.dtype, count.literal_value)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature.args, arguments, kind.count)
        return builder.load(address, align=1)

    return kind(array, index, count), build


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector from an index on, converted to the array's type."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature.args, arguments, vector.count)
        wanted = Lanes(array.dtype, vector.count)
        builder.store(converted(context, builder, arguments[2], vector, wanted), address, align=1)

    return types.none(array, index, vector), build


@intrinsic
def prefetch(_: Any, row: Any) -> Any:
    """Start to fetch an array of bytes into the cache."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array = context.make_array(row)(context, builder, arguments[0])
        whole = array.nitems.type
        with cgutils.for_range_slice(builder, whole(0), array.nitems, whole(_LINE)) as (at, _):
            options = INDEX(0), INDEX(3), INDEX(1)  # to be read, soon, as data
            call_llvm(
                builder, "prefetch.p0", ir.VoidType(), builder.gep(array.data, [at]), *options
            )

    return types.none(row), build


@intrinsic
def gather_pairs(_: Any, array: Any, indices: Any, start: Any) -> Any:
    """Return ``array[i : i + 2]``, end to end, for 16 of the uint32 ``indices`` from ``start``."""
    pair = ir.IntType(2 * array.dtype.bitwidth)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = ir.VectorType(pair, LANES)(ir.Undefined)
        first = _address(context, builder, signature.args[1:], arguments[1:], LANES)
        first = builder.bitcast(first, INDEX.as_pointer())
        for lane in map(INDEX, range(LANES)):
            # Atomic, or LLVM would load all as a vector and take it apart again, which is slower.
            index = builder.load_atomic(builder.gep(first, [lane]), "monotonic", 4)
            address = _address(context, builder, (array, types.uint32), (arguments[0], index), 2)
            value = builder.load(builder.bitcast(address, pair.as_pointer()), align=1)
            pairs = builder.insert_element(pairs, value, lane)
        return builder.bitcast(pairs, context.get_value_type(signature.return_type))

    return Lanes(array.dtype, 2 * LANES)(array, indices, start), build
