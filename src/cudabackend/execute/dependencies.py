"""Makes dependencies ready. That comes before the plan, whose globs see their output.

Each has all the jobs to itself while it runs, so the build as a whole never has more.
"""

from __future__ import annotations

import hashlib
import os
import shutil
import sys
from pathlib import Path

from .. import files
from ..config import globs
from ..facts import Facts
from ..messages import BuildError, say
from .children import run_to_end
from .cmake import build_with_cmake
from .store import key_of


def prepare(name: str, facts: Facts) -> None:
    dependency = facts.config.dependencies[name]
    if dependency.run:
        _generate(name, facts)
    elif dependency.cmake:
        build_with_cmake(name, facts)
    elif dependency.header:
        facts.location(name)


def _digests(paths: list[str], root: Path) -> dict[str, str]:
    return {path: hashlib.sha256(files.read(root / path)).hexdigest() for path in paths}


def _generate(name: str, facts: Facts) -> None:
    dependency, root = facts.config.dependencies[name], facts.root
    output = facts.location(name).root
    command = [facts.fill(word) for word in dependency.run]
    if command[0] in ("python", "python3"):
        command[0] = sys.executable
    inputs = [
        word
        for word in command[1:]
        if os.path.isfile(root / word) and not Path(word).is_relative_to(output)
    ]
    inputs += [command[0]] if "/" in dependency.run[0] and not os.path.isabs(command[0]) else []
    for pattern in dependency.inputs:
        matched = globs.find(root, facts.fill(pattern))
        if not matched:
            raise BuildError(
                f"tool.cudabackend.dependencies.{name}: '{pattern}' in inputs matches no file"
            )
        inputs += matched
    asked = key_of(dependency.run[0], command[1:], _digests(inputs, root))

    def stamp() -> bytes:
        return key_of(asked, _digests(globs.find(output, "**"), output)).encode()

    if files.read(output.parent / "stamp") == stamp():
        return
    say(f"generating {name}")
    shutil.rmtree(output.parent, ignore_errors=True)
    output.mkdir(parents=True)
    if not run_to_end(command, root, {**facts.environment, "PYTHONDONTWRITEBYTECODE": "1"}):
        raise BuildError(f"the generator for '{name}' failed; its message is above")
    files.write(output.parent / "stamp", stamp())
