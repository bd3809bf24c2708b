"""What CUDA and ROCm have in common, and how one of several installations is chosen."""

from __future__ import annotations

import glob
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, TypeVar

from ..messages import BuildError, bullets
from ..system import find_program
from ..system.programs import Environment
from .host import HostCompiler

Version = tuple[int, ...]
LABELS = {"cuda": "CUDA", "rocm": "ROCm"}
WITHOUT_GPU = 'build with -C gpu=none, if the project marks its device code with when = "gpu"'


class NoToolkit(BuildError):
    pass


def dotted(version: Version) -> str:
    return ".".join(map(str, version))


@dataclass(frozen=True)
class Toolkit(ABC):
    """Architectures are passed as the text that users type, such as `9.0+PTX` or `gfx90a`."""

    gpu: ClassVar[str]
    compiler_name: ClassVar[str]
    variables: ClassVar[dict[str, str]] = {}  # what its compiler must find in the environment

    compiler: str
    origin: str
    version: Version
    root: Path
    include_dirs: tuple[Path, ...]
    library_dirs: tuple[Path, ...]
    system_dirs: tuple[str, ...]  # headers that its compiler finds by itself
    programs: tuple[str, ...]  # the files that make up its compiler
    environment: Environment

    def __str__(self) -> str:
        label = LABELS[self.gpu]
        return f"{label} {dotted(self.version[:2])} ({self.compiler}, from {self.origin})"

    @abstractmethod
    def parse_archs(
        self, items: Sequence[str], origin: str, default: Callable[[], list[str]]
    ) -> list[str]: ...

    @abstractmethod
    def visible_archs(self) -> list[str]: ...

    @abstractmethod
    def usable_archs(self, names: Sequence[str]) -> list[str]:
        """Those of a framework's list that it can build for."""

    @abstractmethod
    def major_archs(self) -> list[str]: ...

    @abstractmethod
    def arch_flags(self, names: Sequence[str]) -> list[str]: ...

    @abstractmethod
    def archs_in(self, flags: Iterable[str]) -> list[str]:
        """What these architecture flags ask for."""

    @abstractmethod
    def cmake_settings(self, names: Sequence[str], host: HostCompiler) -> dict[str, str]: ...

    def newest_host_compiler(self, family: str) -> int | None:
        return None

    def header_places(self) -> dict[str, Path]:
        """Its own header folders in each spelling, by a name that is the same on any machine."""
        return {f"{self.gpu}{n or ''}": folder for n, folder in enumerate(self.include_dirs)}

    def can_seed_names(self) -> bool:
        """Whether its compiler can be given a seed for its temporary names."""
        return False


Found = TypeVar("Found", bound=Toolkit)


def choose(
    kind: type[Found],
    variable: str,
    candidates: Iterable[tuple[str, str]],
    describe: Callable[[str, str, Environment], Found],
    advice: Callable[[Version | None, list[str]], str],
    wanted: Version | None,
    environment: Environment,
) -> Found:
    """The first with the framework's version, or at least its major. Each is a path and origin.

    `variable` is the one that named the candidates, if any did.
    """
    rejected = []
    near = None
    seen = set()
    for compiler, origin in candidates:
        if os.path.realpath(compiler) in seen:
            continue
        seen.add(os.path.realpath(compiler))
        try:
            if not os.path.isfile(compiler):
                home = os.path.dirname(os.path.dirname(compiler))
                raise NoToolkit(
                    "there is no such file" if os.path.isdir(home) else f"there is no folder {home}"
                )
            toolkit = describe(compiler, origin, environment)
        except NoToolkit as problem:
            rejected.append(f"{compiler} (from {origin}): {problem}")
            continue
        if not wanted or toolkit.version[:2] == wanted[:2]:
            return toolkit
        if toolkit.version[0] == wanted[0]:
            near = near or toolkit
        else:
            built_with = f"{LABELS[toolkit.gpu]} {dotted(wanted[:2])}"
            rejected.append(f"{toolkit}: the framework was built with {built_with}")
    if near:
        return near
    if variable:
        raise BuildError(
            f"{variable}={environment[variable]} names no usable {LABELS[kind.gpu]} toolkit:"
            f"{bullets(rejected)}\nSet {variable} to the folder that holds "
            f"bin/{kind.compiler_name}, or unset it to let the build search."
        )
    raise NoToolkit(advice(wanted, rejected))


def search(
    name: str, first: Sequence[tuple[str, str]], usual: Sequence[str], environment: Environment
) -> Iterator[tuple[str, str]]:
    """That compiler, with its origin: in the first folders, the prefixes, then the usual places."""
    prefixes = [*folders_in("CONDA_PREFIX", environment), sys.prefix]
    folders = [*first, *((f"{prefix}/bin", "the Python or conda prefix") for prefix in prefixes)]
    for pattern in usual:
        folders += [(f, "the usual folders") for f in sorted(glob.glob(f"{pattern}/bin"))[::-1]]
    for folder, origin in folders:
        if compiler := find_program(os.path.join(folder, name), environment):
            yield compiler, origin


def first_set(names: Sequence[str], environment: Environment) -> str:
    return next((name for name in names if environment.get(name, "").strip()), "")


def folders_in(variable: str, environment: Environment) -> list[str]:
    folders = filter(None, environment.get(variable, "").strip().split(os.pathsep))
    return [os.path.abspath(os.path.expanduser(folder)) for folder in folders]
