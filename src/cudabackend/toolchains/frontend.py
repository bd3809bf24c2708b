"""The installer that isolated this build, and the Python that it installs for.

PEP 517 tells a backend neither, and isolation hides the framework that the wheel will meet. The
installer's own process still shows the command and the variables that the user gave it.
"""

from __future__ import annotations

import os
import re
import sys
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from .. import files
from ..system import find_program
from ..system.ancestors import Ancestor, ancestors
from ..system.programs import Environment, ask

_TEMPORARY = re.compile(r"pip-build-env-[^/\\]*|[/\\](?:build-env-|builds-v\d+.)[^/\\]*")
_CHANGED_BY_ISOLATION = ("PATH", "PYTHONPATH", "PYTHONNOUSERSITE", "VIRTUAL_ENV")
_UV_PROJECT_COMMANDS = ("sync", "run", "add", "remove")


def is_temporary(path: Path | str) -> bool:
    """Whether it is in an environment that pip, build or uv made for this build alone."""
    return bool(_TEMPORARY.search(str(path)))


@dataclass(frozen=True)
class Frontend:
    name: str  # "pip", "uv", or nothing for another or none
    environment: Environment  # the user's own
    folder: str | None = None  # where the user ran it
    python: str = ""  # the one that it installs for, if that is known
    lock_file: Path | None = None  # uv's, if that decides what is installed
    may_upgrade: bool = False  # whether it will install the project's dependencies too

    def locked_versions(self, package: str) -> list[str]:
        text = files.read_text(self.lock_file) if self.lock_file else ""
        return re.findall(rf'(?m)^name = "{re.escape(package)}"\s+version = "([^"]+)"', text)


def find_frontend(environment: Environment) -> Frontend:
    mark = next((found[0] for path in sys.path if (found := _TEMPORARY.search(path))), "")
    if not mark:
        return Frontend("", environment)
    # Each puts the temporary environment on the PATH of what it starts.
    above = ancestors(_CHANGED_BY_ISOLATION)
    process = next((one for one in above if mark not in one.variables.get("PATH", "")), None)
    own = {name: value for name, value in environment.items() if name not in _CHANGED_BY_ISOLATION}
    own |= process.variables if process else {"PATH": environment.get("PATH", "")}
    if mark.startswith("pip"):
        # pip runs the target's own Python, unless it has made a virtual environment for the build.
        python = _python_of(process) if is_temporary(sys.prefix) else sys.executable
        if not process:
            return Frontend("pip", own, None, python)
        return Frontend("pip", own, process.folder, python, may_upgrade=_may_upgrade(process, own))
    if process and Path(process.program).stem == "uv":
        return _uv(process, own)
    return Frontend("", own)


def _may_upgrade(process: Ancestor, environment: Environment) -> bool:
    is_alone = environment.get("PIP_NO_DEPS") or any(
        w.startswith("--no-dep") for w in process.command
    )
    return "install" in process.command and not is_alone


def _python_of(process: Ancestor | None) -> str:
    """As it was started: its real file does not show which virtual environment is meant."""
    path = process and find_program(process.command[0], process.variables, process.folder)
    return path if path and process and os.path.realpath(path) == process.program else ""


def _uv(process: Ancestor, environment: Environment) -> Frontend:
    words = [part for word in process.command[1:] for part in word.split("=", 1)]
    known = ("pip", "build", "tool", *_UV_PROJECT_COMMANDS)
    action = next((word for word in words if word in known), "")
    given = dict(pairwise(words))
    if action in _UV_PROJECT_COMMANDS and "--no-project" not in words:
        # The environment is no guide here: the same command may be about to change it.
        start = Path(process.folder, given.get("--project") or environment.get("UV_PROJECT", ""))
        locks = (folder / "uv.lock" for folder in (start, *start.parents))
        return Frontend("uv", environment, lock_file=next(filter(Path.is_file, locks), None))
    if action != "pip" or given.get("pip") == "compile":
        return Frontend("uv", environment)
    request = given.get("--python") or given.get("-p") or environment.get("UV_PYTHON")
    question = [process.program, "python", "find", "--no-project", "--no-config"]
    question += ["--system"] * ("--system" in words) + ([request] if request else [])
    worked, output = ask(question, environment, process.folder)
    python = os.path.join(process.folder, output.splitlines()[-1]) if worked and output else ""
    return Frontend(
        "uv", environment, process.folder, python, None, _may_upgrade(process, environment)
    )
