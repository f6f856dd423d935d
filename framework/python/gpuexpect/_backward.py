"""Tells the audit who runs a backward pass, since the thread that PyTorch runs it on cannot."""

import functools
from types import ModuleType

from . import _core, _imports


def _wrap_engine(autograd: ModuleType) -> None:
    # Both backward() and grad() call it, from PyTorch 2.3 on.
    run = getattr(autograd, "_engine_run_backward", None)
    if run is None:
        return

    @functools.wraps(run)
    def note_and_run(*arguments: object, **keywords: object) -> object:
        _core.note_backward_pass(True)
        try:
            return run(*arguments, **keywords)
        finally:
            _core.note_backward_pass(False)

    autograd._engine_run_backward = note_and_run  # type: ignore[attr-defined]


def watch() -> None:
    _imports.after_import("torch.autograd", _wrap_engine)
