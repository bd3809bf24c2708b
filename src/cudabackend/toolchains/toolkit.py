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

from .. import system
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


def runtime_named(gpu: str, version: Version) -> str:
    """A framework is matched by HIP's version, which is no longer ROCm's own."""
    if not version:
        return LABELS[gpu]
    return f"CUDA {dotted(version[:2])}" if gpu == "cuda" else f"ROCm (HIP {dotted(version[:2])})"


@dataclass(frozen=True)
class Toolkit(ABC):
    """Architectures are passed as the text that users type, such as `9.0+PTX` or `gfx90a`."""

    gpu: ClassVar[str]
    compiler_name: ClassVar[str]
    variables: ClassVar[dict[str, str]] = {}  # what its compiler must find in the environment

    compiler: str
    origin: str
    version: Version  # of its runtime: CUDA or HIP
    release: Version  # what users call it, if it says
    root: Path
    include_dirs: tuple[Path, ...]
    library_dirs: tuple[Path, ...]
    system_dirs: tuple[str, ...]  # headers that its compiler finds by itself
    programs: tuple[str, ...]  # the files that make up its compiler
    environment: Environment
    known_archs: tuple[str, ...]  # if they are known without asking its compiler

    @classmethod
    def elsewhere(
        cls, version: Version, release: Version, archs: tuple[str, ...], environment: Environment
    ) -> Toolkit:
        """One that built a published wheel. It knows versions and architectures, and no more."""
        origin = "a published wheel"
        return cls("", origin, version, release, Path(), (), (), (), (), environment, archs)

    def __str__(self) -> str:
        label, runtime = LABELS[self.gpu], self.version[:2]
        release = self.release[:2] or runtime
        of_hip = f" with HIP {dotted(runtime)}" if release != runtime else ""
        return f"{label} {dotted(release)}{of_hip} ({self.compiler}, from {self.origin})"

    @property
    def command(self) -> tuple[str, ...]:
        """How each compile and link by its compiler starts."""
        return (self.compiler,)

    def problem(self) -> str:
        """A flaw that only some sources will meet, with its remedy."""
        return ""

    @abstractmethod
    def parse_archs(
        self, items: Sequence[str], origin: str, default: Callable[[], list[str]]
    ) -> list[str]: ...

    @abstractmethod
    def visible_archs(self, with_ptx: bool = True) -> list[str]: ...

    def all_archs(self) -> list[str]:
        return list(self.known_archs)

    def missing_archs(self, wanted: Sequence[str], built: Sequence[str]) -> list[str]:
        return [arch for arch in wanted if arch not in built]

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
            built_with = runtime_named(toolkit.gpu, wanted)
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
    names: Sequence[str],
    first: Sequence[tuple[str, str]],
    usual: Sequence[str],
    environment: Environment,
) -> Iterator[tuple[str, str]]:
    """Compilers with their origins: in the first folders, the prefixes, then the usual places.

    Each folder gives the first of the names that it has.
    """
    prefixes = [*folders_in("CONDA_PREFIX", environment), sys.prefix, sys.base_prefix]
    inner = (f"{prefix}/{name}" for prefix in prefixes for name in system.PREFIX_PROGRAM_FOLDERS)
    folders = [*first, *((folder, "the Python or conda prefix") for folder in inner)]
    for pattern in usual:
        folders += [(f, "the usual folders") for f in sorted(glob.glob(f"{pattern}/bin"))[::-1]]
    for folder, origin in folders:
        if compiler := first_in(folder, names):
            yield compiler, origin


def first_in(folder: str, names: Sequence[str]) -> str | None:
    paths = (os.path.normpath(os.path.join(folder, name)) for name in names)
    return next(filter(None, (find_program(path, {}) for path in paths)), None)


def first_set(names: Sequence[str], environment: Environment) -> str:
    return next((name for name in names if environment.get(name, "").strip()), "")


def folders_in(variable: str, environment: Environment) -> list[str]:
    folders = filter(None, environment.get(variable, "").strip().split(os.pathsep))
    return [os.path.abspath(os.path.expanduser(folder)) for folder in folders]
