"""The commands that link one extension."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from ..compilers import variables
from ..compilers.gnu.planning import folders_in
from ..compilers.planning import LinkRequest
from ..config.model import CompileKeys
from ..facts import Facts
from ..frameworks import Library
from ..system.libraries import SHARED_LIBRARY
from ..toolchains.frontend import is_temporary
from ..toolchains.host import split_variable
from .compiling import Target
from .drivers import device_driver, host_driver
from .steps import Compile, Link

# For an editable install: where it puts a path of the wheel or, for None, other built libraries.
Place = Callable[[str | None], Path]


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
        host, device = host_driver(facts), device_driver(facts) if target.on_gpu else None
        relocatable = [step for step in compiles if device and device.rdc_flag in step.flags]
        names = list(keys.libraries)
        folders = [Path(os.path.normpath(facts.root / one)) for one in keys.library_dirs]
        for name in reversed(target.selected.dependencies):
            dependency = facts.config.dependencies[name]
            if dependency.header or dependency.cmake:
                folders += facts.location(name).library_dirs
                names += [] if dependency.libraries else facts.location(name).libraries
        names += device.rdc_libraries if device and relocatable else ()
        names += target.framework.libraries
        folders += target.framework.library_dirs
        folders += facts.toolkit.library_dirs if target.on_gpu else ()
        folders += facts.python.library_dirs if target.python_abi != "none" else ()
        folders = [folder for folder in dict.fromkeys(folders) if folder.is_dir()]
        found = {name: host.find_library(name, folders) for name in names}
        files = tuple(filter(None, found.values()))
        given = [split_variable(name, facts.environment) for name in variables.FLAGS["link"]]
        own = [flag for flags in (*given, keys.link_flags) for flag in flags]
        shared = [file.parent for file in files if file.suffix != host.archive_suffix]
        # Flags may name a vendored library too, which then ships with its folder.
        shared += filter(self._ships_libraries, folders_in([*keys.library_dirs, *own], facts.root))
        run_dirs = [*target.framework.run_dirs, *shared]
        request = LinkRequest(
            library_dirs=folders,
            libraries=[(name, found[name]) for name in names],
            run_paths=self._run_paths(library, run_dirs) if host.has_run_paths else (),
            framework_flags=target.framework.link_flags,
            own_flags=own,
            compile_flags=[flag for step in compiles for flag in step.flags],
            debug=facts.config.debug,
        )
        command, links = host.link(request), []
        if device and relocatable:
            archives = [
                facts.root / file
                for file in (*files, *map(Path, own))
                if file.suffix == host.archive_suffix and "cudart" not in file.name
            ]
            flags = [flag for step in relocatable for flag in step.flags]
            first, command = device_driver(facts, flags).link_device_code(command, flags, archives)
            if first:
                output = facts.build_dir / "objects" / f"{library.name}-device{host.object_suffix}"
                inputs = tuple(step.output for step in relocatable)
                links.append(Link(output, inputs, *first, True, library.name, device.family))
                objects += (output,)
        return [*links, Link(library.file, objects, *command, False, library.name, host.family)]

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
                paths.append(steps)
        return list(dict.fromkeys(paths))

    def _ships_libraries(self, folder: Path) -> bool:
        is_shipped = not self._shipped.keys().isdisjoint((folder, *folder.parents))
        return is_shipped and any(map(SHARED_LIBRARY.fullmatch, os.listdir(folder)))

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
        if folder.parent.resolve() == python.prefix.resolve() != Path("/usr"):
            return os.path.relpath(python.prefix / folder.name, python.site)
        framework = self._facts.framework.root
        if framework and folder.is_relative_to(framework.parent):
            return str(folder.relative_to(framework.parent))
        return None
