"""Short vectors for numba kernels, where LLVM would not vectorise a loop well by itself.

A vector has a number type and a fixed count of lanes. Arithmetic, comparisons and ``abs`` work lane
by lane, and a plain number stands for a vector full of it. LLVM maps vectors to whatever the
processor has: AVX-512, AVX2 or NEON. They exist only in compiled code, where counts and steps must
be constants. Arrays are C-contiguous, and are indexed as if they were flat.

After changing this package, delete numba's cache, which does not notice it.
"""

from phm_dask.simd.lanes import LANES, Vector
from phm_dask.simd.memory import gather_pairs, load, prefetch, store
from phm_dask.simd.operators import maximum, minimum, sqrt
from phm_dask.simd.products import fraction, multiply_add
from phm_dask.simd.shapes import (
    bits,
    every,
    floats,
    full,
    integers,
    interleaved,
    lowest_bit,
    tiled,
    where,
)

__all__ = [
    "LANES",
    "Vector",
    "bits",
    "every",
    "floats",
    "fraction",
    "full",
    "gather_pairs",
    "integers",
    "interleaved",
    "load",
    "lowest_bit",
    "maximum",
    "minimum",
    "multiply_add",
    "prefetch",
    "sqrt",
    "store",
    "tiled",
    "where",
]
