"""What Triton asks of a GPU's runtime."""

import os
import sys
import time
from collections.abc import Callable, Sequence
from ctypes import byref, c_int
from types import SimpleNamespace
from typing import Any

from triton.backends.amd.driver import ty_to_cpp  # type: ignore[import-not-found, import-untyped, unused-ignore]
from triton.backends.compiler import GPUTarget  # type: ignore[import-not-found, import-untyped, unused-ignore]
from triton.backends.driver import DriverBase  # type: ignore[import-not-found, import-untyped, unused-ignore]

from .._gpu import LIBRARY_VARIABLE, Gpu, session_gpu
from .._kernels import Kernel, Module
from . import hosts
from .launcher import Launcher

# By their `hipDeviceAttribute_t`.
_PROPERTIES = {
    "max_shared_mem": 74,
    "max_num_regs": 71,
    "multiprocessor_count": 63,
    "sm_clock_rate": 5,
    "mem_clock_rate": 60,
    "mem_bus_width": 59,
    "warpSize": 87,
    "max_threads_per_sm": 57,
}
# By their `hipFunction_attribute`.
_MAX_GROUP, _SCRATCH_BYTES, _REGISTERS = 0, 3, 4

# Triton keeps its compiled kernels by the device's number, so each GPU needs its own.
_devices: list[Gpu] = []


class _Event:
    def __init__(self, enable_timing: bool = False) -> None:
        self.seconds = 0.0

    def record(self) -> None:
        self.seconds = time.perf_counter()

    def elapsed_time(self, end: "_Event") -> float:
        return 1e3 * (end.seconds - self.seconds)


class Driver(DriverBase):
    launcher_cls = Launcher

    def __init__(self, gpu: Gpu | None = None) -> None:
        gpu = gpu or session_gpu()
        assert gpu is not None, "Triton makes a driver only if that is active"
        if gpu not in _devices:
            _devices.append(gpu)
        self.gpu, self.utils = gpu, self
        self._dropped: list[Module] = []
        self._properties = {name: gpu.attribute(number) for name, number in _PROPERTIES.items()}
        self._target = GPUTarget("hip", gpu.target, self._properties["warpSize"])
        hosts.accept_numpy()
        hosts.redirect_cuda()

    @classmethod
    def is_active(cls) -> bool:
        """Under `wavecheck exec`, unless AMD's own driver is, which then uses our library as any HIP program does."""
        has_rocm = "torch" in sys.modules and sys.modules["torch"].version.hip is not None
        return LIBRARY_VARIABLE in os.environ and not has_rocm

    def get_current_target(self) -> GPUTarget:
        return self._target

    def get_current_device(self) -> int:
        return _devices.index(self.gpu)

    def set_current_device(self, device: int) -> None:
        if device != self.get_current_device():
            raise ValueError(f"there is no device {device}")

    def get_current_stream(self, device: int | None = None) -> int:
        return 0

    def get_device_properties(self, device: int | None = None) -> dict[str, Any]:
        return {**self._properties, "arch": self._target.arch, "cooperativeLaunch": True}

    def get_active_torch_device(self) -> Any:
        import torch  # type: ignore[import-not-found, unused-ignore]

        return torch.device("cpu")

    def map_python_to_cpp_type(self, type_name: str) -> str:
        return str(ty_to_cpp(type_name))

    def load_binary(self, name: str, code: bytes, shared: int, device: int) -> tuple[Module, Kernel, int, int, int]:
        while self._dropped:
            self._dropped.pop().close()
        kernel = Module(code, self.gpu).kernel(name)

        def attribute(number: int) -> int:
            value = c_int()
            self.gpu.call("hipFuncGetAttribute", byref(value), number, kernel.handle)
            return value.value

        return kernel.module, kernel, attribute(_REGISTERS), attribute(_SCRATCH_BYTES) // 4, attribute(_MAX_GROUP)

    def unload_module(self, module: Module) -> None:
        """Triton calls this from a finalizer, which may run in the middle of another call. So the next load does it."""
        self._dropped.append(module)

    def get_benchmarker(self) -> Callable[..., Any]:
        """The autotuner runs each configuration once, which checks it, and takes the one with the fewest instructions."""

        def benchmark(launch: Callable[[], object], quantiles: Sequence[float] | None = None, **_: object) -> Any:
            before = self.gpu.progress()[0]["instructions"]
            launch()
            cost = (self.gpu.progress()[0]["instructions"] - before) / 1e6
            return [cost] * len(quantiles) if quantiles else cost

        return benchmark

    def get_device_interface(self) -> SimpleNamespace:
        return SimpleNamespace(Event=_Event, synchronize=lambda *_: None, current_device=self.get_current_device)

    def get_empty_cache_for_benchmark(self) -> None:
        """The model has no cache."""

    def clear_cache(self, cache: None) -> None:
        """The model has no cache."""


# A program makes its tensors, and starts its first launch, before Triton makes a driver.
if LIBRARY_VARIABLE in os.environ:
    hosts.accept_numpy_once_imported()
    hosts.redirect_cuda()
