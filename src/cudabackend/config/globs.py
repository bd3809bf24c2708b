"""Source globs: `*`, `?` and `[...]` within a name, and `**` for any number of folders."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from ..system import slashed

# A folder holding one of these is an environment or some tool's output, never source.
_MARKERS = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG", "CMakeCache.txt")


def is_generated(folder: str | Path) -> bool:
    return any(os.path.exists(os.path.join(folder, marker)) for marker in _MARKERS)


def from_root(root: Path, path: str | Path) -> str:
    """`path` as commands spell it, which run in the project's root."""
    absolute = os.path.normpath(root / path)
    inside = Path(absolute).is_relative_to(root)
    is_near = inside or not Path(path).anchor
    return slashed(os.path.relpath(absolute, root) if is_near else absolute)


def find(root: Path, pattern: str) -> list[str]:
    """The files that match, sorted. A file's own name matches it, whatever it holds."""
    pattern = from_root(root, pattern)
    if (root / pattern).is_file():
        return [pattern]
    start = slashed(Path(pattern).anchor)
    found = _walk(root, start, pattern.removeprefix(start).split("/"), frozenset())
    return sorted({slashed(os.path.normpath(path)) for path in found})


def _walk(root: Path, path: str, parts: list[str], above: frozenset[str]) -> Iterator[str]:
    here = os.path.join(root, path)
    if not parts:
        yield from [path] if os.path.isfile(here) else []
        return
    part, *rest = parts
    if not glob.has_magic(part) or os.path.exists(os.path.join(here, part)):
        yield from _walk(root, os.path.join(path, part), rest, above)
    elif os.path.isdir(here) and (real := os.path.realpath(here)) not in above:
        entries = [entry for entry in os.scandir(here) if not entry.name.startswith(".")]
        entries = [entry for entry in entries if not (entry.is_dir() and is_generated(entry.path))]
        if part == "**":
            yield from _walk(root, path, rest or ["*"], above)
        for entry in entries:
            inner = os.path.join(path, entry.name)
            if part == "**" and entry.is_dir():
                yield from _walk(root, inner, parts, above | {real})
            elif part != "**" and fnmatchcase(entry.name, part):
                yield from _walk(root, inner, rest, above)


def matches(root: Path, path: str, pattern: str) -> bool:
    """Whether the pattern names this file or a folder above it. With no slash, any name will do."""
    if "/" not in pattern:
        return any(name == pattern or fnmatchcase(name, pattern) for name in path.split("/"))
    return _starts_with(path.split("/"), from_root(root, pattern).split("/"))


def _starts_with(names: list[str], parts: list[str]) -> bool:
    reached = {0}
    for part in parts:
        if part == "**":
            reached = set(range(min(reached, default=len(names) + 1), len(names) + 1))
        else:
            reached = {
                n + 1
                for n in reached
                if n < len(names) and (names[n] == part or fnmatchcase(names[n], part))
            }
    return bool(reached)
