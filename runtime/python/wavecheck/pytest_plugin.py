"""`pytest --wavecheck=GPU` runs each test's kernels on the model, and fails the test that launched a faulty one.

That holds even if the test catches the exception, or if the launch was in a HIP program that the test started.
"""

import importlib.util
import os
import shlex
from collections.abc import Generator
from typing import Any

import pytest  # type: ignore[import-not-found, unused-ignore]

from ._findings import Error, rendered
from ._gpu import Gpu, share, shared_gpus
from ._kernels import use_triton

MARKER = "wavecheck_allow"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("wavecheck")
    group.addoption("--wavecheck", metavar="GPU", help="run kernels on wavecheck's model of this GPU, such as gfx942")
    group.addoption("--wavecheck-flags", metavar="FLAGS", default="", help="flags of `wavecheck exec`, such as --allow-races")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", f"{MARKER}(*codes): findings with these codes do not fail the test by themselves")
    if (target := config.getoption("--wavecheck")) is None:
        return
    if not target:
        raise pytest.UsageError("--wavecheck needs a GPU, such as gfx942")
    try:
        gpu = Gpu(target, *shlex.split(config.getoption("--wavecheck-flags")))
    except Error as error:
        raise pytest.UsageError(f"--wavecheck: {error}") from None
    config.add_cleanup(gpu.close)
    os.environ.update(gpu.environment)
    share(gpu)
    if importlib.util.find_spec("triton") is not None:
        use_triton(gpu)
    config.pluginmanager.register(Watcher(gpu))


class Watcher:
    def __init__(self, gpu: Gpu) -> None:
        self.gpu = gpu
        self.cursors: dict[Gpu, int] = {}

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        report = (yield).get_result()
        findings = []
        # A test may ask `use_triton` for another target.
        for gpu in shared_gpus():
            counts, found = gpu.progress(self.cursors.get(gpu, 0))
            self.cursors[gpu] = counts["cursor"]
            findings += found + gpu.own_findings
            gpu.own_findings.clear()
        allowed = {code for marker in item.iter_markers(MARKER) for code in marker.args}
        findings = [finding for finding in findings if finding.code not in allowed]
        if not findings or report.skipped and hasattr(report, "wasxfail"):
            return
        if not report.failed:
            report.outcome, report.longrepr = "failed", rendered(findings)
            vars(report).pop("wasxfail", None)
        elif any(finding.message not in str(report.longrepr) for finding in findings):
            report.sections.append(("wavecheck", rendered(findings)))

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        # With xdist each worker has a model of its own, and this one has seen nothing.
        if not terminalreporter.config.pluginmanager.has_plugin("dsession"):
            terminalreporter.write_line(f"wavecheck: launches on {self.gpu.target}: {self.gpu.progress()[0]['launches']}")
