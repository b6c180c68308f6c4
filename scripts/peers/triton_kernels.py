"""Everyday Triton kernels. `triton_cases.py` gives each its inputs and its result."""

import triton  # type: ignore[import-not-found]
import triton.language as tl  # type: ignore[import-not-found]
from triton.language import tensor as Tensor


@triton.jit
def add(a: Tensor, b: Tensor, out: Tensor, count: Tensor, BLOCK: tl.constexpr) -> None:
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(a + at, at < count) + tl.load(b + at, at < count), at < count)


@triton.jit
def softmax(x: Tensor, out: Tensor, width: Tensor, BLOCK: tl.constexpr) -> None:
    columns = tl.arange(0, BLOCK)
    at = tl.program_id(0) * width + columns
    row = tl.load(x + at, columns < width, other=-float("inf"))
    shares = tl.exp(row - tl.max(row, 0))
    tl.store(out + at, shares / tl.sum(shares, 0), columns < width)


@triton.jit
def layer_norm(x: Tensor, weight: Tensor, out: Tensor, width: Tensor, BLOCK: tl.constexpr) -> None:
    columns = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0) * width + columns, columns < width
    row = tl.load(x + at, inside, other=0).to(tl.float32)
    centred = tl.where(inside, row - tl.sum(row, 0) / width, 0)
    spread = tl.rsqrt(tl.sum(centred * centred, 0) / width + 1e-5)
    tl.store(out + at, centred * spread * tl.load(weight + columns, inside), inside)


@triton.jit
def gated_silu(x: Tensor, out: Tensor, BLOCK: tl.constexpr) -> None:
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    gate, value = tl.split(tl.load(x + 2 * at[:, None] + tl.arange(0, 2)[None, :]).to(tl.float32))
    tl.store(out + at, gate * tl.sigmoid(gate) * value)


@triton.jit
def multiply(a: Tensor, b: Tensor, c: Tensor, size: Tensor, BLOCK: tl.constexpr, STEP: tl.constexpr, PRECISION: tl.constexpr) -> None:
    rows, columns = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    total = tl.zeros((BLOCK, BLOCK), c.dtype.element_ty)
    for start in range(0, size, STEP):
        inner = start + tl.arange(0, STEP)
        left = tl.load(a + rows[:, None] * size + inner[None, :])
        right = tl.load(b + inner[:, None] * size + columns[None, :])
        total = tl.dot(left, right, total, input_precision=PRECISION, out_dtype=c.dtype.element_ty)
    tl.store(c + rows[:, None] * size + columns[None, :], total)


@triton.jit
def linear(x: Tensor, weight: Tensor, bias: Tensor, out: Tensor, height: Tensor, width: Tensor, depth: Tensor, BLOCK: tl.constexpr) -> None:
    """A layer with a ReLU, of a size that is no multiple of the block."""
    rows, columns = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    total = tl.zeros((BLOCK, BLOCK), tl.float32)
    for start in range(0, depth, 32):
        inner = start + tl.arange(0, 32)
        left = tl.load(x + rows[:, None] * depth + inner[None, :], (rows[:, None] < height) & (inner[None, :] < depth), other=0)
        right = tl.load(weight + columns[None, :] * depth + inner[:, None], (columns[None, :] < width) & (inner[:, None] < depth), other=0)
        total = tl.dot(left, right, total)
    total = tl.maximum(total + tl.load(bias + columns, columns < width)[None, :], 0)
    tl.store(out + rows[:, None] * width + columns[None, :], total, (rows[:, None] < height) & (columns[None, :] < width))


@triton.jit
def multiply_split(a: Tensor, b: Tensor, c: Tensor, depth: Tensor, BLOCK: tl.constexpr) -> None:
    """Each workgroup has a part of K."""
    lines, inner = tl.arange(0, BLOCK), tl.program_id(0) * 32 + tl.arange(0, 32)
    left, right = tl.load(a + lines[:, None] * depth + inner[None, :]), tl.load(b + inner[:, None] * BLOCK + lines[None, :])
    tl.atomic_add(c + lines[:, None] * BLOCK + lines[None, :], tl.dot(left, right), sem="relaxed")


@triton.jit
def multiply_scaled(a: Tensor, a_scales: Tensor, b: Tensor, b_scales: Tensor, c: Tensor, BLOCK: tl.constexpr, DEPTH: tl.constexpr, A: tl.constexpr, B: tl.constexpr, B_ALONG_K: tl.constexpr) -> None:
    """Microscaling formats. Two `e2m1` share a byte, along K unless B says otherwise."""
    A_STEP: tl.constexpr = 64 if A == "e2m1" else 128
    B_STEP: tl.constexpr = 64 if B == "e2m1" and B_ALONG_K else 128
    WIDTH: tl.constexpr = BLOCK if B_ALONG_K else BLOCK // 2
    lines, total = tl.arange(0, BLOCK), tl.zeros((BLOCK, BLOCK), tl.float32)
    for step in range(DEPTH // 128):
        left = tl.load(a + lines[:, None] * (DEPTH // 128 * A_STEP) + step * A_STEP + tl.arange(0, A_STEP)[None, :])
        right = tl.load(b + (step * B_STEP + tl.arange(0, B_STEP))[:, None] * WIDTH + tl.arange(0, WIDTH)[None, :])
        blocks = lines[:, None] * (DEPTH // 32) + step * 4 + tl.arange(0, 4)[None, :]
        total = tl.dot_scaled(left, tl.load(a_scales + blocks), A, right, tl.load(b_scales + blocks), B, total, rhs_k_pack=B_ALONG_K)
    tl.store(c + lines[:, None] * BLOCK + lines[None, :], total)


@triton.jit
def attend(q: Tensor, k: Tensor, v: Tensor, out: Tensor, size: Tensor, BLOCK: tl.constexpr, HEAD: tl.constexpr) -> None:
    """Causal attention, with the softmax kept up to date block by block."""
    rows, features = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), tl.arange(0, HEAD)
    queries = tl.load(q + rows[:, None] * HEAD + features[None, :])
    peak, weight = tl.full((BLOCK,), -1e30, tl.float32), tl.zeros((BLOCK,), tl.float32)
    total = tl.zeros((BLOCK, HEAD), tl.float32)
    for start in range(0, size, BLOCK):
        keys = start + tl.arange(0, BLOCK)
        scores = tl.dot(queries, tl.load(k + keys[None, :] * HEAD + features[:, None])) / HEAD**0.5
        scores = tl.where(keys[None, :] <= rows[:, None], scores, -1e30)
        higher = tl.maximum(peak, tl.max(scores, 1))
        shares, fading = tl.exp(scores - higher[:, None]), tl.exp(peak - higher)
        values = tl.load(v + keys[:, None] * HEAD + features[None, :])
        total = total * fading[:, None] + tl.dot(shares.to(values.dtype), values)
        peak, weight = higher, weight * fading + tl.sum(shares, 1)
    tl.store(out + rows[:, None] * HEAD + features[None, :], total / weight[:, None])


@triton.jit
def rotate(x: Tensor, out: Tensor, HALF: tl.constexpr) -> None:
    """Rotary position embedding."""
    position, pairs = tl.program_id(0), tl.arange(0, HALF)
    at, angle = position * 2 * HALF + pairs, position * tl.exp2(-8.0 * pairs / HALF)
    first, second = tl.load(x + at), tl.load(x + at + HALF)
    tl.store(out + at, first * tl.cos(angle) - second * tl.sin(angle))
    tl.store(out + at + HALF, first * tl.sin(angle) + second * tl.cos(angle))


@triton.jit
def quantize(x: Tensor, out: Tensor, BLOCK: tl.constexpr) -> None:
    """Scales each row by a power of two, so that its largest number lies between 64 and 128."""
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    row = tl.load(x + at)
    exponent = tl.max(tl.abs(row), 0).to(tl.int32, bitcast=True) >> 23
    tl.store(out + at, (row * ((260 - exponent) << 23).to(tl.float32, bitcast=True)).to(out.dtype.element_ty))


@triton.jit
def running_sum(x: Tensor, out: Tensor, BLOCK: tl.constexpr) -> None:
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.cumsum(tl.load(x + at), 0))


@triton.jit
def compose(factor: Tensor, term: Tensor, next_factor: Tensor, next_term: Tensor) -> tuple[Tensor, Tensor]:
    return factor * next_factor, term * next_factor + next_term


@triton.jit
def recur(factors: Tensor, terms: Tensor, out: Tensor, BLOCK: tl.constexpr) -> None:
    at = tl.arange(0, BLOCK)
    tl.store(out + at, tl.associative_scan((tl.load(factors + at), tl.load(terms + at)), 0, compose)[1])


@triton.jit
def sort(x: Tensor, out: Tensor, BLOCK: tl.constexpr) -> None:
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.sort(tl.load(x + at)))


@triton.jit
def argmax(x: Tensor, out: Tensor, ROWS: tl.constexpr, BLOCK: tl.constexpr) -> None:
    rows = tl.arange(0, ROWS)
    tl.store(out + rows, tl.argmax(tl.load(x + rows[:, None] * BLOCK + tl.arange(0, BLOCK)[None, :]), 1))


@triton.jit
def histogram(x: Tensor, out: Tensor, BLOCK: tl.constexpr, BINS: tl.constexpr) -> None:
    counts = tl.histogram(tl.load(x + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)), BINS)
    tl.atomic_add(out + tl.arange(0, BINS), counts)


@triton.jit
def transpose(x: Tensor, out: Tensor, size: Tensor, BLOCK: tl.constexpr) -> None:
    rows, columns = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + columns[:, None] * size + rows[None, :], tl.trans(tl.load(x + rows[:, None] * size + columns[None, :])))


@triton.jit
def scatter_add(x: Tensor, rows: Tensor, out: Tensor, BLOCK: tl.constexpr) -> None:
    columns = tl.arange(0, BLOCK)
    row = tl.load(x + tl.program_id(0) * BLOCK + columns)
    tl.atomic_add(out + tl.load(rows + tl.program_id(0)) * BLOCK + columns, row, sem="relaxed")


@triton.jit
def locked_sum(x: Tensor, lock: Tensor, out: Tensor, BLOCK: tl.constexpr) -> None:
    columns = tl.arange(0, BLOCK)
    row = tl.load(x + tl.program_id(0) * BLOCK + columns)
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    tl.store(out + columns, tl.load(out + columns) + row)
    tl.debug_barrier()
    tl.atomic_xchg(lock, 0)


@triton.jit
def dropout(x: Tensor, out: Tensor, seed: Tensor, BLOCK: tl.constexpr) -> None:
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.where(tl.randint(seed, at) & 1 == 0, 2 * tl.load(x + at), 0))


@triton.jit
def show(x: Tensor, out: Tensor, BLOCK: tl.constexpr) -> None:
    at = tl.arange(0, BLOCK)
    squares = tl.load(x + at) * tl.load(x + at)
    tl.device_print("square", squares)
    tl.store(out + at, squares)
