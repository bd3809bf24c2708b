"""What a plan needs of a compiler: it says what it wants, and a driver spells that as flags.

A `Host` compiles C and C++ and links. A `Device` compiles GPU code with a host's help.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from . import own_flags

_DEFAULT_STANDARD = 17


@dataclass(frozen=True)
class CompileRequest:
    language: str  # c, c++, cuda or hip
    language_of_name: str  # what the file's suffix says
    include_dirs: Sequence[str] = ()
    default_defines: Sequence[str] = ()  # each gives way to the user's own for that macro
    defines: Sequence[str] = ()
    framework_flags: Sequence[str] = ()
    framework_host_flags: Sequence[str] = ()  # a device compiler passes these on
    own_flags: Sequence[str] = ()  # the user's
    lowest_standard: int = 0
    archs: Sequence[str] = ()  # these replace any in the user's flags
    default_archs: Callable[[], Sequence[str]] = tuple  # only if nothing else names any
    toolkit_version: tuple[int, ...] = ()
    is_written_for_cuda: bool = False
    debug: bool = False
    openmp: bool = False
    rdc: bool = False


class CompileCommand(NamedTuple):
    compiler: tuple[str, ...]
    flags: tuple[str, ...]
    raised_standard: str  # the user's flag, if it asked for too old a standard


@dataclass(frozen=True)
class LinkRequest:
    library_dirs: Sequence[Path]
    libraries: Sequence[tuple[str, Path | None]]  # each name, and its file if that was found
    run_paths: Sequence[str]  # absolute, or from the folder of the library
    framework_flags: Sequence[str]
    own_flags: Sequence[str]
    compile_flags: Sequence[str]  # those of all its objects
    debug: bool


class LinkCommand(NamedTuple):
    linker: tuple[str, ...]
    flags: tuple[str, ...]  # these follow the objects


class Driver(ABC):
    family: str  # as `file_arguments` knows it

    def compile(self, request: CompileRequest) -> CompileCommand:
        """Our flags come first and the user's last, so that theirs win."""
        own = self.normalised(request.own_flags)
        own = self.without_optimisation(own) if request.debug else own
        defines = [self.define(define) for define in request.defines]
        overridden = own_flags.macros_in(own + defines)
        flags = [self.include_dir(folder) for folder in request.include_dirs]
        flags += [
            self.define(define)
            for define in request.default_defines
            if own_flags.macro_name(define) not in overridden
        ]
        ours, own = self.own_and_usual_flags(request, own)
        flags += [*defines, *ours, *request.framework_flags]
        raised = ""
        if request.language != "c":
            dialect, asked, others = self.take_standard(own)
            if asked and asked < request.lowest_standard:
                raised = self.standard(dialect, asked)
            standard = max(asked or _DEFAULT_STANDARD, request.lowest_standard)
            own = [self.standard(dialect, standard), *others]
        flags += [*own, *self.language_flags(request)]
        return CompileCommand(self.compiler(request.language), tuple(flags), raised)

    @abstractmethod
    def compiler(self, language: str) -> tuple[str, ...]: ...

    @abstractmethod
    def own_and_usual_flags(
        self, request: CompileRequest, own: list[str]
    ) -> tuple[list[str], list[str]]:
        """Ours, and what is left of the user's own."""

    @abstractmethod
    def without_optimisation(self, flags: Sequence[str]) -> list[str]:
        """Less all that would undo or refuse a debug build."""

    @abstractmethod
    def for_clang(self, compiler: Sequence[str], flags: Sequence[str]) -> list[str]:
        """The start of a command with which clang's tools read the source as this compiler does."""

    def normalised(self, flags: Sequence[str]) -> list[str]:
        return own_flags.normalised(flags, for_nvcc=False)

    def define(self, define: str) -> str:
        return f"-D{define}"

    def include_dir(self, folder: str) -> str:
        return f"-I{folder}"

    def take_standard(self, flags: Sequence[str]) -> tuple[str, int | None, list[str]]:
        return own_flags.take_standard(flags)

    def standard(self, dialect: str, number: int) -> str:
        return f"-std={dialect}++{number:02}"

    def language_flags(self, request: CompileRequest) -> list[str]:
        return ["-x", request.language] if request.language != request.language_of_name else []


class Host(Driver):
    object_suffix: str
    archive_suffix: str
    library_suffix: str  # of one that is loaded by path
    abi3_suffix: str
    longest_name = 80  # of a source, as part of its object's name
    has_run_paths = True
    nvcc_family = "nvcc"
    nvcc_flags: tuple[str, ...] = ()  # what nvcc needs to be told with this host
    cmake_settings: tuple[tuple[str, str], ...] = ()

    def __init__(self, cxx: Sequence[str], cc: Sequence[str]) -> None:
        """Each is a program with the arguments that the user gave it."""
        self.cxx, self.cc = tuple(cxx), tuple(cc)

    def compiler(self, language: str) -> tuple[str, ...]:
        return self.cc if language == "c" else self.cxx

    @abstractmethod
    def link(self, request: LinkRequest) -> LinkCommand: ...

    @abstractmethod
    def trial_library(self, standard: int, source: str) -> list[str]:
        """One command that makes a library of a C++ file, in the current folder."""

    @abstractmethod
    def under_nvcc(self, request: CompileRequest) -> list[str]:
        """The flags that nvcc must pass on to it."""

    @abstractmethod
    def under_device_link(self, compile_flags: Sequence[str]) -> list[str]: ...

    @abstractmethod
    def find_library(self, name: str, folders: Sequence[Path]) -> Path | None: ...

    def suffix_for(self, asked: str, is_module: bool) -> str:
        """The ending of a library here, for a project that may have named another system's."""
        return asked


class Device(Driver):
    language: str  # of its compiles
    rdc_flag: str
    rdc_libraries: tuple[str, ...] = ()

    def __init__(self, program: str, host: Host) -> None:
        self.program, self.host = program, host

    def compiler(self, language: str) -> tuple[str, ...]:
        return (self.program,)

    @abstractmethod
    def arch_flags(self, names: Sequence[str]) -> list[str]: ...

    @abstractmethod
    def link_device_code(
        self, link: LinkCommand, compile_flags: Sequence[str], archives: Sequence[Path]
    ) -> tuple[LinkCommand | None, LinkCommand]:
        """For separately compiled code: a step that makes one more object, if any; and the link."""

    def own_and_usual_archs(
        self, request: CompileRequest, own: list[str]
    ) -> tuple[list[str], list[str]]:
        asked = own_flags.architecture_flags(own)
        if request.archs:
            return self.arch_flags(request.archs), [flag for flag in own if flag not in asked]
        return [] if asked else self.arch_flags(request.default_archs()), own


def file_arguments(family: str, source: str, output: str) -> list[str]:
    """What ends the command of a compile."""
    return ["-c", source, *([f"-Fo{output}"] if family == "msvc" else output_arguments(output))]


def output_arguments(output: str, family: str = "gnu") -> list[str]:
    """What ends the command of a link, and of any other step but cl's."""
    return [f"/OUT:{output}"] if family == "msvc" else ["-o", output]


def without_output(link: Sequence[str]) -> Sequence[str]:
    """Undoes `output_arguments`."""
    return link[: -1 if link[-1].upper().startswith("/OUT:") else -2]


def without_listing(command: Sequence[str]) -> list[str]:
    """Less the flag with which cl prints each header for ninja. Our graph has no use for that."""
    return [word for word in command if word != "/showIncludes"]


def as_argument(path: str) -> str:
    """Spelt so that no compiler takes it for a flag or a response file."""
    return f"./{path}" if path.startswith(("-", "@")) else path
