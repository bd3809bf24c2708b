"""The GPUs that programs here can see. Where it is unsure which are meant, all count."""

from __future__ import annotations

import glob
import re
from pathlib import Path

from .. import files
from ..compilers.nvcc.archs import Arch
from ..system.programs import Environment, ask

_TOPOLOGY = "/sys/class/kfd/kfd/topology/nodes"
# CUDA and HIP read their lists up to the first item that names no GPU.
_NAMES_A_GPU = re.compile(r"\d+|(?:GPU|MIG)-.*")


def _listed(value: str) -> list[str]:
    names = [name.strip() for name in value.split(",")]
    return names[: next((n for n, one in enumerate(names) if not _NAMES_A_GPU.match(one)), None)]


def nvidia_gpus(environment: Environment) -> list[Arch]:
    query = ["nvidia-smi", "--query-gpu=index,uuid,compute_cap", "--format=csv,noheader"]
    worked, output = ask(query, environment)
    gpus = re.findall(r"^(\d+), (\S+), (\d+)\.(\d)$", output, re.MULTILINE) if worked else []
    # nvidia-smi numbers them in the order of the bus. Unless told, CUDA puts the fastest first.
    is_same_order = environment.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID"

    def named(name: str) -> list[tuple[str, ...]]:
        found = [g for g in gpus if g[1].startswith(name) or (is_same_order and g[0] == name)]
        return found or gpus

    if (chosen := environment.get("CUDA_VISIBLE_DEVICES")) is not None:
        gpus = [gpu for name in _listed(chosen) for gpu in named(name)]
    return sorted({Arch(int(major), int(minor)) for _, _, major, minor in gpus})


def newest_cuda(environment: Environment) -> tuple[int, ...]:
    """That the driver supports, if there is one that works."""
    worked, output = ask(["nvidia-smi"], environment)
    found = re.search(r"CUDA (?:UMD )?Version\s*:\s*(\d+)\.(\d+)", output)
    return (int(found[1]), int(found[2])) if worked and found else ()


def amd_gpus(environment: Environment) -> list[str]:
    """Under the names by which the runtime looks for their code."""
    override = _gfx_name(environment.get("HSA_OVERRIDE_GFX_VERSION", ""))
    gpus = []
    paths = glob.glob(f"{_TOPOLOGY}/[0-9]*/properties")
    for node, path in sorted((int(Path(path).parent.name), path) for path in paths):
        if found := re.search(r"gfx_target_version ([1-9]\d*)", files.read_text(path)):
            number = int(found[1])
            real = _gfx_name(f"{number // 10000}.{number // 100 % 100}.{number % 100}")
            its_override = _gfx_name(environment.get(f"HSA_OVERRIDE_GFX_VERSION_{node}", ""))
            gpus.append(its_override or override or real)
    # HIP numbers the GPUs that the runtime below it lets through.
    of_hip = environment.get("HIP_VISIBLE_DEVICES") or environment.get("CUDA_VISIBLE_DEVICES")
    for chosen in filter(None, (environment.get("ROCR_VISIBLE_DEVICES"), of_hip)):
        names = _listed(chosen)
        if not all(name.isdecimal() and int(name) < len(gpus) for name in names):
            break
        gpus = [gpus[int(name)] for name in names]
    return sorted({*gpus} or {override} - {""})


def _gfx_name(version: str) -> str:
    found = re.fullmatch(r"(\d{1,2})\.(\d{1,2})\.(\d{1,2})", version.strip())
    return f"gfx{int(found[1])}{int(found[2]):x}{int(found[3]):x}" if found else ""
