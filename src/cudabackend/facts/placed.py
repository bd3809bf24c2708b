"""The files that editable installs have placed among the sources, and the record of them.

A file is ours only while it has a content that we recorded writing. Any other is the user's.
"""

from __future__ import annotations

import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from importlib.util import cache_from_source
from pathlib import Path
from typing import Any

from .. import files
from ..messages import BuildError, bullets
from ..shipped.editable_hook import RECORD_FILE, is_for_another_python

Origin = Mapping[str, Any]  # what a library was built for, as the install's hook reads it


class PlacedFiles:
    def __init__(self, root: Path) -> None:
        self._root = root
        self.folder = (root / RECORD_FILE).parent
        try:
            record = json.loads(files.read(root / RECORD_FILE) or b"{}")
            # By path from the root, then by digest. There are two while a file is being replaced.
            self._files: dict[str, dict[str, Origin]] = {
                key: {**origins} for key, origins in record.get("files", {}).items()
            }
            self._folders = set(map(str, record.get("folders", ())))
            self._digests = {name: (*known,) for name, known in record.get("digests", {}).items()}
        except (ValueError, TypeError, AttributeError):
            raise BuildError(
                f"{root / RECORD_FILE} is damaged; delete it and the built files among the "
                "sources, and make the editable install again"
            ) from None
        self._names = {os.path.basename(key) for key in self._files}
        self._folder_key = cache(lambda one: _from(root, os.path.realpath(root / one)))

    def __contains__(self, path: files.StrPath) -> bool:
        """A relative path starts from the root."""
        if os.path.basename(path) not in self._names:
            return False
        key = self._key(path)
        return (
            key in self._files and self._digest(os.path.join(self._root, key)) in self._files[key]
        )

    def paths(self, for_this_python: bool = False) -> list[Path]:
        return [
            Path(os.path.normpath(self._root / key))
            for key, origins in self._files.items()
            if key in self
            and not (
                for_this_python and any(is_for_another_python(key, o) for o in origins.values())
            )
        ]

    def update(
        self, wanted: Mapping[Path, tuple[Path | bytes, Origin]], unwanted: Iterable[Path]
    ) -> None:
        """Writes and removes, or raises before any change. The caller holds the folder's lock."""
        digests = {path: self._digest(content) for path, (content, _) in wanted.items()}
        changed = [path for path in wanted if self._digest(path) != digests[path]]
        self.require_ours(changed)
        # A file of the user's that already has the right content stays the user's.
        keys = {path: self._key(path) for path in wanted}
        ours = [*changed, *(p for p in wanted if digests[p] in self._files.get(keys[p], ()))]
        entries = {keys[path]: {digests[path]: wanted[path][1]} for path in ours}
        self.remove(path for path in unwanted if self._key(path) not in entries)
        if changed:
            parents = {
                above for one in {p.parent for p in changed} for above in (one, *one.parents)
            }
            self._folders |= {self._key(parent) for parent in parents if not parent.exists()}
            # Recorded first, so that a kill leaves no file of ours that passes for the user's.
            self._save({key: self._files.get(key, {}) | entry for key, entry in entries.items()})
        for path in changed:
            _write(path, wanted[path][0])
        self._save(entries)

    def require_ours(self, paths: Iterable[Path]) -> None:
        if taken := [str(path) for path in paths if os.path.lexists(path) and path not in self]:
            raise BuildError(
                "the editable install puts built files beside the sources, and these are in its "
                f"way:{bullets(taken)}\ncudabackend did not write them, or they have been changed "
                "since. Move or delete them, and build again"
            )

    def remove(self, paths: Iterable[Path]) -> None:
        """Those that are ours, and then the folders that we made for them."""
        for path in filter(self.__contains__, paths):
            files.remove(path)
        for key in sorted(self._folders, reverse=True):
            with suppress(OSError):  # one that holds anything stays
                (self._root / key).rmdir()
                self._folders.remove(key)

    def _key(self, path: files.StrPath) -> str:
        folder, name = os.path.split(path)
        return os.path.join(self._folder_key(folder), name).removeprefix(f".{os.sep}")

    def _digest(self, content: files.StrPath | bytes) -> str:
        """Remembered by the file's state, since a library may have gigabytes."""
        if isinstance(content, bytes):
            return hashlib.sha256(content).hexdigest()
        if not os.path.isfile(name := os.fspath(content)):
            return ""
        status = os.stat(name)
        state = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        if self._digests.get(name, ())[:1] != (state,):
            digest = hashlib.sha256()
            with open(name, "rb") as file:
                while chunk := file.read(2**20):
                    digest.update(chunk)
            self._digests[name] = (state, digest.hexdigest())
        return str(self._digests[name][-1])

    def _save(self, entries: Mapping[str, dict[str, Origin]]) -> None:
        others = filter(self.__contains__, self._files.keys() - entries.keys())
        self._files = {**{key: self._files[key] for key in sorted(others)}, **entries}
        self._names = {os.path.basename(key) for key in self._files}
        digests = {name: known for name, known in self._digests.items() if os.path.exists(name)}
        record = {"files": self._files, "folders": sorted(self._folders), "digests": digests}
        files.write_if_changed(self._root / RECORD_FILE, json.dumps(record).encode())


def _from(root: Path, path: str) -> str:
    """No relative path leads to another drive."""
    return os.path.relpath(path, root) if Path(path).anchor == root.anchor else path


def _write(path: Path, content: Path | bytes) -> None:
    """By renaming, so that a process which has loaded the old file keeps it."""
    if isinstance(content, bytes):
        files.write(path, content)
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        with files.replacing(path) as temporary:
            shutil.copy(content, temporary)
    # Python would trust its bytecode if the old text had the same size and second.
    if path.suffix == ".py":
        files.remove(cache_from_source(str(path)))
