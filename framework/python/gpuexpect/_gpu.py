"""What the `gpu` fixture gives."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from . import _core, _profilers
from ._options import Options, collector_paused, options_with
from ._recording import Recording
from ._running import RunningTest


class Gpu:
    def __init__(self, test: RunningTest) -> None:
        self._test = test

    def record(
        self,
        body: Callable[[], object],
        *,
        warmup: int | None = None,
        passes: int | None = None,
        before_each: Callable[[], object] | None = None,
        cold: bool = False,
        once: bool = False,
        experimental: Options | None = None,
    ) -> Recording:
        """Runs `body` several times, and records the CUDA calls and GPU work of every thread.

        `warmup` runs come first and are not recorded. `passes` is the number of timed runs, which
        by default go on until the figures are steady. `before_each` is not recorded. With `cold`
        there is no warm-up, and the test gets a new process. With `once` the body runs just once,
        and timing cannot be judged.
        """
        __tracebackhide__ = True
        options = options_with(before_each)
        options = options if warmup is None else options.warmup(warmup)
        options = options if passes is None else options.passes(passes)
        options = options.cold() if cold else options
        options = options.once() if once else options
        options = experimental.add_to(options) if experimental else options
        if cold and self._test.can_leave_process and not self._test.is_first_in_process:
            raise _profilers.NeedsOwnProcess("a cold recording must be the first in its process")
        self._claim()
        with collector_paused():
            return Recording(_core.record(options, body))

    @contextmanager
    def no_waits(self, *, allow: Iterable[_core.Allow] = ()) -> Iterator[None]:
        """Fails if the block, which runs once with the streams held, waits for the GPU."""
        __tracebackhide__ = True
        self._claim()
        with collector_paused():
            run = _core.OpenRun()
            try:
                yield
                recording = Recording(run.end())
            finally:
                run.abandon()
        recording.assert_async(allow=allow)

    def _claim(self) -> None:
        __tracebackhide__ = True
        if self._test.can_leave_process and _core.another_library_holds_cupti():
            raise _profilers.NeedsOwnProcess(
                "a profiler has CUPTI for the rest of this process. Record in the test function "
                "itself, which is then run again in a process of its own"
            )
        if _profilers.handed_back:
            raise _core.CannotJudge(
                "cannot judge: a profiler has had CUPTI in this test, and does not give it back. "
                "Record before the profiler starts, or profile in another test"
            )
        self._test.take_turn()
