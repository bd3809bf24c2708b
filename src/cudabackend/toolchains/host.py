"""The one host compiler that compiles C and C++, serves nvcc, and links."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass, field
from pathlib import Path

from ..compilers.gnu.identity import identify
from ..messages import BuildError
from ..system import find_program, split_words
from ..system.programs import Environment

_LAUNCHERS = ("ccache", "sccache", "distcc", "icecc", "buildcache")
_CXX_FOR_CC = {"gcc": "g++", "clang": "clang++", "cc": "c++"}


@dataclass(frozen=True)
class HostCompiler:
    path: str
    arguments: tuple[str, ...]  # what followed the program in CXX
    c_compiler: tuple[str, ...]
    launcher: str
    origin: str
    family: str  # gcc, clang or msvc
    version: tuple[int, ...]
    system_include_dirs: tuple[str, ...]
    programs: tuple[str, ...]  # the files that make up the compiler
    variables: dict[str, str] = field(default_factory=dict)  # what it must find in the environment

    @property
    def release(self) -> int:
        """The number by which nvcc limits it: the major version, or `_MSC_VER`."""
        return self.version[0] * 100 + self.version[1] if self.family == "msvc" else self.version[0]

    def __str__(self) -> str:
        return f"{self.family} {'.'.join(map(str, self.version))} ({self.path}, from {self.origin})"


def split_variable(name: str, environment: Environment) -> list[str]:
    try:
        return split_words(environment.get(name, ""))
    except ValueError as error:
        raise BuildError(f"the variable {name} cannot be split into arguments: {error}") from None


def find_host_compiler(environment: Environment) -> HostCompiler:
    if sys.platform == "win32":
        from .visual_studio import find_msvc

        return find_msvc(environment)
    cxx_launcher, cxx = _command_in("CXX", environment)
    cc_launcher, cc = _command_in("CC", environment)
    origin = "CXX"
    if not cxx and cc:
        sibling = _sibling(cc[0], _CXX_FOR_CC, environment)
        cxx, origin = [sibling] if sibling else [], "CC"
    if not cxx:
        found = (find_program(name, environment) for name in ("c++", "g++", "clang++"))
        cxx, origin = list(filter(None, found))[:1], "PATH"
    if not cxx:
        raise BuildError("no C++ compiler was found; install g++ or clang, or set CXX to one")
    return _describe(cxx, cc, cxx_launcher or cc_launcher, origin, environment)


def named_for_nvcc(name: str, origin: str, root: Path, environment: Environment) -> HostCompiler:
    """nvcc takes a C or C++ driver, or the folder of gcc. The result is the C++ driver."""
    if sys.platform == "win32":
        from .visual_studio import named_msvc

        return named_msvc(name, origin, environment)
    is_folder = (root / name).is_dir()
    names = [os.path.join(name, one) for one in ("gcc", "g++")] if is_folder else [name]
    path = next(filter(None, (find_program(one, environment, str(root)) for one in names)), None)
    if not path:
        raise BuildError(
            f"{origin} names '{name}', where no compiler was found; install it, or name another"
        )
    return _describe(
        [_sibling(path, _CXX_FOR_CC, environment) or path], [], "", origin, environment
    )


def find_older_gcc(newest: int, environment: Environment) -> HostCompiler | None:
    for major in range(newest, 8, -1):
        if path := find_program(f"g++-{major}", environment):
            return _describe([path], [], "", "PATH, as the newest that nvcc accepts", environment)
    return None


def _sibling(path: str, names: dict[str, str], environment: Environment) -> str | None:
    """g++-12 for gcc-12, or the other way round."""
    folder, name = os.path.split(path)
    other = "-".join(names.get(part, part) for part in name.split("-"))
    return find_program(os.path.join(folder, other), environment) if other != name else None


def _command_in(variable: str, environment: Environment) -> tuple[str, list[str]]:
    value = environment.get(variable, "")
    words = [value] if os.path.isfile(value) else split_variable(variable, environment)
    launcher = words.pop(0) if len(words) > 1 and os.path.basename(words[0]) in _LAUNCHERS else ""
    if not words:
        return "", []
    path = find_program(words[0], environment)
    if not path:
        raise BuildError(
            f"{variable} names '{words[0]}', which was not found; install it or unset {variable}"
        )
    return launcher, [path, *words[1:]]


def _describe(
    cxx: list[str], cc: list[str], launcher: str, origin: str, environment: Environment
) -> HostCompiler:
    cc = cc or [
        _sibling(cxx[0], {new: old for old, new in _CXX_FOR_CC.items()}, environment)
        or find_program("cc", environment)
        or cxx[0]
    ]
    if isinstance(said := identify(cxx, environment), str):
        raise BuildError(
            f"{cxx[0]} (from {origin}) does not work as gcc or clang; set CXX to one that does. "
            f"It said:\n{said[-1000:]}"
        )
    return HostCompiler(
        cxx[0],
        tuple(cxx[1:]),
        tuple(cc),
        launcher,
        origin,
        said.family,
        said.version,
        said.system_include_dirs,
        tuple(dict.fromkeys([cxx[0], *cc[:1], *said.programs])),
    )
