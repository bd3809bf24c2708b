"""What a build consists of. Commands run in the project's root."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ..compilers.planning import file_arguments, output_arguments

if TYPE_CHECKING:  # a build at run time has no time to import the configuration
    from ..frameworks import Library

DEVICE_LANGUAGES = ("cuda", "hip")


@dataclass(frozen=True)
class Compile:
    language: str  # c, c++, cuda or hip
    source: str
    output: Path
    compiler: tuple[str, ...]
    flags: tuple[str, ...]
    trim: bool
    translated: str = ""  # the copy that is compiled in the source's place
    family: str = "gnu"  # of its compiler: gnu, nvcc, hipcc or msvc

    @property
    def input(self) -> str:
        return self.translated or self.source

    @property
    def is_device_code(self) -> bool:
        return self.language in DEVICE_LANGUAGES

    @property
    def command(self) -> list[str]:
        return [
            *self.compiler,
            *self.flags,
            *file_arguments(self.family, self.input, str(self.output)),
        ]


@dataclass(frozen=True)
class Link:
    output: Path
    objects: tuple[Path, ...]
    linker: tuple[str, ...]
    flags: tuple[str, ...]  # these follow the objects
    on_device: bool = False
    library: str = ""  # the name of the extension that it is for
    family: str = "gnu"  # of its linker

    @property
    def command(self) -> list[str]:
        ending = output_arguments(str(self.output), self.family)
        return [*self.linker, *map(str, self.objects), *self.flags, *ending]


@dataclass(frozen=True)
class Translation:
    source: str
    output: Path
    is_verbatim: bool  # copied only so that the translated files around it find it


@dataclass(frozen=True)
class Plan:
    compiles: tuple[Compile, ...]
    links: tuple[Link, ...]
    libraries: tuple[Library, ...]
    skipped: dict[str, str]  # why, by extension
    notes: tuple[str, ...]
    translations: tuple[Translation, ...]
    archs: list[str]  # what the commands ask for, the user's own flags included
    optional: tuple[str, ...] = ()  # the optional extensions that this build set out to make

    @property
    def failed(self) -> dict[str, str]:
        """The optional extensions that could not be built, each with the reason."""
        return {name: self.skipped[name] for name in self.optional if name in self.skipped}
