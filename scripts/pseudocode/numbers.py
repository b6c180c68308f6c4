"""The values of AMD's pseudocode: integers of a width, and floats of a format. It shares nothing with the model."""

import math
import struct
from fractions import Fraction
from typing import NamedTuple


class Format(NamedTuple):
    width: int
    fraction: int
    # The bits of the greatest number. An infinity follows them if the format has one, and then NaNs.
    greatest: int
    has_infinity: bool = True
    # The letter for `struct`.
    letter: str = ""

    @property
    def sign(self) -> int:
        return 1 << self.width - 1

    @property
    def bias(self) -> int:
        return (1 << self.width - self.fraction - 2) - 1

    @property
    def quiet(self) -> int:
        return 1 << self.fraction - 1

    @property
    def any_nan(self) -> int:
        """What arithmetic gives. The pseudocode does not say which NaN that is, so this one matches all."""
        if self.width <= 8:
            return 0xFE if self.has_infinity else 0xFF
        return self.greatest + 1 | self.quiet | 0x1B5A_5A5A_5A5B >> max(45 - self.fraction, 0) & self.quiet - 1 | 1

    def decode(self, bits: int) -> float:
        if self.letter:
            return float(struct.unpack("<" + self.letter, bits.to_bytes(self.width // 8, "little"))[0])
        size, sign = bits & self.sign - 1, -1.0 if bits & self.sign else 1.0
        if size > self.greatest:
            return sign * math.inf if self.has_infinity and size == self.greatest + 1 else math.nan
        field, fraction = divmod(size, 1 << self.fraction)
        return sign * math.ldexp(fraction + (min(field, 1) << self.fraction), max(field, 1) - self.bias - self.fraction)

    def encode(self, x: float | Fraction, noise: Fraction | None = None) -> int:
        """Rounds to nearest even. With `noise`, adds so much of a unit in the last place and truncates."""
        is_float = isinstance(x, float)
        sign = self.sign if (math.copysign(1, x) if is_float else x) < 0 else 0
        beyond = sign | min(self.greatest + 1, self.sign - 1)
        if is_float and not math.isfinite(x):
            return self.any_nan if math.isnan(x) and self.width >= 8 else beyond
        if is_float and self.letter and noise is None:
            try:
                return int.from_bytes(struct.pack("<" + self.letter, x), "little")
            except OverflowError:
                return beyond
        size = abs(Fraction(x))
        exponent = size.numerator.bit_length() - size.denominator.bit_length()
        field = max(exponent - (size < Fraction(2) ** exponent) + self.bias, 1) if size else 1
        units = size / Fraction(2) ** (field - self.bias - self.fraction)
        bits = (field - 1 << self.fraction) + (round(units) if noise is None else math.floor(units + noise))
        return sign | bits if bits <= self.greatest else beyond


F16, F32, F64 = Format(16, 10, 0x7BFF, True, "e"), Format(32, 23, 0x7F7F_FFFF, True, "f"), Format(64, 52, (0x7FF << 52) - 1, True, "d")
BF16 = Format(16, 7, 0x7F7F)
FORMATS = {"f16": F16, "f32": F32, "f64": F64, "bf16": BF16, "fp8": Format(8, 3, 0x7E, False), "bf8": Format(8, 2, 0x7B)}
FORMATS |= {"fp6": Format(6, 3, 31, False), "bf6": Format(6, 2, 31, False), "fp4": Format(4, 1, 7, False)}


class Int(NamedTuple):
    value: int
    width: int
    signed: bool = False

    @property
    def bits(self) -> int:
        return self.value & (1 << self.width) - 1


class Float(NamedTuple):
    bits: int
    format: Format

    @property
    def value(self) -> float:
        return self.format.decode(self.bits)

    @property
    def width(self) -> int:
        return self.format.width

    def converted(self, to: Format) -> "Float":
        """A NaN keeps its payload, and whether it signals."""
        own = self.format
        if own == to:
            return self
        if not math.isnan(self.value) or own.width <= 8 or self.bits & own.sign - 1 == own.any_nan:
            return rounded(self.value, to)
        payload = self.bits % (1 << own.fraction) << to.fraction >> own.fraction
        return Float((to.sign if self.bits & own.sign else 0) | to.greatest + 1 | payload, to)


class Power(NamedTuple):
    """Two to a power. It scales a float exactly, even where no format holds it."""

    exponent: int


Number = Int | Float
Value = Int | Float | Power


def integer(value: int, width: int = 32, signed: bool = True) -> Int:
    value &= (1 << width) - 1
    return Int(value - (1 << width) if signed and value >> width - 1 else value, width, signed)


def truth(holds: object) -> Int:
    return Int(int(bool(holds)), 1)


def rounded(x: float | Fraction, to: Format) -> Float:
    return Float(to.encode(x), to)


def scaled(x: Float, exponent: int) -> Float:
    is_fixed = not math.isfinite(x.value) or x.value == 0
    return rounded(x.value if is_fixed else Fraction(x.value) * Fraction(2) ** max(-4000, min(exponent, 4000)), x.format)


def quotient(a: float, b: float) -> float:
    return a / b if b else a * math.copysign(math.inf, b)


def viewed(x: Number, name: str) -> Number:
    """`x.u32`, `x.f16` and the like. A float that is viewed as another is converted."""
    if name in FORMATS:
        to = FORMATS[name]
        return x.converted(to) if isinstance(x, Float) else Float(x.value & (1 << to.width) - 1, to)
    return integer(x.bits if isinstance(x, Float) else x.value, int(name[1:] or 32), name[0] == "i")
