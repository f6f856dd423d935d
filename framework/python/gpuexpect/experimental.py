"""Hardware counters, sampled lines and delayed streams. Everything here may still change."""

from collections.abc import Callable

from . import _core
from ._core import Claim, Number, Ratio, Selector
from ._gpu import Gpu
from ._options import Options, options_with
from ._profilers import hand_back_cupti
from ._recording import Recording

__all__ = [
    "Options",
    "assert_achieved_occupancy",
    "assert_bank_conflicts",
    "assert_dram_bytes",
    "assert_hottest_line",
    "assert_instructions",
    "assert_l2_bytes",
    "assert_sectors_per_request",
    "assert_survives_every_delay",
    "hand_back_cupti",
    "prepare_for_sampling",
]


def prepare_for_sampling() -> None:
    """Only the kernels that load after this can be sampled, so call it in conftest.py."""
    _core.prepare_for_sampling()


def assert_instructions(
    run: Recording, selector: Selector, *, at_least: int | None = None, at_most: int | None = None
) -> None:
    """One for each warp that executes it."""
    __tracebackhide__ = True
    run._expect(Claim.instructions(selector, Number(at_least, at_most)))


def assert_dram_bytes(
    run: Recording, selector: Selector, *, at_least: int | None = None, at_most: int | None = None
) -> None:
    """Read and written."""
    __tracebackhide__ = True
    run._expect(Claim.dram_bytes(selector, Number(at_least, at_most)))


def assert_l2_bytes(
    run: Recording, selector: Selector, *, at_least: int | None = None, at_most: int | None = None
) -> None:
    """Read and written."""
    __tracebackhide__ = True
    run._expect(Claim.l2_bytes(selector, Number(at_least, at_most)))


def assert_sectors_per_request(
    run: Recording,
    selector: Selector,
    *,
    at_least: float | None = None,
    at_most: float | None = None,
) -> None:
    """Of global loads. It is 4 where a warp reads adjacent words."""
    __tracebackhide__ = True
    run._expect(Claim.sectors_per_request(selector, Ratio(at_least, at_most)))


def assert_bank_conflicts(
    run: Recording, selector: Selector, *, at_least: int | None = None, at_most: int | None = None
) -> None:
    """In shared memory."""
    __tracebackhide__ = True
    run._expect(Claim.bank_conflicts(selector, Number(at_least, at_most)))


def assert_achieved_occupancy(
    run: Recording,
    selector: Selector,
    *,
    at_least: float | None = None,
    at_most: float | None = None,
) -> None:
    """From 0 to 1."""
    __tracebackhide__ = True
    run._expect(Claim.achieved_occupancy(selector, Ratio(at_least, at_most)))


def assert_hottest_line(
    run: Recording,
    selector: Selector,
    *,
    at_least: float | None = None,
    at_most: float | None = None,
) -> None:
    """One source line's share of the samples."""
    __tracebackhide__ = True
    run._expect(Claim.hottest_line(selector, Ratio(at_least, at_most)))


def assert_survives_every_delay(
    gpu: Gpu, body: Callable[[], bool], *, before_each: Callable[[], object] | None = None
) -> None:
    """Holds back one stream at a time. `body` waits for its results, and says if they are right."""
    __tracebackhide__ = True
    gpu._claim()
    failure = _core.delay_each_stream(options_with(before_each), lambda: bool(body()))
    if failure is not None:
        raise AssertionError(failure)
