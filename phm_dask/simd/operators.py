"""Python's operators on vectors, and the functions that work like them."""

import operator
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, type_callable

from phm_dask.simd.lanes import (
    FAST,
    Lanes,
    Vector,
    call_llvm,
    converted,
)


def minimum(a: Vector, b: Vector) -> Vector:
    """Return the lesser in each lane, and ``b`` where ``a`` is NaN."""


def maximum(a: Vector, b: Vector) -> Vector:
    """Return the greater in each lane, and ``b`` where ``a`` is NaN."""


def sqrt(vector: Vector) -> Vector:
    """Return the root of each lane."""


def _define_unary(function: Callable[..., Any], name: str) -> None:
    type_callable(function)(lambda _: lambda vector: vector if isinstance(vector, Lanes) else None)

    @lower_builtin(function, Lanes)
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = arguments[0].type
        return call_llvm(builder, f"{name}.v{kind.count}f32", kind, *arguments, fastmath=FAST)


def _define_binary(
    function: Callable[..., Any], emit: Callable[..., Any], dtype: Any = None
) -> None:
    """The result has the number type of the arguments, unless ``dtype`` gives another."""

    def common(a: Any, b: Any) -> Any:
        return next((kind for kind in (a, b) if isinstance(kind, Lanes)), None)

    def result(a: Any, b: Any) -> Any:
        return (kind := common(a, b)) and Lanes(dtype or kind.dtype, kind.count)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind, given = common(*signature.args), zip(arguments, signature.args, strict=True)
        return emit(builder, *(converted(context, builder, *each, kind) for each in given))

    type_callable(function)(lambda _: result)
    for kinds in product((Lanes, types.Number), repeat=2):
        if Lanes in kinds:
            lower_builtin(function, *kinds)(build)


def _arithmetic(name: str, builder: Any, a: Any, b: Any) -> Any:
    if isinstance(a.type.element, ir.FloatType):
        return getattr(builder, f"f{name}")(a, b, flags=FAST)
    return getattr(builder, name)(a, b)


def _compared(sign: str, builder: Any, a: Any, b: Any) -> Any:
    is_float = isinstance(a.type.element, ir.FloatType)
    return (builder.fcmp_ordered if is_float else builder.icmp_signed)(sign, a, b)


def _chosen(sign: str, builder: Any, a: Any, b: Any) -> Any:
    return builder.select(_compared(sign, builder, a, b), a, b)


_define_unary(abs, "fabs")
_define_unary(sqrt, "sqrt")
_define_binary(minimum, partial(_chosen, "<"))
_define_binary(maximum, partial(_chosen, ">"))
_define_binary(operator.and_, partial(_arithmetic, "and_"))
_define_binary(operator.or_, partial(_arithmetic, "or_"))
_define_binary(operator.truediv, partial(_arithmetic, "div"))
for _name in ("add", "sub", "mul"):
    _define_binary(getattr(operator, _name), partial(_arithmetic, _name))
    _define_binary(getattr(operator, f"i{_name}"), partial(_arithmetic, _name))
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():
    _define_binary(getattr(operator, _name), partial(_compared, _sign), types.boolean)
