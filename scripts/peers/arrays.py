"""Gives NumPy's arrays to `wavecheck run`."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from peers.packages import TOOLS, locked

# By NumPy's names. For the rest, `.npy` has the type.
FOREIGN_TYPES = {"bfloat16": "bf16", "float8_e4m3fn": "f8e4m3", "float8_e4m3fnuz": "f8e4m3fnuz", "float8_e5m2": "f8e5m2"}


def install(*requirements: str) -> None:
    """Makes packages importable. Each that is missing goes into a folder of its own among the tools."""
    for requirement in requirements:
        name = requirement.partition("=")[0]
        folder = TOOLS / f"python-{requirement.replace('==', '-').rstrip('.*')}"
        if importlib.util.find_spec(name):
            continue
        with locked(name):
            if not folder.exists():
                subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", "--root-user-action=ignore", "--target", f"{folder}.part", requirement], check=True)
                os.rename(f"{folder}.part", folder)
        sys.path.append(str(folder))


def saved(array: Any, path: Path) -> str:
    """Writes the array, and returns the argument that reads it from its folder."""
    import numpy as np  # type: ignore[import-not-found]

    foreign = FOREIGN_TYPES.get(array.dtype.name, "")
    np.save(path, np.ascontiguousarray(array.view(f"u{array.itemsize}") if foreign else array))
    return f"{foreign}@{path.name}"
