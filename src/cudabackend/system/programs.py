"""Finding the programs that pip installs, and asking programs short questions."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence

from . import decoded, find_program

Environment = Mapping[str, str]


def find_bundled_program(name: str, environment: Environment) -> str | None:
    """Prefers the copy that pip installed, whose folder need not be on PATH."""
    for site in sys.path:
        if os.path.isdir(os.path.join(site, name)):
            for folder in ("bin", "../../../bin", "../../Scripts", "../Scripts"):
                if found := find_program(os.path.join(site, folder, name), {}):
                    return os.path.abspath(found)
    return find_program(name, environment)


def ask(
    command: Sequence[str], environment: Environment, cwd: str | None = None
) -> tuple[bool, str]:
    """Whether the command succeeded, and all that it printed."""
    try:
        result = subprocess.run(
            command,
            env={**environment, "LC_ALL": "C"},
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            check=False,
        )
    except OSError as error:
        return False, str(error)
    return result.returncode == 0, decoded(result.stdout)
