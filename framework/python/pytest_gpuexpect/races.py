"""--gpuexpect-races. It needs a preloaded library, so pytest first starts anew."""

import os
import sys
from collections.abc import Generator

import pytest

from gpuexpect import _core, _profilers, _running

from . import checks, options, summary

# Set in a process that has the library.
_PRELOADED = "GPUEXPECT_PYTEST_RACES"


def start_if_preloaded(config: pytest.Config) -> None:
    if _PRELOADED in os.environ:
        config.pluginmanager.register(Races(config))


def restart_unless_preloaded(config: pytest.Config) -> None:
    if _PRELOADED in os.environ:
        return
    try:
        if reason := _core.why_no_gpu():
            reason = f"no races were looked for, because no GPU can be used: {reason}"
            if failure := _core.failure_under("GPUEXPECT_REQUIRE_GPU", reason):
                raise pytest.UsageError(failure)
            config.option.gpuexpect_races = False
            summary.note_for_run(config, summary.REMARK, f"gpuexpect: {reason}")
            return
        library = _core.library_to_preload()
    except _core.Error as error:
        raise pytest.UsageError(f"--gpuexpect-races: {error}") from None
    environment = {**os.environ, _PRELOADED: "1"}
    # By its name alone, since LD_PRELOAD cannot hold a path with a space in it.
    for variable, value in {"LD_PRELOAD": library.name, "LD_LIBRARY_PATH": library.parent}.items():
        environment[variable] = ":".join(filter(None, [os.environ.get(variable), str(value)]))
    # There is a GPU, and the assertions on recordings are meant to skip.
    for variable in ("GPUEXPECT_REQUIRE_GPU", "GPUEXPECT_REQUIRE_PROFILING"):
        environment.pop(variable, None)
    os.chdir(config.invocation_params.dir)
    sys.stdout.flush()
    os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], environment)


class Races:
    def __init__(self, config: pytest.Config) -> None:
        self._known = options.path_setting(config, "gpuexpect_known_races")
        try:
            self._native = _core.Races(self._known)
        except _core.Error as error:
            raise pytest.UsageError(str(error)) from None
        _profilers.kept_by = "--gpuexpect-races"

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        for item in session.items:
            options.allowances(item)  # So that a bad marker runs nothing.

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        # What a fixture has begun is judged with the test, which may race with it.
        if call.when != "setup" and not checks.is_subtest(item):
            try:
                failure = self._judge(item, call, report)
            except _core.Error as error:
                failure = f"gpuexpect cannot look for races: {error}"
            summary.fail_for_good(item, report, failure)
        return report

    def _judge(
        self, item: pytest.Item, call: pytest.CallInfo[None], report: pytest.TestReport
    ) -> str | None:
        if options.is_left_out(item) or checks.needs_own_process() or _running.test is None:
            self._native.leave_out()
            return None
        allowed = [function for rule, function in options.allowances(item) if rule == "race"]
        trace = options.reports_folder(item.config) / _running.test.native.file_name()
        outcome = self._native.judge(allowed, trace.with_suffix(f".{call.when}.json"))
        notes = summary.notes_of(report)
        notes.append((summary.RACES, str(outcome.operations)))
        if outcome.added_entries:
            notes.append((summary.REMARK, f"Added the races of {item.nodeid} to {self._known}"))
        if outcome.page is None:
            return None
        notes.append((summary.PAGE, outcome.page))
        return outcome.text
