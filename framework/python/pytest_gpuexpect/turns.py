"""Under xdist, a test that records has its GPU to itself."""

import fcntl
import os
import zlib
from pathlib import Path


class Turns:
    """Every test shares a lock, which one that records takes for itself."""

    def __init__(self, folder: Path) -> None:
        gpus = zlib.crc32(os.environ.get("CUDA_VISIBLE_DEVICES", "").encode())
        # A worker passes the gate on its way to the lock, so that one who waits is not overtaken.
        self._gate, self._gpu = (
            os.open(folder / f"gpuexpect-{name}-{gpus}", os.O_CREAT | os.O_RDWR, 0o600)
            for name in ("gate", "gpu")
        )
        self._is_alone = False

    def share(self) -> None:
        self._lock(fcntl.LOCK_SH)

    def take(self) -> None:
        if not self._is_alone:
            self.release()
            self._lock(fcntl.LOCK_EX)
            self._is_alone = True

    def release(self) -> None:
        fcntl.flock(self._gpu, fcntl.LOCK_UN)
        self._is_alone = False

    def _lock(self, how: int) -> None:
        fcntl.flock(self._gate, fcntl.LOCK_EX)
        try:
            fcntl.flock(self._gpu, how)
        finally:
            fcntl.flock(self._gate, fcntl.LOCK_UN)
