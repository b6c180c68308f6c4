"""Where the model departs from the pseudocode. docs/errata.md explains each, under its name."""

import math
import re
from collections.abc import Callable
from typing import NamedTuple

from .numbers import BF16, F16, F32, FORMATS, Float, Format


class Case(NamedTuple):
    """One lane's sources, with the result's old value last, and the two results."""

    opcode: str
    sources: list[int]
    flag: int
    expected: int
    found: int
    literal: int

    @property
    def format(self) -> Format:
        """That of the opcode's last word."""
        return FORMATS[self.opcode.rsplit("_", 1)[1]]

    def floats(self, kind: Format | None = None) -> list[float]:
        kind = kind or self.format
        return [Float(bits % (1 << kind.width), kind).value for bits in self.sources]

    def results(self, kind: Format | None = None) -> list[float]:
        return self._replace(sources=[self.expected, self.found]).floats(kind)

    def is_denormal(self, x: float) -> bool:
        return 0 < abs(x) < self.format.decode(1 << self.format.fraction)

    def exponent(self, n: int) -> int:
        return self.sources[n] % self.format.sign >> self.format.fraction

    def is_within_an_ulp(self) -> bool:
        return abs(self.expected - self.found) <= 1 or (self.expected >> 16 | self.found >> 16) > 0 and abs(self.expected - self.found) == 1 << 16


class Erratum(NamedTuple):
    name: str
    opcodes: str
    applies: Callable[[Case], bool]


def halves(bits: int, kind: Format) -> list[float]:
    return [kind.decode(bits >> at & 0xFFFF) for at in (0, 16)]


def is_close_dot(case: Case) -> bool:
    """The model is within the rounding of the largest term, or a term or a partial sum is out of range."""
    kind, factors = FORMATS[case.opcode.split("_")[-2]], case.format
    terms = [a * b for a, b in zip(halves(case.sources[0], factors), halves(case.sources[1], factors), strict=True)]
    size = sum(map(abs, [*terms, case.floats(kind)[2]]))
    expected, found = case.results(kind)
    return not size < kind.decode(kind.greatest) or abs(expected - found) <= 4 * max(size / 2**kind.fraction, kind.decode(1))


def is_small_dot_close(case: Case) -> bool:
    first, second = (FORMATS[name] for name in case.opcode.split("_")[-2:])
    products = (first.decode(case.sources[0] >> at & 255) * second.decode(case.sources[1] >> at & 255) for at in range(0, 32, 8))
    expected, found = case.results(F32)
    return abs(expected - found) <= 4 * (sum(map(abs, products)) + abs(case.floats(F32)[2])) / 2**F32.fraction


def has_bf16_denormal(case: Case) -> bool:
    values = [*halves(case.sources[0], BF16), *halves(case.sources[1], BF16), case.floats()[2], *case.results()]
    return any(map(case.is_denormal, values))


def is_exact_turn(case: Case) -> bool:
    turns, function = case.floats()[0], math.sin if "sin" in case.opcode else math.cos
    return abs(function(turns % 1 * math.tau) - case.results()[1]) < 2.0**-case.format.fraction


def is_extreme_division(case: Case) -> bool:
    """An exponent is near either end of the range, or the two are far apart."""
    denominator, numerator, top = case.exponent(1), case.exponent(2), 2 * case.format.bias
    is_far = abs(numerator - denominator) >= 3 * (case.format.bias + 1) // 4
    return is_far or denominator >= top - 1 or numerator in (24, top + 1) or 0 in (denominator, numerator)


def rounds_to_even(case: Case) -> bool:
    x = case.floats()[0]
    return case.found == case.format.encode(math.copysign(round(x), x))


def has_two_nans(case: Case) -> bool:
    words = case.sources if "pk" not in case.opcode else [bits >> at for bits in case.sources for at in (0, 16)]
    nans = [sum(map(math.isnan, case._replace(sources=words[n :: 1 + ("pk" in case.opcode)]).floats())) for n in (0, 1)]
    return max(nans) >= 2


def is_in_either_half(case: Case) -> bool:
    """The other half is as it was."""
    old, expected = case.sources[-1], case.expected & 0xFFFF
    pairs = [(case.found >> at & 0xFFFF, (case.found ^ old) >> 16 - at & 0xFFFF) for at in (0, 16)]
    return any(not changed and (half == expected or all(math.isnan(F16.decode(it)) for it in (half, expected))) for half, changed in pairs)


def has_denormal_term(case: Case) -> bool:
    """Among the sources, their products and the result."""
    literal = [F16.decode(case.literal & 0xFFFF)] if case.opcode.endswith("k_f16") else []
    values = [*case.floats(), *literal, case.results()[0]]
    return any(map(case.is_denormal, [*values, values[0] * values[1]]))


ERRATA = [
    Erratum("div-scale", r"v_div_scale_.*", is_extreme_division),
    Erratum("div-fmas", r"v_div_fmas_.*", lambda case: case.flag == 1),
    Erratum("div-fixup", r"v_div_fixup_.*", lambda case: math.isnan(case.floats()[0])),
    Erratum("fract", r"v_fract_.*", lambda case: case.results()[0] == 1),
    Erratum("frexp-exp", r"v_frexp_exp_.*", lambda case: case.exponent(0) == 0),
    Erratum("quieting", r"v_frexp_mant_.*|v_cube(sc|tc)_f32", lambda case: case.found == case.expected | case.format.quiet),
    Erratum("quieting", r"v_pack_b32_f16", lambda case: case.expected | 0x200_0200 == case.found | 0x200_0200 and any(map(math.isnan, case.floats()[:2]))),
    Erratum("first-nan", r"[sv]_(pk_)?(min|max)imum.*", has_two_nans),
    Erratum("cube-denormals", r"v_cube.*", lambda case: any(map(case.is_denormal, case.floats()[:3]))),
    Erratum("dx9-fma", r"v_fmac?_dx9_zero_f32", lambda case: any(x == 0 or case.is_denormal(x) for x in [*case.floats()[:3], *case.results()])),
    Erratum("mullit", r"v_mullit_f32", lambda case: 0 in case.floats()[:2] and case.found == 0),
    Erratum("nan-to-integer", r"v_cvt_(floor|flr|nearest|rpi)_i32_f32", lambda case: math.isnan(case.floats()[0])),
    Erratum("plus-a-half", r"v_cvt_(nearest|rpi)_i32_f32", lambda case: case.found == math.floor(case.floats()[0] + 0.5) % 2**32),
    Erratum("plus-a-half", r"[sv]_rndne_.*", rounds_to_even),
    Erratum("pack-byte", r"v_cvt_pk(accum)?_u8_f32", lambda case: case.floats()[0] % 1 >= 0.5),
    Erratum("stochastic", r"v_cvt_sr_(fp8|bf8)_f32", lambda case: True),
    Erratum("one-rounding", r"v_fma_mix(lo|hi)_f16|v_interp_p2_f16_f32|v_(s_)?rsq_.*", Case.is_within_an_ulp),
    Erratum("dot-sums", r"v_(dual_)?dot2(acc|c)?_(f32|f16|bf16)_.*", is_close_dot),
    Erratum("dot-sums", r"v_dot2_bf16_bf16", has_bf16_denormal),
    Erratum("dot-sums", r"v_dot4_f32_.*", is_small_dot_close),
    Erratum("turns", r"v_(sin|cos)_.*", is_exact_turn),
    Erratum("trig-preop", r"v_trig_preop_f64", lambda case: True),
    Erratum("interp-rtz", r"v_interp_p(10|2)_rtz_f16_f32", lambda case: True),
    Erratum("result-half", r"v_cvt_scalef32_f16_(fp8|bf8)", is_in_either_half),
    Erratum("flushed", r"v_ma(c|d|dak|dmk|d_legacy)_f16", has_denormal_term),
    Erratum("flushed", r"v_(s_)?(rcp|rcp_iflag|rsq|sqrt|exp|log)_f32", lambda case: case.is_denormal(case.floats()[0]) or case.is_denormal(case.results()[0])),
]


def explaining(case: Case) -> str | None:
    return next((it.name for it in ERRATA if re.fullmatch(it.opcodes, case.opcode) and it.applies(case)), None)
