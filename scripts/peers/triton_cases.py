"""Inputs for the kernels of `triton_kernels.py`, and what NumPy makes of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import ml_dtypes  # type: ignore[import-not-found]
import numpy as np  # type: ignore[import-not-found]
from peers import triton_kernels as kernels

Array = Any
BF16 = ml_dtypes.bfloat16


@dataclass
class Case:
    name: str
    kernel: Any
    grid: tuple[int, ...]
    # The kernel takes these, then a buffer of zeros for its result, and then the numbers.
    inputs: list[Array]
    result: Array
    numbers: list[int]
    constants: dict[str, Any]
    # Both relative and absolute.
    tolerance: float = 0
    printed: tuple[str, ...] = ()


def fp8(target: str) -> Any:
    """The format of 8 bits that Triton takes on this target."""
    return {"gfx942": ml_dtypes.float8_e4m3fnuz, "gfx90a": ml_dtypes.float8_e5m2, "gfx1100": ml_dtypes.float8_e5m2}.get(target, ml_dtypes.float8_e4m3fn)


def philox(seed: int, count: int) -> Array:
    """The first word of Philox 4x32-10 for each counter below `count`."""
    words, keys = [np.arange(count, dtype=np.uint64), *np.zeros((3, count), np.uint64)], [seed, 0]
    for _ in range(10):
        low, high = words[0] * 0xD2511F53, words[2] * 0xCD9E8D57
        words = [high >> 32 ^ words[1] ^ keys[0], high % 2**32, low >> 32 ^ words[3] ^ keys[1], low % 2**32]
        keys = [(keys[0] + 0x9E3779B9) % 2**32, (keys[1] + 0xBB67AE85) % 2**32]
    return words[0]


def softmax(scores: Array) -> Array:
    shares = np.exp(scores - scores.max(-1, keepdims=True))
    return shares / shares.sum(-1, keepdims=True)


def elementwise(target: str, dice: Any) -> Iterator[Case]:
    a, b = dice.normal(size=(2, 1000)).astype(np.float32)
    yield Case("add", kernels.add, (2,), [a, b], a + b, [1000], {"BLOCK": 512})
    yield Case("dropout", kernels.dropout, (2,), [a[:512]], np.where(philox(7, 512) & 1, 0, 2 * a[:512]), [7], {"BLOCK": 256})
    x = dice.normal(size=(1024, 2)).astype(BF16)
    gate, value = x.astype(float).T
    yield Case("gated-silu", kernels.gated_silu, (2,), [x], (gate / (1 + np.exp(-gate)) * value).astype(BF16), [], {"BLOCK": 512}, 2**-7)
    x = dice.normal(size=(6, 2, 64)).astype(np.float32)
    turned = (x[:, 0] + 1j * x[:, 1]) * np.exp(1j * np.outer(np.arange(6), np.exp2(-np.arange(64) / 8)))
    yield Case("rotary", kernels.rotate, (6,), [x], np.stack([turned.real, turned.imag], 1).astype(np.float32), [], {"HALF": 64}, 1e-5)
    x = dice.normal(size=(3, 1024)).astype(np.float32)
    scaled = np.ldexp(x, 7 - np.frexp(abs(x).max(1, keepdims=True))[1])
    yield Case("quantize-fp8", kernels.quantize, (3,), [x], scaled.astype(fp8(target)), [], {"BLOCK": 1024})
    x = dice.normal(size=(64, 64)).astype(np.float16)
    yield Case("transpose", kernels.transpose, (2, 2), [x], x.T, [64], {"BLOCK": 32})
    x = np.arange(1000, 1256, dtype=np.int32)
    yield Case("print", kernels.show, (1,), [x], x * x, [], {"BLOCK": 256}, printed=tuple(f"square: {it}\n" for it in x * x))


def reductions(dice: Any) -> Iterator[Case]:
    x = dice.normal(size=(4, 781)).astype(np.float32)
    yield Case("softmax", kernels.softmax, (4,), [x], softmax(x), [781], {"BLOCK": 1024}, 1e-6)
    halves, weight = x.astype(np.float16), dice.normal(size=781).astype(np.float16)
    wide = halves.astype(float)
    normed = (wide - wide.mean(1, keepdims=True)) / np.sqrt(wide.var(1, keepdims=True) + 1e-5) * weight
    yield Case("layer-norm", kernels.layer_norm, (4,), [halves, weight], normed.astype(np.float16), [781], {"BLOCK": 1024}, 1e-3)
    x = dice.normal(size=(2, 512)).astype(np.float32)
    yield Case("sort", kernels.sort, (2,), [x], np.sort(x), [], {"BLOCK": 512})
    yield Case("argmax", kernels.argmax, (1,), [x], x.argmax(1).astype(np.int32), [], {"ROWS": 2, "BLOCK": 512})
    factors, states = dice.uniform(size=512).astype(np.float32), [0.0]
    for factor, term in zip(factors, x[0]):
        states.append(states[-1] * factor + term)
    yield Case("recurrence", kernels.recur, (1,), [factors, x[0]], np.array(states[1:], np.float32), [], {"BLOCK": 512}, 1e-5)
    counts = dice.integers(0, 64, (3, 1024), np.int32)
    yield Case("cumsum", kernels.running_sum, (3,), [counts], counts.cumsum(1, np.int32), [], {"BLOCK": 1024})
    yield Case("histogram", kernels.histogram, (3,), [counts], np.bincount(counts.ravel()).astype(np.int32), [], {"BLOCK": 1024, "BINS": 64})
    yield Case("spin-lock", kernels.locked_sum, (3,), [counts, np.zeros(1, np.int32)], counts.sum(0, np.int32), [], {"BLOCK": 1024})
    # Small whole numbers add up exactly, in any order.
    x, rows, sums = dice.integers(-9, 9, (6, 512)), np.array([1, 0, 1, 1, 2, 0], np.int32), np.zeros((3, 512))
    np.add.at(sums, rows, x)
    for name, kind in [("bf16", BF16), ("f16", np.float16)]:
        yield Case(f"atomic-{name}", kernels.scatter_add, (6,), [x.astype(kind), rows], sums.astype(kind), [], {"BLOCK": 512})


def products(target: str, dice: Any) -> Iterator[Case]:
    # Every type holds these exactly, and so do the sums.
    a, b = dice.integers(-7, 8, (2, 128, 128))
    kinds = [("f16", np.float16, np.float32), ("bf16", BF16, np.float32), ("fp8", fp8(target), np.float32), ("i8", np.int8, np.int32)]
    for name, factor, total in kinds:
        constants = {"BLOCK": 64, "STEP": 64 if name == "fp8" else 32, "PRECISION": "ieee"}
        yield Case(f"multiply-{name}", kernels.multiply, (2, 2), [a.astype(factor), b.astype(factor)], (a @ b).astype(total), [128], constants)
    a, b = a[:64, :64], b[:64, :64]
    for name, kind, precision in [("f32", np.float32, "ieee"), ("f64", np.float64, "ieee"), ("tf32", np.float32, "tf32")][: 2 + (target == "gfx942")]:
        constants = {"BLOCK": 32, "STEP": 16, "PRECISION": precision}
        yield Case(f"multiply-{name}", kernels.multiply, (2, 2), [a.astype(kind), b.astype(kind)], (a @ b).astype(kind), [64], constants)
    a, b = dice.integers(-7, 8, (32, 128)), dice.integers(-7, 8, (128, 32))
    yield Case("split-k", kernels.multiply_split, (4,), [a.astype(np.float16), b.astype(np.float16)], (a @ b).astype(np.float32), [128], {"BLOCK": 32})
    x, weight, bias = (dice.normal(size=shape).astype(np.float16) for shape in [(50, 112), (80, 112), 80])
    layer = np.maximum(x.astype(float) @ weight.T.astype(float) + bias, 0).astype(np.float16)
    yield Case("linear", kernels.linear, (1, 2), [x, weight, bias], layer, [50, 80, 112], {"BLOCK": 64}, 1e-3)
    for name, kind, tolerance in [("f16", np.float16, 2e-3), ("bf16", BF16, 2e-2)]:
        q, k, v = dice.normal(size=(3, 128, 32)).astype(kind)
        scores = np.where(np.tri(128), q.astype(float) @ k.T.astype(float) / 32**0.5, -np.inf)
        attended = (softmax(scores) @ v.astype(float)).astype(np.float32)
        yield Case(f"attention-{name}", kernels.attend, (2,), [q, k, v], attended, [128], {"BLOCK": 64, "HEAD": 32}, tolerance)


def microscaled(dice: Any, name: str, packed_axis: int) -> tuple[Array, Array, Array]:
    """The bytes and the scales of 64 lines of 256 elements, and their values."""
    kind = {"e2m1": ml_dtypes.float4_e2m1fn, "e4m3": ml_dtypes.float8_e4m3fn, "e5m2": ml_dtypes.float8_e5m2}[name]
    elements, scales = (2 * dice.normal(size=(64, 256))).astype(kind), dice.integers(124, 130, (64, 8), np.uint8)
    stored = np.moveaxis(elements.view(np.uint8), packed_axis, 0)
    stored = stored[::2] | stored[1::2] << 4 if name == "e2m1" else stored
    return np.moveaxis(stored, 0, packed_axis), scales, elements.astype(float) * np.exp2(scales - 127.0).repeat(32, 1)


def scaled_products(target: str, dice: Any) -> Iterator[Case]:
    # Only for gfx950 does Triton take pairs that are not along K.
    for name, a_format, b_format, along_k in [("mxfp8", "e4m3", "e5m2", True), ("mxfp4", "e2m1", "e2m1", True), ("mxfp8-mxfp4", "e4m3", "e2m1", target != "gfx950")]:
        (a, a_scales, left), (b, b_scales, right) = microscaled(dice, a_format, 1), microscaled(dice, b_format, int(along_k))
        constants = {"BLOCK": 64, "DEPTH": 256, "A": a_format, "B": b_format, "B_ALONG_K": along_k}
        yield Case(name, kernels.multiply_scaled, (1,), [a, a_scales, b.T, b_scales], (left @ right.T).astype(np.float32), [], constants, 1e-3)


def cases(target: str) -> list[Case]:
    dice = np.random.default_rng(1)
    return [*elementwise(target, dice), *reductions(dice), *products(target, dice), *scaled_products(target, dice)]
