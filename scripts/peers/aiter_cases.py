"""Launches of the kernels that ROCm/aiter ships as code objects, and what NumPy makes of their inputs.

Each kind's arguments, grid and layouts are those of its launcher in aiter's `csrc`.
"""

import csv
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import ml_dtypes  # type: ignore[import-not-found]
import numpy as np  # type: ignore[import-not-found]

Array = Any
Row = dict[str, str]
BF16 = ml_dtypes.bfloat16


@dataclass
class Launch:
    # Each takes 16 bytes. An int is a `u32`, a float an `f32`, and None a null pointer.
    arguments: list[Array | int | float | None]
    groups: tuple[int, ...]
    # By the numbers of their buffers.
    results: dict[int, Array]
    tolerance: float
    group: int = 256


@dataclass
class Kind:
    folder: str
    launch: Callable[[str, Row, Any], Launch]
    # What a row of the folder's list must have, for its kernel to suit the launch.
    wanted: Row = field(default_factory=dict)
    listings: str = "*.csv"


def softmax(scores: Array) -> Array:
    shares = np.exp(scores - scores.max(-1, keepdims=True))
    return shares / shares.sum(-1, keepdims=True)


def shuffled(weights: Array) -> Array:
    """Each 16 bytes of 16 rows lie together."""
    return weights.reshape(len(weights) // 16, 16, -1, 16 // weights.itemsize).swapaxes(1, 2)


def fp8(target: str) -> Any:
    return ml_dtypes.float8_e4m3fnuz if target == "gfx942" else ml_dtypes.float8_e4m3fn


def bf16_product(_target: str, row: Row, dice: Any) -> Launch:
    m, n, k = int(row["tileM"]) - 3, int(row["tileN"]), 512
    a, b = dice.integers(-2, 3, (m, k)), dice.integers(-2, 3, (n, k))
    is_bf16 = "fp32" not in row["co_name"]
    out, weights = np.zeros((m, n), BF16 if is_bf16 else np.float32), b.astype(BF16)
    strides = [out.strides[0], 0, out.strides[0], 0, 2 * k, 0, 2 * k, 0]
    factors = [a.astype(BF16), shuffled(weights) if row["bPreshuffle"] == "1" else weights]
    split = 1 + int(row["splitK"])
    arguments = [out, None, *factors, 1.0, 0.0, *strides, m, n, k, split, int(is_bf16), None, 0, np.zeros(1024, np.uint32)]
    return Launch(arguments, (1, 1, split), {0: (a @ b.T).astype(np.float32)}, 2**-7 * is_bf16)


def i8_product(_target: str, row: Row, dice: Any) -> Launch:
    m, n, k = int(row["tile_m"]), int(row["tile_n"]), 512
    a, b = dice.integers(-9, 9, (m, k), np.int8), dice.integers(-9, 9, (n, k), np.int8)
    a_scales, b_scales, bias = (dice.uniform(size=size).astype(np.float32) for size in [(m, 1), n, n])
    product = a.astype(float) @ b.T.astype(float) * a_scales * b_scales + bias
    arguments = [np.zeros((m, n), BF16), a, shuffled(b), a_scales, b_scales, bias, m, n, k, k, k, 2 * n, 1]
    return Launch(arguments, (1,), {0: product.astype(np.float32)}, 2**-7)


def fp8_product(target: str, row: Row, dice: Any) -> Launch:
    m, n, k = int(row["tile_m"]), int(row["tile_n"]), 512
    a, b = dice.normal(size=(m, k)).astype(fp8(target)), dice.normal(size=(n, k)).astype(fp8(target))
    a_scales, b_scales = (dice.uniform(size=(lines, k // 128)).astype(np.float32) for lines in [m, 1])
    product = (a.astype(float) * a_scales.repeat(128, 1)) @ (b.astype(float) * b_scales.repeat(128, 1)).T
    buffers = [np.zeros((m, n), BF16), a, shuffled(b), a_scales.T, b_scales, np.zeros(n, np.float32)]
    return Launch([*buffers, m, n, k, k, k, 2 * n, 1, m, 1, k // 128], (1,), {0: product.astype(np.float32)}, 2**-7)


def fp4_factor(dice: Any, lines: int, depth: int) -> tuple[Array, Array, Array]:
    """Its pairs of elements, its scales in aiter's order, and its values."""
    codes, scales = dice.integers(0, 16, (lines, depth), np.uint8), dice.integers(125, 129, (-(-lines // 256) * 256, depth // 32), np.uint8)
    values = codes.view(ml_dtypes.float4_e2m1fn).astype(float) * np.exp2(scales[:lines] - 127.0).repeat(32, 1)
    return codes[:, ::2] | codes[:, 1::2] << 4, scales.reshape(-1, 2, 16, depth // 256, 2, 4).transpose(0, 3, 5, 2, 4, 1), values


def fp4_product(_target: str, row: Row, dice: Any) -> Launch:
    m, n, k = int(row["tile_M"]), int(row["tile_N"]), 1024
    (a, a_scales, left), (b, b_scales, right) = fp4_factor(dice, m, k), fp4_factor(dice, n, k)
    buffers = [np.zeros((m, n), BF16), None, a, shuffled(b) if row["bpreshuffle"] == "1" else b]
    arguments = [*buffers, 1.0, 0.0, 0, 0, n, 0, k, 0, k, 0, m, n, k, a_scales, b_scales, k // 32, 0, k // 32, 0, 0]
    return Launch(arguments, (1,), {0: (left @ right.T).astype(np.float32)}, 2**-7)


def top_experts(_target: str, row: Row, dice: Any) -> Launch:
    tokens, experts, count = 2 * int(row["subm"]), int(row["num_experts"]), int(row["topk"])
    # The best scores of a token differ even as bf16.
    scores = (dice.permuted(np.tile(np.arange(experts), (tokens, 1)), axis=1) - experts + 128) / 32
    scores = scores.astype(BF16 if row["dtype"] == "bf16" else np.float32)
    shares = softmax(scores.astype(float))
    best = np.argsort(-shares)[:, :count]
    results = {0: best.astype(np.int32), 1: np.take_along_axis(shares, best, 1).astype(np.float32)}
    return Launch([*map(np.zeros_like, results.values()), scores, tokens, experts, count, 0, 4 * count], (2,), results, 1e-5)


def attention(_target: str, row: Row, dice: Any) -> Launch:
    length, head, is_causal = int(row["ts_qo"]), 128, row["mask"] != "0"
    q, k, v = dice.normal(size=(3, length, head)).astype(BF16)
    scores = q.astype(float) @ k.T.astype(float) / head**0.5
    attended = softmax(np.where(np.tri(length), scores, -np.inf) if is_causal else scores) @ v.astype(float)
    line, whole = 2 * head, 2 * head * length
    strides = [line, whole, whole]
    sizes = [length, line, whole, whole, whole, 1, *strides, 3 if is_causal else 5, 0, length, head, head, 1, *strides, *strides]
    return Launch([np.zeros_like(q), q, k, v, None, head**-0.5, *sizes, *[None] * 14], (1,), {0: attended.astype(np.float32)}, 2e-2, 512)


def paged_attention(_target: str, row: Row, dice: Any) -> Launch:
    heads, head, pages, length = int(row["Gqa"]), 128, 32, 300
    kind = BF16 if row["qType"] == "bf16" else np.float16
    q, (k, v) = dice.normal(size=(heads, head)).astype(kind), dice.normal(size=(2, pages, 16, head)).astype(kind)
    table = dice.permutation(pages).astype(np.int32)
    keys, values = (it[table].reshape(-1, head)[:length].astype(float) for it in [k, v])
    attended = softmax(q.astype(float) @ keys.T / head**0.5) @ values
    caches = [k.reshape(pages, 16, -1, 8).swapaxes(1, 2), v.reshape(pages, 2, 8, head).swapaxes(2, 3)]
    numbers = [float(np.log2(np.e) / head**0.5), pages, 1, q.nbytes, k[0].nbytes, k[0].nbytes, 0, heads]
    arguments = [np.zeros_like(q), q, *caches, table, np.array([length], np.int32), None, None, *numbers, None]
    return Launch(arguments, (1,), {0: attended.astype(np.float32)}, 2e-2)


def latent_attention(_target: str, _row: Row, dice: Any) -> Launch:
    """One token of 16 heads, against one part of its cache. The values are the first 512 elements of the keys."""
    heads, width, length = 16, 576, 100
    q, cache, pages = dice.normal(size=(heads, width)).astype(BF16), dice.normal(size=(length, width)).astype(BF16), dice.permutation(length)
    attended = softmax(q.astype(float) @ cache.T.astype(float) / 24) @ cache[:, :512].astype(float)
    tables = [np.array(it, np.int32) for it in [[0, length], pages, [1], [0, 1], [0, 1]]]
    outputs = [np.zeros((heads, 512), np.float32), np.zeros(heads, np.float32)]
    arguments = [*outputs, q, cache, *tables[:3], 1 / 24, heads, 1, q.nbytes, 2 * width, 0, *tables[3:], None, None, None, 0, None, None, 1, 0]
    return Launch(arguments, (1,), {0: attended.astype(np.float32)}, 2e-2)


def mixed_experts(target: str, row: Row, dice: Any) -> Launch:
    """Tokens of 8 bits go through one gated expert. The kernel rounds the hidden layer to 8 bits too."""
    tokens, width, hidden = 32, 1024, int(row["subGU_n"])
    kind = np.int8 if "Int8" in row["co_name"] else fp8(target)
    x, up, down = (dice.integers(-8, 9, shape).astype(kind) for shape in [(tokens, width), (2 * hidden, width), (width, hidden)])
    scales = [np.full(len(it), size, np.float32) for it, size in [(x, 1 / 5), (up, 1 / 160), (down, 0.2 / hidden**0.5)]]
    shares = dice.uniform(size=tokens).astype(np.float32)
    gate, value = np.hsplit(x.astype(float) @ up.T.astype(float) * scales[0][0] * scales[1][0], 2)
    mixed = gate / (1 + np.exp(-gate)) * value @ down.T.astype(float) * scales[2] * shares[:, None]
    counts, order = np.array([tokens, tokens], np.int32), np.arange(tokens, dtype=np.int32)
    buffers = [np.zeros((tokens, width), BF16), x, shuffled(up), counts, shuffled(down), *scales, None, order, shares, np.zeros(1, np.int32)]
    strides = [width, width, hidden, 2 * width, up.size, down.size, 8 * hidden, 4 * width, 4 * hidden]
    return Launch([*buffers, width, hidden, tokens, 1, *strides, 1, 0, 1], (1,), {0: mixed.astype(np.float32)}, 0.1)


KINDS = [
    Kind("bf16gemm", bf16_product),
    Kind("i8gemm", i8_product),
    Kind("fp8gemm_blockscale", fp8_product),
    Kind("f4gemm", fp4_product),
    Kind("topksoftmax", top_experts),
    Kind("fmha_v3_fwd", attention, {"dtype": "bf16", "hdim_q": "128", "mode": "0"}),
    Kind("pa", paged_attention, {"kvType": "bf16", "Mtp": "0", "ps": "0"}),
    Kind("mla", latent_attention, {"qType": "bf16", "kvType": "bf16", "Gqa": "16", "ps": "0", "qSeqLen": "1"}),
    Kind("fmoe/silu", mixed_experts, {"smf": "0", "ps": "0", "subGU_m": "32"}, "fmoe_bf16_pertoken*8_g1u1_silu.csv"),
]


def kernels(kind: Kind, home: Path) -> Iterator[tuple[Path, Row]]:
    """The code objects of a kind in a target's folder, each with its row."""
    for listing in sorted((home / kind.folder).glob(kind.listings)):
        for row in csv.DictReader(listing.read_text().splitlines()):
            if kind.wanted.items() <= row.items():
                yield from ((path, row) for path in sorted(listing.parent.rglob(row["co_name"])))
