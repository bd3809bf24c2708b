"""The programs and variables of the machines that a scenario can name."""

from __future__ import annotations

import os
import platform
import re
import shlex
import sys
from pathlib import Path

from .. import files
from ..frameworks.torch import find_torch
from ..messages import BuildError
from ..system.programs import Environment, find_bundled_program
from ..toolchains.cuda import find_toolkit
from ..toolchains.python import describe_python
from ..toolchains.toolkit import dotted
from .child.machine import ROCM_VERSION
from .model import Scenario

_CUDA_PROGRAMS = ("nvcc", "nvidia-smi")
# The user's settings for one build, which are no part of the project.
_SETTINGS = re.compile(
    r"CUDABACKEND_\w+|CC|CXX|(?:C|CXX|CPP|LD|NVCC_APPEND_|NVCC_PREPEND_)FLAGS|LDSHARED|CUDAARCHS"
    r"|\w+_CUDA_ARCH_LIST|(?:CUDA|ROCM|HIP|CUDNN)_(?:HOME|PATH)|CONDA_PREFIX|(?i:\w+_proxy)"
)


class Machine:
    """Its toolkits tell any version. CUDA's has the real one's files, if there is one."""

    def __init__(self, environment: Environment, scratch: Path) -> None:
        self.python = describe_python(environment)
        self.homes = {"cuda": scratch / "cuda", "rocm": scratch / "rocm"}
        self.environment = {k: v for k, v in environment.items() if not _SETTINGS.fullmatch(k)}
        self._scratch, self.real_cuda = scratch, ""
        cuda, version, real_nvcc = self.homes["cuda"], "13.0", "false"
        (cuda / "bin").mkdir(parents=True)
        try:
            toolkit = find_toolkit(None, self.python.sites, environment)
            version, real_nvcc = dotted(toolkit.version[:2]), shlex.quote(toolkit.compiler)
            self.real_cuda = str(toolkit.root)
            for name, folders in ("include", toolkit.include_dirs), ("lib64", toolkit.library_dirs):
                (cuda / name).symlink_to([*folders, toolkit.root / name][0])
        except BuildError:
            (cuda / "include").mkdir()
        release = "Cuda compilation tools, release $SHOWN_CUDA, V$SHOWN_CUDA.0"
        cases = f'-V|--version) echo "{release}";; *) exec {real_nvcc} "$@";;'
        _script(cuda / "bin/nvcc", f"case $1 in {cases} esac")
        _script(cuda / "bin/nvidia-smi", "echo 8.0")
        _script(scratch / "rocm/bin/hipcc", f"echo HIP version: {ROCM_VERSION}")
        files.write(scratch / "rocm/.info/version", ROCM_VERSION.encode())
        ninja = find_bundled_program("ninja", environment) or "false"
        _script(scratch / "bin/ninja", f'exec {shlex.quote(ninja)} "$@"')
        path = environment.get("PATH", os.defpath).split(os.pathsep)
        self._path = [str(scratch / "bin"), *map(self._without_cuda, dict.fromkeys(path))]
        torch = find_torch(self.python.sites)
        self.scenario = {
            "torch": ".".join(torch.version.split(".")[:2]) if torch else "0.0",
            "gpu": "cuda",
            "cuda": version,
            "archs": "8.0",
            "platform": "linux",
            "machine": platform.machine(),
            "python": dotted(sys.version_info[:2]),
        }

    def _without_cuda(self, folder: str) -> str:
        if not any(os.path.exists(os.path.join(folder, name)) for name in _CUDA_PROGRAMS):
            return folder
        replacement = self._scratch / "path" / folder.replace("/", "_")
        replacement.mkdir(parents=True)
        for program in Path(folder).absolute().iterdir():
            if program.name not in _CUDA_PROGRAMS:
                (replacement / program.name).symlink_to(program)
        return str(replacement)

    def variables(self, scenario: Scenario) -> dict[str, str]:
        """What setup.py runs with."""
        result, folders, gpu = dict(self.environment), self._path, scenario["gpu"]
        if gpu in self.homes:
            result |= {f"{gpu.upper()}_{end}": str(self.homes[gpu]) for end in ("HOME", "PATH")}
            folders = [f"{self.homes[gpu]}/bin", *folders]
        if scenario["platform"] == "win32":
            result["DISTUTILS_USE_SDK"] = "1"
        # For the programs that setup.py starts: no download gets past a proxy with no address.
        result |= {f"{kind}_proxy": "offline://" for kind in ("http", "https", "ftp", "all")}
        result |= {"GIT_ALLOW_PROTOCOL": "none", "PIP_NO_INDEX": "1", "GIT_OPTIONAL_LOCKS": "0"}
        result |= {"MAX_JOBS": "1", "TORCH_DONT_CHECK_COMPILER_ABI": "1"}
        result |= {"PATH": os.pathsep.join(folders), "SHOWN_CUDA": scenario["cuda"]}
        return result | {"PYTHONDONTWRITEBYTECODE": "1"} | requested(scenario)


def requested(scenario: Scenario) -> dict[str, str]:
    """The variables in which the user asks either build for a scenario."""
    named = {name[1:]: value for name, value in scenario.items() if name.startswith("$")}
    if scenario["gpu"] == "rocm":
        return named | {"PYTORCH_ROCM_ARCH": "gfx942"}
    return named | ({"TORCH_CUDA_ARCH_LIST": scenario["archs"]} if scenario["archs"] else {})


def _script(path: Path, text: str) -> None:
    files.write(path, f"#!/bin/sh\n{text}\n".encode())
    path.chmod(0o755)
