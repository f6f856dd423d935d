"""How one process names tests for another, and how that one runs just those."""

import json
import os
import sys
from typing import Any

import pytest

_ABOVE_A_TEST = (pytest.Session, pytest.Directory, pytest.File)
_FOR_ONE_PROCESS = ("--gpuexpect-only=", "--gpuexpect-reports=", "--gpuexpect-coverage=")
_MOST_IN_A_COMMAND = 1000
_FIRST_PROCESS = os.getpid()
_AS_THE_COMMAND = (
    "import sys; sys.path[:] = filter(None, sys.path); import pytest; sys.exit(pytest.main())"
)


def uses_gpu(item: pytest.Item) -> bool:
    return "_gpuexpect" in getattr(item, "fixturenames", ())


def names_below_file(item: pytest.Item) -> list[str]:
    """Its classes and its own name. Unlike the node id, no plugin adds to these."""
    return [node.name for node in item.listchain() if not isinstance(node, _ABOVE_A_TEST)]


def name_of(item: pytest.Item) -> str:
    """The same in two checkouts, wherever each has its rootdir."""
    path = os.path.relpath(item.path, item.config.invocation_params.dir)
    return "::".join([path, *names_below_file(item)])


def _command(config: pytest.Config, own: list[str]) -> list[str]:
    start = config.invocation_params
    arguments = [word for word in start.args if not str(word).startswith(_FOR_ONE_PROCESS)]
    # That folder is on the path only if it is here, or its source could hide an installed package.
    entry = ["-m", "pytest"] if str(start.dir) in sys.path else ["-c", _AS_THE_COMMAND]
    return [sys.executable, *entry, *own, *map(str, arguments)]


def command_for(item: pytest.Item, *more: str) -> list[str]:
    """Runs just that test, from the folder that this run began in."""
    return _command(item.config, [f"--gpuexpect-only={name_of(item)}", *more])


def further_command(
    item: pytest.Item, with_the_rest: bool, is_varied: bool
) -> tuple[list[str], int]:
    """Measures the test again. Gives the command, and how many tests it runs.

    To vary what was allocated before, the tests run in reverse, or a single one runs twice.
    """
    items = item.session.items
    # A worker of pytest-xdist, or a child of pytest-forked, may not run the tests that follow.
    runs_the_rest = not hasattr(item.config, "workerinput") and os.getpid() == _FIRST_PROCESS
    rest = items[items.index(item) + 1 :] if with_the_rest and runs_the_rest else []
    names = [name_of(one) for one in [item, *filter(uses_gpu, rest)]][:_MOST_IN_A_COMMAND]
    if is_varied:
        names = names[::-1] if with_the_rest else names * 2
    return _command(item.config, [f"--gpuexpect-only={name}" for name in names]), len(names)


def switch_off_the_rest(config: pytest.Config) -> None:
    """Such a process has the arguments of the whole run, but must leave that run's files alone."""
    off: dict[str, object] = dict.fromkeys(
        ["gpuexpect_audit", "gpuexpect_races", "cacheclear", "lf", "stepwise", "usepdb"], False
    )
    off |= dict.fromkeys(["basetemp", "htmlpath", "report_log", "xmlpath"])
    off |= {"maxfail": 0, "numprocesses": 0, "dist": "no", "tx": []}
    off |= {"collectonly": config.option.gpuexpect_list}
    for name, value in off.items():
        if hasattr(config.option, name):
            setattr(config.option, name, value)


class Only:
    """Runs the tests of --gpuexpect-only in that order, and writes their reports to a file."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._names: list[str] = config.option.gpuexpect_only
        config.args[:] = dict.fromkeys(name.partition("::")[0] for name in self._names)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        by_name = {name_of(item): item for item in items}
        items[:] = [by_name[name] for name in self._names if name in by_name]

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> object:
        """Once, and in this process, whatever pytest-rerunfailures or pytest-forked would do.

        A test that is named twice gets new fixtures for its second run.
        """
        runner: Any = self._config.pluginmanager.get_plugin("runner")
        return runner.pytest_runtest_protocol(item, None if nextitem is item else nextitem)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if path := self._config.option.gpuexpect_reports:
            data = self._config.hook.pytest_report_to_serializable(
                config=self._config, report=report
            )
            with open(path, "a", encoding="utf-8") as file:
                print(json.dumps(data, default=str), file=file)
