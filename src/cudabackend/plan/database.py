"""The plan as compile_commands.json: once as it runs, and once as clangd can read it."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from pathlib import Path

from .. import files
from ..compilers.nvcc.planning import HEADERS_THAT_CLANG_EXPECTS, last_include_dir
from ..compilers.planning import file_arguments
from ..facts import Facts
from .drivers import driver_for
from .steps import Compile, Plan

NAME = "compile_commands.json"
_STAND_INS = "clangd"  # a folder of empty headers, in the build folder
_IGNORE_RULES = b"# Written by cudabackend.\n/.gitignore\n/compile_commands.json\n"


def compile_commands(plan: Plan, facts: Facts) -> bytes:
    return _database(plan, facts, lambda step: step.command)


def write_databases(plan: Plan, facts: Facts) -> None:
    """clangd looks in the project's `build` folder by itself, so its copy goes there."""
    files.write_if_changed(facts.build_dir / NAME, compile_commands(plan, facts))
    path = facts.build_parent / NAME
    is_free = not (path.exists() or path.is_symlink()) or is_ours(path)
    is_usual = facts.build_dir.parent == path.parent == facts.root / "build"
    if not plan.compiles or not is_usual or not is_free:
        return
    rules = path.with_name(".gitignore")
    if not os.path.lexists(rules):  # a build leaves a checkout clean
        files.write(rules, _IGNORE_RULES)
    for header in HEADERS_THAT_CLANG_EXPECTS:
        files.write_if_changed(facts.build_dir / _STAND_INS / header, b"\n")
    files.write_if_changed(path, _database(plan, facts, lambda step: _for_clangd(step, facts)))


def own_files_in(folder: Path) -> list[Path]:
    """What `write_databases` has put beside the build folders."""
    database, rules = folder / NAME, folder / ".gitignore"
    return [database] * is_ours(database) + [rules] * (files.read(rules) == _IGNORE_RULES)


def is_ours(path: Path) -> bool:
    """The folder is the user's, and CMake writes a file of this name too."""
    try:
        output = Path(json.loads(files.read(path))[0]["output"])
    except (ValueError, LookupError, TypeError):
        return False
    is_in_build_folder = output.parent.parent.name.startswith("cudabackend-cp")
    return is_in_build_folder and output.parent.name == "objects" and not path.is_symlink()


def _for_clangd(step: Compile, facts: Facts) -> list[str]:
    start = driver_for(step.language, facts).for_clang(step.compiler, step.flags)
    start += last_include_dir(facts.build_dir / _STAND_INS) if step.language == "cuda" else ()
    return [*start, *file_arguments(step.family, step.source, str(step.output))]


def _database(plan: Plan, facts: Facts, arguments: Callable[[Compile], list[str]]) -> bytes:
    entries = [
        {
            "directory": str(facts.root),
            "file": str(facts.root / step.source),
            "output": str(step.output),
            "arguments": arguments(step),
        }
        for step in plan.compiles
    ]
    return json.dumps(entries, indent=1).encode()
