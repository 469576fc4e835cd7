"""The inner loops of matrix products, and the few other instructions that need AVX-512.

A tile is `ROWS` rows by `COLUMNS` columns of a product, and is summed in registers. Both factors are arrays of 32-bit
words, each of four bytes or two bfloat16. The right one is in panels of `COLUMNS` columns, which hold one word of each
column, then the next word of each, and so on. As in `lanes`, nothing checks bounds.
"""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from searchannot.indexing.lanes import FLOATS, INTS, LANES, Code, call, fetch, lanes_function, shuffle

ROWS, COLUMNS = 8, 2 * LANES
#: `multiply_bytes` takes three runs of `LANES` bytes at a step, and meanwhile fetches this share of as many weights.
STEP, FETCHED = 3 * LANES, 1 / 4
_WORD, _INDEX = ir.IntType(32), ir.IntType(64)
_WORDS, _FLOATS = ir.VectorType(_WORD, LANES), ir.VectorType(ir.FloatType(), LANES)
_BYTES, _HALVES = ir.VectorType(ir.IntType(8), 4 * LANES), ir.VectorType(ir.IntType(16), 2 * LANES)


class _Tile:
    """Writes the code of a tile, whose arguments begin with three pairs of an array and a position in it."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any, sums: Any, instruction: str) -> None:
        self._builder, self._instruction = builder, instruction
        self.left, self.right, self._out = (
            builder.gep(context.make_array(signature.args[n])(context, builder, arguments[n]).data, [arguments[n + 1]])
            for n in (0, 2, 4)
        )
        variable: Any = cgutils.alloca_once_value
        self._sums = [[variable(builder, sums(None)) for _ in range(COLUMNS // LANES)] for _ in range(ROWS)]

    def moved(self, words: Any, distance: Any, times: int = 1) -> Any:
        distance = _INDEX(distance) if isinstance(distance, int) else distance
        return self._builder.gep(words, [self._builder.mul(distance, _INDEX(times))])

    def of_row(self, words: Any, at: int) -> list[Any]:
        """Return one word, once for each column."""
        first = self._builder.insert_element(_WORDS(None), self._builder.load(self.moved(words, at)), _WORD(0))
        return [shuffle(self._builder, first, first, [0] * LANES)] * (COLUMNS // LANES)

    def of_columns(self, words: Any, at: int) -> list[Any]:
        """Return a word of each column."""
        starts = range(at * COLUMNS, (at + 1) * COLUMNS, LANES)
        return [self._builder.load(self._lanes(words, start, _WORDS), align=4) for start in starts]

    def add(self, row: int, left: Sequence[Any], right: Sequence[Any]) -> None:
        for sums, *factors in zip(self._sums[row], left, right, strict=True):
            before = self._builder.load(sums)
            self._builder.store(call(self._builder, self._instruction, before.type, before, *factors), sums)

    def store(self, row_length: Any) -> None:
        for row, own in enumerate(self._sums):
            out = self.moved(self._out, row_length, row)
            for start, sums in zip(range(0, COLUMNS, LANES), map(self._builder.load, own), strict=True):
                self._builder.store(sums, self._lanes(out, start, sums.type), align=4)

    def _lanes(self, words: Any, at: int, kind: Any) -> Any:
        return self._builder.bitcast(self.moved(words, at), kind.as_pointer())


@lanes_function
def multiply_halves(
    _: Any, left: Any, left_at: Any, right: Any, right_at: Any, out: Any, out_at: Any, depth: Any
) -> tuple[Any, Code]:
    """Store a tile of the product of `depth` words of bfloat16. `left` and `out` are matrices."""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        tile = _Tile(context, builder, signature, arguments, _FLOATS, "llvm.x86.avx512bf16.dpbf16ps.512")
        left_length, out_length = (
            builder.extract_value(context.make_array(signature.args[n])(context, builder, arguments[n]).shape, 1)
            for n in (0, 4)
        )
        with cgutils.for_range(builder, arguments[6]) as loop:
            columns = tile.of_columns(tile.moved(tile.right, loop.index, COLUMNS), 0)
            for row in range(ROWS):
                tile.add(row, tile.of_row(tile.moved(tile.moved(tile.left, loop.index), left_length, row), 0), columns)
        tile.store(out_length)

    return types.none(left, types.intp, right, types.intp, out, types.intp, types.intp), code


@lanes_function
def multiply_bytes(
    _: Any, left: Any, left_at: Any, right: Any, right_at: Any, out: Any, out_at: Any, steps: Any, ahead: Any
) -> tuple[Any, Code]:
    """Store a tile of Σ (l₀ + r₁)(l₁ + r₀) + l₂r₂, where the indices name the three runs of a step.

    Each term's first factor is an unsigned byte, and its second a signed one. `left` holds a step of each row in turn.
    The weights to fetch begin `ahead` words past `right_at`.
    """
    words, run = STEP // 4, LANES // 4

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def plus(left: Sequence[Any], right: Sequence[Any]) -> list[Any]:
            pairs = ([builder.bitcast(own, _BYTES) for own in pair] for pair in zip(left, right, strict=True))
            return [builder.bitcast(builder.add(*pair), _WORDS) for pair in pairs]

        tile = _Tile(context, builder, signature, arguments, _WORDS, "llvm.x86.avx512.vpdpbusd.512")
        with cgutils.for_range(builder, arguments[6]) as loop:
            rows = tile.moved(tile.left, loop.index, words * ROWS)
            columns = tile.moved(tile.right, loop.index, words * COLUMNS)
            for word in range(run):
                r0, r1, r2 = (tile.of_columns(columns, at) for at in range(word, words, run))
                for row in range(ROWS):
                    l0, l1, l2 = (tile.of_row(rows, row * words + at) for at in range(word, words, run))
                    tile.add(row, l2, r2)
                    tile.add(row, plus(l0, r1), plus(l1, r0))
            fetched = round(words * COLUMNS * FETCHED)
            for at in range(0, fetched, LANES):
                fetch(builder, tile.moved(tile.moved(tile.moved(tile.right, arguments[7]), loop.index, fetched), at))
        tile.store(_INDEX(COLUMNS))

    return types.none(left, types.intp, right, types.intp, out, types.intp, types.intp, types.intp), code


def _to_halves(order: list[int]) -> tuple[Any, Code]:
    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        rounded = (builder.add(builder.bitcast(floats, _WORDS), _WORDS([0x8000] * LANES)) for floats in arguments)
        first, second = (builder.bitcast(words, _HALVES) for words in rounded)
        return builder.bitcast(shuffle(builder, first, second, [2 * lane + 1 for lane in order]), _WORDS)

    return INTS(FLOATS, FLOATS), code


@lanes_function
def halves_in_order(_: Any, first: Any, second: Any) -> tuple[Any, Code]:
    """Return words that hold the floats of `first` and then those of `second`, as bfloat16."""
    return _to_halves(list(range(2 * LANES)))


@lanes_function
def halves_in_pairs(_: Any, first: Any, second: Any) -> tuple[Any, Code]:
    """Return words that each hold a float of `first` and one of `second`, as bfloat16."""
    return _to_halves([lane + other for lane in range(LANES) for other in (0, LANES)])


@lanes_function
def power_of_two(_: Any, exponents: Any) -> tuple[Any, Code]:
    """Return 2 to finite powers, to within 2 parts in 10,000."""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        fraction, power = builder.fsub(*arguments, call(builder, "llvm.floor.v16f32", _FLOATS, *arguments)), None
        for coefficient in (_FLOATS([own] * LANES) for own in (0.07802, 0.22607, 0.69583, 0.99993)):
            power = builder.fadd(builder.fmul(power, fraction), coefficient) if power else coefficient
        every_lane, usual_rounding = ir.IntType(16)(-1), _WORD(4)
        scale = "llvm.x86.avx512.mask.scalef.ps.512"
        return call(builder, scale, _FLOATS, power, *arguments, power, every_lane, usual_rounding)

    return FLOATS(FLOATS), code
