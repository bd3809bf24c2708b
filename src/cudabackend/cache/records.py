"""Beside each object and library in a build folder, a record of what it was made from."""

from __future__ import annotations

import os

from .. import files
from .inputs import Fingerprint, Inputs
from .store import sealed, unsealed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

SUFFIX = ".made"


def write_record(output: str, key: str, paths: list[str], fingerprint: Fingerprint) -> None:
    """`key` stands for the command and its programs, and `paths` are the files that it read."""
    s = os.stat(output)
    status = (s.st_ctime_ns, s.st_mtime_ns, s.st_size, s.st_ino)
    files.write(output + SUFFIX, sealed(key, (status, "\n".join(paths), fingerprint.digest)))


def is_current(
    output: str, key: str, inputs: Inputs, fingerprint: Callable[[list[str]], Fingerprint]
) -> bool:
    """The one test of whether a step is up to date."""
    record = unsealed(key, files.read(output + SUFFIX))
    if not record or record[0] != inputs.status(output):
        return False
    return bool(fingerprint(record[1].split("\n")).digest == record[2])
