"""Finds ROCm: by its variables, as AMD's pip SDK, on PATH, or in the usual or Debian's layout."""

from __future__ import annotations

import glob
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from .. import files
from ..compilers.hipcc import identity
from ..messages import BuildError, bullets
from ..system.programs import Environment
from . import ROCM_VARIABLES
from .host import HostCompiler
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

_USUAL_PLACES = ("/opt/rocm", "/opt/rocm-*")
_TOPOLOGY = "/sys/class/kfd/kfd/topology/nodes"
_MAJOR_ARCHS = "gfx908 gfx90a gfx942 gfx950 gfx1030 gfx1100 gfx1101 gfx1102 gfx1200 gfx1201".split()
_ARCH = re.compile(r"gfx[\w-]+(?::(?:sramecc|xnack)[+-])*", re.ASCII)


@dataclass(frozen=True)
class Rocm(Toolkit):
    gpu = "rocm"
    compiler_name = "hipcc"
    variables: ClassVar[dict[str, str]] = identity.VARIABLES

    known_archs: tuple[str, ...]

    def parse_archs(
        self, items: Sequence[str], origin: str, default: Callable[[], list[str]]
    ) -> list[str]:
        named = {"native": default, "auto": default, "all": self.major_archs}
        words = [item.lower() for item in items]
        archs = sorted({arch for w in words for arch in (named[w]() if w in named else [w])})
        problem = ", ".join(f"'{arch}'" for arch in archs if not _ARCH.fullmatch(arch))
        if not problem and not set(archs) <= set(self.known_archs):
            objection = identity.objection_to(self.compiler, archs, self.environment)
            problem = objection and f"{' '.join(archs)} ({objection})"
        if problem:
            raise BuildError(
                f"{origin}: this hipcc cannot build for {problem}. Valid architectures are "
                f"{' '.join(self.known_archs)}, some with features as in gfx90a:xnack-; "
                "or all, or native"
            )
        return archs

    def visible_archs(self) -> list[str]:
        texts = map(files.read_text, glob.glob(f"{_TOPOLOGY}/*/properties"))
        numbers = {int(n) for text in texts for n in re.findall(r"gfx_target_version (\d+)", text)}
        return self.usable_archs([f"gfx{n // 10000}{n // 100 % 100:x}{n % 100:x}" for n in numbers])

    def usable_archs(self, names: Sequence[str]) -> list[str]:
        return sorted(set(names).intersection(self.known_archs or names) - {"gfx000"})

    def major_archs(self) -> list[str]:
        return self.usable_archs(_MAJOR_ARCHS)

    def arch_flags(self, names: Sequence[str]) -> list[str]:
        return identity.arch_flags(names)

    def archs_in(self, flags: Iterable[str]) -> list[str]:
        return identity.archs_in(flags)

    def cmake_settings(self, names: Sequence[str], host: HostCompiler) -> dict[str, str]:
        lists = ("CMAKE_HIP_ARCHITECTURES", "GPU_TARGETS", "PYTORCH_ROCM_ARCH")
        return {
            "CMAKE_HIP_PLATFORM": "amd",
            "CMAKE_HIP_COMPILER_ROCM_ROOT": str(self.root),
            "ROCM_PATH": str(self.root),
            **dict.fromkeys(lists, ";".join(names)),
        }


def find_rocm(wanted: Version | None, sites: Sequence[Path], environment: Environment) -> Rocm:
    variable = first_set(ROCM_VARIABLES, environment)
    chosen = [
        (f"{folder.removesuffix('/bin')}/bin/hipcc", variable)
        for folder in folders_in(variable, environment)
    ]
    candidates = chosen or _candidates(sites, environment)
    return choose(Rocm, variable, candidates, _describe, _advice, wanted, environment)


def _advice(wanted: Version | None, rejected: list[str]) -> str:
    ways = [
        "install ROCm with hipcc: AMD's packages, its pip SDK (rocm[devel]), or Debian's hipcc",
        "set ROCM_HOME to one that is installed elsewhere",
        WITHOUT_GPU,
    ]
    return (
        f"no ROCm{f' {dotted(wanted[:2])}' if wanted else ''} was found. "
        f"Looked at ROCM_HOME, pip wheels, PATH, the conda prefix and /opt/rocm*."
        f"{bullets(rejected)}\nDo one of these:{bullets(ways)}"
    )


def _candidates(sites: Sequence[Path], environment: Environment) -> Iterator[tuple[str, str]]:
    # The SDK comes first: the hipcc that it puts on PATH is only a Python script.
    parts = ("devel", "core")
    folders = [(f"{site}/_rocm_sdk_{part}/bin", "pip wheels") for site in sites for part in parts]
    folders += [(folder, "PATH") for folder in folders_in("PATH", environment)]
    return search("hipcc", folders, _USUAL_PLACES, environment)


def _describe(hipcc: str, origin: str, environment: Environment) -> Rocm:
    if isinstance(said := identity.identify(hipcc, environment), str):
        raise NoToolkit(f"it does not run: {said.strip()[-300:]}")
    real = Path(hipcc).resolve()
    root = real.parents[2] if real.parents[1].name == "hip" else real.parents[1]
    searched = said.search_dirs
    headers = next(
        (f for f in (root / "include", *map(Path, searched)) if (f / "hip/hip_version.h").exists()),
        None,
    )
    if not headers:
        raise NoToolkit("it lacks hip/hip_version.h, from hip-dev (Debian: libamdhip64-dev)")
    text = files.read_text(headers / "hip/hip_version.h")
    version = re.findall(r"#define HIP_VERSION_(?:MAJOR|MINOR|PATCH) (\d+)", text)
    root = headers.resolve().parent  # a wrapper script may be anywhere
    includes = filter(Path.is_dir, (headers, headers / "hipccl"))
    programs = [*real.parent.glob("hipcc*"), *said.programs]
    return Rocm(
        compiler=hipcc,
        origin=origin,
        version=tuple(map(int, version)),
        root=root,
        include_dirs=tuple(folder for folder in includes if folder != Path("/usr/include")),
        library_dirs=() if root == Path("/usr") else (root / "lib",),
        system_dirs=tuple(dict.fromkeys(searched)),
        programs=tuple(dict.fromkeys(map(str, programs))),
        environment=environment,
        known_archs=said.archs,
    )
