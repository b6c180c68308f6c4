"""Runs and checks GPU kernels with no GPU.

`run` launches a kernel of a code object on NumPy arrays, `use_triton` makes the model Triton's GPU, and `check` runs the
command's static checks. A fault raises `Fault`, and what the model cannot decide raises `Undecided`.
"""

from ._command import check
from ._findings import BadInput, Error, Fault, Finding, Undecided
from ._gpu import Gpu
from ._kernels import Kernel, Module, run, use_triton

__all__ = ["BadInput", "Error", "Fault", "Finding", "Gpu", "Kernel", "Module", "Undecided", "check", "run", "use_triton"]
