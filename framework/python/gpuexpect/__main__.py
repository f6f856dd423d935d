"""The `gpuexpect` command."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    program = str(Path(__file__).parent / "bin" / "gpuexpect")
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that is inherited.
    os.execve(program, [program, *sys.argv[1:]], {"GPUEXPECT_PYTHON": sys.executable, **os.environ})


if __name__ == "__main__":
    main()
