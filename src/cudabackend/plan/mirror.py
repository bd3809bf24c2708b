"""Which files an extension needs translated for ROCm, and where their copies go.

The copies keep their names and their places among each other, so no `#include` changes.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path

from ..config import globs
from ..config.model import CompileKeys
from ..facts import Facts
from .includes import NAME, reached
from .steps import Translation

_DIRECTIVE = re.compile(r"^[ \t]*#(?:.*\\\r?\n)*.*", re.MULTILINE)


@cache
def _names_in(text: str) -> list[tuple[str, str]]:
    """Any name in any directive: it may be included through a macro, or probed for."""
    return NAME.findall("\n".join(_DIRECTIVE.findall(text)))


class Mirror:
    def __init__(self, name: str, sources: Mapping[str, CompileKeys], facts: Facts) -> None:
        self._facts = facts
        self._folder = facts.build_dir / "hipified" / name
        used = {
            path: keys
            for keys in dict.fromkeys(sources.values())
            for path in self._reached([s for s in sources if sources[s] == keys], keys)
        }
        own = [path for path in used if not Path(path).is_relative_to(facts.build_dir)]
        self._base = os.path.commonpath([facts.root, *own])
        self._sources = set(sources)
        self.translations = [
            Translation(
                source := globs.from_root(facts.root, path),
                self._copy_of(path),
                is_verbatim=source.endswith(".hip")
                or any(globs.matches(facts.root, source, p) for p in keys.hipify_exclude),
            )
            for path, keys in sorted(used.items())
        ]

    def source(self, source: str) -> str:
        """The file to compile in its place, if any."""
        return str(self._copy_of(self._absolute(source))) if source in self._sources else ""

    def include_dirs(self, source: str, keys: CompileKeys) -> list[Path]:
        return list(map(self._copy_of, self._own_dirs(keys))) if source in self._sources else []

    def _absolute(self, path: str) -> str:
        return os.path.normpath(self._facts.root / path)

    def _copy_of(self, path: str) -> Path:
        for name, base in (("generated", self._facts.build_dir), ("project", self._base)):
            if Path(path).is_relative_to(base):
                return self._folder / name / os.path.relpath(path, base)
        return self._folder / "empty"  # a folder in include-dirs from which nothing is included

    def _own_dirs(self, keys: CompileKeys) -> list[str]:
        """Not the machine's, such as a toolkit's or the framework's."""
        facts = self._facts
        framework = facts.framework.root or facts.toolkit.root
        return [
            self._absolute(folder)
            for folder in keys.include_dirs
            if not os.path.isabs(folder)
            or Path(folder).is_relative_to(facts.build_dir)
            or (Path(folder).is_relative_to(facts.root) and framework not in Path(folder).parents)
        ]

    def _reached(self, sources: list[str], keys: CompileKeys) -> Iterator[str]:
        defined = NAME.findall(" ".join(keys.defines))
        paths, folders = map(self._absolute, sources), self._own_dirs(keys)
        return reached(paths, folders, lambda text: (*_names_in(text), *defined))
