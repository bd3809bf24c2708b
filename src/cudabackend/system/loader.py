"""Which symbols the dynamic loader would not find, worked out without loading anything."""

from __future__ import annotations

import ctypes
import os
import re
import sys
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from .. import files
from . import find_program
from .elf import SharedLibrary, read_library
from .libraries import SHARED_LIBRARY
from .programs import Environment, ask

# The driver is absent where wheels are built, and a sanitizer's library is preloaded.
_SUPPLIED_AT_RUN_TIME = re.compile(rb"(?:cu|nvml)[A-Z]|__(?:[almt]|ub|hwa)san_|__sanitizer_")
CXX_RUNTIME = "libstdc++.so.6"
_DRIVER_LIBRARIES = ("libcuda.so", "libnvidia-ml.so")


def demangled(symbols: Sequence[bytes], environment: Environment) -> list[str]:
    names = list(map(os.fsdecode, symbols))
    program = find_program("c++filt", environment) or "llvm-cxxfilt"
    worked, output = ask([program, *names], environment)
    return output.splitlines() if worked else names


def cxx_runtime_lacks(needed: Mapping[str, set[str]], run_paths: Iterable[str] = ()) -> str:
    """Says which of these versions the C++ runtime lacks that this Python would load, if any."""
    if CXX_RUNTIME not in needed:
        return ""
    paths = [os.path.join(folder, CXX_RUNTIME) for folder in run_paths]
    with suppress(OSError):  # only the loader knows which one it takes
        ctypes.CDLL(CXX_RUNTIME)
        paths += re.findall(r" (/.*/libstdc\+\+\.so[.\d]*)\n", files.read_text("/proc/self/maps"))
    runtime = next(filter(None, map(read_library, paths)), None)
    if not runtime or not (missing := needed[CXX_RUNTIME] - runtime.defined_versions()):
        return ""
    return f"{runtime.path}, which this Python loads, lacks {_newest(missing)}"


def _newest(versions: Iterable[str]) -> str:
    return max(versions, key=lambda name: (name[0], *map(int, re.findall(r"\d+", name))))


def needs_of(paths: Iterable[Path]) -> dict[str, list[str]]:
    """The outside libraries that these files need, each with the versions of its symbols."""
    named = [path for path in paths if SHARED_LIBRARY.fullmatch(path.name)]
    needs: dict[str, set[str]] = {}
    for library in filter(None, map(read_library, named)):
        versions = library.needed_versions()
        for name in library.needed:
            needs.setdefault(name, set()).update(versions.get(name, ()))
    inside = {path.name for path in named}
    return {name: sorted(needs[name]) for name in sorted(needs.keys() - inside)}


class Loader:
    def __init__(self, folders: Iterable[str], environment: Environment) -> None:
        self._environment = environment
        self._folders = [*folders, f"{sys.prefix}/lib"]
        for variable in ("LD_LIBRARY_PATH", "LIBRARY_PATH"):
            self._folders += filter(None, environment.get(variable, "").split(":"))
        self.not_found: set[str] = set()  # needed libraries, which may define anything

    def unresolved(self, symbols: Iterable[bytes], libraries: Iterable[str | Path]) -> set[bytes]:
        """Those that neither Python defines, nor these libraries, nor any that they need."""
        python = ctypes.CDLL(None)
        left = {
            symbol
            for symbol in symbols
            if not _SUPPLIED_AT_RUN_TIME.match(symbol)
            and not (symbol.isascii() and _has_symbol(python, symbol))
        }
        queue = deque(filter(None, map(read_library, libraries)))
        seen = {library.path for library in queue}
        while left and queue:
            library = queue.popleft()
            left = {symbol for symbol in left if not library.defines(symbol)}
            for name in library.needed if left else ():
                if name not in seen:
                    seen.add(name)
                    queue += self._find(name, library)
        return left

    def lacks(self, needs: Mapping[str, Sequence[str]], loaded: tuple[str, ...]) -> str:
        """Says what this machine lacks of the result of `needs_of`, if anything."""
        for name, versions in needs.items():
            found = self._find(name, None)
            if name in self.not_found and not name.startswith(loaded):
                return f"it needs {name}, which was not found"
            missing = [set(versions) - library.defined_versions() for library in found]
            if missing and all(missing):
                return f"it needs {_newest(missing[0])}, which this machine's {name} lacks"
        return cxx_runtime_lacks({name: set(versions) for name, versions in needs.items()})

    def _find(self, name: str, needed_by: SharedLibrary | None) -> list[SharedLibrary]:
        """Every library of that name: which one the user's machine will load is not known."""
        # Some run paths are inherited by the libraries that it needs.
        self._folders += needed_by.run_paths if needed_by else ()
        beside = [os.path.dirname(needed_by.path)] if needed_by else []
        folders = dict.fromkeys([*beside, *self._folders])
        paths = [os.path.join(folder, name) for folder in folders] + self._system.get(name, [])
        distinct = {os.path.realpath(path): path for path in paths if os.path.isfile(path)}
        found = list(filter(None, map(read_library, distinct.values())))
        if not found and not name.startswith(_DRIVER_LIBRARIES):
            self.not_found.add(name)
        return found

    @cached_property
    def _system(self) -> dict[str, list[str]]:
        program = find_program("ldconfig", self._environment) or "/sbin/ldconfig"
        listing = ask([program, "-p"], self._environment)[1]
        paths: dict[str, list[str]] = {}
        for name, path in re.findall(r"^\t(\S+) .* => (.*)$", listing, re.MULTILINE):
            paths.setdefault(name, []).append(path)
        return paths


def _has_symbol(library: ctypes.CDLL, symbol: bytes) -> bool:
    try:
        return library[symbol.decode()] is not None
    except AttributeError:
        return False
