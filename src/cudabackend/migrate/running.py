"""Runs setup.py in a child process, on a copy of the project."""

from __future__ import annotations

import filecmp
import os
import pickle
import subprocess
import sys
from pathlib import Path

from .. import files
from ..messages import BuildError
from ..system.programs import Environment
from . import machines
from .recording import Gpu, Note, Recording, Request

_LINES_OF_OUTPUT = 10
_FILES_NAMED = 3
# The first entry of the path would be the current folder, whose files could pass for ours.
_START = (
    "import sys; sys.path[0] = sys.argv[1]; "
    f"from {__package__}.child import main; main(sys.argv[2])"
)


class SetupFailed(BuildError):
    pass


def run_setup(root: Path, gpu: Gpu | None, environment: Environment, scratch: Path) -> Recording:
    mirror = scratch / "mirror"
    copy = mirror / root.relative_to("/")
    request = Request(str(mirror), str(copy), gpu, str(scratch / "answer"))
    files.write(scratch / "request", pickle.dumps(request))
    with open(scratch / "output", "wb") as output:
        status = subprocess.call(
            [sys.executable, "-c", _START, Path(__file__).parents[2], scratch / "request"],
            env=machines.variables(gpu, environment, scratch),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
        )
    answer = files.read(request.answer_file)
    stopped = f"setup.py stopped with status {status} before calling setup()"
    recording: Recording = pickle.loads(answer) if answer else Recording(str(copy), gpu, stopped)
    if recording.failure:
        last = files.read_text(scratch / "output").strip().splitlines()[-_LINES_OF_OUTPUT:]
        shown = "\n  ".join(["\nIts last output was:", *last]) if last else ""
        raise SetupFailed(f"{recording.failure}{shown}".replace(str(mirror), ""))
    recording.notes += _written_files(_changed_files(root, copy), recording)
    return recording


def _changed_files(root: Path, copy: Path) -> list[str]:
    """Those that setup.py made or altered."""
    names = [
        os.path.relpath(os.path.join(folder, name), copy)
        for folder, _, names in os.walk(copy)
        for name in names
        if ".egg-info" not in folder and "/.git/" not in f"{folder}/"
    ]
    return sorted(
        name
        for name in names
        if name not in ("pyproject.toml", "setup.cfg")
        and (copy / name).is_file()
        and not ((root / name).is_file() and filecmp.cmp(root / name, copy / name))
    )


def _written_files(names: list[str], recording: Recording) -> list[Note]:
    by_place: dict[tuple[int, str], list[str]] = {}
    for name in names:
        by_place.setdefault(recording.written.get(name, (0, "setup.py")), []).append(name)
    notes = []
    for place, written in by_place.items():
        more = f" and {len(written) - _FILES_NAMED} more" if written[_FILES_NAMED:] else ""
        message = (
            f"writes {', '.join(written[:_FILES_NAMED])}{more}, which the new build does not; "
            "use 'templates' or a dependency with 'run'"
        )
        notes.append(Note(message, *place))
    return notes
