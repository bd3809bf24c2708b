"""The build folder, which one build at a time may use, and the user's cache folder."""

from __future__ import annotations

import fcntl
import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from .. import files
from ..facts.findings import LOCK_FILE, Findings
from ..messages import BuildError, say, warn
from .store import key_of

_KEPT_FOR_ONE_VERSION = ("objects", "libraries", "dependencies", "hipified", "memo")
_KEPT_FOR_ONE_BUILD = ("scratch", "running", "pending", "pending.locks", "store")
_CACHE_TAG = b"Signature: 8a477f597d28d172789f06886806bc55\n"
LOG_FILE, HISTORY_FILE, REPORT_FILE = "build.log", "last-build.json", "report.html"


@cache
def backend_digest() -> str:
    """Changes with our own code, so that nothing made by another version is ever reused."""
    package = Path(__file__).parent.parent
    sources = sorted(
        path for folder in ("trim", "execute") for path in (package / folder).glob("*.py")
    )
    return key_of([path.read_text(encoding="utf-8") for path in sources])


class Busy(BuildError):
    pass


@contextmanager
def holding_lock(folder: Path, wait: bool) -> Iterator[int]:
    while True:
        folder.mkdir(parents=True, exist_ok=True)
        with open(folder / LOCK_FILE, "a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                if not wait:
                    raise Busy(f"a build is using {folder}; let it finish, or stop it") from None
                say(f"waiting for another build that is using {folder}")
                fcntl.flock(lock, fcntl.LOCK_EX)
            if os.fstat(lock.fileno()).st_nlink:  # else `clean` removed it meanwhile
                yield lock.fileno()
                return


@contextmanager
def locked_build_folder(folder: Path) -> Iterator[int]:
    """Yields the lock's descriptor, for children to hold even if this process is killed."""
    with holding_lock(folder, wait=True) as lock:
        files.write_if_changed(folder / ".gitignore", b"*\n")
        files.write_if_changed(folder / "CACHEDIR.TAG", _CACHE_TAG)
        is_ours = files.read_text(folder / "version") == backend_digest()
        for name in _KEPT_FOR_ONE_BUILD + (() if is_ours else _KEPT_FOR_ONE_VERSION):
            shutil.rmtree(folder / name, ignore_errors=True)
            (folder / name).mkdir()
        files.write_if_changed(folder / "version", backend_digest().encode())
        yield lock


def cache_folder(facts: Findings) -> Path:
    home = Path(facts.environment.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    named = facts.config.cache_dir
    chosen = facts.root / os.path.expanduser(named) if named else home / "cudabackend"
    return chosen / f"objects-{os.getuid()}"


def store_folder(facts: Findings) -> Path:
    """With no cache, one that lasts for this build still lets identical compiles run once."""
    if facts.config.cache:
        folder = cache_folder(facts)
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if folder.stat().st_uid != os.getuid():
                raise PermissionError("it belongs to another user")
            folder.chmod(0o700)
            files.write_if_changed(folder / "CACHEDIR.TAG", _CACHE_TAG)
            return folder
        except OSError as error:
            warn(f"building without the cache in {folder}: {error}. Set cache-dir to use another")
    return facts.build_dir / "store"


def write_step_script(folder: Path) -> None:
    """build.ninja calls this, so that its commands do not change with the Python that builds."""
    program = (
        "import sys; sys.path.append(sys.argv[1]); from cudabackend.execute.step import main; "
        "sys.exit(main(sys.argv[2:]))"
    )
    command = [sys.executable, "-S", "-E", "-c", program, str(Path(__file__).parents[2])]
    files.write_if_changed(folder / "step", os.fsencode(f'exec {shlex.join(command)} "$@"\n'))
