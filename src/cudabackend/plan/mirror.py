"""Which files an extension needs translated for ROCm, and where their copies go.

The copies keep their names and their places among each other, so no `#include` changes.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path

from .. import files
from ..config import globs
from ..config.model import CompileKeys
from ..facts import Facts
from .steps import Translation

_DIRECTIVE = re.compile(r"^[ \t]*#(?:.*\\\r?\n)*.*", re.MULTILINE)
# Any name in any directive: it may be included through a macro, or probed for.
_NAME = re.compile(r'"([^"\n]+)"|<([^<>\n]+)>')


@cache
def _names_in(text: str) -> list[tuple[str, str]]:
    return _NAME.findall("\n".join(_DIRECTIVE.findall(text)))


class Mirror:
    def __init__(self, name: str, sources: Mapping[str, CompileKeys], facts: Facts) -> None:
        self._facts = facts
        self._folder = facts.build_dir / "hipified" / name
        reached = {
            path: keys
            for keys in dict.fromkeys(sources.values())
            for path in self._reached([s for s in sources if sources[s] == keys], keys)
        }
        own = [path for path in reached if not Path(path).is_relative_to(facts.build_dir)]
        self._base = os.path.commonpath([facts.root, *own])
        self._sources = set(sources)
        self.translations = [
            Translation(
                source := globs.from_root(facts.root, path),
                self._copy_of(path),
                is_verbatim=source.endswith(".hip")
                or any(globs.matches(facts.root, source, p) for p in keys.hipify_exclude),
            )
            for path, keys in sorted(reached.items())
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
        folders = self._own_dirs(keys)
        defined = _NAME.findall(" ".join(keys.defines))
        pending = list(map(self._absolute, sources))
        seen = set(pending)
        while pending:
            path = pending.pop()
            yield path
            for quoted, angled in (*_names_in(files.read_text(path)), *defined):
                searched = [os.path.dirname(path), *folders] if quoted else folders
                # Every match, for the sake of #include_next.
                for found in (os.path.normpath(f"{f}/{quoted or angled}") for f in searched):
                    if found not in seen and os.path.isfile(found):
                        seen.add(found)
                        pending.append(found)
