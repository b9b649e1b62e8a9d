"""Products that have instructions of their own for 16-bit integers."""

from typing import Any

from llvmlite import ir
from numba import types

from phm_dask.simd.lanes import FAST, INDEX, LANES, call_llvm, converted, intrinsic, shuffled


@intrinsic
def fraction(_: Any, vector: Any, number: Any) -> Any:
    """Return ``vector * number``. Of int16 lanes, read as unsigned, return that // 65536."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide = ir.VectorType(INDEX, vector.count)
        factors = arguments[0], converted(context, builder, arguments[1], number, vector)
        if vector.dtype == types.float32:
            return builder.fmul(*factors, flags=FAST)
        products = builder.mul(*(builder.zext(each, wide) for each in factors))
        return builder.trunc(builder.lshr(products, wide([16] * vector.count)), factors[0].type)

    return vector(vector, number), build


@intrinsic
def multiply_add(_: Any, number: Any, vector: Any, total: Any) -> Any:
    """Return ``number * vector + total`` for floats.

    Each int32 of ``number`` and ``vector`` is two int16, and both their products are added. That is
    one instruction on x86, with twice the throughput of floats.
    """

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        factors = converted(context, builder, arguments[0], number, vector), arguments[1]
        if vector.dtype == types.float32:
            return builder.fadd(builder.fmul(*factors, flags=FAST), arguments[2], flags=FAST)
        halves = [
            builder.bitcast(each, ir.VectorType(ir.IntType(16), 2 * LANES)) for each in factors
        ]
        return builder.add(_dot_pairs(context, builder, *halves), arguments[2])

    return total(number, vector, total), build


def _dot_pairs(context: Any, builder: Any, a: Any, b: Any) -> Any:
    """LLVM does not find the x86 instructions in the plain form. All three give the same sums."""
    features = context.codegen().magic_tuple()[2].split(",")
    if "+avx512bw" in features:
        return call_llvm(builder, "x86.avx512.pmaddw.d.512", ir.VectorType(INDEX, LANES), a, b)
    if "+avx2" in features:
        parts = ([shuffled(builder, v, range(at, at + LANES)) for v in (a, b)] for at in (0, LANES))
        kind = ir.VectorType(INDEX, LANES // 2)
        sums = [call_llvm(builder, "x86.avx2.pmadd.wd", kind, *part) for part in parts]
        return builder.shuffle_vector(*sums, ir.VectorType(INDEX, LANES)([*range(LANES)]))
    products = builder.mul(*(builder.sext(v, ir.VectorType(INDEX, 2 * LANES)) for v in (a, b)))
    return builder.add(*(shuffled(builder, products, range(at, 2 * LANES, 2)) for at in (0, 1)))
