"""The processes that started this one."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator
from typing import NamedTuple

from .. import files


class Ancestor(NamedTuple):
    command: list[str]
    program: str  # its real file
    folder: str
    variables: dict[str, str]  # as it was started, whatever it has set since


def ancestors(variables: Collection[str]) -> Iterator[Ancestor]:
    """Nearest first, each with just those variables, for as long as the system tells."""
    pid = os.getppid()
    while pid:
        try:
            program, folder = (os.readlink(f"/proc/{pid}/{name}") for name in ("exe", "cwd"))
            command, pairs = (_words(f"/proc/{pid}/{name}") for name in ("cmdline", "environ"))
            # The process's name comes before, in brackets, and may hold anything.
            parent = int(files.read(f"/proc/{pid}/stat").rpartition(b")")[2].split()[1])
        except (OSError, IndexError):
            return
        split = (pair.partition("=") for pair in pairs)
        yield Ancestor(
            command or [""], program, folder, {k: v for k, _, v in split if k in variables}
        )
        pid = parent


def _words(path: str) -> list[str]:
    return os.fsdecode(files.read(path)).split("\0")[:-1]
