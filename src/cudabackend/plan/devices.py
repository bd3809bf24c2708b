"""What differs between nvcc and hipcc: flags, and how separately compiled device code is linked."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..config.model import CompileKeys
from ..facts import Facts
from ..messages import BuildError
from ..toolchains.cuda import NVCC_FLAG_VARIABLES, allows_any_host
from ..toolchains.host import split_variable
from . import flags as user
from .archs import archs_from_keys
from .steps import Compile, Link

_SHAPES_DEVICE_CODE = re.compile(r"-O\w*|-g\d?|--(?:no-)?offload-(?:compress|new-driver)")


class Device(ABC):
    language: str  # of its compile steps
    x_name: str  # that language, for -x
    rdc_flag: str
    rdc_libraries: tuple[str, ...] = ()
    allows_gnu_dialect = True

    def __init__(self, facts: Facts) -> None:
        self._facts = facts

    @abstractmethod
    def users_flags(self, keys: CompileKeys) -> list[str]: ...

    @abstractmethod
    def flags(self, source: str, keys: CompileKeys, own: list[str]) -> tuple[list[str], list[str]]:
        """Ours, and what is left of the user's own."""

    @abstractmethod
    def with_device_link(
        self, link: Link, name: str, compiles: Sequence[Compile], archives: Sequence[Path]
    ) -> list[Link]: ...

    def _architectures(
        self, source: str, keys: CompileKeys, own: list[str]
    ) -> tuple[list[str], list[str]]:
        facts, asked = self._facts, user.architecture_flags(own)
        if chosen := archs_from_keys(keys, facts, source):
            return facts.toolkit.arch_flags(chosen), [flag for flag in own if flag not in asked]
        return [] if asked else facts.toolkit.arch_flags(facts.archs), own


class Nvcc(Device):
    language = "cuda"
    x_name = "cu"
    rdc_flag = "-rdc=true"
    rdc_libraries = ("cudadevrt",)
    allows_gnu_dialect = False

    def users_flags(self, keys: CompileKeys) -> list[str]:
        environment = self._facts.environment
        before, after = (split_variable(name, environment) for name in NVCC_FLAG_VARIABLES)
        return user.normalised([*before, *keys.nvcc_flags, *after], for_nvcc=True)

    def flags(self, source: str, keys: CompileKeys, own: list[str]) -> tuple[list[str], list[str]]:
        facts, host = self._facts, self._facts.host
        if not any(map(allows_any_host, own)):
            self._require_accepted_host()
        raw_rdc, own = user.take_rdc(own)
        architectures, own = self._architectures(source, keys, own)
        flags = [] if user.names_host_compiler(own) else ["-ccbin", host.path]
        flags += [f"-Xcompiler={flag}" for flag in ("-fPIC", *host.arguments)]
        flags += architectures
        flags += [self.rdc_flag] if raw_rdc or keys.rdc else []
        flags += ["-Xcompiler=-fopenmp"] if keys.openmp else []
        flags += ["-g", "-G"] if facts.config.debug else []
        return flags, own

    def _require_accepted_host(self) -> None:
        host, toolkit = self._facts.host, self._facts.toolkit
        newest = toolkit.newest_host_compiler(host.family)
        if newest is not None and host.version[0] > newest:
            raise BuildError(
                f"{host} is too new for {toolkit}, which accepts {host.family} up to {newest}. "
                "Install an older one and set CXX to it, use a newer toolkit, or at your own risk "
                "set NVCC_APPEND_FLAGS=-allow-unsupported-compiler"
            )

    def with_device_link(
        self, link: Link, name: str, compiles: Sequence[Compile], archives: Sequence[Path]
    ) -> list[Link]:
        facts = self._facts
        asked = [flag for step in compiles for flag in step.flags]
        flags = ["-ccbin", facts.host.path, "-Xcompiler=-fPIC", "--objdir-as-tempdir"]
        flags += dict.fromkeys(user.architecture_flags(asked))
        flags += [flag for flag in ("-dlto", "-allow-unsupported-compiler", "-G") if flag in asked]
        device_link = Link(
            facts.build_dir / "objects" / f"{name}-device.o",
            tuple(step.output for step in compiles),
            (facts.toolkit.compiler, "-dlink"),
            (*flags, *map(str, archives)),
            on_device=True,
            library=name,
        )
        objects = (*link.objects, device_link.output)
        return [device_link, replace(link, objects=objects)]


class Hipcc(Device):
    language = "hip"
    x_name = "hip"
    rdc_flag = "-fgpu-rdc"

    def users_flags(self, keys: CompileKeys) -> list[str]:
        return user.normalised(keys.hipcc_flags, for_nvcc=False)

    def flags(self, source: str, keys: CompileKeys, own: list[str]) -> tuple[list[str], list[str]]:
        architectures, own = self._architectures(source, keys, own)
        flags = ["-fPIC", *architectures]
        if not any(flag.endswith("gpu-rdc") for flag in own):
            flags += [self.rdc_flag if keys.rdc else "-fno-gpu-rdc"]
        if keys.language != "hip" and not source.endswith(".hip"):
            flags += ["-include", "hip/hip_runtime.h"]  # as nvcc includes its runtime unasked
        return flags + (["-O0", "-g"] if self._facts.config.debug else ["-O3"]), own

    def with_device_link(
        self, link: Link, name: str, compiles: Sequence[Compile], archives: Sequence[Path]
    ) -> list[Link]:
        """hipcc links device code only as a part of the whole link."""
        facts = self._facts
        variables = [f"{name}={value}" for name, value in facts.toolkit.variables.items()]
        linker = ["env", *variables, facts.toolkit.compiler, "-shared", "--hip-link", self.rdc_flag]
        asked = [flag for step in compiles for flag in step.flags]
        linker += dict.fromkeys(user.architecture_flags(asked))
        # The machine code is made here. Of flags that conflict, the last counts.
        linker += reversed(dict.fromkeys(filter(_SHAPES_DEVICE_CODE.fullmatch, reversed(asked))))
        openmp = "-l:libgomp.so.1" if facts.host.family == "gcc" else "-lomp"
        flags = tuple(openmp if flag == "-fopenmp" else flag for flag in link.flags)
        return [replace(link, linker=tuple(linker), flags=flags)]


def device_for(facts: Facts) -> Device:
    return Hipcc(facts) if facts.gpu == "rocm" else Nvcc(facts)
