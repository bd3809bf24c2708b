"""What a framework adds to a build. The base class is `framework = "none"`."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from ..config.model import Extension
from ..toolchains.archs import Arch


@dataclass(frozen=True)
class Additions:
    """The framework's part of one extension's commands."""

    include_dirs: tuple[Path, ...] = ()
    defines: tuple[str, ...] = ()
    no_half_defines: tuple[str, ...] = ()  # for device code, unless `half-operators`
    nvcc_flags: tuple[str, ...] = ()
    library_dirs: tuple[Path, ...] = ()
    libraries: tuple[str, ...] = ()


@dataclass(frozen=True)
class Framework:
    name: str = "none"
    version: str = ""
    root: Path | None = None
    cuda: tuple[int, ...] | None = None  # the CUDA version that it was built with
    is_rocm: bool = False
    cuda_archs: tuple[Arch, ...] = ()
    cxx_standard: int = 0  # the lowest that its headers accept
    placeholders: dict[str, str] = field(default_factory=dict)

    def additions(self, name: str, extension: Extension, on_gpu: bool) -> Additions:
        # With no framework to bring the CUDA runtime along, the library carries its own.
        return Additions(libraries=("cudart_static", "dl", "pthread", "rt") if on_gpu else ())
