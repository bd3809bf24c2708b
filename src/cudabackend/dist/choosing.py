"""Which files are meant by a folder or a pattern that the configuration names.

One rule serves all: those that git keeps; or, if it keeps none, the ignored ones.
"""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import accumulate, takewhile

from ..messages import warn
from ..system.libraries import SHARED_LIBRARY
from .patterns import Pattern, Patterns
from .tree import IGNORED, Tree

_NAMED_IN_WARNING = 5


def meant(tree: Tree, found: dict[str, bool], is_missed: Callable[[str], object]) -> list[str]:
    """`found` says whether git keeps each. Others are reported only if they may be missed."""
    if not any(found.values()):
        return list(found)
    ignored = (path for path, is_kept in found.items() if not is_kept)
    tree.omitted |= dict.fromkeys(filter(is_missed, ignored), IGNORED)
    return [path for path, is_kept in found.items() if is_kept]


def in_package(tree: Tree, folder: str) -> list[str]:
    found = dict(tree.walk(folder, SHARED_LIBRARY.fullmatch))
    for path in list(filter(SHARED_LIBRARY.fullmatch, found)):
        if found.pop(path):
            tree.omitted[path] = "they are libraries that no extension links"
    return meant(tree, found, lambda path: path.endswith((".py", ".pyi")))


def in_mapped_folder(tree: Tree, folder: str) -> list[str]:
    if (tree.facts.root / folder).is_relative_to(tree.facts.build_dir):
        return [path for path, _ in tree.walk(folder, lambda name: name != "__pycache__")]
    return meant(tree, dict(tree.walk(folder, SHARED_LIBRARY.fullmatch)), bool)


def included(tree: Tree, lines: Sequence[str], key: str, within: Iterable[str]) -> list[str]:
    """A pattern that names no folder searches those `within`."""
    together, chosen = Patterns(lines, key), []
    exceptions = together if any(one.is_negated for one in together.patterns) else None
    for pattern in (one for one in together.patterns if not one.is_negated):
        found = _matches(tree, pattern, within, exceptions)
        # One that the pattern names outright is meant, whatever git keeps beside it.
        named = [path for path in found if posixpath.basename(path) == pattern.literals[-1]]
        chosen += named + meant(tree, found, bool)
        if not found:
            warn(f"{key}: '{pattern.text}' matches no file that may be shipped")
    return chosen


def _matches(
    tree: Tree, pattern: Pattern, within: Iterable[str], exceptions: Patterns | None
) -> dict[str, bool]:
    alone, found = Patterns([pattern.text]), {}
    literals = pattern.literals if pattern.is_anchored else pattern.literals[1:]
    spelt_start = "/".join(map(str, takewhile(bool, literals)))

    def admits(name: str) -> bool:
        return bool(SHARED_LIBRARY.fullmatch(name)) or pattern.spells(name)

    def strays(start: str, path: str) -> bool:
        """Whether only a wildcard led into an ignored folder, such as one of logs or keys."""
        folders = accumulate(path.split("/")[:-1], posixpath.join)
        inner = (folder for folder in folders if len(folder) > len(start))
        first = next(filter(tree.ignores_folder, (start or ".", *inner)), start)
        return first != start and not (
            pattern.spells(posixpath.basename(first)) or alone.cover(first, is_folder=True)
        )

    for start in [spelt_start] if pattern.is_anchored else [*within, *filter(None, [spelt_start])]:
        is_file = (tree.facts.root / start).is_file() and start not in tree.facts.placed
        for path, is_kept in [(start, True)] if is_file else tree.walk(start, admits):
            if not alone.cover(path) or (exceptions and not exceptions.cover(path)):
                continue
            if not is_kept and strays(start, path):
                tree.omitted[path] = IGNORED
            else:
                found[path] = is_kept
    return found


def warn_of_omitted(
    tree: Tree, shipped: Collection[str], is_unwanted: Callable[[str], bool], key: str
) -> None:
    settled = set(shipped)
    for folder in {posixpath.dirname(path) for path in shipped} if tree.omitted else ():
        settled.update(accumulate(folder.split("/"), posixpath.join))  # a link may stand for one
    by_reason: dict[str, list[str]] = {}
    for path, reason in sorted(tree.omitted.items()):
        if path not in settled and not is_unwanted(path):
            by_reason.setdefault(reason, []).append(path)
    for reason, paths in by_reason.items():
        more = len(paths) - _NAMED_IN_WARNING
        warn(
            f"these are left out, as {reason}: {', '.join(paths[:_NAMED_IN_WARNING])}"
            f"{f' and {more:,} more' if more > 0 else ''}. Name each in {key}.include to ship it, "
            f"or in {key}.exclude to end this warning"
        )
