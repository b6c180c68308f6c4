"""Code objects and their kernels."""

import ctypes
import math
import os
import struct
from collections.abc import Sequence
from ctypes import byref, c_uint, c_uint64
from pathlib import Path
from typing import Any, Self

import numpy as np  # type: ignore[import-not-found, unused-ignore]

from ._arrays import Pointer, on_device, pointer_to
from ._findings import BadInput
from ._gpu import DEFAULT_TARGET, Gpu, automatic_gpus, session_gpu, shared_gpu

Code = str | os.PathLike[str] | bytes
Sizes = int | Sequence[int]

_FLOAT_FORMATS = {2: "<e", 4: "<f", 8: "<d"}
_FLOAT_TYPES = ("half", "float", "double")


def integer_bytes(value: int, size: int) -> bytes:
    return value.to_bytes(size, "little", signed=value < 0)


def float_bytes(value: float, size: int) -> bytes:
    try:
        return struct.pack(_FLOAT_FORMATS[size], value)
    except OverflowError:
        return struct.pack(_FLOAT_FORMATS[size], math.copysign(math.inf, value))


def _three(name: str, sizes: Sizes) -> list[c_uint]:
    given = [int(size) for size in np.atleast_1d(sizes)]
    if not 1 <= len(given) <= 3 or not all(0 < size < 1 << 32 for size in given):
        raise ValueError(f"{name} must be one to three sizes from 1 to 2**32 - 1, and not {sizes}")
    return [c_uint(size) for size in [*given, 1, 1][:3]]


class Kernel:
    """A kernel of a `Module`."""

    def __init__(self, module: "Module", signature: dict[str, Any]) -> None:
        self.module = module
        self.name: str = signature["name"]
        self.parameters: list[dict[str, Any]] = signature["parameters"]
        self.handle = c_uint64()
        module.gpu.call("hipModuleGetFunction", byref(self.handle), module.handle, signature["symbol"].encode())

    def __call__(self, *arguments: Any, grid: Sizes, group: Sizes, shared: int = 0) -> None:
        """Runs it to its end, with `shared` bytes of dynamic LDS. The grid counts work items.

        Arrays and CPU tensors are buffers, and are changed in place. Python's numbers take the size of their parameter.
        NumPy's scalars and `bytes` are passed as they are.
        """
        if len(arguments) != len(self.parameters):
            raise TypeError(f"`{self.name}` takes {len(self.parameters)} arguments, not {len(arguments)}")
        self.launch([self._encoded(index, value) for index, value in enumerate(arguments)], grid, group, shared)

    def _encoded(self, index: int, value: Any) -> Pointer | bytes:
        name, parameter = f"argument {index}", self.parameters[index]
        size, type_name = parameter["size"], parameter["type"]
        if parameter["kind"] == "other":
            raise TypeError(f"{name} is an image or a pointer into LDS, which HIP cannot pass")
        if parameter["kind"] == "buffer":
            return bytes(size) if value is None else pointer_to(name, value)
        if isinstance(value, (np.generic, bytes)):
            return value if isinstance(value, bytes) and not isinstance(value, np.generic) else value.tobytes()
        if isinstance(value, (int, float)) and size in _FLOAT_FORMATS and (type_name in _FLOAT_TYPES or isinstance(value, float) and not type_name):
            return float_bytes(value, size)
        if isinstance(value, int) and size <= 8:
            return integer_bytes(value, size)
        raise TypeError(f"{name} is a value of {size} bytes{f' ({type_name})' if type_name else ''}, and cannot be {type(value).__name__}")

    def launch(self, arguments: Sequence[Pointer | bytes], grid: Sizes, group: Sizes, shared: int) -> None:
        """The same, for arguments that have been encoded."""
        gpu, sizes = self.module.gpu, [*_three("the grid", grid), *_three("the workgroup", group)]
        for index, (argument, parameter) in enumerate(zip(arguments, self.parameters, strict=True)):
            if (size := len(argument) if isinstance(argument, bytes) else 8) != parameter["size"]:
                raise TypeError(f"argument {index} of `{self.name}` has {parameter['size']} bytes, not {size}")
        numbers = [int.from_bytes(it, "little") for it in arguments if isinstance(it, bytes) and len(it) == 8]
        with gpu.lock:
            with on_device(gpu, [it for it in arguments if isinstance(it, Pointer)], numbers) as addresses:
                values = [it if isinstance(it, bytes) else integer_bytes(addresses[it], 8) for it in arguments]
                table = (ctypes.c_char_p * len(values))(*values)
                gpu.call("hipExtModuleLaunchKernel", self.handle, *sizes, c_uint64(shared), None, table, None, None, None, 0)
            # Undefined values are found when they are copied back.
            gpu.raise_findings()


class Module:
    """A linked code object or a bundle of them, as a path or as bytes. Its variables last from one launch to the next.

    It runs on `gpu`, or else on the one of the pytest plugin or of `wavecheck exec`, or else on one for its own target.
    """

    def __init__(self, code: Code, gpu: Gpu | None = None) -> None:
        image, self.handle = code if isinstance(code, bytes) else Path(code).read_bytes(), c_uint64()
        chosen = gpu or session_gpu()
        for self.gpu in [chosen] if chosen else automatic_gpus():
            try:
                self.gpu.call("wavecheckLoad", byref(self.handle), image, c_uint64(len(image)))
                break
            except BadInput as error:
                if chosen or error.findings[0].code != "target":
                    raise
        self._signatures: list[dict[str, Any]] = self.gpu.ask("wavecheckSignatures", self.handle)

    def kernel(self, name: str | None = None) -> Kernel:
        """By its symbol or by its name in the source. The only one needs no name."""
        found = [it for it in self._signatures if name in (None, it["symbol"], it["name"])]
        if len(found) != 1:
            problem = "name a kernel" if name is None else f"there is {'more than one' if found else 'no'} kernel `{name}`"
            raise BadInput(f"{problem}; the kernels are: {', '.join(it['symbol'] for it in self._signatures)}")
        return Kernel(self, found[0])

    def close(self) -> None:
        if self.handle.value:
            self.gpu.call("hipModuleUnload", self.handle)
        self.handle = c_uint64()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def run(code: Code, *arguments: Any, grid: Sizes, group: Sizes, kernel: str | None = None, shared: int = 0) -> None:
    """Loads the code, and launches one of its kernels once. See `Kernel.__call__`."""
    with Module(code) as module:
        module.kernel(kernel)(*arguments, grid=grid, group=group, shared=shared)


def use_triton(target: str | Gpu | None = None) -> None:
    """Makes Triton compile for this GPU and launch on its model, with NumPy arrays and CPU tensors as device memory.

    The default is the GPU of the pytest plugin or of `wavecheck exec`, or else gfx942.
    """
    import triton  # type: ignore[import-not-found, import-untyped, unused-ignore]

    from ._triton.driver import Driver

    gpu = target if isinstance(target, Gpu) else shared_gpu(target) if target else session_gpu() or shared_gpu(DEFAULT_TARGET)
    triton.runtime.driver.set_active(Driver(gpu))
