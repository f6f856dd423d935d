"""Gives each test what its assertions need, and puts their results into its reports."""

import functools
from collections.abc import Generator
from pathlib import Path
from typing import NoReturn

import pytest

from gpuexpect import Gpu, _core, _packages, _profilers, _running

from . import baselines, options, own_process, selection, summary
from .turns import Turns

_CHECKS = pytest.StashKey["Checks"]()
_IS_IN_CALL = pytest.StashKey[bool]()
_PROPERTY = "gpuexpect "


def _skip_or_fail(reason: str, variable: str = "GPUEXPECT_REQUIRE_GPU") -> NoReturn:
    if failure := _core.failure_under(variable, reason):
        pytest.fail(failure, pytrace=False)
    # It is reported at the test's own line.
    raise pytest.skip.Exception(f"gpuexpect: {reason}", _use_item_location=True)


def is_subtest(item: pytest.Item) -> bool:
    """Whether a report of its call is one of those that are made while the test goes on."""
    return item.stash.get(_IS_IN_CALL, False)


def needs_own_process() -> bool:
    return _profilers.NeedsOwnProcess.was_raised


class Checks:
    @staticmethod
    def of(config: pytest.Config) -> "Checks":
        if _CHECKS not in config.stash:
            config.stash[_CHECKS] = Checks(config)
            config.pluginmanager.register(config.stash[_CHECKS])
        return config.stash[_CHECKS]

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._files = baselines.Files(config, [])
        self._is_first_test = True
        self._turns = None
        if hasattr(config, "workerinput") and config.option.basetemp:
            self._turns = Turns(Path(config.option.basetemp).parent)
        for package in config.getini("gpuexpect_packages"):
            if not _packages.folders_of(package):
                raise pytest.UsageError(f"gpuexpect_packages: there is no package {package}")
        _packages.count_as_users(options.packages_under_test(config))
        _core.report_deadlock_to(config.stash[options.STANDARD_ERROR])

    def note_collected(self, items: list[pytest.Item]) -> None:
        """Before any is deselected."""
        self._files = baselines.Files(self._config, items)
        for file in self._files.of_no_test():
            summary.note_for_run(self._config, summary.UNUSED, str(file))
        if not any(map(selection.uses_gpu, items)):
            self._turns = None

    def gpu_for(self, item: pytest.Item) -> Gpu:
        if reason := _core.why_no_gpu():
            _skip_or_fail(f"no GPU can be used: {reason}")
        if _running.test is None:  # The fixture was asked for by name, in the middle of the test.
            self._is_first_test = False
        return Gpu(_running.test or self._begin(item))

    def _native_test(self, item: pytest.Item) -> _core.Test:
        config = self._config
        place = baselines.place_of(item)
        return _core.Test(
            suite=place.suite,
            name=place.name,
            title=selection.name_of(item),
            has_namesake=self._files.has_namesake(item),
            source=item.path,
            baselines=place.folder,
            candidates=options.output_folder(
                config, "gpuexpect-candidates", "GPUEXPECT_CANDIDATES"
            ),
            project=config.rootpath,
            command_of=functools.partial(selection.further_command, item),
            working_folder=config.invocation_params.dir,
        )

    def _begin(self, item: pytest.Item) -> _running.RunningTest:
        _profilers.NeedsOwnProcess.was_raised = False
        item.user_properties[:] = [
            one for one in item.user_properties if not str(one[0]).startswith(_PROPERTY)
        ]
        _running.test = _running.RunningTest(
            functools.partial(self._native_test, item),
            self._take_turn,
            is_first_in_process=self._is_first_test,
            can_leave_process=not self._config.option.gpuexpect_only,
        )
        if selection.uses_gpu(item):  # A further process gets its time limit from this one's time.
            _running.test.native = self._native_test(item)
        self._is_first_test = False
        return _running.test

    def _take_turn(self) -> None:
        if self._turns:
            self._turns.take()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self) -> Generator[None, object, object]:
        if self._turns:
            self._turns.share()
        try:
            return (yield)
        finally:
            _running.test = None
            if self._turns:
                self._turns.release()

    def _skip_unless_recorded(self) -> Generator[None, None, None]:
        __tracebackhide__ = True
        try:
            yield
        except _running.NotProfiled as error:
            _skip_or_fail(str(error), "GPUEXPECT_REQUIRE_PROFILING")
        except _core.NotRecorded as error:
            _skip_or_fail(str(error))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        self._begin(item)  # Only here, since a plugin may repeat the test or run it in a child.
        yield from self._skip_unless_recorded()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        item.stash[_IS_IN_CALL] = True
        try:
            yield from self._skip_unless_recorded()
        finally:
            item.stash[_IS_IN_CALL] = False

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if _running.test is not None and call.when == "call":
            report = self._report_of_call(_running.test, item, call, report)
        summary.notes_of(report).extend(
            (summary.ANNOTATION, line) for line in _core.take_annotations()
        )
        return report

    def _report_of_call(
        self,
        test: _running.RunningTest,
        item: pytest.Item,
        call: pytest.CallInfo[None],
        report: pytest.TestReport,
    ) -> pytest.TestReport:
        if needs_own_process():
            if is_subtest(item):
                report.outcome, report.longrepr = "passed", None  # That process will judge it.
                return report
            self._take_turn()
            return own_process.report_of(item, report)
        if not is_subtest(item):
            self._add_figures(test, item, report)
            unjudged = [outcome.text for outcome in test.baselines if outcome.is_unjudged]
            if unjudged and report.passed:
                report.outcome = "skipped"
                line = (item.location[1] or 0) + 1
                report.longrepr = (str(item.path), line, f"Skipped: gpuexpect: {unjudged[0]}")
        if (
            report.failed
            and call.excinfo
            and test.failure
            and test.failure[0] is call.excinfo.value
        ):
            self._add_page(test, test.failure[1], item, report, call.excinfo)
        return report

    def _add_figures(
        self, test: _running.RunningTest, item: pytest.Item, report: pytest.TestReport
    ) -> None:
        item.user_properties += [(_PROPERTY + name, one) for name, one in test.figures.items()]
        notes = summary.notes_of(report)
        for outcome in test.baselines:
            notes.append((summary.VERDICT, outcome.verdict))
            if outcome.passes and outcome.verdict != "unchanged":
                notes.append((summary.NOTEWORTHY, f"{item.nodeid}: {outcome.text}"))
        # A test that did not pass may have stopped before it used them.
        if report.passed and not self._config.option.gpuexpect_races:
            used = {outcome.file for outcome in test.baselines}
            unused = (file for file in self._files.of(item) if file not in used and file.exists())
            notes += [(summary.UNUSED, str(file)) for file in unused]

    def _add_page(
        self,
        test: _running.RunningTest,
        recording: _core.Recording,
        item: pytest.Item,
        report: pytest.TestReport,
        failure: pytest.ExceptionInfo[BaseException],
    ) -> None:
        lines = [entry.lineno + 1 for entry in failure.traceback if entry.path == item.path]
        try:
            page = test.native.report_failure(
                recording,
                str(failure.value),
                (lines or [1])[-1],
                options.reports_folder(item.config),
            )
        except _core.Error as error:
            report.sections.append(("gpuexpect", f"No report was written: {error}"))
            return
        item.user_properties.append((_PROPERTY + "report", str(page)))
        summary.notes_of(report).append((summary.PAGE, str(page)))
