"""What the steps of the running build have done so far, for the progress bar and the history."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from .. import files


class Journal:
    """One line for each note. Steps append at the same time, so each line is a single write."""

    def __init__(self, build_dir: files.StrPath) -> None:
        self._path = f"{build_dir}/scratch/journal"
        self._position = 0
        self._notes: dict[str, dict[str, Any]] = {}

    def note(self, step: str, **values: object) -> None:
        # A full disk is for the step itself to report.
        with suppress(OSError), open(self._path, "ab", buffering=0) as file:
            file.write(json.dumps([os.path.basename(step), values]).encode() + b"\n")

    @contextmanager
    def timing(self, step: str) -> Iterator[None]:
        started = time.time()
        yield
        self.note(step, started=started, finished=time.time())

    def read(self) -> dict[str, dict[str, Any]]:
        """Each step's latest values, by the name of its object or dependency."""
        with suppress(FileNotFoundError), open(self._path, "rb") as file:
            file.seek(self._position)
            for line in file:
                if line.endswith(b"\n"):
                    self._position += len(line)
                    with suppress(ValueError):
                        step, values = json.loads(line)
                        self._notes.setdefault(step, {}).update(values)
        return self._notes
