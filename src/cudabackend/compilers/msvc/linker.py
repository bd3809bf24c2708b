"""Links on Windows. link.exe has no list of what it read, so all that it could read counts."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from ... import files, system
from ..linkers import DeviceLinker, Linker, Search, Show
from .identity import folders_in
from .invocation import write_response_file

_FLAG_VARIABLES = ("LINK", "_LINK_")
# An object can ask for a library by `#pragma comment`. With a folder, it may be anywhere.
_LIBRARY_BY_PATH = re.compile(rb'(?i)DEFAULTLIB:(?:"[^"\0]*|[^"\s\0]*)[\\/]')


class MsvcLinker(Linker):
    def search(self) -> Search:
        environment, cwd, search = self._prober.environment, self._prober.cwd, Search()
        named = [flag[9:] for flag in self._flags if flag[1:9].upper() == "LIBPATH:"]
        search.folders = [cwd, *named, *folders_in("LIB", environment)]
        # Any option may name a file after a colon or a comma, as /DEF and /WHOLEARCHIVE do.
        words = [*self._program, *self._flags]
        words += [part for flag in self._flags for part in flag.partition(":")[2].split(",")]
        paths = {os.path.join(cwd, f, word.lstrip("@")) for f in search.folders for word in words}
        found = set(filter(os.path.isfile, paths))
        for folder in filter(os.path.isdir, (os.path.join(cwd, f) for f in search.folders)):
            found |= {one.path for one in os.scandir(folder) if one.name.lower().endswith(".lib")}
        search.files = sorted(found)
        is_hidden = any(flag[:1] == "@" for flag in self._flags)
        search.is_known = not is_hidden and not any(map(environment.get, _FLAG_VARIABLES))
        return search

    def run(self, objects: Sequence[str], output: str, show: Show) -> tuple[int, list[str] | None]:
        # The library records its own name, so it cannot be made under another.
        words = [*objects, *self._flags, f"/OUT:{output}", f"/IMPLIB:{output}.lib"]
        os.makedirs(os.path.dirname(output), exist_ok=True)
        status = self._run([*self._program, write_response_file(f"{output}.rsp", words)], "", show)
        return status, None if any(_LIBRARY_BY_PATH.search(files.read(o)) for o in objects) else []


class NvccWithClLinker(DeviceLinker, MsvcLinker):
    def search(self) -> Search:
        return MsvcLinker.search(self)

    def _run(self, command: list[str], cwd: str, show: Show) -> int:
        words = [system.slashed(system.in_ascii(word)) for word in command[1:]]
        files.write(listed := f"{cwd}/{command[-1]}.rsp", system.quoted(words).encode())
        by_file = [system.in_ascii(command[0]), "--options-file", os.path.basename(listed)]
        try:
            return super()._run(by_file, cwd, show)
        finally:
            files.remove(listed)
