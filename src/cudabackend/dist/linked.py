"""Finds the project's own shared libraries that an extension needs in order to load."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Collection, Iterable
from pathlib import Path

from ..compilers.gnu.planning import folders_in
from ..config import globs
from ..facts import Facts
from ..plan.steps import Plan
from ..system.elf import read_library
from ..system.pe import imported_dlls


def needed_libraries(libraries: Iterable[Path], folders: Collection[Path]) -> list[Path]:
    """Those that these lead to, under the names that the loader asks for."""
    needed: dict[Path, None] = {}
    pending = [(path, list(folders)) for path in libraries] if folders else []
    while pending:
        path, searched = pending.pop()
        if not (library := read_library(path)):
            continue
        # A run path from $ORIGIN moves with the library. Any other is the machine's.
        moving = [Path(one) for one in library.run_paths if one.startswith(str(path.parent))]
        for name in map(os.path.basename, library.needed):
            places = (Path(os.path.normpath(folder / name)) for folder in (*searched, *moving))
            if (found := next(filter(Path.is_file, places), None)) and found not in needed:
                needed[found] = None
                pending.append((found, [found.parent, *searched]))
    return list(needed)


def linked_from_project(plan: Plan, shipped: Iterable[Path], facts: Facts) -> list[str]:
    """From the root."""
    own = _own_folders(plan, shipped, facts)
    found = (needed_libraries([one.file], own[one.file]) for one in plan.libraries)
    return [
        globs.from_root(facts.root, path)
        for paths in found
        for path in paths
        if path not in facts.placed
    ]


def dlls_beside_extensions(plan: Plan, shipped: Iterable[Path], facts: Facts) -> dict[str, str]:
    """Windows has no run paths, but looks for an extension's DLLs in the extension's folder."""
    own, dlls = _own_folders(plan, shipped, facts), {}
    for library in plan.libraries:
        # The linker is given lib/name.lib, which stands for bin/name.dll.
        folders = [one for folder in own[library.file] for one in (folder, folder.parent / "bin")]
        pending = [library.file] * bool(folders)
        while pending:
            for name in imported_dlls(pending.pop()):
                target = posixpath.join(posixpath.dirname(library.wheel_path), name)
                found = next(filter(Path.is_file, (folder / name for folder in folders)), None)
                if found and target not in dlls:
                    dlls[target] = globs.from_root(facts.root, found)
                    pending.append(found)
    return dlls


def _own_folders(plan: Plan, shipped: Iterable[Path], facts: Facts) -> dict[Path, list[Path]]:
    """By link. Those of an environment or a toolkit that is kept in the project are not."""
    homes = [facts.build_dir, *(Path(os.path.normpath(path)) for path in shipped)]

    def is_own(folder: Path) -> bool:
        inside = [one for one in (folder, *folder.parents) if one.is_relative_to(facts.root)]
        is_source = bool(inside) and not any(map(globs.is_generated, inside))
        # A stub of the driver serves the link alone. Shipped, it would hide the real one.
        return folder.name != "stubs" and (is_source or any(map(folder.is_relative_to, homes)))

    return {one.output: [*filter(is_own, folders_in(one.flags, facts.root))] for one in plan.links}
