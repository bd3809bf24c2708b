"""What a framework adds to a build. The base class is `framework = "none"`."""

from __future__ import annotations

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from .. import files
from ..config.model import Extension
from ..config.project import Project


@dataclass(frozen=True)
class Additions:
    """The framework's part of one extension's commands."""

    include_dirs: tuple[Path, ...] = ()
    defines: tuple[str, ...] = ()
    device_defines: tuple[str, ...] = ()
    no_half_defines: tuple[str, ...] = ()  # for device code, unless `half-operators`
    flags: tuple[str, ...] = ()  # for every compiler
    host_flags: tuple[str, ...] = ()  # for the host's, also when nvcc starts it
    device_flags: tuple[str, ...] = ()
    library_dirs: tuple[Path, ...] = ()
    run_dirs: tuple[Path, ...] = ()  # for the loader, ahead of those where the link finds them
    libraries: tuple[str, ...] = ()
    link_flags: tuple[str, ...] = ()  # before the libraries


@dataclass(frozen=True)
class Library:
    """One extension's file."""

    name: str
    wheel_path: str
    file: Path
    python_abi: str  # empty for this Python alone, "none", or the first version of abi3
    torch_abi: str
    on_gpu: bool
    optional: bool = False  # the wheel may do without it


@dataclass(frozen=True)
class Framework:
    name: str = "none"
    version: str = ""
    root: Path | None = None
    python_dir: Path = Path()  # not its root, if it is an editable install
    version_file: str = ""  # in `python_dir`
    distribution: str = ""  # its name for pip
    gpu: str = ""  # "cuda" or "rocm", if it was built for one
    gpu_version: tuple[int, ...] = ()  # of CUDA or HIP
    gpu_release: tuple[int, ...] = ()  # of ROCm, if it says
    include_dirs: tuple[Path, ...] = ()
    cuda_include_dirs: tuple[Path, ...] = ()  # for the libraries that it uses, such as cuBLAS
    cuda_library_dirs: tuple[Path, ...] = ()
    archs: tuple[str, ...] = ()
    abi_defines: tuple[str, ...] = ()
    cxx_standard: int = 0  # the lowest that its headers accept
    placeholders: dict[str, str] = field(default_factory=dict)

    @property
    def cuda(self) -> tuple[int, ...] | None:
        return self.gpu_version if self.gpu == "cuda" else None

    def additions(self, name: str, extension: Extension, gpu: str) -> Additions:
        """`gpu` is empty for an extension that has no use for one."""
        if gpu == "rocm":
            return Additions(defines=("__HIP_PLATFORM_AMD__=1",), libraries=("amdhip64",))
        # With no framework to bring the CUDA runtime along, the library carries its own.
        return Additions(libraries=("cudart_static", "dl", "pthread", "rt") if gpu else ())

    def for_msvc(self, usual: Additions, cuda: tuple[int, ...]) -> Additions:
        """What `additions` becomes on Windows. `cuda` is the toolkit's version, if it is used."""
        # As nvcc chooses. From 13 on, this one is an archive that takes the driver's own runtime.
        return replace(usual, libraries=("cudart",)) if cuda >= (13,) else usual

    def translates(self, languages: set[str]) -> bool:
        """Whether an extension with such sources goes through hipify for ROCm."""
        return "cuda" in languages

    def suffix(self, usual: str) -> str:
        return usual

    def wheel_files(
        self, libraries: Sequence[Library], project: Project, shipped: Container[str]
    ) -> dict[str, bytes]:
        """What the wheel needs beside the libraries and the paths that it already has."""
        return {}


def stated_in(path: Path) -> dict[str, str]:
    """The strings that a generated Python file assigns at its top level."""
    return dict(re.findall(r"""(?m)^(\w+)\b[^=\n]*= *['"]([^'"]+)""", files.read_text(path)))
