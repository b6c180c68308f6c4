"""Lets NumPy's arrays and torch's CPU tensors stand where Triton's programs expect tensors on a GPU."""

import functools
import importlib.util
import sys
from collections.abc import Callable
from typing import Any

import numpy as np  # type: ignore[import-not-found, unused-ignore]

from .._arrays import pointer_to


class _Array(np.ndarray):
    """With the methods of a tensor that Triton's compiler and autotuner call."""

    def data_ptr(self) -> int:
        return int(self.ctypes.data)

    def ptr_range(self) -> int:
        pointer = pointer_to("an argument", self)
        return pointer.end - pointer.start

    def zero_(self) -> None:
        self.fill(0)

    def clone(self) -> Any:
        return self.copy()

    def copy_(self, other: Any) -> None:
        self[...] = other


def _adapted(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.view(_Array)
    if isinstance(value, np.generic):
        return value.item()
    return tuple(map(_adapted, value)) if type(value) is tuple else value


def _taking_numpy(run: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(run)
    def adapted_run(self: object, *arguments: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        return run(self, *map(_adapted, arguments), **{name: _adapted(value) for name, value in keywords.items()})

    return adapted_run


@functools.cache
def accept_numpy() -> None:
    """Triton reads its arguments before any driver sees them, so its own classes must be changed."""
    from triton import runtime  # type: ignore[import-not-found, import-untyped, unused-ignore]

    for kernel_class in (runtime.JITFunction, runtime.Autotuner):
        kernel_class.run = _taking_numpy(kernel_class.run)


def accept_numpy_once_imported() -> None:
    """The same, for a caller that Triton imports before those classes exist. The first import after they do is the cue."""

    class Cue:
        def find_spec(self, *_: object) -> None:
            if not accept_numpy.cache_info().misses and "JITFunction" in vars(sys.modules.get("triton", sys)):
                accept_numpy()

    sys.meta_path.insert(0, Cue())


@functools.cache
def redirect_cuda() -> None:
    """Where torch has no GPU, puts the tensors that this thread asks to have on "cuda" on the CPU."""
    if importlib.util.find_spec("torch") is None:
        return
    import torch  # type: ignore[import-not-found, unused-ignore]

    if torch.cuda.is_available():
        return

    def on_cpu(device: Any) -> Any:
        return "cpu" if isinstance(device, (str, torch.device)) and str(device).partition(":")[0] == "cuda" else device

    class CudaOnCpu(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
            __tracebackhide__ = True
            if function in (torch.Tensor.cuda, torch.Tensor.pin_memory):
                return arguments[0].clone()
            if function == torch.Tensor.is_cuda.__get__:
                return True
            keywords = {name: on_cpu(value) if name == "device" else value for name, value in (keywords or {}).items()}
            if keywords.get("pin_memory"):
                keywords["pin_memory"] = False
            if function is torch.Tensor.to and any(on_cpu(it) is not it for it in arguments):
                return function(*map(on_cpu, arguments), **{**keywords, "copy": True})
            return function(*arguments, **keywords)

    class OnlyDevice(torch.cuda.device):
        def __init__(self, device: object) -> None:
            super().__init__(-1)

    CudaOnCpu().__enter__()
    torch.cuda.device = OnlyDevice
    torch.cuda.set_device = lambda device: None
    torch.cuda.synchronize = lambda device=None: None
    torch.cuda.current_device = lambda: 0
    torch.cuda.get_device_capability = _capability


def _capability(device: object = None) -> tuple[int, int]:
    """As ROCm's torch gives it: (9, 4) for gfx942."""
    from triton import runtime

    number = runtime.driver.active.get_current_target().arch.removeprefix("gfx")
    return int(number[:-2]), int(number[-2])
