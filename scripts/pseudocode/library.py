"""The functions and constants that the pseudocode uses and does not define. They follow the guides' prose."""

import math
import re
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from .numbers import F16, F32, F64, FORMATS, Float, Int, Number, integer, rounded, scaled, truth

CONSTANTS: dict[str, Number] = {
    "INF": rounded(math.inf, F64),
    "NAN": rounded(math.nan, F64),
    "PI": rounded(math.pi, F64),
    "MAX_FLOAT_F32": Float(F32.greatest, F32),
    **{f"OVERFLOW_F{it.width}": rounded(math.inf, it) for it in (F32, F64)},
    **{f"UNDERFLOW_F{it.width}": rounded(0.0, it) for it in (F32, F64)},
    **{name: integer(n) for n, name in enumerate(["ROUND_NEAREST_EVEN", "BYTE1", "BYTE2", "BYTE3", "ROUND_TOWARD_ZERO", "WORD1"])},
}
TABLES: dict[str, list[Number]] = {"CVT_OFF_TABLE": [rounded(integer(n, 4).value / 16, F32) for n in range(16)]}


def real(function: Callable[[float], float]) -> Callable[[Float], Float]:
    def apply(x: Float) -> Float:
        try:
            return rounded(function(x.value), x.format)
        except ValueError:
            return rounded(math.nan, x.format)
        except OverflowError:
            return rounded(math.inf, x.format)

    return apply


def whole(function: Callable[[float], int]) -> Callable[[Float], Float]:
    return real(lambda x: math.copysign(function(x), x) if math.isfinite(x) else x)


def fma(a: Float, b: Float, c: Float) -> Float:
    x, y, z = a.value, b.value, c.value
    if not (math.isfinite(x) and math.isfinite(y)) or x == 0 or y == 0:
        return rounded(x * y + z, c.format)
    return rounded(Fraction(x) * Fraction(y) + Fraction(z) if math.isfinite(z) else z, c.format)


def is_quiet(x: Float) -> bool:
    return bool(x.bits & x.format.quiet)


def saturated(x: float, name: str) -> Int:
    width, is_signed = int(name[1:]), name[0] == "i"
    least, most = (-(1 << width - 1), (1 << width - 1) - 1) if is_signed else (0, (1 << width) - 1)
    return Int(0 if math.isnan(x) else int(max(least, min(x, most))), width, is_signed)


def normalized(x: Float, least: float, most: int) -> Int:
    return integer(0 if math.isnan(x.value) else round(max(least, min(x.value, 1)) * most), 16, least < 0)


FUNCTIONS: dict[str, Callable[..., Number]] = {
    "abs": lambda x: Float(x.bits & x.format.sign - 1, x.format) if isinstance(x, Float) else integer(abs(x.value), x.width),
    "sign": lambda x: truth(x.bits & x.format.sign),
    "exponent": lambda x: integer((x.bits & x.format.sign - 1) >> x.format.fraction),
    "mantissa": real(lambda x: math.frexp(x)[0]),
    "float32": lambda sign, exponent, fraction: Float(sign.value << 31 | exponent.value << 23 | fraction.value, F32),
    "isNAN": lambda x: truth(math.isnan(x.value)),
    "isQuietNAN": lambda x: truth(math.isnan(x.value) and is_quiet(x)),
    "isSignalNAN": lambda x: truth(math.isnan(x.value) and not is_quiet(x)),
    "cvtToQuietNAN": lambda x: Float(x.bits | x.format.quiet, x.format),
    "isEven": lambda x: truth(x.value % 2 == 0),
    "floor": whole(math.floor),
    "trunc": whole(math.trunc),
    "fract": real(lambda x: x % 1),
    "sqrt": real(math.sqrt),
    "log2": real(lambda x: math.log2(x) if x else -math.inf),
    "sin": real(math.sin),
    "cos": real(math.cos),
    "pow": lambda base, x: real(lambda it: math.pow(base.value, it))(x),
    "fma": fma,
    "ldexp": lambda x, exponent: scaled(x, exponent.value),
    "signext": lambda x: integer(x.value, 64),
    "signext_from_bit": lambda x, width: integer(integer(x.value, width.value).value if width.value else 0, x.width),
    "s_ff1_i32_b64": lambda x: integer((x.bits & -x.bits).bit_length() - 1),
    "v_cvt_i16_f32": lambda x: saturated(x.value, "i16"),
    "v_cvt_u16_f32": lambda x: saturated(x.value, "u16"),
    **{f"f{width}_to_snorm": lambda x: normalized(x, -1, 32767) for width in (16, 32)},
    **{f"f{width}_to_unorm": lambda x: normalized(x, 0, 65535) for width in (16, 32)},
}


def conversion(name: str) -> Callable[..., Number] | None:
    """By a name such as `f32_to_i32` or `f16_to_fp8_sr_scale`. It takes the rounding mode before its arguments."""
    match = re.fullmatch(r"[a-z]+\d+_to_([a-z]+\d+)(_sr)?(_scale)?", name.lower())
    if not match:
        return None
    result, is_stochastic, is_scaled = match.groups()

    def convert(mode: Int, source: Any, *others: Int) -> Number:
        if result not in FORMATS:
            return saturated(source.value, result)
        to, x, noise = FORMATS[result], float(source.value), None
        if is_scaled:
            exponent = (others[-1].value - 127) * (-1 if to.width <= 8 else 1)
            x = math.copysign(math.nan, x) if others[-1].value == 255 else math.ldexp(x, exponent)
        if math.isnan(x) and isinstance(source, Float):
            x = math.copysign(x, -1 if source.bits & source.format.sign else 1)
        if is_stochastic:
            dropped = source.format.fraction - to.fraction
            noise = Fraction(others[0].bits >> 32 - dropped, 1 << dropped)
        if mode == CONSTANTS["ROUND_TOWARD_ZERO"] and math.isfinite(x):
            x, noise = max(-F16.decode(F16.greatest), min(x, F16.decode(F16.greatest))), Fraction(0)
        return Float(to.encode(x, noise), to)

    return convert
