"""This process's part as one side of `gpuexpect compare`."""

import os
from collections.abc import Generator
from pathlib import Path

import pytest

from gpuexpect import _core

from . import imports, selection


class Comparison:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._reports: list[pytest.TestReport] = []
        self._imports: imports.Imports | None = None
        self._is_refused = False

    def _refuse_code_from_elsewhere(self) -> None:
        """The command gives the last line of a side that ends early as the cause."""
        if self._imports is None:  # By now, every conftest.py has added to the path.
            checkout = self._config.invocation_params.dir
            other = Path(os.environ.get("GPUEXPECT_OTHER_CHECKOUT", checkout))
            named = self._config.getini("gpuexpect_packages")
            self._imports = imports.Imports(checkout, other, named)
        if fault := self._imports.new_fault():
            self._is_refused = True
            raise pytest.UsageError(fault)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._refuse_code_from_elsewhere()
        _core.is_being_compared()  # It greets the command, now that the slow imports are done.
        os.environ.pop("GPUEXPECT_TURNS", None)
        if not self._config.option.gpuexpect_list:
            return
        for name in map(selection.name_of, filter(selection.uses_gpu, session.items)):
            if _core.matches_glob(self._config.option.gpuexpect_filter, name):
                print(f"\ngpuexpect test: {name}")

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        self._reports.clear()
        _core.say_test(selection.name_of(item))
        result = yield
        # The test itself may import it.
        self._refuse_code_from_elsewhere()
        report = max(self._reports, key=lambda one: (one.failed, one.skipped))
        _core.say_ended(report.outcome, _message_of(report))
        return result

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._reports.append(report)

    def pytest_sessionfinish(self) -> None:
        if self._config.option.gpuexpect_only and not self._is_refused:
            _core.say_done()


def _message_of(report: pytest.TestReport) -> str:
    if isinstance(report.longrepr, tuple):  # A skip's place and reason.
        return report.longrepr[2]
    crash = getattr(report.longrepr, "reprcrash", None)
    return str(crash.message) if crash else report.longreprtext
