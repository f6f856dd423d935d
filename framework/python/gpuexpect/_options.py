"""How often, and how, a body is run."""

import gc
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from . import _core


@dataclass(frozen=True, kw_only=True)
class Options:
    """For `gpu.record(body, experimental=...)`."""

    counters: bool = False
    sampling: bool = False
    """Call `prepare_for_sampling` before CUDA starts."""
    cold_l2: bool = False
    bytes: Mapping[str, float] = field(default_factory=dict)
    """What one launch reads and writes, by a glob for kernels. Results then show GB/s."""
    operations: Mapping[str, float] = field(default_factory=dict)

    def add_to(self, options: _core.Options) -> _core.Options:
        options = options.counters() if self.counters else options
        options = options.sampling() if self.sampling else options
        options = options.cold_l2() if self.cold_l2 else options
        for kernels, amount in self.bytes.items():
            options = options.bytes(kernels, amount)
        for kernels, amount in self.operations.items():
            options = options.operations(kernels, amount)
        return options


def options_with(before_each: Callable[[], object] | None) -> _core.Options:
    """Each run starts with the last one's garbage collected."""

    def prepare() -> None:
        if before_each is not None:
            before_each()
        gc.collect(1)

    return _core.Options().before_each(prepare)


@contextmanager
def collector_paused() -> Iterator[None]:
    """A collection would add its time, and its frees of older objects, to the body."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
