"""Finds the project's own shared libraries that an extension needs in order to load."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable
from pathlib import Path

from ..compilers.gnu.planning import folders_in
from ..config import globs
from ..facts import Facts
from ..plan.steps import Plan
from ..system.elf import read_library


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
    """From the root. Those of an environment or a toolkit that is kept in the project are not."""
    homes = [facts.build_dir, *(Path(os.path.normpath(path)) for path in shipped)]

    def is_own(folder: Path) -> bool:
        inside = [one for one in (folder, *folder.parents) if one.is_relative_to(facts.root)]
        is_source = bool(inside) and not any(map(globs.is_generated, inside))
        # A stub of the driver serves the link alone. Shipped, it would hide the real one.
        return folder.name != "stubs" and (is_source or any(map(folder.is_relative_to, homes)))

    own = {link.output: folders_in(link.flags, facts.root) for link in plan.links}
    found = (
        needed_libraries([one.file], [*filter(is_own, own[one.file])]) for one in plan.libraries
    )
    return [
        globs.from_root(facts.root, path)
        for paths in found
        for path in paths
        if path not in facts.placed
    ]
