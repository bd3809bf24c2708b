"""The copy of the project links to large files and to its surroundings. Writes stop there."""

from __future__ import annotations

import os
import shutil
import sys
from pathlib import Path
from typing import Any

# For each audit event, which of its arguments are paths that it may change.
_CHANGES = {
    **dict.fromkeys(
        "open os.chdir os.chmod os.mkdir os.remove os.rmdir os.utime shutil.rmtree".split(),
        slice(0, 1),
    ),
    "os.rename": slice(0, 2),
    "os.link": slice(1, 2),
    "os.symlink": slice(1, 2),
}
WRITING = os.O_WRONLY | os.O_RDWR


class CopyOnWrite:
    def __init__(self, mirror: Path) -> None:
        self._mirror = mirror
        self._busy = False

    def start(self) -> None:
        sys.addaudithook(self._audit)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self._busy or event not in _CHANGES or (event == "open" and not arguments[2] & WRITING):
            return
        self._busy = True
        try:
            for name in arguments[_CHANGES[event]]:
                if not isinstance(name, int):
                    path = Path(os.path.abspath(os.fsdecode(name)))
                    self._detach(path.parent if event == "os.remove" else path)
        finally:
            self._busy = False

    def _detach(self, path: Path) -> None:
        """Each link on the way gives way to a folder of links, or to a copy of its file."""
        for step in (*reversed(path.parents), path):
            if not (step.is_relative_to(self._mirror) and step.is_symlink() and step.exists()):
                continue
            real = step.resolve()
            if real.is_relative_to(self._mirror):
                continue
            step.unlink()
            if real.is_dir():
                step.mkdir()
                for entry in real.iterdir():
                    (step / entry.name).symlink_to(entry)
            else:
                shutil.copy2(real, step)
