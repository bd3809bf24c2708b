"""Runs ninja, CMake or a generator so that it never outlives the build."""

from __future__ import annotations

import ctypes
import os
import select
import signal
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from ..compilers.advice import advice_for
from ..console import console
from ..messages import BuildError, say

_PR_SET_PDEATHSIG = 1
_QUIET_SECONDS = 0.1


def run_to_end(
    command: Sequence[str],
    cwd: Path,
    environment: Mapping[str, str],
    lock: int | None = None,
    status: Callable[[], str] = str,
) -> bool:
    """Shows and logs the program's output with `status` under it, and says if it succeeded."""
    prctl = ctypes.CDLL(None).prctl
    try:
        process = subprocess.Popen(
            command,
            cwd=cwd,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=[] if lock is None else [lock],
            preexec_fn=lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGTERM),
        )
    except OSError as error:
        raise BuildError(f"{command[0]} cannot be run: {error.strerror}") from None
    output = []
    with process:
        try:
            for lines in _whole_lines(process):
                if lines:
                    output.append(lines.decode(errors="backslashreplace").removesuffix("\n"))
                    console.write(output[-1])
                console.status(status())
            process.wait()
        finally:
            if process.poll() is None:
                process.terminate()
                list(_whole_lines(process))  # it could not end while stuck on a full pipe
            console.status("")
    if process.returncode and (advice := advice_for("\n".join(output))):
        say(f"hint: {advice}", "cyan")
    return process.returncode == 0


def _whole_lines(process: subprocess.Popen[bytes]) -> Iterator[bytes]:
    """The output as it comes, and nothing now and then while there is none."""
    assert process.stdout
    pipe, unfinished = process.stdout.fileno(), b""
    while True:
        has_ended = process.poll() is not None
        if select.select([pipe], [], [], 0 if has_ended else _QUIET_SECONDS)[0]:
            if not (chunk := os.read(pipe, 2**16)):
                break
            lines, newline, unfinished = (unfinished + chunk).rpartition(b"\n")
            yield lines + newline
        elif has_ended:
            break  # a daemon that it started may keep the pipe open
        else:
            yield b""
    yield unfinished
