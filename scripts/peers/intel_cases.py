"""The input of each kernel in corpus/intel, and its right result by NumPy."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np  # type: ignore[import-not-found, unused-ignore]

Array = Any
ITEMS, GROUP, LANES = 128, 64, 16
DICE = np.random.default_rng(1)
ID = np.arange(ITEMS, dtype=np.int32)
INTS = DICE.integers(-1000, 1000, ITEMS, np.int32)
FLOATS = DICE.uniform(-3, 3, ITEMS).astype(np.float32)


@dataclass
class Case:
    """The result is the kernel's first argument, and starts as zeros unless `start` is given."""

    name: str
    expected: Array
    inputs: list[Array] = field(default_factory=list)
    tolerance: float = 0
    start: Array = None
    grid: str = str(ITEMS)
    group: str = str(GROUP)


def vectors(kind: type, *elements: Array) -> Array:
    return np.stack([np.broadcast_to(it, elements[0].shape).astype(kind) for it in elements], -1)


def noise(kind: type, *shape: int) -> Array:
    return np.frombuffer(DICE.bytes(int(np.prod(shape)) * np.dtype(kind).itemsize), kind).reshape(shape)


def directed(exact: Array, kind: type, toward: Array) -> Array:
    """Rounds in the direction of `toward`."""
    nearest = exact.astype(kind)
    is_past = np.where(toward > exact, nearest < exact, nearest > exact)
    return np.where(is_past, np.nextafter(nearest, np.asarray(toward, kind)), nearest)


def collatz(value: int) -> int:
    return 0 if value == 1 else 1 + collatz(3 * value + 1 if value % 2 else value // 2)


def early_exit(value: int) -> int:
    total = 0
    for j in (it for it in range(5) if not value >> it & 1):
        for k in range(min(j + 1, 4)):
            if not value >> k + 4 & 3:
                return total
            total += k * j * (k != j)
        if total > 9:
            return 0
    return total


def everyday(target: str) -> Iterator[Case]:
    z, y, x = np.indices((4, 6, 10), np.int32)
    ids = x % 5 + 5 * (y % 3) + 15 * (z % 2) + 100 * (x // 5 + 10 * (y // 3) + 100 * (z // 2)) + 100000 * 322
    yield Case("ids", ids, grid="10,6,4", group="5,3,2")
    a, b = DICE.uniform(-1, 1, (2, 16, 16)).astype(np.float32)
    yield Case("tiled_matmul", a @ b, [a, b, 16], 1e-5, grid="16,16", group="8,8")
    groups, shares = INTS.reshape(-1, GROUP), np.exp(FLOATS.reshape(-1, GROUP))
    yield Case("bitonic_sort", np.sort(groups), [INTS])
    yield Case("softmax", shares / shares.sum(1, keepdims=True), [FLOATS], 1e-6)
    yield Case("group_scan", groups.cumsum(1, np.int32) + groups[:, [37]] + (groups > 990).any(1, keepdims=True), [INTS])
    yield Case("copied_tile", groups[:, ::-1], [INTS])
    yield from arithmetic(target)
    counts = sum(j * (np.roll(INTS, -j).view(np.uint32) % 12 == ID % 12) for j in range(10))
    yield Case("private_array", np.int32(counts), [INTS])
    yield Case("large_private_array", INTS + ID % 15 * 20, [INTS])
    yield Case("generic_pointers", np.choose(ID % 3, [INTS + 7, 2 * INTS + 1, INTS + 1]).astype(np.float32), [INTS])
    yield Case("ids_in_a_callee", ID % GROUP + 100 * (ID // GROUP) + 1000 * GROUP + ID)
    yield Case("recursion", np.int32([0, 1, 1, 2, 3])[ID % 5])
    yield Case("early_exits", np.int32([early_exit(it) for it in INTS]), [INTS])
    yield Case("program_data", np.int32([2, 3, 5, 7])[ID % 4] + 10 * (ID % 2) + 30)
    yield Case("collatz", np.int32([collatz(it % 12 + 1) for it in range(ITEMS)]))


def arithmetic(target: str) -> Iterator[Case]:
    v, size = FLOATS, abs(FLOATS) + np.float32(0.5)
    results = np.sin(v), np.log(size), size**v, np.tanh(v), np.arctan2(v, size), np.sqrt(size), np.fmod(7 * v, size), v / size
    yield Case("functions", vectors(np.float32, *results), [v], 2e-6)
    v = FLOATS.astype(np.float16)
    yield Case("halves", vectors(np.float16, v * v, np.maximum(v, 0.25), np.float32(v) * 3 + 1, v / (abs(v) + 1)), [v], 2e-3)
    v = FLOATS * 100
    up, down = (directed(v, np.float16, it).view(np.uint16) for it in [np.inf, -np.inf])
    cut = directed(np.trunc(np.float64(v)) * 1000003, np.float32, 0).view(np.int32)
    results = np.rint(v), np.ceil(v), v.clip(-128, 127), np.rint(v).clip(0, 255), up, down, np.trunc(v + np.copysign(0.5, v)), cut
    yield Case("conversions", vectors(np.int32, *results), [FLOATS])
    v, d = np.int64(INTS) * 1000003, np.int64(INTS[ID ^ 1] | 1)
    bits, turn = v % 2**32, d % 32
    rotated, leading = bits << turn | bits >> 32 - turn, 32 - np.frexp(bits)[1]
    results = (v - np.fmod(v, d)) // d, np.fmod(v, d), bits // ((d + 2) % 2**32), v * v >> 32, np.bitwise_count(bits), leading, rotated, 2 * v
    yield Case("integers", vectors(np.int32, *results), [INTS])
    v = np.int64(INTS) * 123456789123
    yield Case("longs", vectors(np.int64, (v - np.fmod(v, d)) // d, np.fmod(v, d), v * v ^ v >> (d & 63), np.float32(v)), [INTS])
    given = noise(np.uint8, 3 * ITEMS)
    v = np.column_stack([given.reshape(-1, 3), given[:ITEMS]]).astype(int)
    yield Case("bytes", ((v[:, ::-1] - 40).clip(0) + (v + np.roll(v, -1, 1)) // 2).astype(np.uint8), [given])
    if target in ["xehp", "xehpc"]:
        v = DICE.uniform(-3, 3, ITEMS)
        size = abs(v) + 0.5
        yield Case("doubles", vectors(np.float64, v / size, np.sqrt(size), np.exp(v), np.trunc(v * 1e12) + np.float32(v)), [v], 1e-15)


def atomics(target: str) -> Iterator[Case]:
    yield Case("histogram", np.int32(np.bincount(INTS & 15, minlength=16)), [INTS])
    yield Case("extremes", np.int32([INTS.min(), INTS.max(), np.bitwise_xor.reduce(INTS), -ITEMS, -INTS.sum()]), [INTS])
    longs, sums = np.int64(INTS), INTS.reshape(-1, 4).sum(0)
    yield Case("long_atomics", np.int64([longs.sum() << 28, longs.max() << 30, *(longs << 31)]), [INTS])
    yield Case("local_long_sum", longs[::16].reshape(2, -1).sum(1) << 28, [INTS])
    yield Case("swapped_sum", np.float32(INTS.reshape(-1, 32).sum(0)), [INTS])
    yield Case("last_group_sums", np.int32([INTS.sum()]), [INTS, np.int32([0, 0]), np.int32([0])])
    yield Case("float_extremes", np.concatenate([FLOATS.reshape(2, -1).min(1), FLOATS.reshape(-1, 2).max(0)]), [FLOATS])
    yield Case("short_sums", np.int16(sums), [INTS])
    if target != "gen12lp":
        yield Case("float_sums", np.float32(sums), [INTS])
    if target == "xehpc":
        yield Case("double_sums", np.float64(sums), [INTS])


def subgroups(target: str) -> Iterator[Case]:
    item = np.arange(80)
    ids = vectors(np.int32, item % 40 // LANES, item % 40 % LANES, 3, np.where(item % 40 < 32, 16, 8))
    yield Case("subgroup_ids", ids, grid="80", group="40")
    v, lane = INTS.reshape(-1, LANES), np.arange(LANES)
    total, before = v.sum(1)[:, None], np.insert(np.maximum.accumulate(v, 1)[:, :-1], 0, -(2**31), 1)
    results = total + 0 * v, v.min(1)[:, None], v.cumsum(1), before, v[:, [5]], (v > 900).any(1)[:, None], total, total
    yield Case("reductions", vectors(np.int32, *results), [INTS])
    down, up = np.hstack([v, -v])[:, lane + 2], np.hstack([-v, v])[:, lane + 15]
    yield Case("shuffles", vectors(np.int32, np.take_along_axis(v, v & 15, 1), v[:, lane ^ 3], down, up), [INTS])
    on, first = v > 0, (v > 0).argmax(1)[:, None]
    voted = ((v & on) << lane).sum(1)[:, None], (v * on).sum(1)[:, None], lane == first, np.take_along_axis(v, first, 1)
    votes = vectors(np.int32, *(it * on for it in voted))
    votes[..., 0] += v.reshape(-1, 4).sum(1).repeat(4).reshape(v.shape)
    yield Case("votes", votes, [INTS])
    for name, kind, result, count in [("block_copies", np.uint32, np.uint32, 8), ("narrow_blocks", np.uint8, np.uint16, 2), ("long_blocks", np.uint64, np.uint64, 4)]:
        given = noise(kind, ITEMS // LANES, count, LANES)
        yield Case(name, given[:, ::-1].astype(result), [given])
    yield Case("local_blocks", INTS.reshape(-1, 4, LANES)[:, ::-1] + 1, [INTS])
    a, b = noise(np.int8, ITEMS, 4), noise(np.uint8, ITEMS, 4)
    yield Case("byte_products", 7 + (np.int32(a) * b).sum(1, np.int32), [a, b])


def packed(matrix: Array, bits: int) -> Array:
    """Neighbouring integers of each row, as dwords."""
    parts = (np.int64(matrix) % 2**bits).reshape(len(matrix), -1, 32 // bits)
    return (parts << np.arange(0, 32, bits)).sum(2).astype(np.uint32)


def matmul(name: str, a: tuple[Array, Array, int], b: tuple[Array, Array, int], kind: type, tolerance: float = 0) -> Case:
    """Each factor has its numbers, their bits, and how many bits each has."""
    start = DICE.integers(-9, 9, (len(a[0]), b[0].shape[1])).astype(kind)
    expected = (start + np.float64(a[0]) @ np.float64(b[0])).astype(kind)
    inputs = [packed(a[1], a[2]), packed(b[1].T, b[2]).T, a[0].shape[1] * a[2] // 256]
    return Case(name, expected, inputs, tolerance, start, f"{start.shape[1]},{len(start) // 8}", "32,1")


def halves(*shape: int) -> tuple[Array, Array, int]:
    numbers = DICE.uniform(-1, 1, shape).astype(np.float16)
    return numbers, numbers.view(np.uint16), 16


def cut_floats(kept: int, width: int, *shape: int) -> tuple[Array, Array, int]:
    """Only the first `kept` bits of each float count, and memory has `width`."""
    bits = DICE.uniform(-1, 1, shape).astype(np.float32).view(np.uint32)
    return (bits >> 32 - kept << 32 - kept).view(np.float32), bits >> 32 - width, width


def integers(bits: int, is_signed: bool, *shape: int) -> tuple[Array, Array, int]:
    numbers = DICE.integers(0, 2**bits, shape) - is_signed * 2 ** (bits - 1)
    return numbers, numbers, bits


def shortened(bits: Array, lost: int) -> Array:
    """Rounds the last bits of floats away, to nearest and ties to even."""
    return bits + (2 ** (lost - 1) - 1) + (bits >> lost & 1) >> lost << lost


def matrices(target: str) -> Iterator[Case]:
    if target == "gen12lp":
        return
    yield matmul("half_matmul", halves(16, 48), halves(48, 32), np.float32, 1e-5)
    yield matmul("bfloat_matmul", cut_floats(16, 16, 16, 32), cut_floats(16, 16, 32, 32), np.float32, 1e-5)
    yield matmul("byte_matmul", integers(8, False, 8, 64), integers(8, True, 64, 32), np.int32)
    yield matmul("nibble_matmul", integers(4, True, 8, 128), integers(4, False, 128, 32), np.int32)
    yield matmul("mixed_matmul", integers(8, True, 8, 64), integers(2, True, 64, 32), np.int32)
    yield Case("bfloats", shortened(FLOATS.view(np.uint32), 16), [FLOATS])
    if target != "xehpc":
        yield matmul("shared_matmul", halves(16, 48), halves(48, 32), np.float32, 1e-5)
        return
    yield matmul("tf32_matmul", cut_floats(19, 32, 8, 16), cut_floats(19, 32, 16, 32), np.float32, 1e-5)
    yield matmul("half_sum_matmul", halves(8, 32), halves(32, 32), np.float16, 1e-2)
    a, b = halves(16, 40)[0], halves(40, 32)[0]
    yield Case("block_matmul", np.float32(a) @ np.float32(b), [a, b, 40], 1e-5, grid="32,2", group="32,1")
    rows = noise(np.uint32, ITEMS, 16)
    yield Case("transposed_block", rows[:, 8:], [rows])
    given = noise(np.uint32, ITEMS, 8)
    yield Case("stored_block", np.pad(given.T[:6, :120], [(0, 2), (0, 8)]), [given])
    single, half, random = FLOATS.view(np.uint32), FLOATS.astype(np.float16).view(np.uint16), noise(np.uint32, ITEMS)
    noisy = (single + random % 2**13 >> 13 << 13).view(np.float32), np.uint16(half + random % 2**8 >> 8 << 8).view(np.float16)
    results = shortened(half, 8).view(np.float16), shortened(single, 13).view(np.float32), *noisy
    yield Case("short_floats", vectors(np.float32, *results), [FLOATS, random])


FILES = {it.__name__: it for it in [everyday, atomics, subgroups, matrices]}
