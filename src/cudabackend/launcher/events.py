"""The log of what each step of a build has done, for its progress, its summary and its report."""

from __future__ import annotations

import marshal
import os

from .. import system

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# How a compile can end, and the words for it.
OUTCOMES = {
    "trimmed": "compiled with trimmed headers",
    "cached": "from the cache",
    "compiled": "compiled",
    "full headers": "compiled after trimming failed",
    "failed": "failed",
    "stopped": "stopped",
}


class Events:
    """Steps append at the same time, so each note is a single write. With no path, nothing is."""

    def __init__(self, path: str, step: str = "") -> None:
        self._path = path
        self._step = step and os.path.abspath(step)
        self._position = 0
        self._notes: dict[str, dict[str, Any]] = {}

    def note(self, **values: Any) -> None:
        if self._path:
            try:  # noqa: SIM105
                system.append(self._path, marshal.dumps((self._step, values)))
            except OSError:
                pass  # a full disk is for the step itself to report

    def read(self) -> dict[str, dict[str, Any]]:
        """Each step's latest values, by its output. The build's own are under an empty name."""
        try:
            with open(self._path, "rb") as file:
                file.seek(self._position)
                while True:
                    step, values = marshal.load(file)
                    self._notes.setdefault(step, {}).update(values)
                    self._position = file.tell()
        except (OSError, EOFError, ValueError, TypeError):  # its end, so far
            return self._notes
