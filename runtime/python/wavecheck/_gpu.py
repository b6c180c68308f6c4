"""A server of the model, and our HIP library that talks to it."""

import ctypes
import json
import os
import subprocess
import threading
from collections.abc import Iterator
from ctypes import byref, c_int, c_uint64
from typing import Any, Self

from ._command import executable
from ._findings import BadInput, Error, Finding, error_of

DEFAULT_TARGET = "gfx942"
# Set by `wavecheck exec` and by the pytest plugin, to the library of their server.
LIBRARY_VARIABLE = "WAVECHECK_HIP"

_Receiver = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_size_t)


class Gpu:
    """The model of one GPU, in a process of its own that ends with this one.

    With no target, the first code that is loaded decides. `flags` are those of `wavecheck exec`, such as `--allow-races`.
    """

    def __init__(self, target: str | None = None, *flags: str) -> None:
        command = [executable(), "exec", "--serve", *([f"--target={target}"] if target else []), *flags]
        # In a process group of its own, it outlives the Ctrl-C that only interrupts a cell or a test.
        pipe = subprocess.PIPE
        server = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True, process_group=0)
        line = server.stdout.readline() if server.stdout else ""
        if not line:
            raise BadInput(server.communicate()[1].strip())
        #: The variables under which another program uses this GPU.
        self.environment: dict[str, str] = json.loads(line)
        self._server: subprocess.Popen[str] | None = server
        self._open(self.environment[LIBRARY_VARIABLE])

    def _open(self, library: str) -> None:
        self._library = ctypes.CDLL(library)
        self._library.hipGetErrorString.restype = ctypes.c_char_p
        #: Those that this package has made, of which the model knows nothing.
        self.own_findings: list[Finding] = []
        self._owner = os.getpid()
        self._locks: dict[int, threading.RLock] = {}

    @classmethod
    def _inherited(cls) -> "Gpu | None":
        if not os.path.isfile(os.environ.get(LIBRARY_VARIABLE, "")):
            return None
        gpu = cls.__new__(cls)
        gpu.environment, gpu._server = {}, None
        gpu._open(os.environ[LIBRARY_VARIABLE])
        return gpu

    def close(self) -> None:
        """Ends the server now."""
        if self._server is not None and self._owner == os.getpid():
            self._server.terminate()
            self._server.communicate()
            self._server = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def lock(self) -> threading.RLock:
        """Held from a call until its findings are taken. A forked process gets a new one."""
        return self._locks.setdefault(os.getpid(), threading.RLock())

    @property
    def target(self) -> str:
        """Asking settles it, if no code has yet."""
        name = ctypes.create_string_buffer(256)
        self.call("hipDeviceGetName", name, len(name), 0)
        return name.value.decode().split()[-1]

    def attribute(self, number: int) -> int:
        """By its `hipDeviceAttribute_t`."""
        value = c_int()
        self.call("hipDeviceGetAttribute", byref(value), number, 0)
        return value.value

    def call(self, name: str, *arguments: object) -> None:
        """Calls a function of HIP, and raises what went wrong in it."""
        with self.lock:
            status = getattr(self._library, name)(*arguments)
            if status != 0:
                # A kernel's error is also kept for the next synchronization.
                self._library.hipDeviceSynchronize()
                self.raise_findings()
                raise Error(f"{name}: {self._library.hipGetErrorString(status).decode()}")

    def ask(self, name: str, *arguments: object) -> Any:
        """Calls one of our own functions, which answer in JSON."""
        answers: list[bytes] = []
        if getattr(self._library, name)(*arguments, _Receiver(lambda start, size: answers.append(ctypes.string_at(start, size)))) != 0:
            raise Error("the model's server has ended")
        return json.loads(answers[0])

    def raise_findings(self) -> None:
        """Those of this process that have not been raised yet."""
        if findings := [Finding.from_json(report) for report in self.ask("wavecheckTakeFindings")]:
            raise error_of(findings)

    def progress(self, cursor: int = 0) -> tuple[dict[str, int], list[Finding]]:
        """The `launches` and `instructions` of all processes so far with a new `cursor`, and what they have found since that one."""
        answer = self.ask("wavecheckFindings", c_uint64(cursor))
        return answer, [Finding.from_json(report) for report in answer.pop("findings")]


_shared: dict[str | None, Gpu] = {}
_automatic: list[Gpu] = []


def share(gpu: Gpu) -> None:
    """Makes it the one that is used unless another target is asked for."""
    _shared[None] = gpu


def session_gpu(target: str | None = None) -> Gpu | None:
    """That of the pytest plugin or of `wavecheck exec`, unless it is for another target."""
    if None not in _shared and (inherited := Gpu._inherited()):
        share(inherited)
    gpu = _shared.get(None)
    return gpu if gpu and (target is None or target == gpu.target) else None


def automatic_gpus() -> Iterator[Gpu]:
    """Those whose targets some code has decided, and then a new one."""
    yield from list(_automatic)
    _automatic.append(gpu := Gpu())
    yield gpu


def shared_gpus() -> set[Gpu]:
    return set(_shared.values())


def shared_gpu(target: str) -> Gpu:
    """One for each target."""
    if target not in _shared:
        _shared[target] = session_gpu(target) or Gpu(target)
    return _shared[target]
