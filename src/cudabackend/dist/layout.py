"""Where an editable install has each path of the wheel: among the sources, wherever they are."""

from __future__ import annotations

import os
from pathlib import Path, PurePosixPath

from ..facts import Facts
from .packages import find_packages


class Layout:
    def __init__(self, facts: Facts, shipped: dict[Path, str]) -> None:
        self._private = facts.placed.folder / "libraries"
        self.homes: dict[PurePosixPath, Path] = {}  # the source of each package, by wheel path
        self.paths: list[Path] = []  # for sys.path
        self.renamed: dict[PurePosixPath, Path] = {}  # the homes that no path entry can lead to
        packages = find_packages(facts)
        for given in sorted(shipped, key=lambda path: len(PurePosixPath(shipped[path]).parts)):
            source, target = Path(os.path.normpath(given)), PurePosixPath(shipped[given])
            is_package = (source / "__init__.py").is_file()
            if target in self.homes or not target.parts or source.is_relative_to(facts.build_dir):
                continue
            is_nested = not self.homes.keys().isdisjoint(target.parents)
            fits_a_path = source.parts[-len(target.parts) :] == target.parts and not is_nested
            if fits_a_path and (is_package or given in packages):
                self.homes[target] = source
                self.paths.append(source.parents[len(target.parts) - 1])
            elif is_package:
                self.homes[target] = self.renamed[target] = source
        own = (path for path in self.paths if path.is_relative_to(facts.root))
        self._default = next(own, facts.root)
        self.paths = list(dict.fromkeys([*self.paths, self._default]))

    def place(self, target: str | None) -> Path:
        """None stands for the built libraries that are linked, but are no part of the wheel."""
        if target is None:
            return self._private
        path = PurePosixPath(target)
        for folder in (path, *path.parents):
            if folder in self.homes:
                return self.homes[folder] / path.relative_to(folder)
        return self._default / path
