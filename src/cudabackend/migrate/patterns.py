"""Short patterns that match exactly a given set of files."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from pathlib import Path, PurePosixPath

from ..config import globs


def source_globs(root: Path, sources: list[str], setups_globs: Collection[str]) -> list[str]:
    """A glob takes the place of two or more names, where it matches no other file.

    Only setup.py's own globs reach into subfolders: an empty submodule may fill up later.
    """
    wanted = set(sources)
    matched = cache(lambda pattern: set(globs.find(root, pattern)))
    own = [pattern for pattern in sorted(setups_globs) if not pattern.startswith(("/", "{"))]

    def best(source: str) -> str:
        path = PurePosixPath(source)
        candidates = [source, *own, os.path.normpath(f"{path.parent}/*{path.suffix}")]
        exact = [c for c in candidates if source in matched(c) and matched(c) <= wanted]
        return max(exact, key=lambda pattern: len(matched(pattern)), default=source)

    patterns = {best(source) for source in sources}
    return sorted(patterns, key=lambda pattern: (os.path.splitext(pattern)[1], pattern))


def ignore_patterns(chosen: Iterable[str], others: Iterable[str], tops: Iterable[str]) -> list[str]:
    """gitignore-style patterns for the chosen files, and none of the others. No top goes whole."""
    unusable = {pattern for name in others for pattern in _matching(name)}
    unusable |= {pattern for top in tops for pattern in _folders(PurePosixPath(top, "file"))}
    usable = {name: [p for p in _matching(name) if p not in unusable] for name in sorted(chosen)}
    counts: dict[str, int] = {}
    for patterns in usable.values():
        for pattern in patterns:
            counts[pattern] = counts.get(pattern, 0) + 1

    def best(patterns: list[str]) -> str:
        if patterns[0].endswith("/"):
            return patterns[0]
        return max(reversed(patterns), key=lambda pattern: counts[pattern])

    return list(dict.fromkeys(map(best, usable.values())))


def _matching(name: str) -> Iterator[str]:
    """From the widest pattern to the file's own name."""
    path = PurePosixPath(name)
    yield from _folders(path)
    if path.suffix and path.parent.name:
        suffix = _escaped(path.suffix)
        for folder in reversed(path.parents[:-1]):
            yield f"{_escaped(str(folder))}/**/*{suffix}"
        yield f"{_escaped(str(path.parent))}/*{suffix}"
    yield exact_pattern(name)


def _folders(path: PurePosixPath) -> Iterator[str]:
    return (f"{exact_pattern(str(folder))}/" for folder in reversed(path.parents[:-1]))


def exact_pattern(name: str) -> str:
    return _escaped(name) if "/" in name else f"/{_escaped(name)}"


def _escaped(name: str) -> str:
    return re.sub(r"[][*?\\]|^[#!]| $", r"\\\g<0>", name)
