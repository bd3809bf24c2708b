"""Finds ROCm: by its variables, as AMD's pip SDK, on PATH, or in the usual or Debian's layout."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from .. import files
from ..compilers.hipcc import identity
from ..messages import BuildError, bullets, say
from ..system.programs import Environment, ask
from . import ROCM_VARIABLES, gpus
from .host import HostCompiler
from .toolkit import (
    WITHOUT_GPU,
    NoToolkit,
    Toolkit,
    Version,
    choose,
    first_in,
    first_set,
    folders_in,
    runtime_named,
    search,
)

_USUAL_PLACES = ("/opt/rocm", "/opt/rocm-*")
# hipcc is deprecated, and an installation may come without it.
_COMPILERS = ("hipcc", "amdclang++", "../lib/llvm/bin/amdclang++", "../llvm/bin/amdclang++")
_MAJOR_ARCHS = """
    gfx908 gfx90a gfx942 gfx950 gfx1030 gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 gfx1200
    gfx1201
""".split()
_ARCH = re.compile(r"gfx[\w-]+(?::(?:sramecc|xnack)[+-])*", re.ASCII)


@dataclass(frozen=True)
class Rocm(Toolkit):
    gpu = "rocm"
    compiler_name = "hipcc"
    variables: ClassVar[dict[str, str]] = identity.VARIABLES

    arguments: tuple[str, ...] = ()

    @property
    def command(self) -> tuple[str, ...]:
        return (self.compiler, *self.arguments)

    def parse_archs(
        self, items: Sequence[str], origin: str, default: Callable[[], list[str]]
    ) -> list[str]:
        named = {"native": default, "auto": default, "all": self.major_archs}
        words = [item.lower() for item in items]
        archs = sorted({arch for w in words for arch in (named[w]() if w in named else [w])})
        problem = ", ".join(f"'{arch}'" for arch in archs if not _ARCH.fullmatch(arch))
        if not problem and not set(archs) <= set(self.known_archs):
            objection = identity.objection_to(self.command, archs, self.environment)
            problem = objection and f"{' '.join(archs)} ({objection})"
        if problem:
            raise BuildError(
                f"{origin}: this hipcc cannot build for {problem}. Valid architectures are "
                f"{' '.join(self.known_archs)}, some with features as in gfx90a:xnack-; "
                "or all, or native"
            )
        return archs

    def visible_archs(self, with_ptx: bool = True) -> list[str]:
        return self.usable_archs(gpus.amd_gpus(self.environment))

    def usable_archs(self, names: Sequence[str]) -> list[str]:
        return sorted(set(names).intersection(self.known_archs or names))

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
    folders = [f"{folder.removesuffix('/bin')}/bin" for folder in folders_in(variable, environment)]
    chosen = [(first_in(one, _COMPILERS) or f"{one}/hipcc", variable) for one in folders]
    candidates = chosen or _candidates(sites, environment)
    return choose(Rocm, variable, candidates, _describe, _advice, wanted, environment)


def _advice(wanted: Version | None, rejected: list[str]) -> str:
    ways = [
        "install ROCm's compiler: AMD's packages, its pip SDK (rocm[devel]), or Debian's hipcc",
        "set ROCM_HOME to one that is installed elsewhere",
        WITHOUT_GPU,
    ]
    return (
        f"no {runtime_named('rocm', wanted or ())} was found. "
        f"Looked at ROCM_HOME, pip wheels, PATH, the conda prefix and /opt/rocm*."
        f"{bullets(rejected)}\nDo one of these:{bullets(ways)}"
    )


def _candidates(sites: Sequence[Path], environment: Environment) -> Iterator[tuple[str, str]]:
    for site in sites:
        _unpack_sdk(site, environment)
    # The SDK comes first: the hipcc that it puts on PATH is only a Python script.
    parts = ("devel", "core")
    folders = [(f"{site}/_rocm_sdk_{part}/bin", "pip wheels") for site in sites for part in parts]
    folders += [(folder, "PATH") for folder in folders_in("PATH", environment)]
    return search(_COMPILERS, folders, _USUAL_PLACES, environment)


def _unpack_sdk(site: Path, environment: Environment) -> None:
    """`rocm[devel]` is installed as an archive, which its own tool unpacks and then deletes."""
    if not any(site.glob("rocm_sdk_devel/_devel.tar*")):
        return
    say(f"unpacking rocm[devel] in {site}, as its first use does")
    command = [sys.executable, "-m", "rocm_sdk", "path", "--root"]
    worked, output = ask(command, {**environment, "PYTHONPATH": str(site)}, str(site))
    if not worked:
        raise BuildError(
            f"rocm[devel] could not be unpacked: {output.strip()[-300:]}\nRun 'rocm-sdk init' as "
            f"a user who may write to {site}, or set ROCM_HOME to another ROCm"
        )


def _release(root: Path) -> Version:
    headers = ("include/rocm-core/rocm_version.h", "include/rocm_version.h")
    text = "".join(files.read_text(root / name) for name in headers)
    numbers = re.findall(r"#define ROCM_VERSION_(?:MAJOR|MINOR|PATCH)\s+(\d+)", text)
    numbers = numbers or re.findall(r"\d+", files.read_text(root / ".info/version"))
    return tuple(map(int, numbers[:3]))


def _describe(compiler: str, origin: str, environment: Environment) -> Rocm:
    real = Path(compiler).resolve()
    root = Path(re.sub(r"(?:/hip|(?:/lib)?/llvm)?/bin$", "", real.parent.as_posix()) or "/")
    is_bare_clang = "hipcc" not in os.path.basename(compiler) and (root / "include/hip").is_dir()
    arguments = identity.clang_flags(root) if is_bare_clang else ()
    if isinstance(said := identity.identify([compiler, *arguments], environment), str):
        raise NoToolkit(f"it does not run: {said.strip()[-300:]}")
    searched = (root / "include", *map(Path, said.search_dirs))
    headers = next((folder for folder in searched if (folder / "hip/hip_version.h").exists()), None)
    if not headers:
        raise NoToolkit("it lacks hip/hip_version.h, from hip-dev (Debian: libamdhip64-dev)")
    text = files.read_text(headers / "hip/hip_version.h")
    version = re.findall(r"#define HIP_VERSION_(?:MAJOR|MINOR|PATCH) (\d+)", text)
    root = headers.resolve().parent  # a wrapper script may be anywhere
    includes = filter(Path.is_dir, (headers, headers / "hipccl"))
    programs = [real, *real.parent.glob("hipcc*"), *said.programs]
    return Rocm(
        compiler=compiler,
        origin=origin,
        version=tuple(map(int, version)),
        release=_release(root),
        root=root,
        include_dirs=tuple(folder for folder in includes if folder != Path("/usr/include")),
        library_dirs=() if root == Path("/usr") else (root / "lib",),
        system_dirs=tuple(said.search_dirs),
        programs=tuple(dict.fromkeys(map(str, programs))),
        environment=environment,
        known_archs=said.archs,
        arguments=(*arguments, *identity.header_flags(headers)),
    )
