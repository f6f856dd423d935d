"""The test that is running. The plugin sets it, and reports what the assertions have noted."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field

from . import _core


class NotProfiled(_core.NotRecorded):
    """The machine gives no counters or samples."""


@dataclass
class RunningTest:
    make_native: Callable[[], _core.Test]
    # Returns once no other test of this run uses the GPU. The turn lasts until the test ends.
    take_turn: Callable[[], None]
    is_first_in_process: bool
    can_leave_process: bool
    figures: dict[str, str | float] = field(default_factory=dict)
    baselines: list[_core.BaselineOutcome] = field(default_factory=list)
    # The latest exception of an assertion, and what it was about.
    failure: tuple[BaseException, _core.Recording] | None = None

    @functools.cached_property
    def native(self) -> _core.Test:
        """Most tests of an ordinary suite never need it, and it costs as much as they do."""
        return self.make_native()


test: RunningTest | None = None
