"""Beside each object and library in a build folder, a record of what it was made from."""

from __future__ import annotations

from .. import files, system
from .inputs import Fingerprint, Inputs
from .store import opened, sealed, unsealed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

SUFFIX = ".made"


def write_record(output: str, key: str, paths: list[str], fingerprint: Fingerprint) -> None:
    """`key` stands for the command and its programs, and `paths` are the files that it read."""
    status = system.file_status(output)
    files.write(output + SUFFIX, sealed(key, (status, "\n".join(paths), fingerprint.digest)))


def recorded_inputs(output: str) -> list[str]:
    """What a step that is up to date has read. Nothing if that is not known."""
    record = opened(files.read(output + SUFFIX))
    return list(record[1].split("\n")) if record else []


def is_current(
    output: str, key: str, inputs: Inputs, fingerprint: Callable[[list[str]], Fingerprint]
) -> bool:
    """The one test of whether a step is up to date."""
    record = unsealed(key, files.read(output + SUFFIX))
    if not record or record[0] != inputs.status(output):
        return False
    return bool(fingerprint(record[1].split("\n")).digest == record[2])
