"""Hands CUPTI to torch.profiler as that starts, since CUPTI serves one tool at a time."""

import functools
import warnings
from types import ModuleType

from . import _core, _imports

handed_back = False
# The option of pytest's that watches every test, if any. CUPTI cannot be handed back then.
kept_by: str | None = None


class NeedsOwnProcess(BaseException):
    """The plugin runs the test again in a new process. No `except Exception` swallows this."""

    # In the running test. A doctest or a subtest does not let the exception itself through.
    was_raised = False

    def __init__(self, *reason: object) -> None:
        super().__init__(*reason)
        NeedsOwnProcess.was_raised = True


def hand_back_cupti() -> None:
    """Leaves CUPTI to another profiler for the rest of the process.

    Later tests that record run in processes of their own. For torch.profiler this is done for you.
    """
    global handed_back
    if kept_by is not None:
        raise NeedsOwnProcess(
            f"a profiler cannot run under {kept_by}, and would see nothing. Start it in the test "
            "function itself, which is then run again in a process of its own"
        )
    _core.hand_back_cupti()
    handed_back = True


def _wrap_start(module: ModuleType) -> None:
    start = getattr(module, "_prepare_profiler", None)
    if start is None:
        warnings.warn(
            "gpuexpect cannot see this version's torch.profiler start. Call "
            "gpuexpect.experimental.hand_back_cupti() first, or it will see no GPU work",
            stacklevel=2,
        )
        return

    @functools.wraps(start)
    def hand_back_and_start(*arguments: object, **keywords: object) -> object:
        hand_back_cupti()
        return start(*arguments, **keywords)

    module._prepare_profiler = hand_back_and_start  # type: ignore[attr-defined]


def watch_for_torch_profiler() -> None:
    _imports.after_import("torch.autograd.profiler", _wrap_start)
