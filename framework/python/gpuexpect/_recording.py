"""A recording, with an assertion for each matcher of docs/assertions.md."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta

from . import _core, _running
from ._core import Allow, CallSelector, Claim, Number, Ratio, Selector

Seconds = float | timedelta

_ALL = _core.operations()
_KERNELS = _core.kernels()


def _time(at_least: Seconds | None, at_most: Seconds | None) -> _core.Time:
    ends = (at_least, at_most)
    return _core.Time(*(end.total_seconds() if isinstance(end, timedelta) else end for end in ends))


def _listed(globs: str | Iterable[str]) -> Iterable[str]:
    return [globs] if isinstance(globs, str) else globs


def load(path: str | os.PathLike[str]) -> "Recording":
    """Reads a trace of gpuexpect's or of PyTorch's profiler. It needs no GPU."""
    return Recording(_core.Recording.load(path))


class Recording:
    """An assertion raises AssertionError if it fails. Every method raises CannotJudge if the
    evidence is missing. Times are in seconds. None stands for the matcher's default."""

    def __init__(self, native: _core.Recording) -> None:
        self._native = native

    def __repr__(self) -> str:
        return f"<Recording of {self._native}>"

    def save(self, path: str | os.PathLike[str]) -> None:
        self._native.save(path)

    def inside(self, nvtx_range: str, occurrence: int | None = None) -> "Recording":
        """The same recording, narrowed to the NVTX ranges that match the glob."""
        return Recording(self._native.inside(nvtx_range, occurrence))

    def count(self, selector: Selector | CallSelector) -> int:
        return self._native.count(selector)

    def operations(self, selector: Selector = _ALL) -> list[_core.Operation]:
        return self._native.operations(selector)

    def waits(self, *, allow: Iterable[Allow] = ()) -> list[_core.Wait]:
        return self._native.waits(list(allow))

    def kernel_time(self, selector: Selector = _KERNELS) -> float:
        return self._native.kernel_time(selector)

    def span(self, selector: Selector = _ALL) -> float:
        return self._native.span(selector)

    def overlap(self, a: Selector, b: Selector) -> float:
        return self._native.overlap(a, b)

    def assert_baseline(
        self,
        name: str = "",
        *,
        tolerance: float | Mapping[str, float] | None = None,
        ignore: str | Iterable[str] = (),
        count_tolerance: Mapping[str, float] | None = None,
        ignore_structure: str | Iterable[str] = (),
        strict: bool = False,
    ) -> None:
        """Compares it with the running test's stored baseline. `--gpuexpect-update` stores that.

        `name` tells several baselines of a test apart. `tolerance` is a share, for all timing or by
        a glob for figures. `count_tolerance` and `ignore_structure` take globs for the structure.
        """
        __tracebackhide__ = True
        test = _running.test
        if test is None:
            raise _core.Error("assert_baseline needs a running test to name its file after")
        spec = _core.BaselineSpec()
        spec.name, spec.strict = name, strict
        if isinstance(tolerance, Mapping):
            for glob, share in tolerance.items():
                spec.add_for_figures(glob, share)
        elif tolerance is not None:
            spec.add_for_timing(tolerance)
        for glob in _listed(ignore):
            spec.add_for_figures(glob, None)
        for glob, share in (count_tolerance or {}).items():
            spec.add_for_structure(glob, share)
        for glob in _listed(ignore_structure):
            spec.add_for_structure(glob, None)
        with self._kept_if_it_fails():
            outcome = test.native.check_baseline(self._native, spec)
            if outcome is None:
                return
            test.baselines.append(outcome)
            test.figures.update(outcome.figures)
            if not outcome.passes:
                raise AssertionError(outcome.text)
        if outcome.why_no_counters is not None:
            raise _running.NotProfiled(outcome.why_no_counters)

    def assert_async(self, *, allow: Iterable[Allow] = ()) -> None:
        """No thread waits for the GPU, except as allowed."""
        __tracebackhide__ = True
        self._expect(Claim.is_async(list(allow)))

    def assert_count(
        self,
        selector: Selector | CallSelector,
        *,
        at_least: int | None = None,
        at_most: int | None = None,
    ) -> None:
        """How many operations or calls there are in one run."""
        __tracebackhide__ = True
        self._expect(Claim.count(selector, Number(at_least, at_most)))

    def assert_never(self, calls: CallSelector) -> None:
        """There is no such call."""
        __tracebackhide__ = True
        self._expect(Claim.never(calls))

    def assert_forks_from_and_joins(self, stream: "_core.Stream") -> None:
        """All work follows the stream's earlier work, and precedes its later work."""
        __tracebackhide__ = True
        self._expect(Claim.forks_from_and_joins(stream))

    def assert_happens_before(self, a: Selector, b: Selector) -> None:
        """CUDA guarantees that every `a` ends before any `b` starts."""
        __tracebackhide__ = True
        self._expect(Claim.happens_before(a, b))

    def assert_happens_before_pairwise(self, a: Selector, b: Selector, *, offset: int = 0) -> None:
        """The same for a[i] and b[i + offset], for every i where both exist."""
        __tracebackhide__ = True
        self._expect(Claim.happens_before_pairwise(a, b, offset))

    def assert_independent(self, a: Selector, b: Selector) -> None:
        """No `a` and `b` are ordered either way, and the host does not wait between them."""
        __tracebackhide__ = True
        self._expect(Claim.independent(a, b))

    def assert_launch_latency(
        self,
        selector: Selector | None = None,
        *,
        percentile: float | None = None,
        at_least: Seconds | None = None,
        at_most: Seconds | None = None,
    ) -> None:
        """Host time inside the CUDA call that submits the work."""
        __tracebackhide__ = True
        self._expect(Claim.launch_latency(selector, percentile, _time(at_least, at_most)))

    def assert_start_latency(
        self,
        selector: Selector | None = None,
        *,
        at_least: Seconds | None = None,
        at_most: Seconds | None = None,
    ) -> None:
        """From the start of the call to the start of the work, on an idle GPU."""
        __tracebackhide__ = True
        self._expect(Claim.start_latency(selector, _time(at_least, at_most)))

    def assert_queue_time(
        self,
        selector: Selector | None = None,
        *,
        at_least: Seconds | None = None,
        at_most: Seconds | None = None,
    ) -> None:
        """The longest that an operation waits to start once it is ready."""
        __tracebackhide__ = True
        self._expect(Claim.queue_time(selector, _time(at_least, at_most)))

    def assert_kernel_time(
        self,
        selector: Selector | None = None,
        *,
        at_least: Seconds | None = None,
        at_most: Seconds | None = None,
    ) -> None:
        """How long at least one selected operation is running, in one run."""
        __tracebackhide__ = True
        self._expect(Claim.kernel_time(selector, _time(at_least, at_most)))

    def assert_span(
        self,
        selector: Selector | None = None,
        *,
        at_least: Seconds | None = None,
        at_most: Seconds | None = None,
    ) -> None:
        """From the first selected operation's start to the last one's end."""
        __tracebackhide__ = True
        self._expect(Claim.span(selector, _time(at_least, at_most)))

    def assert_copy_throughput(
        self,
        selector: Selector | None = None,
        *,
        at_least: float | None = None,
        at_most: float | None = None,
    ) -> None:
        """Bytes over busy time, in GB/s."""
        __tracebackhide__ = True
        self._expect(Claim.copy_throughput(selector, Ratio(at_least, at_most)))

    def assert_overlap(
        self,
        a: Selector,
        b: Selector,
        *,
        at_least: float | None = None,
        at_most: float | None = None,
    ) -> None:
        """The time that both are busy, over the smaller busy time."""
        __tracebackhide__ = True
        self._expect(Claim.overlap(a, b, Ratio(at_least, at_most)))

    def assert_concurrency(
        self, selector: Selector, *, at_least: float | None = None, at_most: float | None = None
    ) -> None:
        """The share of the busy time in which two or more selected operations run."""
        __tracebackhide__ = True
        self._expect(Claim.concurrency(selector, Ratio(at_least, at_most)))

    def assert_peak_memory(
        self,
        kind: "_core.MemoryKind | None" = None,
        *,
        at_least: int | None = None,
        at_most: int | None = None,
    ) -> None:
        """Bytes taken from CUDA at once, above the body's start. A pool hides its own blocks."""
        __tracebackhide__ = True
        self._expect(Claim.peak_memory(kind, Number(at_least, at_most)))

    def assert_no_leaks(self) -> None:
        """One run gives CUDA back as much memory as it takes."""
        __tracebackhide__ = True
        self._expect(Claim.no_leaks())

    def assert_pool_growth(
        self, *, at_least: int | None = None, at_most: int | None = None
    ) -> None:
        """Bytes that stream-ordered memory pools take from the driver in one run."""
        __tracebackhide__ = True
        self._expect(Claim.pool_growth(Number(at_least, at_most)))

    def assert_gpu_page_faults(
        self, *, at_least: int | None = None, at_most: int | None = None
    ) -> None:
        """Groups of page faults in managed memory, in one run."""
        __tracebackhide__ = True
        self._expect(Claim.gpu_page_faults(Number(at_least, at_most)))

    def assert_migrated_bytes(
        self, *, at_least: int | None = None, at_most: int | None = None
    ) -> None:
        """Managed memory that moves between the host and a GPU, in one run."""
        __tracebackhide__ = True
        self._expect(Claim.migrated_bytes(Number(at_least, at_most)))

    def assert_registers(
        self, selector: Selector, *, at_least: int | None = None, at_most: int | None = None
    ) -> None:
        """For each thread, in every selected launch."""
        __tracebackhide__ = True
        self._expect(Claim.registers(selector, Number(at_least, at_most)))

    def assert_local_memory(
        self, selector: Selector, *, at_least: int | None = None, at_most: int | None = None
    ) -> None:
        """Bytes for each thread, in every selected launch."""
        __tracebackhide__ = True
        self._expect(Claim.local_memory(selector, Number(at_least, at_most)))

    def assert_shared_memory(
        self, selector: Selector, *, at_least: int | None = None, at_most: int | None = None
    ) -> None:
        """Bytes for each block, in every selected launch."""
        __tracebackhide__ = True
        self._expect(Claim.shared_memory(selector, Number(at_least, at_most)))

    def assert_grid_size(
        self, selector: Selector, *, at_least: int | None = None, at_most: int | None = None
    ) -> None:
        """Blocks, in every selected launch."""
        __tracebackhide__ = True
        self._expect(Claim.grid_size(selector, Number(at_least, at_most)))

    def assert_block_size(
        self, selector: Selector, *, at_least: int | None = None, at_most: int | None = None
    ) -> None:
        """Threads, in every selected launch."""
        __tracebackhide__ = True
        self._expect(Claim.block_size(selector, Number(at_least, at_most)))

    def assert_theoretical_occupancy(
        self, selector: Selector, *, at_least: float | None = None, at_most: float | None = None
    ) -> None:
        """From 0 to 1, in every selected launch."""
        __tracebackhide__ = True
        self._expect(Claim.theoretical_occupancy(selector, Ratio(at_least, at_most)))

    def _expect(self, claim: Claim) -> None:
        __tracebackhide__ = True
        if claim.needs_profiling and (reason := self._native.why_no_profiling()):
            raise _running.NotProfiled(reason)
        with self._kept_if_it_fails():
            failure, figure = claim.check(self._native)
            if figure is not None and _running.test is not None:
                _running.test.figures.update([figure])
            if failure is not None:
                raise AssertionError(failure)

    @contextmanager
    def _kept_if_it_fails(self) -> Iterator[None]:
        __tracebackhide__ = True
        try:
            yield
        except (AssertionError, _core.CannotJudge) as error:
            if _running.test is not None:
                _running.test.failure = (error, self._native)
            raise
