"""The pytest plugin. Nothing in it is public but its fixture, options and markers.

Every run of pytest imports this. Importing gpuexpect loads CUPTI and takes it when CUDA starts, so
that waits until an option or a test asks for it.
"""

import os
import sys
from collections.abc import Generator
from typing import TYPE_CHECKING

import pytest

from . import cov, options, selection, summary
from .options import pytest_addoption as pytest_addoption

if TYPE_CHECKING:
    from gpuexpect import Gpu

    from .checks import Checks


_TURNS = "GPUEXPECT_TURNS"


def _checks(config: pytest.Config) -> "Checks":
    from .checks import Checks

    return Checks.of(config)


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, None, None]:
    given = early_config.known_args_namespace
    if given.gpuexpect_only or given.gpuexpect_list:
        cov.confine(given)
    if given.gpuexpect_update and not given.gpuexpect_only:
        environment = pytest.MonkeyPatch()
        environment.setenv("GPUEXPECT_UPDATE", "1")
        early_config.add_cleanup(environment.undo)
    # As one side of a comparison it must run its own checkout's code, and not what is installed.
    if _TURNS in os.environ and os.path.isdir("src"):
        sys.path.insert(0, os.path.abspath("src"))
    # A conftest.py may start CUDA.
    if given.gpuexpect_races and not given.gpuexpect_only:
        from . import races

        races.start_if_preloaded(early_config)
    yield


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, object, object]:
    if config.option.gpuexpect_only or config.option.gpuexpect_list:
        selection.switch_off_the_rest(config)
    if config.option.gpuexpect_audit and config.option.gpuexpect_races:
        raise pytest.UsageError(
            "--gpuexpect-audit and --gpuexpect-races each need a run of its own"
        )
    if config.option.gpuexpect_races:
        from . import races

        races.restart_unless_preloaded(config)
    return (yield)


def pytest_configure(config: pytest.Config) -> None:
    options.add_markers(config)
    config.stash[options.STANDARD_ERROR] = os.dup(2)  # It is not being captured now.
    config.add_cleanup(lambda: os.close(config.stash[options.STANDARD_ERROR]))
    config.pluginmanager.register(summary.Summary())
    if config.option.gpuexpect_only:
        config.pluginmanager.register(selection.Only(config))
    if config.option.gpuexpect_audit:
        from .audit import Audit

        config.pluginmanager.register(Audit(config))
    if _TURNS in os.environ:
        from .comparison import Comparison

        config.pluginmanager.register(Comparison(config))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_collection_modifyitems(
    config: pytest.Config, items: list[pytest.Item]
) -> Generator[None, object, object]:
    if "gpuexpect" in sys.modules or any(map(selection.uses_gpu, items)):
        _checks(config).note_collected(items)
    return (yield)


@pytest.fixture
def _gpuexpect(request: pytest.FixtureRequest) -> "Gpu":
    """It tells this plugin's `gpu` from a project's own fixture of that name."""
    return _checks(request.config).gpu_for(request.node)


@pytest.fixture
def gpu(_gpuexpect: "Gpu") -> "Gpu":
    """Records GPU work with `gpu.record(body)`. Skips the test where no GPU can be used."""
    return _gpuexpect
