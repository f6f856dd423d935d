"""--gpuexpect-audit. Each process stores its results, and the first one sums them up."""

import inspect
import os
import tempfile
from collections.abc import Callable, Generator, Iterator, Sequence
from pathlib import Path
from typing import Any

import pytest

from gpuexpect import _backward, _core, _packages, _profilers

from . import checks, options, summary

_NO_PACKAGE = "Nothing in site-packages was audited. To change that, set gpuexpect_packages."


def _files_of_test_code(item: pytest.Item, libraries: tuple[str, ...]) -> Iterator[str]:
    """Its own, unless it is an example in a library's docstring, and those of its fixtures.

    A file in one of those folders stays code under test even if it also defines a fixture.
    """
    if not isinstance(item, pytest.DoctestItem):
        yield os.path.relpath(item.path)
    fixtures = getattr(item, "_fixtureinfo", None)
    for definitions in fixtures.name2fixturedefs.values() if fixtures else ():
        for definition in definitions:
            code = getattr(inspect.unwrap(definition.func), "__code__", None)
            if code and not code.co_filename.startswith(libraries):
                yield code.co_filename


def _fixtures_of(request: object) -> dict[str, object]:
    """The definition for each name that its test has asked for so far, in any way."""
    return getattr(request, "_fixture_defs", {})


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
        self._of_shared_teardowns: list[str] = []  # Failures, until the next report of a teardown.
        # For each fixture, the one of the same name that it overrides and uses, if any.
        self._extended: dict[object, object] = {}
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
        libraries = tuple(
            folder + os.sep
            for package in options.packages_under_test(self._config)
            for folder in _packages.folders_of(package)
        )
        for item in [*session.items, *self._deselected]:
            self._native.add_test(item.nodeid, "", True)
            files.update(_files_of_test_code(item, libraries))
        for file in files:
            self._native.add_test("", file, False)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        self._item = item
        self._native.begin_test()
        os.environ.update(self._native.child_environment())
        yield

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(
        self, fixturedef: "pytest.FixtureDef[object]", request: pytest.FixtureRequest
    ) -> Generator[None, object, object]:
        """What a shared fixture does counts for each test that uses it."""
        self._extended[fixturedef] = _fixtures_of(request).get(fixturedef.argname)
        if request.scope == "function":
            return (yield)
        key = str(id(fixturedef))
        # Finalizers run in reverse, so these two enclose the fixture's own.
        request.addfinalizer(lambda: self._end_tear_down(key))
        self._native.begin_shared()
        try:
            return (yield)
        finally:
            self._native.end_set_up(key)
            request.addfinalizer(self._native.begin_shared)

    def _use_fixtures(self, item: pytest.Item) -> None:
        for definition in _fixtures_of(getattr(item, "_request", None)).values():
            seen = set()
            while definition is not None and definition not in seen:
                seen.add(definition)
                self._native.use_shared(str(id(definition)))
                definition = self._extended.get(definition)

    def _end_tear_down(self, key: str) -> None:
        if failure := self._native.end_tear_down(key):
            self._of_shared_teardowns.append(failure)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if (call.when == "setup" and report.passed) or checks.is_subtest(item):
            return report
        if call.when != "teardown":
            self._use_fixtures(item)
            summary.fail_for_good(
                item, report, self._judge(self._native.judge_so_far, item, report.passed)
            )
            return report
        failures = [
            self._judge(self._native.end_test, item, report.passed),
            *self._of_shared_teardowns,
        ]
        summary.fail_for_good(item, report, "\n".join(dict.fromkeys(filter(None, failures))))
        self._item, self._of_shared_teardowns = None, []
        # The child of pytest-forked ends with its test.
        if os.getpid() != self._process and (text := self._native.store()):
            summary.notes_of(report).append((summary.REMARK, text))
        return report

    def _judge(
        self, judge: Callable[[str, Path, int, bool], str | None], item: pytest.Item, passed: bool
    ) -> str | None:
        is_left_out = options.is_left_out(item) or checks.needs_own_process()
        if is_left_out:
            self._native.begin_test()  # It forgets what the test has done and used.
        for rule, function in options.allowances(item):
            if rule != "race":
                self._native.allow(rule, function)
        line = (item.location[1] or 0) + 1
        failure = judge(item.nodeid, item.path, line, passed and not is_left_out)
        return None if is_left_out else failure

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        try:
            if self._item:  # The run was interrupted.
                self._judge(self._native.end_test, self._item, passed=False)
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
