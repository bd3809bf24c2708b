"""`cudabackend migrate`: turns a setup.py project into one of ours, and compares the two builds."""

from __future__ import annotations

import argparse
import json
import os
import re
import shutil
import sys
from contextlib import redirect_stdout
from pathlib import Path

from .. import files
from ..messages import BuildError, amount, bullets, say


def run(arguments: argparse.Namespace) -> int:
    if sys.platform != "linux":
        raise BuildError("migrate runs on Linux, or under WSL; its result serves Windows too")
    if not 0 < arguments.timeout < 10**6:
        raise BuildError("--timeout must be a number of seconds above 0 and below a million")
    from ..migrate.migration import migrate

    given = Path(arguments.project)
    root = (given.parent if given.name == "setup.py" and given.is_file() else given).resolve()
    path = root / "pyproject.toml"
    with redirect_stdout(sys.stderr):  # the standard output is for the result alone
        say(f"running {root / 'setup.py'} on a copy of the project, compiling nothing")
        words, seconds = arguments.for_setup, arguments.timeout
        result = migrate(root, dict(os.environ), words, seconds, arguments.check)
    if arguments.write:
        _save(path, result.text.encode(), {root / n: c for n, c in result.templates.items()})
    if arguments.json:
        answer = {"path": str(path), "written": arguments.write, "pyproject": result.text}
        lists = {"notes": list(map(_placed, result.notes)), "differences": result.differences}
        print(json.dumps(answer | lists, indent=2), flush=True)
    elif not arguments.check:
        sys.stdout.buffer.write(result.text.encode())
        sys.stdout.flush()
    with redirect_stdout(sys.stderr):
        if result.notes:
            say(f"notes:{bullets(result.notes)}")
        if result.differences:
            count = amount(len(result.differences), "difference")
            say(f"{count} from setup.py's build:{bullets(result.differences)}", "yellow")
        else:
            say("no difference from setup.py's build", "green")
        if arguments.write:
            say(f"wrote {path}; the build no longer reads setup.py, setup.cfg or MANIFEST.in")
        elif not arguments.check:
            say("nothing was written; --write saves this as pyproject.toml")
    return 1 if result.differences else 0


def _placed(note: str) -> dict[str, object]:
    found = re.fullmatch(r"(\S+):(\d+): (.*)", note, re.DOTALL)
    file, lines, message = (
        (found[1], [int(found[2])], found[3]) if found else ("setup.py", [], note)
    )
    return {"file": file, "lines": lines, "message": message}


def _save(path: Path, text: bytes, templates: dict[Path, bytes]) -> None:
    for template, content in templates.items():
        if os.path.lexists(template) and files.read(template) != content:
            raise BuildError(f"{template} is in the way of a new template; move it")
    for template, content in templates.items():
        files.write(template, content)
    with files.replacing(path.resolve()) as temporary:
        Path(temporary).write_bytes(text)
        if path.exists():
            shutil.copymode(path, temporary)
