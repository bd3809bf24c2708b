"""The commands that link one extension."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from ..config.model import CompileKeys
from ..facts import Facts
from ..frameworks import Library
from ..toolchains.host import split_variable
from ..toolchains.libraries import find_library
from ..toolchains.python import is_temporary
from .compiling import Target
from .devices import device_for
from .steps import Compile, Link

# For an editable install: where it puts a path of the wheel or, for None, other built libraries.
Place = Callable[[str | None], Path]


def _library_flag(name: str, file: Path | None) -> str:
    return f"-l:{file.name}" if file and file.suffix not in (".so", ".a") else f"-l{name}"


def folders_in(flags: Sequence[str], root: Path) -> list[Path]:
    """Wherever a link with these flags may find a shared library."""
    words = [word.removeprefix("-L") for flag in flags for word in (flag, *re.split("[,=]", flag))]
    paths = [Path(os.path.normpath(root / word)) for word in words if word and word[0] != "-"]
    found = (path if os.path.isdir(path) else path.parent for path in filter(os.path.exists, paths))
    return list(dict.fromkeys(found))


class Linker:
    def __init__(self, facts: Facts, shipped: Mapping[Path, str], editable: Place | None) -> None:
        """`shipped` says where in the wheel the project's and the build's folders go."""
        self._facts = facts
        self._shipped = {Path(os.path.normpath(path)): to for path, to in shipped.items()}
        self._editable = editable

    def steps(
        self, library: Library, target: Target, keys: CompileKeys, compiles: Sequence[Compile]
    ) -> list[Link]:
        facts = self._facts
        objects = tuple(step.output for step in compiles)
        device = device_for(facts)
        relocatable = [step for step in compiles if device.rdc_flag in step.flags]
        names = list(keys.libraries)
        folders = [Path(os.path.normpath(facts.root / one)) for one in keys.library_dirs]
        for name in reversed(target.selected.dependencies):
            dependency = facts.config.dependencies[name]
            if dependency.header or dependency.cmake:
                folders += facts.location(name).library_dirs
                names += [] if dependency.libraries else facts.location(name).libraries
        names += device.rdc_libraries if relocatable else ()
        names += target.framework.libraries
        folders += target.framework.library_dirs
        folders += facts.toolkit.library_dirs if target.on_gpu else ()
        folders = [folder for folder in dict.fromkeys(folders) if folder.is_dir()]
        found = {name: find_library(name, folders) for name in names}
        files = tuple(filter(None, found.values()))
        own = [*split_variable("LDFLAGS", facts.environment), *keys.link_flags]
        flags = [f"-L{folder}" for folder in folders]
        flags += target.framework.link_flags
        # Archives that the user names by path come before the libraries that they need.
        flags += [flag for flag in own if flag.endswith((".a", ".o")) and not flag.startswith("-")]
        flags += [_library_flag(name, found[name]) for name in names]
        shared = [file.parent for file in files if file.suffix != ".a"]
        # Flags may name a vendored library too, which then ships with its folder.
        named = folders_in([*keys.library_dirs, *own], facts.root)
        shared += [one for one in named if self._is_shipped(one) and any(one.glob("*.so*"))]
        for path in self._run_paths(library, shared):
            flags += ["-Xlinker", f"-rpath={path}"]
        if any(flag.endswith("-fopenmp") for step in compiles for flag in step.flags):
            flags.append("-fopenmp")
        linker = (facts.host.path, *facts.host.arguments, "-shared")
        link = Link(library.file, objects, linker, (*flags, *own), library=library.name)
        if not relocatable:
            return [link]
        archives = [
            facts.root / file
            for file in (*files, *map(Path, own))
            if file.suffix == ".a" and "cudart" not in file.name
        ]
        return device.with_device_link(link, library.name, relocatable, archives)

    def _run_paths(self, library: Library, folders: Sequence[Path]) -> list[str]:
        """Where those folders will be, seen from the installed library."""
        here = os.path.dirname(library.wheel_path) or "."
        paths = []
        for folder in dict.fromkeys(folders):
            if self._editable and folder.is_relative_to(self._facts.build_dir):
                # The install has its own copies, which other builds and `clean` leave alone.
                paths.append(str(self._editable(self._once_installed(folder))))
            elif self._editable and not is_temporary(folder) and folder.name != "stubs":
                paths.append(str(folder))
            elif (installed := self._once_installed(folder)) is None:
                continue
            elif self._editable:
                paths.append(os.path.normpath(self._facts.python.site / installed))
            else:
                inside = installed == here or installed.startswith(f"{here}/")
                # Out through site-packages, as `installed` may lead further up.
                around = os.path.join(os.path.relpath(".", here), installed)
                steps = os.path.relpath(installed, here) if inside else os.path.normpath(around)
                paths.append("$ORIGIN" if steps == "." else f"$ORIGIN/{steps}")
        return list(dict.fromkeys(paths))

    def _is_shipped(self, folder: Path) -> bool:
        return not self._shipped.keys().isdisjoint((folder, *folder.parents))

    def _once_installed(self, folder: Path) -> str | None:
        """The folder's path from site-packages, if it is part of this wheel or of another."""
        python = self._facts.python
        places = {
            **dict.fromkeys((site for site in python.sites if site.name.endswith("-packages")), ""),
            **self._shipped,
        }
        for parent in (folder, *folder.parents):
            if parent in places:
                return os.path.normpath(os.path.join(places[parent], folder.relative_to(parent)))
        if folder.parent == Path(sys.prefix) and sys.prefix != "/usr":
            return os.path.relpath(folder, python.site)
        framework = self._facts.framework.root
        if framework and folder.is_relative_to(framework.parent):
            return str(folder.relative_to(framework.parent))
        return None
