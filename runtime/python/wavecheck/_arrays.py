"""NumPy arrays and CPU tensors as device memory, for the length of one launch."""

import ctypes
import gc
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from ctypes import byref, c_uint64
from dataclasses import dataclass, replace
from typing import Any

import numpy as np  # type: ignore[import-not-found, unused-ignore]

from ._findings import Finding, error_of
from ._gpu import Gpu

_ANY_DIRECTION = 4
# Triton compiles a kernel for whether each pointer is a multiple of this.
_ALIGNMENT = 16
_LIKELY_ADDRESSES = range(1 << 32, 1 << 47)
_MOST_POINTERS = 1 << 16


@dataclass(frozen=True)
class Pointer:
    """An address of the host, within the storage from `start` to `end`. A kernel may reach all of that, as on a GPU."""

    name: str
    address: int
    start: int
    end: int
    is_writable: bool = True
    may_hold_pointers: bool = False


def pointer_to(name: str, array: Any) -> Pointer:
    """For a NumPy array, a CPU tensor, or what `triton.reinterpret` makes of one."""
    if isinstance(array, np.ndarray):
        if array.dtype.hasobject or not array.dtype.isnative:
            raise TypeError(f"{name} has the type {array.dtype}, which no kernel can read")
        whole = array
        while isinstance(base := getattr(whole.base, "base", None) if not isinstance(whole.base, np.ndarray) else whole.base, np.ndarray):
            whole = base
        steps = [(size - 1) * stride for size, stride in zip(whole.shape, whole.strides)]
        start = whole.ctypes.data + sum(min(step, 0) for step in steps)
        end = start + sum(map(abs, steps)) + whole.itemsize if whole.size else start
        return Pointer(name, array.ctypes.data, start, end, whole.flags.writeable, array.dtype.str[1:] in ("i8", "u8"))
    if hasattr(array, "untyped_storage"):
        storage = array.untyped_storage()
        if storage.device.type != "cpu":
            raise TypeError(f"{name} is on {storage.device}, and the model takes CPU tensors")
        start = storage.data_ptr()
        return Pointer(name, array.data_ptr() or start, start, start + storage.nbytes(), True, str(array.dtype).endswith("int64"))
    if hasattr(array, "base") and hasattr(array, "data_ptr"):
        return pointer_to(name, array.base)
    raise TypeError(f"{name} must be a NumPy array or a CPU tensor, and not {type(array).__name__}")


def _merged(pointers: Sequence[Pointer]) -> list[Pointer]:
    """One for each storage, since arguments may share one."""
    storages: list[Pointer] = []
    for pointer in sorted((it for it in pointers if it.end > it.start), key=lambda it: it.start):
        if storages and pointer.start < (last := storages[-1]).end:
            name = last.name if pointer.name in last.name else f"{last.name} and {pointer.name}"
            storages[-1] = replace(last, name=name, end=max(last.end, pointer.end), is_writable=last.is_writable or pointer.is_writable)
        else:
            storages.append(pointer)
    return storages


def _pointed_to(pointers: Sequence[Pointer], numbers: Sequence[int]) -> list[Pointer]:
    """The arguments and tensors whose `data_ptr()` is among the numbers, or in a table of 64-bit integers."""
    addresses = {number for number in numbers if number in _LIKELY_ADDRESSES}
    for table in (it for it in pointers if it.may_hold_pointers and it.end - it.start <= 8 * _MOST_POINTERS):
        words = np.frombuffer(ctypes.string_at(table.start, (table.end - table.start) // 8 * 8), np.uint64)
        addresses.update(words[(words >= _LIKELY_ADDRESSES.start) & (words < _LIKELY_ADDRESSES.stop)].tolist())
    if not addresses:
        return []
    tensor = getattr(sys.modules.get("torch"), "Tensor", None)
    tensors = (it for it in gc.get_objects() if type(it) is tensor and it.is_cpu and str(it.layout) == "torch.strided")
    known = np.array(sorted(addresses), np.uint64)
    candidates = [*pointers, *(pointer_to("a tensor that an argument points to", it) for it in tensors)]
    return [it for it in candidates if known.searchsorted(np.uint64(it.start)) < known.searchsorted(np.uint64(it.end))]


@contextmanager
def allocated(gpu: Gpu, name: str, size: int) -> Iterator[int]:
    address = c_uint64()
    gpu.call("hipMalloc", byref(address), c_uint64(size))
    try:
        gpu.call("wavecheckRename", address, name.encode())
        yield address.value
    finally:
        gpu.call("hipFree", address)


@contextmanager
def _copied(gpu: Gpu, storage: Pointer) -> Iterator[int]:
    """Gives the device's address for the storage's start. Nothing comes back from a launch that fails."""
    size, padding = storage.end - storage.start, storage.start % _ALIGNMENT
    with allocated(gpu, storage.name, padding + size) as address:
        gpu.call("hipMemcpy", c_uint64(address + padding), c_uint64(storage.start), c_uint64(size), _ANY_DIRECTION)
        yield address + padding
        spare = None if storage.is_writable else ctypes.create_string_buffer(size)
        gpu.call("hipMemcpy", c_uint64(storage.start) if spare is None else spare, c_uint64(address + padding), c_uint64(size), _ANY_DIRECTION)
        if spare is not None and spare.raw != ctypes.string_at(storage.start, size):
            message = f"the kernel changes {storage.name}, which is read-only"
            gpu.own_findings.append(Finding("fault", "read-only", message, f"error[read-only]: {message}"))
            raise error_of(gpu.own_findings[-1:])


@contextmanager
def _registered(gpu: Gpu, storage: Pointer) -> Iterator[int]:
    """Slower than a copy, but the host's own addresses work."""
    gpu.call("hipHostRegister", c_uint64(storage.start), c_uint64(storage.end - storage.start), 0)
    try:
        gpu.call("wavecheckRename", c_uint64(storage.start), storage.name.encode())
        yield storage.start
    finally:
        gpu.call("hipHostUnregister", c_uint64(storage.start))


@contextmanager
def on_device(gpu: Gpu, pointers: Sequence[Pointer], numbers: Sequence[int]) -> Iterator[dict[Pointer, int]]:
    """Gives the device's address for each pointer. `numbers` are the launch's other 64-bit arguments."""
    indirect = _pointed_to(pointers, numbers)
    addresses = dict.fromkeys(pointers, 0)
    with ExitStack() as stack:
        for storage in _merged([*pointers, *indirect]):
            within = range(storage.start, storage.end)
            is_indirect = storage.is_writable and any(it.start in within for it in indirect)
            start = stack.enter_context((_registered if is_indirect else _copied)(gpu, storage))
            addresses.update({it: start + it.address - storage.start for it in pointers if it.start in within})
        yield addresses
