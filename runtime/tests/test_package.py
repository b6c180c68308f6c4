"""The Python package: code objects on arrays, Triton, and the plugin for pytest."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np  # type: ignore[import-not-found]
import pytest  # type: ignore[import-not-found]
import triton  # type: ignore[import-not-found]
import triton.language as tl  # type: ignore[import-not-found]
import wavecheck  # type: ignore[import-not-found]

pytest_plugins = ["pytester"]

SCALE = "kernel void scale(global float *out, global const float *in, float by) { int i = __builtin_amdgcn_workitem_id_x(); out[i] = by * in[i]; }"


@pytest.fixture(scope="module")
def code(tmp_path_factory: pytest.TempPathFactory) -> Path:
    path = tmp_path_factory.mktemp("opencl") / "scale.hsaco"
    flags = ["-x", "cl", "-target", "amdgcn-amd-amdhsa", "-mcpu=gfx1100", "-nogpulib", "-O2", "-"]
    subprocess.run(["clang-22", *flags, "-o", path], input=SCALE.encode(), check=True)
    return path


def test_a_kernel_runs_on_views_of_one_array(code: Path) -> None:
    numbers = np.arange(16, dtype=np.float32)
    wavecheck.run(code, numbers[:8], numbers[8:], 2, grid=8, group=8)
    assert numbers.tolist() == [*range(16, 32, 2), *range(8, 16)]
    assert wavecheck.check(code)[0]["status"] == "holds"


def test_a_fault_raises_and_leaves_the_arrays_and_the_module_usable(code: Path) -> None:
    out, given = np.zeros(8, np.float32), np.ones(9, np.float32)
    with wavecheck.Module(code) as module:
        with pytest.raises(wavecheck.Fault, match="byte 32 of argument 0") as raised:
            module.kernel()(out, given, 1.0, grid=9, group=9)
        assert (raised.value.findings[0].code, raised.value.findings[0].lane, out.any()) == ("out-of-bounds", 8, False)
        module.kernel("scale")(out, given, np.float32(3), grid=8, group=8)
        assert (out == 3).all()


def test_bad_input_is_refused(code: Path) -> None:
    out = np.zeros(8, np.float32)
    for arguments in [(out, out), (out, 1, 1.0), (out, out, out), (out, out, np.float64(1))]:
        with pytest.raises(TypeError):
            wavecheck.run(code, *arguments, grid=8, group=8)
    with pytest.raises(wavecheck.BadInput):
        wavecheck.Module(code.read_bytes()[:1000])
    with pytest.raises(wavecheck.BadInput, match="unknown target"):
        wavecheck.Gpu("gfx1")
    with pytest.raises(wavecheck.Fault, match="read-only"):
        wavecheck.run(code, np.frombuffer(bytes(32), np.float32), out + 1, 1.0, grid=8, group=8)


@triton.autotune([triton.Config({"SIZE": 64}), triton.Config({"SIZE": 256})], key=["count"], reset_to_zero=["total"])
@triton.jit
def add_up(table: tl.tensor, numbers: tl.tensor, total: tl.tensor, count: int, factor: float, SIZE: tl.constexpr) -> None:
    at = tl.program_id(0) * SIZE + tl.arange(0, SIZE)
    same = tl.load(table).to(tl.pointer_type(tl.float32))
    tl.atomic_add(total, factor * tl.sum(tl.load(numbers + at, at < count, 0) * tl.load(same + at, at < count, 0)))


@pytest.mark.parametrize("gpu", ["gfx942", "gfx1100"])
def test_triton_tunes_a_kernel_that_follows_a_table_of_pointers(gpu: str) -> None:
    wavecheck.use_triton(gpu)
    numbers, total = np.arange(100, dtype=np.float32), np.zeros(1, np.float32)
    add_up[lambda it: (triton.cdiv(100, it["SIZE"]),)](np.array([numbers.ctypes.data]), numbers, total, 100, 0.5)
    assert total[0] == numbers @ numbers / 2 and triton.runtime.driver.active.get_current_target().arch == gpu


@triton.jit
def shift(numbers: tl.tensor, BY: tl.constexpr, SIZE: tl.constexpr) -> None:
    at = tl.arange(0, SIZE)
    tl.store(numbers + at, tl.load(numbers + (at + BY) % SIZE) + 1)


def test_an_update_in_place_races_only_if_its_order_matters() -> None:
    wavecheck.use_triton("gfx942")
    numbers = np.arange(256, dtype=np.int32)
    shift[(1,)](numbers, 0, 16)
    assert numbers[:17].tolist() == [*range(1, 17), 16]
    with pytest.raises(wavecheck.Fault, match="data race"):
        shift[(1,)](numbers, 65, 256)


def test_the_example_runs() -> None:
    example = Path(__file__).parents[2] / "corpus/triton/matmul.py"
    assert subprocess.check_output([sys.executable, example], text=True) == "right\n"


SUITE = """
import numpy as np, pytest, subprocess, triton, triton.language as tl

@triton.jit
def fill(out):
    tl.store(out + tl.arange(0, 64), 1)

def test_right():
    fill[(1,)](np.zeros(64, np.int32))

def test_short():
    fill[(1,)](np.zeros(63, np.int32))

def test_caught():
    with pytest.raises(Exception):
        test_short()

def test_read_only():
    with pytest.raises(Exception):
        fill[(1,)](np.frombuffer(bytes(256), np.int32))

@pytest.mark.wavecheck_allow("out-of-bounds")
def test_allowed():
    test_caught()

def test_in_another_program():
    subprocess.run([PROGRAM, "overrun"])

def test_right_afterwards():
    test_right()
"""


def test_the_plugin_fails_the_tests_that_launch_a_fault(pytester: pytest.Pytester, build: object) -> None:
    assert callable(build)
    pytester.makepyfile(test_suite=SUITE.replace("PROGRAM", repr(str(build("planted")))))
    ended = pytester.runpytest_subprocess("--wavecheck=gfx90a", "-rf")
    ended.assert_outcomes(passed=3, failed=4)
    ended.stdout.fnmatch_lines(["*byte 252 of `out` (252 bytes)*", "*tl.store(*", "FAILED*test_short*", "FAILED*test_caught*", "FAILED*another*"])


def test_exec_gives_triton_a_gpu(tmp_path: Path) -> None:
    (tmp_path / "program.py").write_text(SUITE + "test_right()\ntest_caught()\n")
    command = [os.environ["WAVECHECK"], "exec", "--target=gfx90a", sys.executable, str(tmp_path / "program.py")]
    ended = subprocess.run(command, check=False, capture_output=True, text=True)
    assert ended.returncode == 1 and "2 launches on gfx90a, 1 fault" in ended.stderr, ended.stderr
