"""Explicit SIMD for Numba: a vector type, its operators and the few instructions that we need.

A value is one LLVM vector, often several registers wide; LLVM splits it into AVX-512, AVX2, SSE or
NEON instructions. Nothing here names an instruction set. Offsets count elements from the start of a
C-contiguous array of any shape, and are not checked. A scalar operand is converted to the vector's type.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Vector: TypeAlias = Any  # in annotations of compiled functions

_CHOSEN = vars(config)["CPU_FEATURES"]
_FEATURES = _CHOSEN if _CHOSEN is not None else binding.get_host_cpu_features().flatten()
# 32-bit words in a register.
REGISTER = 16 if "+avx512bw" in _FEATURES else 8 if "+avx" in _FEATURES else 4
# 32-bit words across a tile. Its four accumulators and one operand must fit the register file, which
# has 32 registers on AVX-512 and Arm, and 16 otherwise.
LANES = 64 if REGISTER == 16 else 16

_I32 = ir.IntType(32)
_ELEMENTS = {
    types.float32: ir.FloatType(),
    types.float64: ir.DoubleType(),
    types.boolean: ir.IntType(1),
    types.int16: ir.IntType(16),
    types.int32: _I32,
    types.int64: ir.IntType(64),
}


class _VectorType(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"{dtype}x{count}")

    def llvm(self) -> ir.VectorType:
        return ir.VectorType(_ELEMENTS[self.dtype], self.count)

    def suffix(self) -> str:
        return f"v{self.count}{'f' if isinstance(self.dtype, types.Float) else 'i'}{self.dtype.bitwidth}"


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _VectorType) -> None:
        super().__init__(manager, vector, vector.llvm())


class _Emitter:
    """The arguments of one instruction, and the ways in which instructions use them."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.builder, self.types, self.values = context, builder, signature.args, values
        self.result = signature.return_type

    def vector(self, position: int, kind: _VectorType) -> Any:
        if isinstance(self.types[position], _VectorType):
            return self.values[position]
        return self.splat(self.scalar(position, kind.dtype), kind.count)

    def scalar(self, position: int, dtype: Any) -> Any:
        return self.context.cast(self.builder, self.values[position], self.types[position], dtype)

    def splat(self, scalar: Any, count: int) -> Any:
        single = self.builder.insert_element(ir.VectorType(scalar.type, 1)(ir.Undefined), scalar, _I32(0))
        return self.shuffle(single, single, [0] * count)

    def shuffle(self, a: Any, b: Any, order: Any) -> Any:
        return self.builder.shuffle_vector(a, b, ir.VectorType(_I32, len(order))([_I32(i) for i in order]))

    def address(self, position: int, offset: Any, kind: Any) -> Any:
        data = self.context.make_array(self.types[position])(
            self.context, self.builder, self.values[position]
        ).data
        return self.builder.bitcast(self.builder.gep(data, [offset]), kind.as_pointer())

    def operand(self, kind: Any) -> Any:
        """The address that the first two arguments, an array and an offset, give."""
        return self.address(0, self.scalar(1, types.intp), kind)

    def first(self, position: int, count: int) -> Any:
        n, most = self.scalar(position, types.intp), self.context.get_constant(types.intp, count)
        n = self.builder.trunc(self.builder.select(self.builder.icmp_signed("<", n, most), n, most), _I32)
        lanes = ir.VectorType(_I32, count)([_I32(i) for i in range(count)])
        return self.builder.icmp_signed("<", lanes, self.splat(n, count))

    def call(self, name: str, result: Any, *args: Any) -> Any:
        kind = ir.FunctionType(result, [arg.type for arg in args])
        return self.builder.call(
            cgutils.get_or_insert_function(self.builder.module, kind, f"llvm.{name}"), args
        )

    def compare(self, symbol: str, kind: _VectorType, a: Any, b: Any) -> Any:
        floats = isinstance(kind.dtype, types.Float)
        return (self.builder.fcmp_ordered if floats else self.builder.icmp_signed)(symbol, a, b)

    def fold(self, combine: Callable[[Any, Any], Any]) -> Any:
        value = self.values[0]
        while (half := value.type.count // 2) > 0:
            value = combine(
                self.shuffle(value, value, range(half)), self.shuffle(value, value, range(half, 2 * half))
            )
        return self.builder.extract_element(value, _I32(0))


def _instruction(result: Callable[..., Any]) -> Callable[[Callable[[_Emitter], Any]], Any]:
    """Define an instruction from its result type, a function of the argument types, and its code."""

    def define(emit: Callable[[_Emitter], Any]) -> Any:
        def typer(_: Any, *args: Any) -> Any:
            kind = result(*args)
            if kind is None:
                return None
            return kind(types.StarArgTuple.from_types(args)), lambda c, b, s, v: emit(
                _Emitter(c, b, kind(*args), cgutils.unpack_tuple(b, v[0]))
            )

        typer.__name__, typer.__doc__ = emit.__name__, emit.__doc__
        return intrinsic(prefer_literal=True)(typer)

    return define


def _sized(dtype: Any, count: Any) -> _VectorType | None:
    """A count is a constant, or a tuple of that length: Python callers can vary only the latter."""
    n = getattr(count, "literal_value", None) or getattr(count, "count", None)
    return _VectorType(dtype, n) if isinstance(n, int) else None


def _alike(*args: Any) -> _VectorType | None:
    return next((a for a in args if isinstance(a, _VectorType) and a.dtype != types.boolean), None)


def _mask(*args: Any) -> _VectorType | None:
    kind = _alike(*args)
    return kind and _VectorType(types.boolean, kind.count)


@_instruction(lambda array, offset, count: _sized(array.dtype, count))
def load(e: _Emitter) -> Any:
    """load(array, offset, count)"""
    return e.builder.load(e.operand(e.result.llvm()), align=1)


@_instruction(lambda array, offset, n, count: _sized(array.dtype, count))
def load_first(e: _Emitter) -> Any:
    """load_first(array, offset, n, count): zeros, and no access, from lane n on."""
    kind, mask = e.result.llvm(), e.first(2, e.result.count)
    return e.call(f"masked.load.{e.result.suffix()}.p0", kind, e.operand(kind), _I32(1), mask, kind(None))


@_instruction(lambda array, offset, count: _sized(array.dtype, count))
def broadcast(e: _Emitter) -> Any:
    """broadcast(array, offset, count): one element in every lane."""
    return e.splat(e.builder.load(e.operand(_ELEMENTS[e.result.dtype])), e.result.count)


@_instruction(lambda array, offset, vector: types.void if array.dtype == vector.dtype else None)
def store(e: _Emitter) -> Any:
    """store(array, offset, vector)"""
    e.builder.store(e.values[2], e.operand(e.values[2].type), align=1)


@_instruction(lambda array, offset, n, vector: types.void if array.dtype == vector.dtype else None)
def store_first(e: _Emitter) -> Any:
    """store_first(array, offset, n, vector): only the first n lanes."""
    value, kind = e.values[3], e.types[3]
    name = f"masked.store.{kind.suffix()}.p0"
    e.call(name, ir.VoidType(), value, e.operand(value.type), _I32(1), e.first(2, kind.count))


@_instruction(lambda array, offsets: _VectorType(array.dtype, offsets.count))
def look_up(e: _Emitter) -> Any:
    """look_up(array, offsets): by scalar loads, which beat the gather instructions of many processors."""
    result = e.result.llvm()(ir.Undefined)
    for lane in map(_I32, range(e.result.count)):
        offset = e.builder.zext(e.builder.extract_element(e.values[1], lane), ir.IntType(64))
        result = e.builder.insert_element(
            result, e.builder.load(e.address(0, offset, result.type.element)), lane
        )
    return result


@_instruction(lambda array, offset: array.dtype)
def item(e: _Emitter) -> Any:
    """item(array, offset): indexing without Numba's test for a negative index."""
    return e.builder.load(e.operand(_ELEMENTS[e.result]))


@_instruction(lambda array, offset, scalar: types.void)
def put(e: _Emitter) -> Any:
    """put(array, offset, scalar)"""
    e.builder.store(e.scalar(2, e.types[0].dtype), e.operand(_ELEMENTS[e.types[0].dtype]))


@_instruction(lambda array, offset: types.void)
def prefetch(e: _Emitter) -> Any:
    """prefetch(array, offset): start loading a cache line, which need not exist."""
    e.call("prefetch.p0", ir.VoidType(), e.operand(ir.IntType(8)), _I32(0), _I32(3), _I32(1))


@_instruction(lambda scalar, count: _sized(types.unliteral(scalar), count))
def splat(e: _Emitter) -> Any:
    """splat(scalar, count)"""
    return e.vector(0, e.result)


@_instruction(lambda vector, scalar: vector)
def full_like(e: _Emitter) -> Any:
    """full_like(vector, scalar)"""
    return e.vector(1, e.result)


@_instruction(_alike)
def multiply_add(e: _Emitter) -> Any:
    """multiply_add(a, b, c): a * b + c, fused where the processor can."""
    return e.call(f"fmuladd.{e.result.suffix()}", e.result.llvm(), *(e.vector(i, e.result) for i in range(3)))


@_instruction(_alike)
def where(e: _Emitter) -> Any:
    """where(mask, a, b)"""
    return e.builder.select(e.values[0], e.vector(1, e.result), e.vector(2, e.result))


@_instruction(_alike)
def minimum(e: _Emitter) -> Any:
    """minimum(a, b): b if either is NaN."""
    a, b = e.vector(0, e.result), e.vector(1, e.result)
    return e.builder.select(e.compare("<", e.result, a, b), a, b)


@_instruction(_alike)
def maximum(e: _Emitter) -> Any:
    """maximum(a, b): b if either is NaN."""
    a, b = e.vector(0, e.result), e.vector(1, e.result)
    return e.builder.select(e.compare(">", e.result, a, b), a, b)


def _unary(name: str) -> Any:
    return _instruction(_alike)(lambda e: e.call(f"{name}.{e.result.suffix()}", e.result.llvm(), e.values[0]))


sqrt, absolute, rint = _unary("sqrt"), _unary("fabs"), _unary("rint")


@_instruction(lambda vector, like: _VectorType(like.dtype, vector.count))
def convert(e: _Emitter) -> Any:
    """convert(vector, like): the values in the dtype that ``like`` is or has."""
    source, target = e.types[0].dtype, e.result.dtype
    if source == target:
        return e.values[0]
    from_float, to_float = isinstance(source, types.Float), isinstance(target, types.Float)
    if from_float != to_float:
        cast = "sitofp" if to_float else "fptosi"
    elif target.bitwidth > source.bitwidth:
        cast = "fpext" if to_float else "sext"
    else:
        cast = "fptrunc" if to_float else "trunc"
    return getattr(e.builder, cast)(e.values[0], e.result.llvm())


@_instruction(lambda v, like: _VectorType(like.dtype, v.count * v.dtype.bitwidth // like.dtype.bitwidth))
def reinterpret(e: _Emitter) -> Any:
    """reinterpret(vector, like): the same bits in another dtype."""
    return e.builder.bitcast(e.values[0], e.result.llvm())


@_instruction(lambda mask: types.int64)
def bits(e: _Emitter) -> Any:
    """bits(mask): an integer with bit i set where lane i is."""
    packed = e.builder.bitcast(e.values[0], ir.IntType(e.types[0].count))
    return e.builder.zext(packed, ir.IntType(64))


@_instruction(lambda integer, count: _sized(types.boolean, count))
def mask_of(e: _Emitter) -> Any:
    """mask_of(integer, count): the inverse of ``bits``."""
    packed = e.builder.trunc(e.scalar(0, types.int64), ir.IntType(e.result.count))
    return e.builder.bitcast(packed, e.result.llvm())


@_instruction(lambda integer: types.int64)
def count_bits(e: _Emitter) -> Any:
    """count_bits(integer)"""
    return e.builder.ctpop(e.scalar(0, types.int64))


@_instruction(lambda array, offset: array.dtype)
def shared_item(e: _Emitter) -> Any:
    """shared_item(array, offset): an element that other threads may be writing."""
    return e.builder.load_atomic(e.operand(_ELEMENTS[e.result]), "acquire", e.result.bitwidth // 8)


@_instruction(lambda array, offset, scalar: types.void)
def put_shared(e: _Emitter) -> Any:
    """put_shared(array, offset, scalar)"""
    dtype = e.types[0].dtype
    e.builder.store_atomic(e.scalar(2, dtype), e.operand(_ELEMENTS[dtype]), "release", dtype.bitwidth // 8)


@_instruction(lambda array, offset, old, new: types.boolean)
def swap_if(e: _Emitter) -> Any:
    """swap_if(array, offset, old, new): atomically; whether the element was ``old``."""
    dtype = e.types[0].dtype
    swapped = e.builder.cmpxchg(
        e.operand(_ELEMENTS[dtype]), e.scalar(2, dtype), e.scalar(3, dtype), "acq_rel", "acquire"
    )
    return e.builder.extract_value(swapped, 1)


@_instruction(lambda integer: types.int64)
def lowest_bit(e: _Emitter) -> Any:
    """lowest_bit(integer): the position of the lowest bit that is set."""
    return e.builder.cttz(e.scalar(0, types.int64), ir.IntType(1)(1))


@_instruction(lambda n: types.int64)
def first_bits(e: _Emitter) -> Any:
    """first_bits(n): an integer with the lowest n bits set, for n from 1 to 64."""
    n = e.scalar(0, types.int64)
    return e.builder.lshr(n.type(-1), e.builder.sub(n.type(64), n))


@_instruction(lambda vector: vector.dtype)
def total(e: _Emitter) -> Any:
    """total(vector): the sum of the lanes, by halves."""
    return e.fold(e.builder.fadd if isinstance(e.result, types.Float) else e.builder.add)


@_instruction(lambda vector: vector.dtype)
def largest(e: _Emitter) -> Any:
    """largest(vector)"""
    return e.fold(lambda a, b: e.builder.select(e.compare(">", e.types[0], a, b), a, b))


@_instruction(lambda sums, a, b: sums)
def add_product(e: _Emitter) -> Any:
    """add_product(sums, a, b): sums + a * b."""
    return e.call(f"fmuladd.{e.result.suffix()}", e.result.llvm(), *e.values[1:], e.values[0])


@_instruction(lambda sums, a, b: sums)
def add_sq_difference(e: _Emitter) -> Any:
    """add_sq_difference(sums, a, b): sums + (a - b) ** 2."""
    difference = e.builder.fsub(*e.values[1:])
    return e.call(f"fmuladd.{e.result.suffix()}", e.result.llvm(), difference, difference, e.values[0])


@_instruction(lambda sums, a, b: sums)
def add_pair_products(e: _Emitter) -> Any:
    """add_pair_products(sums, a, b): to int32 sums, add the dot product of each word's two int16 halves.

    x86 does this in one instruction (vpdpwssd) or two (pmaddwd), at twice the rate of float32.
    """
    n = 2 * e.result.count
    a, b = (
        e.builder.sext(e.builder.bitcast(v, ir.VectorType(ir.IntType(16), n)), ir.VectorType(_I32, n))
        for v in e.values[1:]
    )
    products = e.builder.mul(a, b)
    pairs = e.builder.add(*(e.shuffle(products, products, range(half, n, 2)) for half in (0, 1)))
    return e.builder.add(e.values[0], pairs)


@_instruction(lambda source, starts, first, shift, target, offset, pitch: types.void)
def transpose(e: _Emitter) -> Any:
    """transpose(source, starts, first, shift, target, offset, pitch): a square, one register on a side.

    Row i is read at ``starts[first + i] + shift``; column j is written at ``offset + j * pitch``.
    """
    builder, dtype = e.builder, e.types[0].dtype
    side = REGISTER * 32 // dtype.bitwidth
    kind = ir.VectorType(_ELEMENTS[dtype], side)
    first, shift, offset, pitch = (e.scalar(i, types.intp) for i in (2, 3, 5, 6))
    starts = [builder.load(e.address(1, builder.add(first, first.type(i)), first.type)) for i in range(side)]
    rows = [builder.load(e.address(0, builder.add(start, shift), kind), align=1) for start in starts]
    for step in (1 << stage for stage in range(side.bit_length() - 1)):
        low = [lane - step + side if lane & step else lane for lane in range(side)]
        for i in (i for i in range(side) if not i & step):
            a, b = rows[i], rows[i + step]
            rows[i], rows[i + step] = e.shuffle(a, b, low), e.shuffle(a, b, [lane + step for lane in low])
    for j, column in enumerate(rows):
        builder.store(
            column, e.address(4, builder.add(offset, builder.mul(pitch, pitch.type(j))), kind), align=1
        )


def _operator(
    function: Any, result: Callable[..., Any], emit: Callable[[_Emitter, Any, Any, Any], Any]
) -> None:
    type_callable(function)(lambda _: lambda a, b: result(a, b))

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        e, kind = _Emitter(context, builder, signature, values), _alike(*signature.args)
        assert kind is not None
        return emit(e, kind, e.vector(0, kind), e.vector(1, kind))

    for operands in [(_VectorType, _VectorType), (_VectorType, types.Number), (types.Number, _VectorType)]:
        lower_builtin(function, *operands)(lower)


def _arithmetic(name: str, on_floats: str, on_integers: str) -> None:
    def emit(e: _Emitter, kind: _VectorType, a: Any, b: Any) -> Any:
        return getattr(e.builder, on_floats if isinstance(kind.dtype, types.Float) else on_integers)(a, b)

    _operator(getattr(operator, name), _alike, emit)


def _comparison(name: str, symbol: str) -> None:
    _operator(getattr(operator, name), _mask, lambda e, kind, a, b: e.compare(symbol, kind, a, b))


for _name in ("add", "sub", "mul"):
    _arithmetic(_name, f"f{_name}", _name)
_arithmetic("truediv", "fdiv", "")
_arithmetic("lshift", "", "shl")
_arithmetic("rshift", "", "ashr")
for _name, _symbol in [("lt", "<"), ("le", "<="), ("gt", ">"), ("ge", ">="), ("eq", "==")]:
    _comparison(_name, _symbol)
