"""Tests for GPU performance regressions. The `gpu` fixture of pytest makes recordings.

Import it before CUDA starts, so that every CUDA Graph and NVTX range is known.
"""

from . import _packages, _profilers, experimental
from ._core import (
    Allow,
    CallSelector,
    CannotJudge,
    Error,
    NotRecorded,
    Operation,
    Selector,
    SourceLocation,
    Wait,
    allocations,
    calls,
    capture_escapes,
    collectives,
    copies,
    graph_launches,
    kernels,
    legacy_stream_calls,
    memsets,
    module_loads,
    operations,
    pageable_copies,
    resource_creations,
)
from ._gpu import Gpu
from ._recording import Recording, load

__all__ = [
    "Allow",
    "CallSelector",
    "CannotJudge",
    "Error",
    "Gpu",
    "NotRecorded",
    "Operation",
    "Recording",
    "Selector",
    "SourceLocation",
    "Wait",
    "allocations",
    "calls",
    "capture_escapes",
    "collectives",
    "copies",
    "experimental",
    "graph_launches",
    "kernels",
    "legacy_stream_calls",
    "load",
    "memsets",
    "module_loads",
    "operations",
    "pageable_copies",
    "resource_creations",
]

_packages.count_as_users([])
_profilers.watch_for_torch_profiler()
