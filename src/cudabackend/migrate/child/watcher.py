"""Notes the variables, switches and files that setup.py uses, and keeps it off the network.

This guards against accidents. It is no sandbox: setup.py is the user's own code.
"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from email.message import Message
from types import FrameType
from typing import Any
from urllib.error import HTTPError, URLError

from ..mirror import Mirror
from ..model import Recording, Scenario

# These describe the machine, or mean the same to our build.
_NOT_THE_PROJECTS = re.compile(
    r"(?:\w*LIBRARY_|CUDA_|ROCM_)?PATH|HOME|USER|PWD|TMPDIR|PYTHON(?:PATH|HOME)|VIRTUAL_ENV|CONDA_\w+|MAX_JOBS|CC|CXX"
    r"|(?:C|CXX|CPP|LD|NVCC_APPEND_|NVCC_PREPEND_)FLAGS|(?:CUDA|ROCM)_HOME|DISTUTILS_USE_SDK"
    r"|PYTORCH_ROCM_ARCH|SOURCE_DATE_EPOCH"
)
_PLUMBING = ("os", "collections.abc", "_collections_abc")


class _Listed(str):
    pass


def _is_an_option(name: str) -> bool:
    return type(name) is str and not _NOT_THE_PROJECTS.fullmatch(name)


class Watcher:
    def __init__(self, recording: Recording, mirror: Mirror, scenario: Scenario) -> None:
        self.recording, self.mirror = recording, mirror
        self._inside = f"{mirror.top}/"
        self._visible = {name[1:] for name in scenario if name.startswith("$")}
        self._last_read = self._url = ""
        self.unpatched: list[
            tuple[Any, str, Any]
        ] = []  # the builder's functions, by module and name

    def start(self, arguments: list[str]) -> None:
        watcher = self

        class Arguments(list[str]):
            def __contains__(self, word: object) -> bool:
                if str(word).startswith("--") and str(word) != "--help":
                    watcher.asks(str(word))
                return super().__contains__(word)

        sys.argv = Arguments(arguments)
        self._watch_variables()
        sys.addaudithook(self._audit)

    def asks(self, name: str, default: str | None = None) -> bool:
        """Whether the project itself asks, and not a library that it uses. If so, it is noted."""
        if is_direct := self.is_direct():
            self.recording.asked.setdefault(name, default)
        return is_direct

    def is_direct(self) -> bool:
        for frame in stack():
            module = frame.f_globals.get("__name__", "")
            if module not in _PLUMBING and not module.startswith(str(__package__)):
                return frame.f_code.co_filename.startswith(self._inside)
        return False

    def at_line(self, message: str) -> str:
        own = (frame for frame in stack() if frame.f_code.co_filename.startswith(self._inside))
        frame = next(own, None)
        file = os.path.relpath(frame.f_code.co_filename, self.mirror.project) if frame else ""
        return f"{file}:{frame.f_lineno}: {message}" if frame else message

    def note(self, message: str) -> None:
        self.recording.notes.append(self.at_line(message))

    def _watch_variables(self) -> None:
        variables: Any = type(os.environ)
        get, put = variables.__getitem__, variables.__setitem__

        def watched_item(environment: Any, name: str, default: Any = None) -> Any:
            if name in ("TORCH_CUDA_ARCH_LIST", "PADDLE_CUDA_ARCH_LIST"):
                self.asks("archs")
            elif _is_an_option(name) and self.asks(f"${name}", _text(default)):
                # The user's own value is tried later, so that it does not become the default.
                if name not in self._visible:
                    raise KeyError(name)
                return self._spy(f"${name}", get(environment, name))
            return get(environment, name)

        def watched_get(environment: Any, key: str, default: Any = None) -> Any:
            try:
                return watched_item(environment, key, default)
            except KeyError:
                return default

        def watched_put(environment: Any, name: str, value: str) -> None:
            self._visible.add(name)
            put(environment, name, value)

        variables.__getitem__, variables.__setitem__ = watched_item, watched_put
        variables.get = watched_get
        # Whoever lists the variables takes them all, and branches on none.
        listed = variables.__iter__
        variables.__iter__ = lambda environment: map(_Listed, listed(environment))

    def _spy(self, name: str, value: str) -> str:
        """The value, which tells us what it is compared with: those are worth trying too."""
        compared, is_direct = self.recording.compared.setdefault(name, []), self.is_direct

        class Spy(str):
            def __hash__(self) -> int:  # a set does not show what it holds
                compared.extend("true TRUE on ON false FALSE off OFF".split() * is_direct())
                return super().__hash__()

            def __eq__(self, other: object) -> bool:
                compared.extend(
                    [str(other)] if other and isinstance(other, str) and is_direct() else []
                )
                return super().__eq__(other)

            def __ne__(self, other: object) -> bool:
                return not self == other

        for method in (str.lower, str.upper, str.strip):
            setattr(Spy, method.__name__, lambda *given, method=method: Spy(method(*given)))
        return Spy(value)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "urllib.Request":
            self._url = arguments[0]
            self._refuse_network()
        elif event in ("socket.getaddrinfo", "socket.connect"):
            self._refuse_network()
        elif event == "glob.glob":
            self.recording.globs.append(os.path.abspath(os.fsdecode(arguments[0])))
        elif event == "open" and not isinstance(arguments[0], int):
            path = os.path.abspath(os.fsdecode(arguments[0]))
            origins = self.recording.origins
            if arguments[2] & (os.O_WRONLY | os.O_RDWR):
                # A copy opens its source just before. The contents decide later if this is one.
                origins[path] = origins.get(self._last_read, self._last_read)
            elif path.startswith(self._inside):
                is_real = os.path.lexists(path.removeprefix(self.mirror.top))
                self._last_read = path if is_real or path in origins else os.path.realpath(path)
                self.recording.read += [path] if path not in origins and is_real else []

    def _refuse_network(self) -> None:
        reason = "cudabackend migrate keeps setup.py off the network"
        if self._url.endswith(".whl"):
            self.note("downloads a published wheel if there is one; for that, set 'prebuilt'")
            raise HTTPError(self._url, 404, reason, Message(), None)
        self.recording.skipped.append(self.at_line(f"downloads {self._url or 'something'}"))
        raise URLError(reason)


def _text(default: Any) -> str | None:
    return None if default is None else str(default)


def stack() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe()
    while frame:
        yield frame
        frame = frame.f_back
