"""The commands of hipcc."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from .. import own_flags
from ..gnu import planning as gnu
from ..planning import CompileRequest, Device, Host, LinkCommand
from .identity import arch_flags

_SHAPES_DEVICE_CODE = re.compile(r"-O\w*|-g\d?|--(?:no-)?offload-(?:compress|new-driver)")


class Hipcc(Device):
    family = "hipcc"
    language = "hip"
    rdc_flag = "-fgpu-rdc"

    def __init__(
        self,
        command: Sequence[str],
        host: Host,
        root: Path,
        variables: Mapping[str, str],
        host_is_gcc: bool,
    ) -> None:
        super().__init__(command[0], host)
        self._command = tuple(command)
        self._root, self._variables, self._host_is_gcc = root, variables, host_is_gcc

    def compiler(self, language: str) -> tuple[str, ...]:
        return self._command

    def arch_flags(self, names: Sequence[str]) -> list[str]:
        return arch_flags(names)

    def own_and_usual_flags(
        self, request: CompileRequest, own: list[str]
    ) -> tuple[list[str], list[str]]:
        architectures, own = self.own_and_usual_archs(request, own)
        flags = ["-fPIC", *architectures]
        if not any(flag.endswith("gpu-rdc") for flag in own):
            flags += [self.rdc_flag if request.rdc else "-fno-gpu-rdc"]
        if request.is_written_for_cuda:
            flags += ["-include", "hip/hip_runtime.h"]  # as nvcc includes its runtime unasked
        return [*flags, *gnu.optimisation(request.debug), *request.framework_host_flags], own

    def without_optimisation(self, flags: Sequence[str]) -> list[str]:
        return gnu.without_optimisation(flags)

    def link_device_code(
        self, link: LinkCommand, compile_flags: Sequence[str], archives: Sequence[Path]
    ) -> tuple[LinkCommand | None, LinkCommand]:
        """hipcc links device code only as a part of the whole link."""
        variables = [f"{name}={value}" for name, value in self._variables.items()]
        linker = ["env", *variables, *self._command, "-shared", "--hip-link", self.rdc_flag]
        linker += dict.fromkeys(own_flags.architecture_flags(compile_flags))
        # The machine code is made here. Of flags that conflict, the last counts.
        shaping = filter(_SHAPES_DEVICE_CODE.fullmatch, reversed(compile_flags))
        linker += reversed(dict.fromkeys(shaping))
        openmp = "-l:libgomp.so.1" if self._host_is_gcc else "-lomp"
        flags = tuple(openmp if flag == gnu.OPENMP else flag for flag in link.flags)
        return None, LinkCommand(tuple(linker), flags)

    def for_clang(self, compiler: Sequence[str], flags: Sequence[str]) -> list[str]:
        targets = own_flags.architecture_flags(flags)
        own = gnu.known_to_clang([flag for flag in flags if flag not in targets])
        host_only = ["--cuda-host-only", "-nogpulib"]
        return ["clang++", "-xhip", *host_only, f"--rocm-path={self._root}", *own]
