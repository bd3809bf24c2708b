"""Notes what setup.py reads, writes and runs, and keeps it from fetching and building.

This guards against accidents. It is no sandbox: setup.py is the user's own code.
"""

from __future__ import annotations

import linecache
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

from ..recording import Note, Recording, reads_variable

_READING_GIT = (
    "describe|diff|diff-index|log|ls-files|rev-list|rev-parse|show|status|config --get"
    r"|symbolic-ref(?: --?\w+)* HEAD|(?:branch|tag) --(?:show-current|points-at|contains|list)"
)
_FETCHES_OR_BUILDS = re.compile(
    r"(?:^|[;&|(\n]\s*|\bsh -c '?|\bbash -c '?)(?:\S*/)?(?:"
    r"(?:pip[\d.]*|uv|conda|apt|apt-get|sudo|curl|wget|cmake|make|ninja|meson|bazel|cargo)\s"
    r"(?!--version)"
    r"|python[\d.]*\s+(?:-m\s*pip|\S*setup\.py)\s"
    rf"|git\s(?!(?:-C\s+\S+\s+)?(?:{_READING_GIT}|--version)\s))"
)
_WHOLE_ENVIRONMENT = re.compile(r"\benviron\b(?!\[|\.get|\.pop|\.setdefault)")
_PLUMBING = ("os", "collections.abc", "_collections_abc", __name__)


class Watcher:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._inside = f"{recording.root}/"
        self.active = False

    def start(self) -> None:
        self._watch_variables()
        self._watch_commands()
        sys.addaudithook(self._audit)
        self.active = True

    def places(self) -> list[tuple[int, str]]:
        """The project's own lines on the stack, innermost first."""
        return [
            (frame.f_lineno, frame.f_code.co_filename.removeprefix(self._inside))
            for frame in _stack()
            if frame.f_code.co_filename.startswith(self._inside)
        ]

    def line_in_setup(self) -> int:
        return next((line for line, file in self.places() if file == "setup.py"), 0)

    def note(self, message: str) -> None:
        if self.active:
            self._recording.notes.append(Note(message, *next(iter(self.places()), ())))

    def is_direct(self, *through: str) -> bool:
        """Whether the project made this call, and not a library that it uses."""
        passed = (*_PLUMBING, *through)
        caller = next(f for f in _stack() if f.f_globals.get("__name__") not in passed)
        return self.active and caller.f_code.co_filename.startswith(self._inside)

    def _watch_variables(self) -> None:
        variables: Any = type(os.environ)
        get, put = variables.__getitem__, variables.__setitem__

        def watched_get(environment: Any, name: str) -> Any:
            if self.is_direct():
                self._note_variable(name)
            return get(environment, name)

        def watched_put(environment: Any, name: str, value: str) -> None:
            if self.is_direct():
                self.note(f"sets the variable {name}; set it yourself if the build needs it")
            put(environment, name, value)

        variables.__getitem__, variables.__setitem__ = watched_get, watched_put

    def _note_variable(self, name: str) -> None:
        places = self.places()
        # With a helper such as `flag("NAME")`, the caller's line says more.
        naming = [
            (line, file)
            for line, file in places
            if re.search(rf"""['"]{re.escape(str(name))}['"]""", self._text_of(file, line))
        ]
        # A copy of the environment reads every variable, and branches on none.
        if naming or not _WHOLE_ENVIRONMENT.search(self._text_of(places[0][1], places[0][0])):
            self._recording.notes.append(Note(reads_variable(name), *(naming or places)[0]))

    def _text_of(self, file: str, line: int) -> str:
        return linecache.getline(self._inside + file, line)

    def _watch_commands(self) -> None:
        popen: Any = subprocess.Popen
        start, system = popen.__init__, os.system

        def watched_start(process: Any, args: Any, *rest: Any, **options: Any) -> None:
            start(process, args if self._may_run(args) else ["true"], *rest, **options)

        def watched_system(command: Any) -> int:
            return system(command) if self._may_run(command) else 0

        popen.__init__, os.system = watched_start, watched_system

    def _may_run(self, command: Any) -> bool:
        text = (
            os.fsdecode(command)
            if isinstance(command, str | bytes | os.PathLike)
            else shlex.join(map(os.fsdecode, command))
        )
        shown = re.sub(r"^\S*/", "", text.replace(self._inside, ""))
        if _FETCHES_OR_BUILDS.search(f"{text.strip()} "):
            self.note(f"runs `{shown}`, which was skipped here and is no part of the new build")
            return False
        if self.is_direct("subprocess"):
            self.note(f"depends on running `{shown}`")
        return True

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("socket.getaddrinfo", "socket.connect", "urllib.Request"):
            self.note("uses the network, which was refused here and is no part of the new build")
            raise OSError("cudabackend migrate keeps setup.py off the network")
        if event == "open" and self.active and not isinstance(arguments[0], int):
            path = os.path.abspath(os.fsdecode(arguments[0]))
            if path.startswith(self._inside):
                self._opened(path.removeprefix(self._inside), arguments[2])

    def _opened(self, name: str, flags: int) -> None:
        if not flags & (os.O_WRONLY | os.O_RDWR):
            self._recording.read.append(name)
        elif places := self.places():
            self._recording.written[name] = places[0]


def _stack() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe()
    while frame:
        yield frame
        frame = frame.f_back
