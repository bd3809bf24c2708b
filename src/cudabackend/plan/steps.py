"""What a build consists of. Commands run in the project's root."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from ..toolchains.archs import describe, parse_item
from .flags import architecture_flags


@dataclass(frozen=True)
class Compile:
    language: str  # c, c++ or cuda
    source: str
    output: Path
    compiler: tuple[str, ...]
    flags: tuple[str, ...]
    trim: bool

    @property
    def command(self) -> list[str]:
        return [*self.compiler, *self.flags, "-c", self.source, "-o", str(self.output)]


@dataclass(frozen=True)
class Link:
    output: Path
    objects: tuple[Path, ...]
    linker: tuple[str, ...]
    flags: tuple[str, ...]  # these follow the objects
    on_device: bool = False


@dataclass(frozen=True)
class Library:
    name: str
    wheel_path: str
    file: Path
    python_abi: str  # empty for this Python alone, "none", or the first version of abi3
    torch_abi: str
    on_gpu: bool


@dataclass(frozen=True)
class Plan:
    compiles: tuple[Compile, ...]
    links: tuple[Link, ...]
    libraries: tuple[Library, ...]
    skipped: dict[str, str]  # why, by extension
    notes: tuple[str, ...]

    @property
    def archs(self) -> list[str]:
        """What the commands ask for, the user's own flags included."""
        flags = {flag for step in self.compiles for flag in architecture_flags(step.flags)}
        codes = {
            code
            for flag in flags
            for code in re.findall(r"(?:sm|compute)_\d+[af]?", flag.rpartition("code=")[2])
        }
        return describe(sorted({arch for code in codes for arch in parse_item(code)})).split()
