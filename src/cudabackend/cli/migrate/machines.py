"""The variables of the two machines that setup.py is run on: one with CUDA, one without."""

from __future__ import annotations

import os
from pathlib import Path

from ... import files
from ...messages import BuildError
from ...toolchains.cuda import find_toolkit
from ...toolchains.programs import Environment
from ...toolchains.python import describe_python
from ...toolchains.toolkit import dotted
from .recording import CAPABILITY, Cuda

_STAND_IN_VERSION = "13.0"
# By custom, FORCE_CUDA asks a setup.py for its CUDA extensions where there is no GPU.
_CUDA_VARIABLES = ("CUDA_HOME", "CUDA_PATH", "FORCE_CUDA")
_CUDA_PROGRAMS = ("nvcc", "nvidia-smi")


def find_cuda(environment: Environment, scratch: Path) -> Cuda:
    """The real toolkit, or a stand-in whose nvcc only tells its version."""
    try:
        toolkit = find_toolkit(None, describe_python(environment).sites, environment)
    except BuildError:
        toolkit = None
    if toolkit and (toolkit.root / "bin/nvcc").is_file():
        return Cuda(str(toolkit.root), dotted(toolkit.version[:2]))
    home = scratch / "cuda"
    release = f"Cuda compilation tools, release {_STAND_IN_VERSION}, V{_STAND_IN_VERSION}.0"
    _write_stand_in(home / "bin/nvcc", release)
    for name in ("include", "lib64"):
        (home / name).mkdir()
    return Cuda(str(home), _STAND_IN_VERSION)


def _write_stand_in(path: Path, answer: str) -> None:
    files.write(path, f"#!/bin/sh\necho '{answer}'\n".encode())
    path.chmod(0o755)


def variables(cuda: Cuda | None, environment: Environment, scratch: Path) -> dict[str, str]:
    result = {name: value for name, value in environment.items() if name not in _CUDA_VARIABLES}
    folders = environment.get("PATH", os.defpath).split(os.pathsep)
    if cuda:
        result |= {"CUDA_HOME": cuda.home, "CUDA_PATH": cuda.home, "FORCE_CUDA": "1"}
        _write_stand_in(scratch / "bin/nvidia-smi", dotted(CAPABILITY))
        folders = [f"{cuda.home}/bin", str(scratch / "bin"), *folders]
    else:
        folders = [_without_cuda(folder, scratch / f"bin{n}") for n, folder in enumerate(folders)]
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
