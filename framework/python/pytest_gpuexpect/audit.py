"""--gpuexpect-audit. Each process stores its results, and the first one sums them up."""

import os
import tempfile
from collections.abc import Generator, Sequence
from typing import Any

import pytest

from gpuexpect import _core, _profilers

from . import checks, options, summary

_NO_PACKAGE = "Nothing in site-packages was audited. To change that, set gpuexpect_packages."


class Audit:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        known = options.path_setting(config, "gpuexpect_known_findings")
        self._is_worker = hasattr(config, "workerinput")
        if self._is_worker:
            self._folder = vars(config)["workerinput"]["gpuexpect_audit"]
        else:
            folder = tempfile.TemporaryDirectory()
            config.add_cleanup(folder.cleanup)
            self._folder = folder.name
        try:
            rules = config.getini("gpuexpect_audit_rules")
            self._native = _core.Audit(known, rules, self._folder)
        except ValueError as error:
            raise pytest.UsageError(f"gpuexpect_audit_rules: {error}") from None
        # Only a run of every test shows that an entry is no longer needed.
        chooses = ("keyword", "markexpr", "deselect", "ignore", "ignore_glob", "lf", "stepwise")
        self._is_whole = config.args_source != pytest.Config.ArgsSource.ARGS and not any(
            getattr(config.option, name, None) for name in chooses
        )
        self._is_whole &= config.invocation_params.dir == config.rootpath
        _profilers.kept_by = "--gpuexpect-audit"

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:  # noqa: ANN401 - xdist's class is private.
        node.workerinput["gpuexpect_audit"] = self._folder

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:  # Its tests have no results, just as those that do not run.
            self._native.add_test(report.nodeid, "", True)

    def pytest_deselected(self, items: Sequence[pytest.Item]) -> None:
        for item in items:
            self._native.add_test(item.nodeid, os.path.relpath(item.path), True)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        for item in session.items:
            options.allowances(item)  # So that a bad marker runs nothing.
            self._native.add_test(item.nodeid, os.path.relpath(item.path), True)
        self._native.add_test("", "conftest.py", False)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None, None, None]:
        self._native.begin_test()
        yield

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if call.when == "teardown" or (call.when == "setup" and report.passed):
            return report
        if checks.is_subtest(item):
            return report
        is_left_out = call.when == "setup" or options.is_left_out(item)
        is_left_out |= checks.needs_own_process(item, call)
        if is_left_out:
            self._native.begin_test()  # It forgets what the test has done.
        for rule, function in options.allowances(item):
            if rule != "race":
                self._native.allow(rule, function)
        passed = report.passed and not is_left_out
        line = (item.location[1] or 0) + 1
        failure = self._native.end_test(item.nodeid, item.path, line, passed)
        if failure and not is_left_out:
            summary.fail(report, failure)
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        try:
            if text := self._native.store():
                summary.note_for_run(self._config, summary.REMARK, text)
            if self._is_worker:
                return
            if text := _core.summarize_audit(self._folder, self._is_whole):
                if not options.packages_under_test(self._config):
                    text += _NO_PACKAGE
                summary.note_for_run(self._config, summary.REMARK, text)
        except _core.Error as error:
            summary.note_for_run(self._config, summary.REMARK, f"The audit failed: {error}")
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
