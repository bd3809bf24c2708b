"""`cudabackend migrate`: turns a setup.py project into one of ours."""

from __future__ import annotations

import argparse
import json
import os
import shutil
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from .. import files
from ..messages import bullets, say
from .recording import Note

_ABOVE_NOTES = "not carried over (of each branch, the result holds the case that ran):"


def run(arguments: argparse.Namespace) -> int:
    from .migration import migrate, stated_project  # the child process has no use for these

    given = Path(arguments.project)
    root = (given.parent if given.name == "setup.py" and given.is_file() else given).resolve()
    path = root / "pyproject.toml"
    with redirect_stdout(sys.stderr):  # the standard output is for the result alone
        stated = stated_project(root)
        say(f"running {root / 'setup.py'} on a copy of the project, up to its call of setup()")
        migration = migrate(root, stated, dict(os.environ))
    notes = _by_message(migration.notes)
    if arguments.write:
        _save(path.resolve(), migration.text)
    if arguments.json:
        result = {"path": str(path), "written": arguments.write, "pyproject": migration.text}
        print(json.dumps({**result, "notes": notes}, indent=2), flush=True)
    else:
        sys.stdout.buffer.write(migration.text.encode())
        sys.stdout.flush()
    with redirect_stdout(sys.stderr):
        if notes and not arguments.json:
            say(f"{_ABOVE_NOTES}{bullets(map(_line_for, notes))}")
        if name := migration.check_module:
            say(
                f'to have another torch explained on import, add check-module = "{name}" to '
                f"[tool.cudabackend], and import {name} before the extensions"
            )
        say(
            f"wrote {path}; the build no longer reads setup.py, setup.cfg or MANIFEST.in"
            if arguments.write
            else "nothing was written; --write saves this as pyproject.toml"
        )
    return 0


def _save(path: Path, text: str) -> None:
    with files.replacing(path) as temporary:
        Path(temporary).write_bytes(text.encode())
        if path.exists():
            shutil.copymode(path, temporary)


def _by_message(notes: list[Note]) -> list[dict[str, Any]]:
    lines: dict[tuple[str, str], list[int]] = {}
    for note in sorted(set(notes), key=lambda n: (n.file != "setup.py", n.file, n.line, n.message)):
        lines.setdefault((note.file, note.message), []).extend([note.line] if note.line else [])
    return [{"file": file, "lines": at, "message": text} for (file, text), at in lines.items()]


def _line_for(note: dict[str, Any]) -> str:
    place = ":".join(filter(None, (note["file"], ",".join(map(str, note["lines"])))))
    return f"{place}: {note['message']}"
