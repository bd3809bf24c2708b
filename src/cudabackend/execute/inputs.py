"""Fingerprints of what a compile read, by content. Timestamps only ever save rereading a file."""

from __future__ import annotations

import hashlib
import marshal
import os
import re
import time
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from .. import files
from .context import Context
from .store import Store, key_of

_PROBED = re.compile(rb'__has_include(?:_next)?\s*\(\s*[<"]([^>"\n]+)')
# The time of day, and files that the assembler reads, are in no dependency file.
_UNTRACKABLE = re.compile(rb"__(?:DATE|TIME|TIMESTAMP)__|\.incbin")
_SEARCH_OPTION = re.compile(
    r"(?:-I|-isystem|-iquote|-idirafter|--include-path|--system-include)=?(.*)"
)
_SETTLED_NANOSECONDS = 2 * 10**9  # a younger file could change again and keep its timestamp


class Status(NamedTuple):
    changed: int = 0  # unlike the next, no tool can set this time back
    modified: int = 0
    size: int = 0
    inode: int = 0


_MISSING = Status()


class Contents(NamedTuple):
    digest: str
    probed: list[str]  # names in __has_include
    untrackable: bool


def search_dirs(flags: Sequence[str], context: Context) -> list[str]:
    words = [
        word
        for flag in flags
        for word in (re.split(r"[=, ]", flag) if flag.startswith("-Xcompiler") else [flag])
    ]
    following = zip(words, [*words[1:], ""], strict=False)
    named = [
        found[1] or after for word, after in following if (found := _SEARCH_OPTION.fullmatch(word))
    ]
    return [*named, *context.system_dirs]


class Inputs:
    """Reads each file and folder once, so make a new one after anything may have changed."""

    def __init__(self, context: Context, store: Store) -> None:
        self._context = context
        self._store = store
        self._library_dirs = tuple(
            f"{folder}/" for folder in (*context.library_dirs, *context.system_dirs)
        )
        self._stats: dict[str, Status] = {}
        self._contents: dict[tuple[str, ...], Contents] = {}
        self._listings: dict[str, set[str]] = {}
        self._resolved = cache(os.path.realpath)

    def _absolute(self, path: str) -> str:
        return path if path.startswith("/") else f"{self._context.root}/{path}"

    def stat(self, path: str) -> Status:
        if path not in self._stats:
            try:
                s = os.stat(self._absolute(path))
                self._stats[path] = Status(s.st_ctime_ns, s.st_mtime_ns, s.st_size, s.st_ino)
            except OSError:
                self._stats[path] = _MISSING
        return self._stats[path]

    def is_file(self, path: str) -> bool:
        return self.stat(path) != _MISSING and os.path.isfile(self._absolute(path))

    def contents(self, paths: Sequence[str], remember: bool = True, scan: bool = False) -> Contents:
        paths = tuple(paths)
        if paths not in self._contents:
            stats = list(map(tuple, map(self.stat, paths)))
            key = key_of("contents", hashlib.sha256(marshal.dumps((paths, stats), 2)).hexdigest())
            known = self._store.value(key) if remember else None
            self._contents[paths] = Contents(*known) if known else self._read(paths, scan)
            settled = max(stats, default=_MISSING)[0] < time.time_ns() - _SETTLED_NANOSECONDS
            if remember and settled and not known:
                self._store.put(key, self._contents[paths])
        return self._contents[paths]

    def _read(self, paths: Sequence[str], scan: bool) -> Contents:
        digest = hashlib.sha256()
        probed: set[bytes] = set()
        untrackable = False
        for path in paths:
            content = files.read(self._absolute(path))
            digest.update(f"{len(content)} {self.stat(path) != _MISSING}\n".encode())
            digest.update(content)
            if scan and b"__has_include" in content:
                probed.update(_PROBED.findall(content))
            if scan and not path.startswith(self._library_dirs) and _UNTRACKABLE.search(content):
                untrackable = True
        return Contents(digest.hexdigest(), sorted(map(os.fsdecode, probed)), untrackable)

    def own(self, paths: Sequence[str]) -> list[str]:
        return [path for path in paths if not path.startswith(self._library_dirs)]

    def fingerprint(self, paths: Sequence[str], folders: Sequence[str]) -> tuple[str, bool]:
        """Covers the files, and any other that a search for one of them could now find first.

        Also says whether the result may depend on something that no fingerprint can cover.
        """
        library = tuple(path for path in paths if path.startswith(self._library_dirs))
        own = self.own(paths)
        shared = self.contents(library, scan=True)
        each = [self.contents([path], remember=False, scan=True) for path in own]
        probed = [name for contents in (shared, *each) for name in contents.probed]
        beside = [os.path.dirname(path) or "." for path in own]
        searched = tuple(dict.fromkeys(folder.rstrip("/") for folder in (*folders, *beside)))
        names = {*probed, *self._contested_names(sorted(paths), searched)}
        candidates = {
            _prefix(folder) + name
            for folder in searched
            for name in names
            if name.partition("/")[0] in self._listing(folder)
        }
        rivals = [path for path in candidates.difference(paths) if self.stat(path) != _MISSING]
        portable = sorted(self._context.portable("\n".join(rivals)).split("\n"))
        key = key_of(shared.digest, [contents.digest for contents in each], portable)
        return key, any(contents.untrackable for contents in each)

    def _contested_names(self, paths: list[str], folders: Sequence[str]) -> Iterator[str]:
        """Names that could reach these sorted files, and whose start another folder has too."""
        # gcc shortens the paths of system headers by resolving them.
        real = {folder: self._resolved(self._absolute(folder)) for folder in folders}
        for folder in folders:
            others = (self._listing(other) for other in folders if real[other] != real[folder])
            for first in {name for other in others for name in other & self._listing(folder)}:
                for prefix in {_prefix(folder), _prefix(real[folder])}:
                    start = bisect_left(paths, prefix + first)
                    end = bisect_left(paths, f"{prefix}{first}0", start)  # "0" follows "/"
                    yield from (path[len(prefix) :] for path in paths[start:end])

    def _listing(self, folder: str) -> set[str]:
        if folder not in self._listings:
            try:
                self._listings[folder] = {".", "..", *os.listdir(self._absolute(folder))}
            except OSError:
                self._listings[folder] = set()
        return self._listings[folder]


def _prefix(folder: str) -> str:
    return "" if folder == "." else f"{folder}/"
