"""Where text goes: the screen, under it a status line on a terminal, and the build's log."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_STYLES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}
_FIRST_WIDE_CHARACTER = "\u1100"  # from here on, one may take two columns


def is_terminal(error: bool = False) -> bool:
    return (sys.stderr if error else sys.stdout).isatty() and os.environ.get("TERM") != "dumb"


def styled(text: str, style: str, error: bool = False) -> str:
    if not style or os.environ.get("NO_COLOR") or not is_terminal(error):
        return text
    return f"\x1b[{_STYLES[style]}m{text}\x1b[0m"


def _show(text: str, error: bool = False) -> None:
    stream = sys.stderr if error else sys.stdout
    # A path can hold bytes that no encoding prints.
    encoding = stream.encoding or "utf-8"
    stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
    stream.flush()


class Console:
    def __init__(self) -> None:
        self._log: io.TextIOWrapper | None = None
        self._status_width = 0

    def write(self, text: str, style: str = "", error: bool = False) -> None:
        self.status("")
        self.log(text)
        _show(styled(text, style, error) + "\n", error)

    def log(self, text: str) -> None:
        if self._log:
            print(text, file=self._log, flush=True)

    def status(self, text: str) -> None:
        """Replaces the line under the output. It must never wrap, or it could not be erased."""
        if not text and not self._status_width:
            return
        room = (os.get_terminal_size(sys.stdout.fileno()).columns or 80) - 1
        shown, width = "", 0
        for character in text:
            columns = 1 if character < _FIRST_WIDE_CHARACTER else 2
            if width + columns > room:
                break
            shown += character if character.isprintable() else "?"
            width += columns
        padding = " " * (min(self._status_width, room) - width)
        self._status_width = width  # first, so that Ctrl-C cannot leave a line unerased
        _show(f"\r{shown}{padding}\r")

    @contextmanager
    def logging_to(self, path: os.PathLike[str]) -> Iterator[None]:
        with open(path, "w", encoding="utf-8", errors="backslashreplace") as self._log:
            try:
                yield
            finally:
                self._log = None


console = Console()
