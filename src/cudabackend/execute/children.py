"""Runs ninja, CMake or a generator so that it never outlives the build."""

from __future__ import annotations

import ctypes
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..messages import BuildError

_PR_SET_PDEATHSIG = 1


def run_to_end(
    command: Sequence[str], cwd: Path, environment: Mapping[str, str], lock: int | None = None
) -> bool:
    """Shows the program's own output, and says whether it succeeded."""
    prctl = ctypes.CDLL(None).prctl
    try:
        process = subprocess.Popen(
            command,
            cwd=cwd,
            env=environment,
            stdin=subprocess.DEVNULL,
            pass_fds=[] if lock is None else [lock],
            preexec_fn=lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGTERM),
        )
    except OSError as error:
        raise BuildError(f"{command[0]} cannot be run: {error.strerror}") from None
    try:
        return process.wait() == 0
    finally:
        if process.poll() is None:
            process.terminate()
            process.wait()
