"""Holds the steps that ninja has started to the build's cores and memory.

Each step keeps a locked file in `running/` that says what it uses, so there is no daemon, and a
step that dies frees its share.
"""

from __future__ import annotations

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from .. import files
from .context import Context
from .processes import resident_bytes

POLL_SECONDS = 0.05
_HIGH_WATER = 0.9  # of the budget: compilers grow between two looks


class Share(NamedTuple):
    order: int  # when the step began; the oldest is never stopped, so the build always advances
    cores: int = 0
    reserved: int = 0
    resident: int = 0
    admitted: int = 0


class Admission:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._folder = f"{context.build_dir}/running"
        self.pressure = 0.0  # the part of the budget that was in use at the last look
        self._share = Share(time.monotonic_ns())
        self._path = f"{self._folder}/{os.getpid()}"
        with self._exclusive():
            self._file = os.open(self._path, os.O_RDWR | os.O_CREAT | os.O_TRUNC)
            fcntl.flock(self._file, fcntl.LOCK_EX)
            self._publish()

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        with open(f"{self._folder}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def _publish(self, **changes: int) -> None:
        self._share = self._share._replace(**changes)
        os.pwrite(self._file, " ".join(map(str, self._share)).ljust(100).encode(), 0)

    def _others(self) -> list[Share]:
        shares = []
        for entry in os.scandir(self._folder):
            if entry.path != self._path:
                with open(entry.path, "rb") as file:
                    try:
                        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                    except BlockingIOError:
                        shares.append(Share(*map(int, file.read().split())))
                    else:
                        files.remove(entry.path)
        return shares

    def _free(self, others: list[Share]) -> tuple[int, float]:
        cores = self._context.jobs - sum(share.cores for share in others)
        used = sum(max(share.reserved, share.resident) for share in others)
        return cores, self._context.memory * _HIGH_WATER - used

    def enter(self, memory: int) -> None:
        """Waits, in turn, for a core and this much memory; or for the machine to be idle."""
        self.leave(waiting=True)
        while True:
            with self._exclusive():
                others = self._others()
                cores, free = self._free(others)
                is_next = not any(not s.admitted and s.order < self._share.order for s in others)
                if is_next and (not any(s.cores for s in others) or (cores > 0 and memory <= free)):
                    self._publish(cores=1, reserved=memory, admitted=1)
                    return
            time.sleep(POLL_SECONDS)

    def leave(self, waiting: bool = False) -> None:
        idle = resident_bytes([os.getpid()])
        with self._exclusive():
            self._publish(cores=0, reserved=0, resident=idle, admitted=int(not waiting))

    def not_started(self) -> int:
        return len(os.listdir(f"{self._context.build_dir}/pending"))

    def most_cores(self, each: int) -> int:
        """How many cores this step could come to have, at this much memory for each."""
        if self.not_started() >= 2 * self._context.jobs:
            return 1
        return max(1, min(self._context.jobs, self._context.memory // max(each, 1)))

    def resize(self, wanted: int, each: int) -> int:
        """Holds up to this many cores: one, and those that no other step is going to need."""
        with self._exclusive():
            others = self._others()
            cores, free = self._free(others)
            cores -= self.not_started() + sum(not share.admitted for share in others)
            cores = max(1, min(wanted, cores, int(free // max(each, 1))))
            self._publish(cores=cores, reserved=each * cores)
        return cores

    def must_yield(self, resident: int, is_spread: bool) -> bool:
        """Reports this step's memory. The youngest gives way when the budget is nearly used."""
        with self._exclusive():
            self._publish(resident=resident)
            everyone = self._others()
        self.pressure = (resident + sum(share.resident for share in everyone)) / max(
            self._context.memory, 1
        )
        if self.pressure <= _HIGH_WATER:
            return False
        others = [share for share in everyone if share.cores]
        if not others:
            return is_spread
        return all(share.order < self._share.order for share in others)
