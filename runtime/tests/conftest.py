"""Builds the programs of corpus/hip. scripts/test-runtime sets the variables that this reads."""

import functools
import os
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest  # type: ignore[import-not-found]

CORPUS = Path(__file__).parents[2] / "corpus"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--hipcc", action="store_true", help="build with Debian's hipcc, and not with clang-22")


def targets(config: pytest.Config) -> list[str]:
    """Debian's hipcc is clang 15, which has no gfx942, and its device library has no gfx1100."""
    return ["gfx90a", "gfx1030"] if config.getoption("--hipcc") else ["gfx90a", "gfx942", "gfx1100"]


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    items[:] = [item for item in items if config.getoption("--hipcc") or "with_hipcc" not in item.name]


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "target" in metafunc.fixturenames:
        metafunc.parametrize("target", targets(metafunc.config))
    if "right_program" in metafunc.fixturenames:
        folders = ["right", "hipcc"] if metafunc.config.getoption("--hipcc") else ["right"]
        metafunc.parametrize("right_program", [f"{it}/{path.stem}" for it in folders for path in sorted(CORPUS.glob(f"hip/{it}/*.hip"))])


@pytest.fixture(scope="session")
def build(pytestconfig: pytest.Config, tmp_path_factory: pytest.TempPathFactory) -> Callable[..., Path]:
    @functools.cache
    def built(name: str, *flags: str) -> Path:
        program, source = tmp_path_factory.mktemp("hip") / Path(name).name, CORPUS / f"hip/{name}.hip"
        common = ["-std=c++17", "-O2", "-gline-tables-only", "-w", "-pthread", *flags, *(f"--offload-arch={it}" for it in targets(pytestconfig))]
        clang = ["clang++-22", "-nogpulib", "-nogpuinc", "-D__HIP_PLATFORM_AMD__", "-isystem", os.environ["HIP_HEADERS"]]
        # Linked against AMD's own library, the program asks for its versions of symbols.
        libraries = ["-no-hip-rt", f"-Wl,{os.environ['HIP_LIBRARY']},--allow-shlib-undefined"]
        command = ["hipcc"] if pytestconfig.getoption("--hipcc") else [*clang, *libraries]
        subprocess.run([*command, *common, source, "-o", program], check=True)
        return program

    return built
