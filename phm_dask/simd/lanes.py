"""The type of vectors, and the pieces of LLVM code that the other modules share."""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, register_model

LANES = 16  # floats in the widest register
Vector = Any
INDEX = ir.IntType(32)
FAST = ("contract", "arcp", "afn", "nsz")

# Callers leave out the first argument, which numba supplies.
intrinsic: Any = extending.intrinsic(prefer_literal=True)


class Lanes(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(name=f"Lanes({dtype}, {count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.count))


def shuffled(builder: Any, vector: Any, order: Sequence[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(INDEX, len(order))(list(order)))


def converted(context: Any, builder: Any, value: Any, kind: Any, wanted: Any) -> Any:
    """Return a vector or a number as the ``wanted`` vector. Floats are cut to whole numbers."""
    target = context.get_value_type(wanted)
    if not isinstance(kind, Lanes):
        value = context.cast(builder, value, kind, wanted.dtype)
        first = builder.insert_element(target(ir.Undefined), value, INDEX(0))
        return shuffled(builder, first, [0] * wanted.count)
    if kind.dtype == wanted.dtype:
        return value
    whole = ir.VectorType(INDEX, kind.count)
    if isinstance(kind.dtype, types.Float):
        value = builder.fptosi(value, whole)
    else:
        value = (builder.sext if kind.dtype.signed else builder.zext)(value, whole)
    return (builder.sitofp if wanted.dtype == types.float32 else builder.trunc)(value, target)


def call_llvm(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}")
    return builder.call(function, arguments, **options)
