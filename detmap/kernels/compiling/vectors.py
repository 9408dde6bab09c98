"""The vector instructions behind `machine`, in a form that LLVM can give to any CPU."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils

from detmap.kernels.compiling.machine import BLOCK, DOUBLES

BYTE, WORD = ir.IntType(8), ir.IntType(64)
_BYTES = ir.VectorType(BYTE, BLOCK)


def _lanes(bits: int, count: int) -> Any:
    return ir.VectorType(ir.IntType(bits), count)


def _repeated(builder: Any, value: Any, count: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, count)(None), value, WORD(0))
    return builder.shuffle_vector(first, first, _lanes(32, count)(None))


def _as_bits(builder: Any, answers: Any) -> Any:
    return builder.zext(builder.bitcast(answers, ir.IntType(answers.type.count)), WORD)


def bytes_between(builder: Any, load: Any, at: Any, low: Any, high: Any) -> Any:
    lows = _repeated(builder, builder.trunc(low, BYTE), BLOCK)
    widths = _repeated(builder, builder.trunc(builder.sub(high, low), BYTE), BLOCK)
    return _as_bits(builder, builder.icmp_unsigned("<=", builder.sub(load(at, _BYTES, BLOCK), lows), widths))


def equal_bytes(builder: Any, load: Any, at: Any, other: Any) -> Any:
    return _as_bits(builder, builder.icmp_unsigned("==", load(at, _BYTES, BLOCK), load(other, _BYTES, BLOCK)))


def doubles_at_most(builder: Any, load: Any, at: Any, limit: Any) -> Any:
    limits = _repeated(builder, limit, DOUBLES)
    return _as_bits(builder, builder.fcmp_ordered("<=", load(at, limits.type, DOUBLES), limits))


def _first_bytes(builder: Any, count: Any, byte: int) -> Any:
    """`count` of this byte and then zeros, from a window on a table."""
    content = cgutils.make_bytearray(bytes([byte] * 2 * BLOCK + [0] * BLOCK))
    table = cgutils.global_constant(builder, builder.module.get_unique_name("window"), content)
    start = builder.gep(table, [WORD(0), builder.sub(WORD(2 * BLOCK), count)])
    return builder.load(builder.bitcast(start, _BYTES.as_pointer()), align=1)


def _joined_pairs(builder: Any, numbers: Any, base: int) -> Any:
    """Each number times `base`, plus the next. Eight of 16 bits give four of 32."""
    wide = _lanes(32, 8)
    products = builder.mul(builder.sext(numbers, wide), wide([base, 1] * 4))
    halves = (builder.shuffle_vector(products, products, _lanes(32, 4)(list(range(odd, 8, 2)))) for odd in (0, 1))
    return builder.add(*halves)


def leading_digits(builder: Any, load: Any, at: Any, point: Any, count: Any) -> Any:
    before, after = load(at, _BYTES, BLOCK), load(builder.add(at, WORD(1)), _BYTES, BLOCK)
    whole = builder.and_(builder.xor(before, after), _first_bytes(builder, point, 0xFF))
    digits = builder.and_(builder.xor(after, whole), _first_bytes(builder, count, 0x0F))
    shorts = _lanes(16, 8)
    twos = builder.lshr(builder.mul(builder.bitcast(digits, shorts), shorts([(10 << 8) + 1] * 8)), shorts([8] * 8))
    fours = _joined_pairs(builder, twos, 100)
    twice = builder.shuffle_vector(fours, fours, _lanes(32, 8)([0, 1, 2, 3] * 2))
    eights = _joined_pairs(builder, builder.trunc(twice, shorts), 10_000)
    high, low = (builder.zext(builder.extract_element(eights, WORD(lane)), WORD) for lane in (0, 1))
    return builder.add(builder.mul(high, WORD(10**8)), low)
