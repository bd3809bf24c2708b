"""A folder of entries by key. An entry is written whole or not at all, and checked when read."""

from __future__ import annotations

import hashlib
import json
import os
import time
from contextlib import suppress
from typing import Any

from .. import files

_DIGEST_BYTES = 32
_ABANDONED_AFTER_SECONDS = 3600


def key_of(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:40]


class Store:
    def __init__(self, folder: str) -> None:
        self.folder = folder

    def _path(self, key: str) -> str:
        return f"{self.folder}/{key[:2]}/{key[2:]}"

    def get(self, key: str) -> tuple[Any, bytes] | None:
        """The value and the content stored with it. A damaged entry is as good as none."""
        stored = files.read(self._path(key))
        body = stored[_DIGEST_BYTES:]
        if stored[:_DIGEST_BYTES] != hashlib.sha256(key.encode() + body).digest():
            return None
        with suppress(OSError):
            os.utime(self._path(key))
        value, _, content = body.partition(b"\n")
        return json.loads(value), content

    def value(self, key: str, default: Any = None) -> Any:
        entry = self.get(key)
        return entry[0] if entry else default

    def put(self, key: str, value: object, content: bytes = b"") -> None:
        body = json.dumps(value).encode() + b"\n" + content
        with suppress(OSError):  # a full or read-only cache must not fail the build
            files.write(self._path(key), hashlib.sha256(key.encode() + body).digest() + body)

    def entries(self) -> list[tuple[float, int, str]]:
        """When each was last used, its size and its path."""
        found = []
        for number in range(256):
            with suppress(OSError), os.scandir(f"{self.folder}/{number:02x}") as listing:
                found += [
                    (entry.stat().st_mtime, entry.stat().st_size, entry.path) for entry in listing
                ]
        return found

    def shrink_to(self, limit: int) -> None:
        total = 0
        for used, size, path in sorted(self.entries(), reverse=True):
            total += size
            if total > limit or (
                path.endswith(".tmp") and used < time.time() - _ABANDONED_AFTER_SECONDS
            ):
                with suppress(OSError):
                    os.unlink(path)
