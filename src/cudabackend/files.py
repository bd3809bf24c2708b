"""File operations that several stages share. Every compile imports this, so it imports little."""

from __future__ import annotations

import os

StrPath = str | os.PathLike[str]
LOCK_FILE = "cudabackend.lock"  # marks a folder as ours


class replacing:
    """Gives a temporary name that becomes `path` on success, so `path` is never partial."""

    def __init__(self, path: StrPath) -> None:
        self._path = path
        self._temporary = f"{os.fspath(path)}.{os.urandom(4).hex()}.tmp"

    def __enter__(self) -> str:
        return self._temporary

    def __exit__(self, error: object, *_: object) -> None:
        try:
            if not error:
                try:
                    os.replace(self._temporary, self._path)
                except PermissionError:
                    _move_aside(self._path)
                    os.replace(self._temporary, self._path)
        finally:
            remove(self._temporary)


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
    return read(path).decode("utf-8", "surrogateescape").removeprefix("\ufeff")


def remove(path: StrPath) -> None:
    try:
        os.unlink(path)
    except FileNotFoundError:
        pass
    except PermissionError:
        _move_aside(path)


def _move_aside(path: StrPath) -> None:
    """Windows lets a loaded library be renamed, but not replaced or removed.

    Those that were moved aside earlier go now, unless they are still loaded.
    """
    if not os.path.isfile(path):
        raise PermissionError(f"{os.fspath(path)} cannot be written or removed")
    folder, name = os.path.split(os.path.abspath(path))
    os.rename(path, os.path.join(folder, f".{name}.{os.urandom(4).hex()}.old"))
    for other in os.listdir(folder):
        if other.startswith(f".{name}.") and other.endswith(".old"):
            try:
                os.unlink(os.path.join(folder, other))
            except OSError:
                continue


def remove_tree(path: StrPath) -> None:
    """A file, a link, or a folder with all that is in it."""
    if os.path.isdir(path) and not os.path.islink(path):
        import shutil

        shutil.rmtree(path)
    else:
        remove(path)
