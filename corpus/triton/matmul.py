"""A Triton kernel on NumPy arrays, with the model as its GPU."""

import numpy as np  # type: ignore[import-not-found]
import triton  # type: ignore[import-not-found]
import triton.language as tl  # type: ignore[import-not-found]
import wavecheck  # type: ignore[import-not-found]


@triton.jit
def matmul(a: tl.tensor, b: tl.tensor, c: tl.tensor, N: tl.constexpr) -> None:
    at = tl.arange(0, N)[:, None] * N + tl.arange(0, N)
    tl.store(c + at, tl.dot(tl.load(a + at), tl.load(b + at)))


wavecheck.use_triton("gfx942")
a, b = np.random.rand(2, 64, 64).astype(np.float16)
c = np.empty((64, 64), np.float32)
matmul[(1,)](a, b, c, 64)
np.testing.assert_allclose(c, a.astype(np.float32) @ b, rtol=1e-4)
print("right")
