"""Holds this user's compiles to one memory budget, and those of each build to its cores.

Each launcher keeps a locked file that says what it uses. So there is no daemon, and a launcher
that dies frees its share.
"""

from __future__ import annotations

import os
import time

from .. import files, system
from ..cache.store import key_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .settings import Settings

POLL_SECONDS = 0.05
_FOR_A_CORE, _FOR_MEMORY = 1, 2  # what a launcher may be waiting for
_HIGH_WATER = 0.9  # of the budget: compilers grow between two looks


class Share:
    def __init__(self, *values: int) -> None:
        # `order` is when it began. The oldest is never stopped, so builds always advance.
        self.order, self.build, self.cores, self.reserved, self.resident, self.is_waiting = values

    def __bytes__(self) -> bytes:
        return b" ".join(b"%d" % value for value in vars(self).values()).ljust(120)


class Locked:
    """Holds a lock file. One that is not kept goes afterwards."""

    def __init__(self, path: str, is_kept: bool = True) -> None:
        self._path = path
        self._is_kept = is_kept

    def __enter__(self) -> None:
        while True:
            self._file = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
            system.lock(self._file)
            if os.fstat(self._file).st_nlink:
                return
            os.close(self._file)  # the last holder removed it

    def __exit__(self, *_: object) -> None:
        if not self._is_kept:
            try:  # noqa: SIM105
                os.unlink(self._path)
            except (FileNotFoundError, PermissionError):  # Windows removes no open file
                pass
        os.close(self._file)


class Admission:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.folder = meeting_folder(settings.run_dir)
        self.pressure = 0.0  # the part of the budget that was in use at the last look
        build = int(key_of(settings.events)[:12], 16) if settings.events else os.getpid()
        self._share = Share(time.time_ns(), build, 0, 0, 0, 0)
        self._path = f"{self.folder}/{os.urandom(8).hex()}.share"  # containers repeat process ids
        with self._exclusive():
            self._file = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
            system.lock(self._file)
            self._publish()

    def close(self) -> None:
        with self._exclusive():
            os.close(self._file)
            files.remove(self._path)

    def _exclusive(self) -> Locked:
        return Locked(f"{self.folder}/shares.lock")

    def _publish(self, **changes: int) -> None:
        vars(self._share).update(changes)
        os.lseek(self._file, 0, os.SEEK_SET)
        os.write(self._file, bytes(self._share))

    def _others(self) -> list[Share]:
        shares = []
        for entry in os.scandir(self.folder):
            if entry.name.endswith(".share") and entry.path != self._path:
                with open(entry.path, "rb") as file:
                    is_dead = system.lock(file.fileno(), wait=False)
                    shares += [] if is_dead else [Share(*map(int, file.read().split()))]
                if is_dead:
                    files.remove(entry.path)
        return shares

    def budget(self, shares: list[Share]) -> int:
        return self._settings.memory or default_budget(sum(share.resident for share in shares))

    def _free(self, others: list[Share]) -> tuple[int, float]:
        own = [share for share in others if share.build == self._share.build]
        cores = (self._settings.jobs or 2**20) - sum(share.cores for share in own)
        used = sum(max(share.reserved, share.resident) for share in others)
        return cores, self.budget([*others, self._share]) * _HIGH_WATER - used

    def enter(self, memory: int) -> None:
        """Waits, in turn, for a core and this much memory; or for the machine to be idle."""
        while True:
            with self._exclusive():
                others = self._others()
                before = list(filter(self._is_ahead, others))
                cores, free = self._free(others) if others else (1, memory)
                is_idle = not any(share.cores for share in others)
                if not before and (is_idle or (cores > 0 and memory <= free)):
                    self._publish(cores=1, reserved=memory, is_waiting=0)
                    return
                reason = _FOR_MEMORY if cores > 0 else _FOR_A_CORE
                idle = system.resident_bytes([os.getpid()])
                self._publish(cores=0, reserved=0, resident=idle, is_waiting=reason)
            time.sleep(POLL_SECONDS * (1 + len(before)))

    def _is_ahead(self, other: Share) -> bool:
        """One that only waits for a core of its own build holds up no other build."""
        is_rival = other.is_waiting == _FOR_MEMORY or other.build == self._share.build
        return bool(other.is_waiting) and is_rival and other.order < self._share.order

    def leave(self) -> None:
        with self._exclusive():
            self._publish(cores=0, reserved=0, resident=system.resident_bytes([os.getpid()]))

    def resize(self, busy: int, wanted: int, granted: int, each: int) -> int:
        """Holds up to `wanted` cores, at this much memory each, and never fewer than are busy.

        In a build of ours it takes those that are idle, and elsewhere what the command grants.
        """
        with self._exclusive():
            others = self._others()
            idle, free = self._free(others)
            if self._settings.jobs:
                granted = 1 if any(share.is_waiting for share in others) else idle
            cores = max(1, busy, min(wanted, granted, int(free // max(each, 1))))
            self._publish(cores=cores, reserved=each * cores)
        return cores

    def must_yield(self, resident: int) -> bool:
        """Reports this compile's memory. The youngest gives way when the budget is nearly used."""
        with self._exclusive():
            self._publish(resident=resident)
            everyone = [*self._others(), self._share]
        self.pressure = sum(share.resident for share in everyone) / max(self.budget(everyone), 1)
        if self.pressure <= _HIGH_WATER:
            return False
        others = [share for share in everyone[:-1] if share.cores]
        if not others:
            return self._share.cores > 1
        return all(share.order < self._share.order for share in others)


def default_budget(held: int = 0) -> int:
    """What is free or `held` by our compilers, less a tenth in reserve."""
    return (system.free_memory() + held) * 9 // 10


def meeting_folder(chosen: str) -> str:
    """A folder on this machine that only this user can write."""
    *preferred, last = [chosen] if chosen else system.folders_of_this_machine()
    for folder in preferred:
        try:
            system.make_private_folder(folder)
        except OSError:
            continue
        return folder
    system.make_private_folder(last)
    return last
