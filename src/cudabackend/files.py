"""File operations that several stages share."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress

StrPath = str | os.PathLike[str]


@contextmanager
def replacing(path: StrPath) -> Iterator[str]:
    """Yields a temporary name that becomes `path` on success, so `path` is never partial."""
    temporary = f"{os.fspath(path)}.{os.urandom(4).hex()}.tmp"
    try:
        yield temporary
        os.replace(temporary, path)
    finally:
        remove(temporary)


def write(path: StrPath, content: bytes) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with replacing(path) as temporary, open(temporary, "wb") as file:
        file.write(content)


def write_if_changed(path: StrPath, content: bytes) -> None:
    if read(path) != content:
        write(path, content)


def read(path: StrPath) -> bytes:
    """The file's content, or nothing if it cannot be read."""
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""


def read_text(path: StrPath) -> str:
    return read(path).decode("utf-8-sig", "surrogateescape")


def remove(path: StrPath) -> None:
    with suppress(FileNotFoundError):
        os.unlink(path)


def remove_tree(path: StrPath) -> None:
    """A file, a link, or a folder with all that is in it."""
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    else:
        remove(path)
