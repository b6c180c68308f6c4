"""Maturin's build backend, pointed at the Z3 of its makers' wheel, which is then copied into ours."""

import os
from importlib import metadata
from typing import Any

import maturin  # type: ignore[import-not-found]
from maturin import build_sdist, get_requires_for_build_sdist, get_requires_for_build_wheel, prepare_metadata_for_build_wheel

__all__ = ["build_sdist", "build_wheel", "get_requires_for_build_sdist", "get_requires_for_build_wheel", "prepare_metadata_for_build_wheel"]


def build_wheel(wheel_directory: str, config_settings: dict[str, Any] | None = None, metadata_directory: str | None = None) -> str:
    z3 = metadata.distribution("z3-solver")
    folder = str(z3.locate_file("z3/lib"))
    os.environ.update(Z3_LIBRARY_PATH_OVERRIDE=folder, Z3_SYS_Z3_VERSION=z3.version.rsplit(".", 1)[0], Z3_NO_PKG_CONFIG="1")
    # Under pip, maturin leaves libraries out of the wheel unless it is given a platform to be compatible with.
    arguments = [*maturin.get_maturin_pep517_args(config_settings), "--compatibility", "pypi"]
    return str(maturin.build_wheel(wheel_directory, {"maturin.build-args": arguments}, metadata_directory))
