"""Making, converting and reordering vectors, and choosing by masks."""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types

from phm_dask.simd.lanes import LANES, Lanes, converted, intrinsic, shuffled


def _conversion(value: Any, kind: Any) -> Callable[..., Any]:
    return lambda context, builder, _, given: converted(context, builder, given[0], value, kind)


@intrinsic
def full(_: Any, number: Any, count: Any) -> Any:
    """Return a vector of one number."""
    kind = Lanes(types.unliteral(number), count.literal_value)
    return kind(number, count), _conversion(number, kind)


@intrinsic
def floats(_: Any, vector: Any) -> Any:
    kind = Lanes(types.float32, vector.count)
    return kind(vector), _conversion(vector, kind)


@intrinsic
def integers(_: Any, vector: Any) -> Any:
    kind = Lanes(types.int32, vector.count)
    return kind(vector), _conversion(vector, kind)


def _reordering(order: Sequence[int], vector: Any, *constants: Any) -> Any:
    signature = Lanes(vector.dtype, len(order))(vector, *constants)
    return signature, lambda _, builder, __, arguments: shuffled(builder, arguments[0], order)


@intrinsic
def every(_: Any, vector: Any, start: Any, step: Any) -> Any:
    """Return ``vector[start::step]``."""
    order = range(start.literal_value, vector.count, step.literal_value)
    return _reordering(order, vector, start, step)


@intrinsic
def tiled(_: Any, vector: Any, times: Any) -> Any:
    """Return so many copies of a vector, end to end."""
    return _reordering([*range(vector.count)] * times.literal_value, vector, times)


@intrinsic
def interleaved(_: Any, vector: Any) -> Any:
    """Of a vector that is several runs of 16 lanes, return each run's first lane, and so on."""
    return _reordering(sorted(range(vector.count), key=lambda lane: lane % LANES), vector)


@intrinsic
def bits(_: Any, mask: Any) -> Any:
    """Return a number whose bit i is set where lane i of a comparison holds."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.zext(builder.bitcast(arguments[0], ir.IntType(mask.count)), ir.IntType(64))

    return types.int64(mask), build


@intrinsic
def lowest_bit(_: Any, number: Any) -> Any:
    """Return the place of the lowest bit that is set."""
    true = ir.IntType(1)(1)
    return types.int64(types.int64), lambda _, builder, __, given: builder.cttz(given[0], true)


@intrinsic
def where(_: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """Like `numpy.where`. The last may be a number."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        otherwise = converted(context, builder, arguments[2], other, chosen)
        return builder.select(arguments[0], arguments[1], otherwise)

    return chosen(mask, chosen, other), build
