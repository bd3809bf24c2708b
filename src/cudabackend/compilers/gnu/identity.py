"""What gcc or clang says of itself, before any compile is planned."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from ...system import find_program
from ...system.programs import Environment, ask

_VERSION_MACROS = {
    "gcc": ("__GNUC__", "__GNUC_MINOR__"),
    "clang": ("__clang_major__", "__clang_minor__"),
}


class Identity(NamedTuple):
    family: str
    version: tuple[int, ...]
    system_include_dirs: tuple[str, ...]
    programs: tuple[str, ...]  # those that it starts


def identify(command: Sequence[str], environment: Environment) -> Identity | str:
    """Or what it printed, if it is neither gcc nor clang."""
    worked, output = ask([*command, "-E", "-dM", "-v", "-x", "c++", os.devnull], environment)
    macros = dict(re.findall(r"^#define (\w+) (\d+)$", output, re.MULTILINE))
    if not worked or "__GNUC__" not in macros:
        return output
    family = "clang" if "__clang__" in macros else "gcc"
    searched = output.partition("search starts here:")[2].partition("End of search list")[0]
    inner = re.findall(r'^ "?(/[^"\n]*?)"? -(?:E|cc1) ', output, re.MULTILINE)
    inner += [program.removesuffix("plus") for program in inner if program.endswith("cc1plus")]
    inner += filter(None, (find_program(name, environment) for name in ("as", "ld")))
    return Identity(
        family,
        tuple(int(macros[part]) for part in _VERSION_MACROS[family]),
        tuple(re.findall(r"^ (/.*)$", searched, re.MULTILINE)),
        tuple(inner),
    )


def own_library(command: Sequence[str], name: str, environment: Environment) -> str:
    """The file of that name which its links would take."""
    return ask([*command, f"-print-file-name={name}"], environment)[1].strip()
