"""The machines that setup.py is run on: with CUDA, with ROCm, and with neither."""

from __future__ import annotations

import os
from pathlib import Path

from .. import files
from ..messages import BuildError
from ..system.programs import Environment
from ..toolchains.cuda import find_toolkit
from ..toolchains.python import describe_python
from ..toolchains.toolkit import dotted
from .recording import CAPABILITY, Gpu

_CUDA_VERSION = "13.0"
_ROCM_VERSION = "7.0.0"
# By custom, FORCE_CUDA asks a setup.py for its CUDA extensions where there is no GPU.
_CUDA_VARIABLES = ("CUDA_HOME", "CUDA_PATH", "FORCE_CUDA")
_CUDA_PROGRAMS = ("nvcc", "nvidia-smi")


def find_cuda(environment: Environment, scratch: Path) -> Gpu:
    """The real toolkit, or a stand-in whose nvcc only tells its version."""
    try:
        toolkit = find_toolkit(None, describe_python(environment).sites, environment)
    except BuildError:
        toolkit = None
    if toolkit and (toolkit.root / "bin/nvcc").is_file():
        return Gpu("cuda", str(toolkit.root), dotted(toolkit.version[:2]))
    home = scratch / "cuda"
    release = f"Cuda compilation tools, release {_CUDA_VERSION}, V{_CUDA_VERSION}.0"
    _write_stand_in(home / "bin/nvcc", release)
    for name in ("include", "lib64"):
        (home / name).mkdir()
    return Gpu("cuda", str(home), _CUDA_VERSION)


def stand_in_rocm(scratch: Path) -> Gpu:
    home = scratch / "rocm"
    _write_stand_in(home / "bin/hipcc", f"HIP version: {_ROCM_VERSION}")
    files.write(home / ".info/version", _ROCM_VERSION.encode())
    return Gpu("rocm", str(home), _ROCM_VERSION)


def _write_stand_in(path: Path, answer: str) -> None:
    files.write(path, f"#!/bin/sh\necho '{answer}'\n".encode())
    path.chmod(0o755)


def variables(gpu: Gpu | None, environment: Environment, scratch: Path) -> dict[str, str]:
    result = {name: value for name, value in environment.items() if name not in _CUDA_VARIABLES}
    folders = environment.get("PATH", os.defpath).split(os.pathsep)
    if gpu and gpu.kind == "cuda":
        result |= {"CUDA_HOME": gpu.home, "CUDA_PATH": gpu.home, "FORCE_CUDA": "1"}
        _write_stand_in(scratch / "bin/nvidia-smi", dotted(CAPABILITY))
        folders = [f"{gpu.home}/bin", str(scratch / "bin"), *folders]
    else:
        folders = [_without_cuda(folder, scratch / f"bin{n}") for n, folder in enumerate(folders)]
    if gpu and gpu.kind == "rocm":
        result |= {"ROCM_HOME": gpu.home, "ROCM_PATH": gpu.home}
        folders.insert(0, f"{gpu.home}/bin")
    return result | {
        "PATH": os.pathsep.join(folders),
        "PYTHONDONTWRITEBYTECODE": "1",
        "GIT_OPTIONAL_LOCKS": "0",
        # These reach the programs that setup.py starts.
        "GIT_ALLOW_PROTOCOL": "none",
        "PIP_NO_INDEX": "1",
    }


def _without_cuda(folder: str, replacement: Path) -> str:
    if not any(os.path.exists(os.path.join(folder, name)) for name in _CUDA_PROGRAMS):
        return folder
    replacement.mkdir()
    for program in Path(folder).absolute().iterdir():
        if program.name not in _CUDA_PROGRAMS:
            (replacement / program.name).symlink_to(program)
    return str(replacement)
