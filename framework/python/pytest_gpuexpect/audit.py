"""--gpuexpect-audit. Each process stores its results, and the first one sums them up."""

import inspect
import os
import tempfile
from collections.abc import Generator, Iterator, Sequence
from typing import Any

import pytest

from gpuexpect import _backward, _core, _profilers

from . import checks, options, summary

_NO_PACKAGE = "Nothing in site-packages was audited. To change that, set gpuexpect_packages."


def _files_of_test_code(item: pytest.Item) -> Iterator[str]:
    """Its own, unless it is an example in a library's docstring, and those of its fixtures."""
    if not isinstance(item, pytest.DoctestItem):
        yield os.path.relpath(item.path)
    fixtures = getattr(item, "_fixtureinfo", None)
    for definitions in fixtures.name2fixturedefs.values() if fixtures else ():
        for definition in definitions:
            if code := getattr(inspect.unwrap(definition.func), "__code__", None):
                yield code.co_filename


def _is_whole_suite(config: pytest.Config) -> bool:
    chooses = ("keyword", "markexpr", "deselect", "ignore", "ignore_glob", "lf", "stepwise")
    return (
        config.args_source != pytest.Config.ArgsSource.ARGS
        and config.invocation_params.dir == config.rootpath
        and not any(getattr(config.option, name, None) for name in chooses)
    )


class Audit:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._process = os.getpid()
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
        self._deselected: list[pytest.Item] = []
        self._item: pytest.Item | None = None  # From its setup to its teardown.
        _backward.watch()
        _profilers.kept_by = "--gpuexpect-audit"

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:  # noqa: ANN401 - xdist's class is private.
        node.workerinput["gpuexpect_audit"] = self._folder

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:  # Its tests have no results, just as those that do not run.
            self._native.add_test(report.nodeid, "", True)

    def pytest_deselected(self, items: Sequence[pytest.Item]) -> None:
        self._deselected += items

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        for item in session.items:
            options.allowances(item)  # So that a bad marker runs nothing.
        files = {"conftest.py"}
        for item in [*session.items, *self._deselected]:
            self._native.add_test(item.nodeid, "", True)
            files.update(_files_of_test_code(item))
        for file in files:
            self._native.add_test("", file, False)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        self._item = item
        self._native.begin_test()
        yield

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if (call.when == "setup" and report.passed) or checks.is_subtest(item):
            return report
        summary.fail_for_good(item, report, self._judge(item, report.passed))
        if call.when != "teardown":
            self._native.begin_test()
            return report
        self._item = None
        # The child of pytest-forked ends with its test.
        if os.getpid() != self._process and (text := self._native.store()):
            summary.notes_of(report).append((summary.REMARK, text))
        return report

    def _judge(self, item: pytest.Item, passed: bool) -> str | None:
        is_left_out = options.is_left_out(item) or checks.needs_own_process()
        if is_left_out:
            self._native.begin_test()  # It forgets what the test has done.
        for rule, function in options.allowances(item):
            if rule != "race":
                self._native.allow(rule, function)
        line = (item.location[1] or 0) + 1
        failure = self._native.end_test(item.nodeid, item.path, line, passed and not is_left_out)
        return None if is_left_out else failure

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        try:
            if self._item:  # The run was interrupted.
                self._judge(self._item, passed=False)
            if text := self._native.store():
                summary.note_for_run(self._config, summary.REMARK, text)
            if self._is_worker:
                return
            # Only a run of every test shows that an entry is no longer needed.
            if text := _core.summarize_audit(self._folder, _is_whole_suite(self._config)):
                if not options.packages_under_test(self._config):
                    text += _NO_PACKAGE
                summary.note_for_run(self._config, summary.REMARK, text)
        except _core.Error as error:
            summary.note_for_run(self._config, summary.REMARK, f"The audit failed: {error}")
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        for line in _core.take_annotations():
            summary.note_for_run(self._config, summary.ANNOTATION, line)
