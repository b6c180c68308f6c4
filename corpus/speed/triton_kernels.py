"""Triton's usual matmul, softmax and attention. Prints the least time of each as JSON, once its result is right.

With a GPU and flags of `exec` as its arguments it runs on the model, and with TRITON_INTERPRET=1 on Triton's own interpreter.
"""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np  # type: ignore[import-not-found]
import triton  # type: ignore[import-not-found]
import triton.language as tl  # type: ignore[import-not-found]


@triton.jit
def matmul(a: tl.tensor, b: tl.tensor, c: tl.tensor, N: tl.constexpr, TILE: tl.constexpr, STEP: tl.constexpr) -> None:
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, N, STEP):
        k = start + tl.arange(0, STEP)
        total = tl.dot(tl.load(a + rows * N + k[None, :]), tl.load(b + k[:, None] * N + columns), total)
    tl.store(c + rows * N + columns, total.to(tl.float16))


@triton.jit
def softmax(given: tl.tensor, out: tl.tensor, length: int, BLOCK: tl.constexpr) -> None:
    column = tl.arange(0, BLOCK)
    at = tl.program_id(0) * length + column
    row = tl.load(given + at, mask=column < length, other=-float("inf"))
    powers = tl.exp(row - tl.max(row))
    tl.store(out + at, powers / tl.sum(powers), mask=column < length)


@triton.jit
def attention(q: tl.tensor, k: tl.tensor, v: tl.tensor, out: tl.tensor, N: tl.constexpr, D: tl.constexpr, TILE: tl.constexpr) -> None:
    tile = tl.program_id(1) * N * D + tl.arange(0, TILE)[:, None] * D + tl.arange(0, D)[None, :]
    own = tile + tl.program_id(0) * TILE * D
    queries = tl.load(q + own)
    most, weight, total = tl.full((TILE,), -float("inf"), tl.float32), tl.zeros((TILE,), tl.float32), tl.zeros((TILE, D), tl.float32)
    for start in range(0, N * D, TILE * D):
        scores = tl.dot(queries, tl.trans(tl.load(k + tile + start))) / D**0.5
        raised = tl.maximum(most, tl.max(scores, 1))
        powers, decay = tl.exp(scores - raised[:, None]), tl.exp(most - raised)
        total = tl.dot(powers.to(tl.float16), tl.load(v + tile + start), total * decay[:, None])
        most, weight = raised, weight * decay + tl.sum(powers, 1)
    tl.store(out + own, (total / weight[:, None]).to(tl.float16))


class Array(np.ndarray):
    def data_ptr(self) -> int:
        return int(self.ctypes.data)


def normalised(scores: Any) -> Any:
    powers = np.exp(scores - scores.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def timed(launch: Callable[[], object], result: Any, expected: Any) -> float:
    """The first launch compiles, so it is never the fastest."""
    seconds = []
    for _ in range(4):
        started = time.perf_counter()
        launch()
        seconds.append(time.perf_counter() - started)
    np.testing.assert_allclose(result, expected, rtol=5e-3, atol=1e-3 * np.abs(expected).max())
    return min(seconds)


if sys.argv[1:]:
    import wavecheck  # type: ignore[import-not-found]

    wavecheck.use_triton(wavecheck.Gpu(*sys.argv[1:]))
else:
    from triton.runtime.interpreter import GridExecutor  # type: ignore[import-not-found]

    # It would copy each argument through torch. The model's copies are timed.
    GridExecutor._init_args_hst = lambda _, arguments, keywords: (arguments, keywords)
    GridExecutor._restore_args_dev = lambda *_: None

random = np.random.default_rng(0)
a, b, c = random.standard_normal((3, 512, 512)).astype(np.float16)
x, y = random.standard_normal((2, 1024, 1024)).astype(np.float32)
q, k, v, out = random.standard_normal((4, 4, 512, 64)).astype(np.float16)
a, b, c, x, y, q, k, v, out = (it.copy().view(Array) for it in (a, b, c, x, y, q, k, v, out))
weights = normalised(q.astype(np.float32) @ k.astype(np.float32).mT / 8)
times = {
    "matmul, 512 cubed": timed(lambda: matmul[(8, 8)](a, b, c, 512, 64, 32), c, a.astype(np.float32) @ b.astype(np.float32)),
    "softmax, 1,024 by 1,024": timed(lambda: softmax[(1024,)](x, y, 1024, 1024), y, normalised(x)),
    "attention, 4 heads of 512 by 64": timed(lambda: attention[(8, 4)](q, k, v, out, 512, 64, 64), out, weights @ v.astype(np.float32)),
}
print(json.dumps(times))
