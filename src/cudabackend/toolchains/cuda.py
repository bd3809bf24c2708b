"""Finds the CUDA toolkit that matches the framework: system, conda, Debian or pip wheels."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .. import files
from ..compilers import variables
from ..compilers.nvcc import archs, identity
from ..messages import bullets
from ..system import find_program
from ..system.programs import Environment
from . import CUDA_VARIABLES, gpus
from .frontend import is_temporary
from .host import HostCompiler, find_host_compiler
from .toolkit import (
    WITHOUT_GPU,
    NoToolkit,
    Toolkit,
    Version,
    choose,
    dotted,
    first_set,
    folders_in,
    search,
)
from .wheels import cuda_of_headers

_USUAL_PLACES = (
    "/usr/local/cuda",
    "/usr/local/cuda-*",
    "/opt/cuda",
    "/usr/lib/cuda",
    "C:/Program Files/NVIDIA GPU Computing Toolkit/CUDA/v*",
)
# What a toolkit needs, and the pip and conda packages that hold it.
_PACKAGES = {
    "cuda_runtime.h": "nvidia-cuda-runtime (conda: cuda-cudart-dev)",
    "crt/host_config.h": "nvidia-cuda-crt (conda: cuda-crt)",
    "nv/target": "nvidia-cuda-cccl (conda: cuda-cccl)",
    "cicc": "nvidia-nvvm (conda: cuda-nvvm)",
    "ptxas": "nvidia-cuda-nvcc (conda: cuda-nvcc)",
}
_FIRST_WITH_NVCC_WHEELS = 13


@dataclass(frozen=True)
class Cuda(Toolkit):
    gpu = "cuda"
    compiler_name = "nvcc"

    @cached_property
    def help(self) -> str:
        return identity.help_of(self.compiler, self.environment)

    @cached_property
    def _supported(self) -> list[archs.Arch]:
        return archs.read(self.known_archs) or archs.supported_by(self.help)

    def all_archs(self) -> list[str]:
        return archs.spelt(self._supported)

    def missing_archs(self, wanted: Sequence[str], built: Sequence[str]) -> list[str]:
        has = set(archs.read(built))
        # Machine code with a chip's or a family's own features is still code for that chip.
        has |= {arch._replace(variant="") for arch in has if not arch.ptx}
        return archs.spelt([arch for arch in archs.read(wanted) if arch not in has])

    def parse_archs(
        self, items: Sequence[str], origin: str, default: Callable[[], list[str]]
    ) -> list[str]:
        return archs.spelt(
            archs.parse_archs(items, origin, self._supported, lambda: archs.read(default()))
        )

    def visible_archs(self, with_ptx: bool = True) -> list[str]:
        """A GPU that is newer than nvcc gets PTX for the newest that it knows."""
        found = set()
        for gpu in gpus.nvidia_gpus(self.environment):
            if older := [known for known in self._supported if known <= gpu]:
                found.add(gpu if gpu in older else older[-1]._replace(variant="", ptx=True))
        return archs.spelt(archs.with_ptx([*found]) if with_ptx else sorted(found))

    def usable_archs(self, names: Sequence[str]) -> list[str]:
        return archs.spelt(archs.with_ptx([a for a in archs.read(names) if a in self._supported]))

    def major_archs(self) -> list[str]:
        return archs.spelt(archs.major_archs(self._supported))

    def arch_flags(self, names: Sequence[str]) -> list[str]:
        return archs.gencode_flags(archs.read(names))

    def archs_in(self, flags: Iterable[str]) -> list[str]:
        return archs.spelt(archs.archs_in(flags))

    def cmake_settings(self, names: Sequence[str], host: HostCompiler) -> dict[str, str]:
        return {
            "CMAKE_CUDA_COMPILER": self.compiler,
            "CUDAToolkit_ROOT": str(self.root),
            "CMAKE_CUDA_ARCHITECTURES": archs.cmake_list(archs.read(names)),
            "TORCH_CUDA_ARCH_LIST": " ".join(dict.fromkeys(a.name for a in archs.read(names))),
            "CMAKE_CUDA_HOST_COMPILER": host.path,
        }

    def header_places(self) -> dict[str, Path]:
        spellings = {"toolkit": "bin/..", "targets": "targets", "include": "include"}
        own = {} if self.root == Path("/usr") else spellings
        return {name: self.root / path for name, path in own.items()} | super().header_places()

    def can_seed_names(self) -> bool:
        return identity.can_seed_names(self.help)

    def problem(self) -> str:
        headers = next(filter(None, map(cuda_of_headers, self.include_dirs)), ())
        is_checked = self.header("cuda/std/__cccl/cuda_toolkit.h")  # older toolkits do not mind
        if headers in ((), self.version[:2]) or not is_checked:
            return ""
        remedy = f"install one version of both in {self.root}"
        if self.root.parent.name == "nvidia" and (requirement := wheel_requirement(headers)):
            remedy = f"run: pip install '{requirement}'"
        return (
            f"nvcc is {dotted(self.version[:2])}, but its own headers are those of CUDA "
            f"{dotted(headers)}, and cub, thrust and <cuda/...> refuse that; {remedy}"
        )

    def header(self, name: str) -> Path | None:
        folders = (
            (*self.include_dirs, Path("/usr/include")) if self.is_debians else self.include_dirs
        )
        return next((folder / name for folder in folders if (folder / name).exists()), None)

    @property
    def is_debians(self) -> bool:
        return "nvidia-cuda-toolkit" in str(self.root)

    def newest_host_compiler(self, family: str) -> int | None:
        text = files.read_text(self.header("crt/host_config.h") or "")
        return identity.newest_host_compiler(text, family)


def wheel_requirement(wanted: Version | None, is_last_resort: bool = True) -> str | None:
    """What pip installs to get nvcc. With no version, torch's own pin on it decides.

    Older wheels hold no nvcc, but ruling them out would rule out a torch that pins them.
    """
    name = "cuda-toolkit[nvcc,cudart,cccl,crt,nvvm]"
    if wanted is None:
        return f"{name}>={_FIRST_WITH_NVCC_WHEELS}" if is_last_resort else name
    return f"{name}=={dotted(wanted[:2])}.*" if wanted[0] >= _FIRST_WITH_NVCC_WHEELS else None


def find_toolkit(wanted: Version | None, sites: Sequence[Path], environment: Environment) -> Cuda:
    variable = first_set(CUDA_VARIABLES, environment)
    candidates = _chosen(variable, environment) if variable else _candidates(sites, environment)
    return choose(Cuda, variable, candidates, _describe, _advice, wanted, environment)


def _advice(wanted: Version | None, rejected: list[str]) -> str:
    version = f" {dotted(wanted)}" if wanted else ""
    requirement = wheel_requirement(wanted)
    ways = [f"pip install '{requirement}'"] if requirement else []
    if requirement and is_temporary(sys.prefix):  # what the user installs may not be seen here
        ways = [f"add '{requirement}' to build-system.requires"]
    ways += [
        f"conda install -c conda-forge cuda-nvcc{version.replace(' ', '=')} cuda-cudart-dev",
        "set CUDA_HOME to a toolkit that is installed elsewhere",
        WITHOUT_GPU,
    ]
    looked = "Looked at CUDA_HOME, PATH, pip wheels, the conda prefix and /usr/local/cuda*"
    return (
        f"no CUDA{version} toolkit was found. "
        f"{looked}.{bullets(rejected)}\nDo one of these:{bullets(ways)}"
    )


def _chosen(variable: str, environment: Environment) -> Iterator[tuple[str, str]]:
    for folder in folders_in(variable, environment):
        # People also name the bin folder, or conda's targets/<platform>.
        places = [os.path.normpath(f"{folder}/{n}") for n in ("bin/nvcc", "nvcc", "../../bin/nvcc")]
        usable = places if "/targets/" in folder else places[:2]
        yield next(filter(None, (find_program(one, {}) for one in usable)), places[0]), variable


def _candidates(sites: Sequence[Path], environment: Environment) -> Iterator[tuple[str, str]]:
    folders = [(folder, "PATH") for folder in folders_in("PATH", environment)]
    for site in sites:
        folders += [(str(f), "pip wheels") for f in sorted(site.glob("nvidia/cu[0-9]*/bin"))]
    return search(["nvcc"], folders, _USUAL_PLACES, environment)


def _describe(nvcc: str, origin: str, environment: Environment) -> Cuda:
    # nvcc finds its parts from the name that it was started by, so a link to it must be resolved.
    if os.path.basename(os.path.realpath(nvcc)) == "nvcc":
        nvcc = os.path.realpath(nvcc)
    names = (*environment.get("CXX", "").split()[-1:], "c++", "clang++")
    names += (environment.get(variables.NVCC_HOST, "c++"),)
    host = next(filter(None, (find_program(name, environment) for name in names)), None)
    variables_of_host: dict[str, str] = {}
    if sys.platform == "win32":
        msvc = find_host_compiler(environment)
        host, variables_of_host = msvc.path, msvc.variables
    if isinstance(said := identity.identify(nvcc, host, {**environment, **variables_of_host}), str):
        raise NoToolkit(f"it does not run: {said.strip()[-300:]}")
    version, root, parts = said.version, said.folder.parent, said.parts
    includes = said.include_dirs or [root / "include"]
    libraries = [*said.library_dirs, root / "lib64", root / "lib"]
    libraries.sort(key=lambda folder: folder.name == "stubs")
    programs = [nvcc, said.folder / "nvcc", *filter(None, parts.values())]
    programs += root.glob("nvvm/libdevice/*")
    toolkit = Cuda(
        compiler=nvcc,
        origin=origin,
        version=version,
        release=version,
        root=root,
        include_dirs=tuple(dict.fromkeys(filter(Path.is_dir, includes))),
        library_dirs=tuple(dict.fromkeys(filter(Path.is_dir, libraries))),
        system_dirs=(),
        programs=tuple(map(str, programs)),
        environment=environment,
        known_archs=(),
    )
    missing = [name for name in _PACKAGES if not parts.get(name) and not toolkit.header(name)]
    if missing:
        lacks = "; ".join(f"{name}, from {_PACKAGES[name]}" for name in missing)
        raise NoToolkit(f"CUDA {dotted(version[:2])} is incomplete; it lacks {lacks}")
    return toolkit
