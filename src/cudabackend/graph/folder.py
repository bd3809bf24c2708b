"""The build folder, which one build at a time may use."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .. import __version__, files, system
from ..cache.store import CACHE_TAG
from ..cache.version import code_version
from ..files import LOCK_FILE
from ..messages import BuildError, say

_KEPT_FOR_ONE_VERSION = ("objects", "libraries", "dependencies", "hipified", "store")
LOG_FILE, HISTORY_FILE, REPORT_FILE = "build.log", "last-build.json", "report.html"


class Busy(BuildError):
    pass


def events_file(folder: Path) -> str:
    return str(folder / "scratch" / "events")


@contextmanager
def holding_lock(folder: Path, wait: bool) -> Iterator[None]:
    """The system frees the lock of a process that is killed."""
    while True:
        folder.mkdir(parents=True, exist_ok=True)
        with open(folder / LOCK_FILE, "a") as lock:
            if not system.lock(lock.fileno(), wait=False):
                if not wait:
                    raise Busy(f"a build is using {folder}; let it finish, or stop it")
                say(f"waiting for another build that is using {folder}")
                system.lock(lock.fileno())
            if os.fstat(lock.fileno()).st_nlink:  # else `clean` removed it meanwhile
                yield
                return


@contextmanager
def locked_build_folder(folder: Path) -> Iterator[None]:
    if (names := os.listdir(folder) if folder.is_dir() else []) and LOCK_FILE not in names:
        raise BuildError(f"{folder} holds files that no build made; move them, or build elsewhere")
    with holding_lock(folder, wait=True):
        files.write_if_changed(folder / ".gitignore", b"*\n")
        files.write_if_changed(folder / "CACHEDIR.TAG", CACHE_TAG)
        version = f"{__version__} {code_version()}"
        is_ours = files.read_text(folder / "version") == version
        # With the cache off, results last for one build, so that equal compiles still run once.
        results = [*folder.glob("store/??")]
        for path in results + [folder / name for name in _KEPT_FOR_ONE_VERSION if not is_ours]:
            files.remove_tree(path)
        files.remove_tree(folder / "scratch")
        for name in ("scratch", *_KEPT_FOR_ONE_VERSION):
            (folder / name).mkdir(exist_ok=True)
        files.write_if_changed(folder / "version", version.encode())
        yield
