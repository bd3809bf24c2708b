"""A process with all that it has started: its memory, and stopping it."""

from __future__ import annotations

import os
import signal
from contextlib import suppress

from .. import files


def descendants(pid: int) -> list[int]:
    children: list[int] = []
    with suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            children += map(int, files.read(f"/proc/{pid}/task/{thread}/children").split())
    return [process for child in children for process in (child, *descendants(child))]


def resident_bytes(pids: list[int]) -> int:
    pages = sum(
        int(fields[1]) for pid in pids if (fields := files.read(f"/proc/{pid}/statm").split())
    )
    return pages * os.sysconf("SC_PAGE_SIZE")


def leaves(pids: list[int]) -> list[int]:
    """Those that do the work and do not wait for a child, oldest first."""
    return sorted(pid for pid in pids if not descendants(pid))


def send(pid: int, number: int) -> None:
    with suppress(ProcessLookupError):
        os.kill(pid, number)


def kill_tree(pid: int) -> None:
    for process in (pid, *descendants(pid)):
        send(process, signal.SIGKILL)
