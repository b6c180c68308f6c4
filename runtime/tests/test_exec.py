"""`wavecheck exec` on the programs of corpus/hip."""

import json
import os
import re
import signal
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest  # type: ignore[import-not-found]

Build = Callable[..., Path]

WAVECHECK = os.environ["WAVECHECK"]
PLANTED = list(enumerate((Path(__file__).parents[2] / "corpus/hip/planted.hip").read_text().splitlines(), 1))
BUGS = {found[1]: (found[2], number) for number, line in PLANTED if (found := re.search(r"// ([a-z-]+): ([a-z-]+)$", line))}


def wavecheck(*words: object) -> subprocess.CompletedProcess[str]:
    return subprocess.run([WAVECHECK, *map(str, words)], check=False, capture_output=True, text=True, timeout=1200)


def execute(folder: Path, *words: object) -> tuple[int, dict[str, Any]]:
    ended = wavecheck("exec", "--json", folder / "results.json", *words)
    return ended.returncode, json.loads((folder / "results.json").read_text())


def test_a_right_program_gets_right_results(build: Build, right_program: str, target: str) -> None:
    ended = wavecheck("exec", "--target", target, "--", build(right_program))
    assert (ended.returncode, ended.stdout) == (0, "right\n"), ended.stderr
    assert re.fullmatch(rf"wavecheck: \d+ launch(es)? on {target}, 0 faults", ended.stderr.splitlines()[-1])


@pytest.mark.parametrize("bug", BUGS)
def test_a_planted_bug_is_reported_at_its_line(build: Build, bug: str, target: str, tmp_path: Path) -> None:
    status, results = execute(tmp_path, "--target", target, build("planted"), bug)
    [finding] = results["findings"]
    assert (status, results["status"], finding["code"]) == (1, "fault", BUGS[bug][0])
    assert BUGS[bug][1] in [place["line"] for place in finding["places"] if place["file"].endswith("planted.hip")]


def test_the_example_in_the_readme_goes_as_it_is_shown_with_hipcc(tmp_path: Path) -> None:
    root = Path(__file__).parents[2]
    command, *shown = (root / "README.md").read_text().split("```text\n$ ")[1].split("```")[0].splitlines()
    (tmp_path / "corpus").symlink_to(root / "corpus")
    ended = subprocess.run(command.replace("wavecheck", WAVECHECK), check=False, shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert ended.returncode == 1 and all(piece.strip() in ended.stderr for line in shown for piece in line.split("..."))


def test_the_planted_program_is_right_with_no_bug_picked(build: Build) -> None:
    assert len(BUGS) >= 10 and wavecheck("exec", build("planted"), "none").returncode == 0


def test_a_report_has_the_lane_and_the_allocation(build: Build, tmp_path: Path) -> None:
    [finding] = execute(tmp_path, "--target", "gfx90a", build("planted"), "overrun")[1]["findings"]
    assert [finding[key] for key in ("kernel", "workgroup", "wave", "lane")] == ["overrun", [0, 0, 0], 1, 63]
    line = next(number for number, text in PLANTED if "where `out` is allocated" in text)
    assert re.search(rf"allocation 3 was made at \S*planted.hip:{line}:", finding["rendered"])


@pytest.mark.parametrize("bug", ["overrun", "dangling", "unset-input", "unset-index", "collide"])
@pytest.mark.parametrize("engine", ["fast", "reference"])
def test_a_saved_launch_fails_again(build: Build, bug: str, engine: str, tmp_path: Path) -> None:
    [finding] = execute(tmp_path, "--save", tmp_path / "saved", build("planted"), bug)[1]["findings"]
    replayed = wavecheck("run", finding["saved"], "--engine", engine)
    assert replayed.returncode == 1 and finding["message"] in replayed.stderr
    assert finding["notes"][0] in replayed.stderr or (engine, finding["code"]) == ("reference", "undefined-store")


def test_a_saved_launch_passes_once_its_input_is_mended_and_is_refused_once_it_is_damaged(build: Build, tmp_path: Path) -> None:
    saved = Path(execute(tmp_path, "--save", tmp_path, build("planted"), "unset-input")[1]["findings"][0]["saved"])
    (saved / "1.undefined").unlink()
    assert wavecheck("run", saved).returncode == 0
    (saved / "1.bin").write_bytes(b"short")
    assert wavecheck("run", saved).returncode == 2


@pytest.mark.parametrize(
    ("flags", "ending", "status", "said"),
    [
        ([], "status", 42, "1 launch"),
        ([], "graph", 3, "`hipGraphCreate`"),
        ([], "signalled", 3, "waiting for the host"),
        ([], "killed", 137, "signal 9"),
        ([], "orphan", 1, "out-of-bounds"),
        (["--max-steps", 10000], "endless", 3, "step-limit"),
        (["--target", "gfx900"], "status", 2, "and the GPU is gfx900"),
    ],
)
def test_the_exit_status(build: Build, flags: list[object], ending: str, status: int, said: str) -> None:
    ended = wavecheck("exec", *flags, build("endings"), ending)
    assert ended.returncode == status and said in ended.stderr, ended.stderr


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_nothing_is_left_when_the_command_is_killed(build: Build, ending: int, tmp_path: Path) -> None:
    command = [WAVECHECK, "exec", "sh", "-c", 'sleep 1000 & "$0" endless', str(build("endings"))]
    running = subprocess.Popen(command, env=os.environ | {"TMPDIR": str(tmp_path)}, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    assert running.stdout and running.stdout.readline() == b"started\n" and list(tmp_path.iterdir())
    running.send_signal(ending)
    # The pipes end only once every process that has them does.
    running.communicate(timeout=60)
    assert running.returncode == -ending and not list(tmp_path.iterdir())
