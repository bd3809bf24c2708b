"""Runs a generator, unless its `inputs` are declared and nothing has changed."""

from __future__ import annotations

import hashlib
import os
import shutil
import sys
from pathlib import Path

from .. import files
from ..cache.store import key_of
from ..config import globs
from ..facts import Facts
from ..graph.children import run_to_end
from ..messages import BuildError, say


def _digests(paths: list[str], root: Path) -> dict[str, str]:
    return {path: hashlib.sha256(files.read(root / path)).hexdigest() for path in paths}


def generate(name: str, facts: Facts) -> None:
    dependency, root = facts.config.dependencies[name], facts.root
    output = facts.location(name).root
    command = [facts.fill(word) for word in dependency.run]
    if command[0] in ("python", "python3"):
        command[0] = sys.executable

    def digest_of_inputs() -> str:
        named = [word for word in command[1:] if not Path(word).is_relative_to(output)]
        named += [command[0]] if "/" in dependency.run[0] and not os.path.isabs(command[0]) else []
        inputs = [word for word in named if os.path.isfile(root / word)]
        for pattern in dependency.inputs:
            if not (matched := globs.find(root, facts.fill(pattern))):
                raise BuildError(
                    f"tool.cudabackend.dependencies.{name}: '{pattern}' in inputs matches no file"
                )
            inputs += matched
        return key_of(dependency.run[0], command[1:], _digests(inputs, root))

    def stamp() -> bytes:
        return key_of(asked, _digests(globs.find(output, "**"), output)).encode()

    asked = digest_of_inputs()
    # Nothing tells what a program reads, so without `inputs` it always runs. Compiles go by
    # content, so output that comes out the same costs none.
    if dependency.inputs and files.read(output.parent / "stamp") == stamp():
        return
    say(f"generating {name}")
    shutil.rmtree(output.parent, ignore_errors=True)
    output.mkdir(parents=True)
    if not run_to_end(command, root, {**facts.environment, "PYTHONDONTWRITEBYTECODE": "1"}):
        raise BuildError(f"the generator for '{name}' failed; its message is above")
    if digest_of_inputs() == asked:
        files.write(output.parent / "stamp", stamp())
