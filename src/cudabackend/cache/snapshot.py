"""Tells whether what a step read held still while the step ran."""

from __future__ import annotations

import os
import stat

from .. import system
from .inputs import SETTLED_NANOSECONDS, Fingerprint, Inputs, with_slash

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable


class Snapshot:
    """Take it before the step, of the folders that the step is known to search.

    Which files it will read is not known yet, so those are judged afterwards by their times.
    """

    def __init__(self, inputs: Inputs, folders: Iterable[str]) -> None:
        self._started = system.file_clock()
        self._inodes = {f: inputs.status(f)[3] for f in map(with_slash, ("", *folders))}
        self._listings = {folder: inputs.listing(folder) for folder in self._inodes}

    def still_holds(self, now: Inputs, fingerprint: Fingerprint) -> bool:
        seen: set[str] = set()
        return all(
            self._is_older(now.status(path)[0]) and self._has_the_same_way(now, path, seen)
            for path in fingerprint.present
        ) and all(
            self._has_lost_nothing(now, folder, fingerprint.probed)
            for folder in fingerprint.folders
        )

    def _is_older(self, moment: int) -> bool:
        has_whole_seconds = moment % 10**9 == 0  # some file systems round down that far
        return moment > 0 and moment + has_whole_seconds * SETTLED_NANOSECONDS < self._started

    def _has_the_same_way(self, now: Inputs, path: str, seen: set[str]) -> bool:
        """Whether no folder or link on the way to it has been swapped for another."""
        while path and path not in seen:
            seen.add(path)
            if f"{path}/" in self._inodes:
                return self._inodes[f"{path}/"] == now.status(path)[3]
            parent = os.path.dirname(path)
            try:
                own = os.lstat(now.absolute(path))
                target = os.readlink(now.absolute(path)) if stat.S_ISLNK(own.st_mode) else ""
            except OSError:
                return False
            # Putting one thing in another's place changes both it and its parent.
            if not self._is_older(own.st_ctime_ns) and not self._is_older(now.status(parent)[1]):
                return False
            if target and not self._has_the_same_way(now, os.path.join(parent, target), seen):
                return False
            path = parent.rstrip("/")
        return True

    def _has_lost_nothing(self, now: Inputs, folder: str, probed: list[str]) -> bool:
        """Whether no file that was only probed for can have gone from the folder."""
        listing = now.listing(folder)
        if folder not in self._listings:
            return not probed or self._is_older(now.status(folder)[1])
        gone = self._listings[folder] - listing
        for name in probed:
            first, parent = name.partition("/")[0], name.rpartition("/")[0]
            changed = now.status(folder + parent)[1] if parent and first in listing else 0
            if first in gone or (changed and not self._is_older(changed)):
                return False
        return True
