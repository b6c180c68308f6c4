"""Turns the arguments of a Triton kernel into those of its code object."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from ctypes import c_uint64
from typing import Any

from .._arrays import Pointer, allocated, pointer_to
from .._findings import Undecided
from .._kernels import Kernel, float_bytes, integer_bytes

_FLOAT_BYTES = {"fp16": 2, "fp32": 4, "f32": 4, "fp64": 8}
# After the user's arguments come pointers to global scratch memory and to the profiler's.
_SCRATCH_POINTERS = 2


def _flattened(name: str, kind: Any, value: Any) -> Iterator[tuple[str, str, Any]]:
    if isinstance(kind, tuple):
        for index, (part_kind, part) in enumerate(zip(kind, value, strict=True)):
            yield from _flattened(f"{name}[{index}]", part_kind, part)
    elif kind.startswith("tensordesc"):
        # On GPUs with no hardware for them, descriptors are passed as their fields, with the sizes twice.
        flags = [value.padding == "nan", *([value.round_f32_to_tf32] if hasattr(value, "round_f32_to_tf32") else [])]
        yield name, "*", value.base
        yield from ((name, "i64", field) for field in [*value.shape, *value.strides, *flags, *value.shape, *value.strides])
    elif kind != "constexpr":
        yield name, kind, value


def _encoded(name: str, kind: str, value: Any, size: int) -> Pointer | bytes:
    if kind.startswith("*") and not (value is None or isinstance(value, int)):
        return pointer_to(f"`{name}`", value)
    if kind == "bf16":
        # Triton's own launcher cuts the low bits off too.
        return float_bytes(float(value), 4)[2:]
    if kind in _FLOAT_BYTES:
        return float_bytes(float(value), _FLOAT_BYTES[kind])
    return integer_bytes(int(value or 0) % (1 << 8 * size), size)


class Launcher:
    def __init__(self, source: Any, metadata: Any) -> None:
        self.signature, self.metadata = dict(source.signature), metadata

    def __call__(
        self, x: int, y: int, z: int, stream: int, kernel: Kernel, packed: Any, described: Any,
        enter: Callable[[Any], None] | None, leave: Callable[[Any], None] | None, *values: Any,
    ) -> None:  # fmt: skip
        __tracebackhide__ = True
        if enter is not None:
            enter(described)
        if x * y * z > 0:
            self._launch(kernel, x, y, z, values)
        if leave is not None:
            leave(described)

    def _launch(self, kernel: Kernel, x: int, y: int, z: int, values: tuple[Any, ...]) -> None:
        __tracebackhide__ = True
        kinds = list(self.signature.items())
        # A kernel that was compiled by hand may be called without its constants.
        kinds = kinds if len(kinds) == len(values) else [it for it in kinds if it[1] != "constexpr"]
        if len(kinds) != len(values):
            raise TypeError(f"`{kernel.name}` takes {len(self.signature)} arguments, not {len(values)}")
        given = [part for (name, kind), value in zip(kinds, values) for part in _flattened(str(name), kind, value)]
        if len(given) + _SCRATCH_POINTERS != len(kernel.parameters):
            raise Undecided(f"this version of Triton passes the arguments of `{kernel.name}` in a way that wavecheck does not know")
        arguments = [_encoded(*part, parameter["size"]) for part, parameter in zip(given, kernel.parameters)]
        gpu, items = kernel.module.gpu, self.metadata.num_warps * self.metadata.warp_size
        with ExitStack() as stack:
            for scratch in ("global_scratch", "profile_scratch"):
                size = x * y * z * (getattr(self.metadata, f"{scratch}_size", 0) or 0)
                address = stack.enter_context(allocated(gpu, f"Triton's {scratch}", size)) if size else 0
                if size:
                    gpu.call("hipMemset", c_uint64(address), 0, c_uint64(size))
                arguments.append(integer_bytes(address, 8))
            kernel.launch(arguments, (x * items, y, z), items, self.metadata.shared)
