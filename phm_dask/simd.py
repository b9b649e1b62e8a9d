"""Short vectors for numba kernels, where LLVM would not vectorise a loop well by itself.

A vector has a number type and a fixed count of lanes. Arithmetic, comparisons and ``abs`` work lane
by lane, and a plain number stands for a vector full of it. LLVM maps vectors to whatever the
processor has: AVX-512, AVX2 or NEON. They exist only in compiled code, where counts and steps must
be constants. Arrays are C-contiguous, and are indexed as if they were flat.

After changing this file, delete numba's cache, which does not notice it.
"""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 16  # floats in the widest register
Vector = Any
_LINE = 64  # bytes that the cache fetches together
_INDEX = ir.IntType(32)
_FAST = ("contract", "arcp", "afn", "nsz")

# Callers leave out the first argument, which numba supplies.
intrinsic: Any = extending.intrinsic(prefer_literal=True)


class _Lanes(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(name=f"Lanes({dtype}, {count})")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.count))


def _shuffled(builder: Any, vector: Any, order: Sequence[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, len(order))(list(order)))


def _converted(context: Any, builder: Any, value: Any, kind: Any, wanted: Any) -> Any:
    """Return a vector or a number as the ``wanted`` vector. Floats are cut to whole numbers."""
    target = context.get_value_type(wanted)
    if not isinstance(kind, _Lanes):
        value = context.cast(builder, value, kind, wanted.dtype)
        first = builder.insert_element(target(ir.Undefined), value, _INDEX(0))
        return _shuffled(builder, first, [0] * wanted.count)
    if kind.dtype == wanted.dtype:
        return value
    whole = ir.VectorType(_INDEX, kind.count)
    if isinstance(kind.dtype, types.Float):
        value = builder.fptosi(value, whole)
    else:
        value = (builder.sext if kind.dtype.signed else builder.zext)(value, whole)
    return (builder.sitofp if wanted.dtype == types.float32 else builder.trunc)(value, target)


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
    kind = _Lanes(array.dtype, count.literal_value)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature.args, arguments, kind.count)
        return builder.load(address, align=1)

    return kind(array, index, count), build


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector from an index on, converted to the array's type."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature.args, arguments, vector.count)
        wanted = _Lanes(array.dtype, vector.count)
        builder.store(_converted(context, builder, arguments[2], vector, wanted), address, align=1)

    return types.none(array, index, vector), build


@intrinsic
def prefetch(_: Any, row: Any) -> Any:
    """Start to fetch an array of bytes into the cache."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array = context.make_array(row)(context, builder, arguments[0])
        whole = array.nitems.type
        with cgutils.for_range_slice(builder, whole(0), array.nitems, whole(_LINE)) as (at, _):
            options = _INDEX(0), _INDEX(3), _INDEX(1)  # to be read, soon, as data
            _call(builder, "prefetch.p0", ir.VoidType(), builder.gep(array.data, [at]), *options)

    return types.none(row), build


@intrinsic
def gather_pairs(_: Any, array: Any, indices: Any, start: Any) -> Any:
    """Return ``array[i : i + 2]``, end to end, for 16 of the uint32 ``indices`` from ``start``."""
    pair = ir.IntType(2 * array.dtype.bitwidth)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = ir.VectorType(pair, LANES)(ir.Undefined)
        first = _address(context, builder, signature.args[1:], arguments[1:], LANES)
        first = builder.bitcast(first, _INDEX.as_pointer())
        for lane in map(_INDEX, range(LANES)):
            # Atomic, or LLVM would load all as a vector and take it apart again, which is slower.
            index = builder.load_atomic(builder.gep(first, [lane]), "monotonic", 4)
            address = _address(context, builder, (array, types.uint32), (arguments[0], index), 2)
            value = builder.load(builder.bitcast(address, pair.as_pointer()), align=1)
            pairs = builder.insert_element(pairs, value, lane)
        return builder.bitcast(pairs, context.get_value_type(signature.return_type))

    return _Lanes(array.dtype, 2 * LANES)(array, indices, start), build


def _conversion(value: Any, kind: Any) -> Callable[..., Any]:
    return lambda context, builder, _, given: _converted(context, builder, given[0], value, kind)


@intrinsic
def full(_: Any, number: Any, count: Any) -> Any:
    """Return a vector of one number."""
    kind = _Lanes(types.unliteral(number), count.literal_value)
    return kind(number, count), _conversion(number, kind)


@intrinsic
def floats(_: Any, vector: Any) -> Any:
    kind = _Lanes(types.float32, vector.count)
    return kind(vector), _conversion(vector, kind)


@intrinsic
def integers(_: Any, vector: Any) -> Any:
    kind = _Lanes(types.int32, vector.count)
    return kind(vector), _conversion(vector, kind)


def _reordering(order: Sequence[int], vector: Any, *constants: Any) -> Any:
    signature = _Lanes(vector.dtype, len(order))(vector, *constants)
    return signature, lambda _, builder, __, arguments: _shuffled(builder, arguments[0], order)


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
        otherwise = _converted(context, builder, arguments[2], other, chosen)
        return builder.select(arguments[0], arguments[1], otherwise)

    return chosen(mask, chosen, other), build


def _call(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}")
    return builder.call(function, arguments, **options)


@intrinsic
def fraction(_: Any, vector: Any, number: Any) -> Any:
    """Return ``vector * number``. Of int16 lanes, read as unsigned, return that // 65536."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide = ir.VectorType(_INDEX, vector.count)
        factors = arguments[0], _converted(context, builder, arguments[1], number, vector)
        if vector.dtype == types.float32:
            return builder.fmul(*factors, flags=_FAST)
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
        factors = _converted(context, builder, arguments[0], number, vector), arguments[1]
        if vector.dtype == types.float32:
            return builder.fadd(builder.fmul(*factors, flags=_FAST), arguments[2], flags=_FAST)
        halves = [
            builder.bitcast(each, ir.VectorType(ir.IntType(16), 2 * LANES)) for each in factors
        ]
        return builder.add(_dot_pairs(context, builder, *halves), arguments[2])

    return total(number, vector, total), build


def _dot_pairs(context: Any, builder: Any, a: Any, b: Any) -> Any:
    """LLVM does not find the x86 instructions in the plain form. All three give the same sums."""
    features = context.codegen().magic_tuple()[2].split(",")
    if "+avx512bw" in features:
        return _call(builder, "x86.avx512.pmaddw.d.512", ir.VectorType(_INDEX, LANES), a, b)
    if "+avx2" in features:
        parts = (
            [_shuffled(builder, v, range(at, at + LANES)) for v in (a, b)] for at in (0, LANES)
        )
        kind = ir.VectorType(_INDEX, LANES // 2)
        sums = [_call(builder, "x86.avx2.pmadd.wd", kind, *part) for part in parts]
        return builder.shuffle_vector(*sums, ir.VectorType(_INDEX, LANES)([*range(LANES)]))
    products = builder.mul(*(builder.sext(v, ir.VectorType(_INDEX, 2 * LANES)) for v in (a, b)))
    return builder.add(*(_shuffled(builder, products, range(at, 2 * LANES, 2)) for at in (0, 1)))


def minimum(a: Vector, b: Vector) -> Vector:
    """Return the lesser in each lane, and ``b`` where ``a`` is NaN."""


def maximum(a: Vector, b: Vector) -> Vector:
    """Return the greater in each lane, and ``b`` where ``a`` is NaN."""


def sqrt(vector: Vector) -> Vector:
    """Return the root of each lane."""


def _define_unary(function: Callable[..., Any], name: str) -> None:
    type_callable(function)(lambda _: lambda vector: vector if isinstance(vector, _Lanes) else None)

    @lower_builtin(function, _Lanes)
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = arguments[0].type
        return _call(builder, f"{name}.v{kind.count}f32", kind, *arguments, fastmath=_FAST)


def _define_binary(
    function: Callable[..., Any], emit: Callable[..., Any], dtype: Any = None
) -> None:
    """The result has the number type of the arguments, unless ``dtype`` gives another."""

    def common(a: Any, b: Any) -> Any:
        return next((kind for kind in (a, b) if isinstance(kind, _Lanes)), None)

    def result(a: Any, b: Any) -> Any:
        return (kind := common(a, b)) and _Lanes(dtype or kind.dtype, kind.count)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind, given = common(*signature.args), zip(arguments, signature.args, strict=True)
        return emit(builder, *(_converted(context, builder, *each, kind) for each in given))

    type_callable(function)(lambda _: result)
    for kinds in product((_Lanes, types.Number), repeat=2):
        if _Lanes in kinds:
            lower_builtin(function, *kinds)(build)


def _arithmetic(name: str, builder: Any, a: Any, b: Any) -> Any:
    if isinstance(a.type.element, ir.FloatType):
        return getattr(builder, f"f{name}")(a, b, flags=_FAST)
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
