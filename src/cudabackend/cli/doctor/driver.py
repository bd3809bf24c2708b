"""Checks the driver and the GPUs against the framework and the toolkit. No build needs them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence

from ...compilers.nvcc import archs
from ...compilers.nvcc.archs import Arch
from ...facts import Facts
from ...messages import BuildError
from ...system import find_program
from ...system.programs import ask
from ...toolchains.gpus import newest_cuda
from ...toolchains.toolkit import Toolkit, dotted
from .check import NOTE, OK, PROBLEM, WARNING, Check

_AMD_DEVICE = "/dev/kfd"


def check_driver(facts: Facts) -> Iterator[Check]:
    try:
        is_rocm = "rocm" in (facts.framework.gpu, facts.gpu)
    except BuildError:  # an earlier check has said so
        return
    toolkit = facts.toolkit_so_far
    yield from _amd(facts, toolkit) if is_rocm else _nvidia(facts, toolkit)


def _chosen_archs(facts: Facts, toolkit: Toolkit | None) -> tuple[list[str], str]:
    try:
        return facts.archs_and_origin if toolkit else ([], "")
    except BuildError:  # the check of device code has said so
        return [], ""


def _not_built_for(gpu: str, name: str, chosen: list[str], origin: str) -> Check:
    detail = f"{gpu} cannot run code for {' '.join(chosen)} (from {origin})"
    fix = f"add {name} to the architectures, with a toolkit that supports it"
    return Check("gpu", WARNING, detail, fix)


def _amd(facts: Facts, toolkit: Toolkit | None) -> Iterator[Check]:
    if not os.path.exists(_AMD_DEVICE):
        yield Check("driver", NOTE, "there is no AMD driver, so kernels build but cannot run")
    elif not os.access(_AMD_DEVICE, os.R_OK | os.W_OK):
        yield Check("driver", WARNING, f"{_AMD_DEVICE} is closed to you", "join the group 'render'")
    else:
        yield Check("driver", OK, _AMD_DEVICE)
    chosen, origin = _chosen_archs(facts, toolkit)
    for gpu in toolkit.visible_archs() if toolkit else ():
        is_covered = not chosen or gpu in (name.partition(":")[0] for name in chosen)
        yield Check("gpu", OK, gpu) if is_covered else _not_built_for(gpu, gpu, chosen, origin)


def _nvidia(facts: Facts, toolkit: Toolkit | None) -> Iterator[Check]:
    framework = facts.framework
    if not find_program("nvidia-smi", facts.environment):
        yield Check("driver", NOTE, "there is no NVIDIA driver, so kernels build but cannot run")
        return
    if not (newest := newest_cuda(facts.environment)):
        said = ask(["nvidia-smi"], facts.environment)[1].strip().partition("\n")[0]
        fix = "restart after a driver update, or install the driver again; builds do not need it"
        yield Check("driver", WARNING, f"nvidia-smi does not work: {said}", fix)
        return
    yield _version(newest, framework.name, framework.cuda, toolkit.version[:2] if toolkit else None)
    query = ["nvidia-smi", "--query-gpu=name,compute_cap", "--format=csv,noheader"]
    gpus = re.findall(r"^(.+), (\d+)\.(\d)$", ask(query, facts.environment)[1], re.MULTILINE)
    for name, major, minor in dict.fromkeys(gpus):
        yield _gpu(name, Arch(int(major), int(minor)), facts, toolkit)


def _version(
    newest: tuple[int, ...],
    name: str,
    cuda: tuple[int, ...] | None,
    toolkit: tuple[int, ...] | None,
) -> Check:
    supports = f"it supports CUDA up to {dotted(newest)}"
    for part, version in ((name, cuda), ("the toolkit", toolkit)):
        if version and version[0] > newest[0]:
            fix = f"update the driver, or install {part} for CUDA {newest[0]}"
            return Check("driver", PROBLEM, f"{supports}, but {part} has {dotted(version)}", fix)
    if toolkit and toolkit > newest:
        return Check(
            "driver",
            WARNING,
            f"{supports}, so it cannot load PTX from CUDA {dotted(toolkit)}",
            "update the driver, or keep your GPU's own architecture in cuda-archs",
        )
    return Check("driver", OK, supports)


def _gpu(name: str, gpu: Arch, facts: Facts, toolkit: Toolkit | None) -> Check:
    described, framework = f"{name} ({gpu.name})", facts.framework
    if framework.root and not framework.cuda:
        detail = f"{described}, but {framework.name} {framework.version} has no CUDA"
        return Check("gpu", WARNING, detail, f"install a CUDA build of {framework.name}")
    if framework.archs and not _runs_on(archs.with_ptx(archs.read(framework.archs)), gpu):
        detail = f"{described}, but {framework.name} is for {' '.join(framework.archs)}"
        return Check("gpu", PROBLEM, detail, f"install a build of {framework.name} for this GPU")
    chosen, origin = _chosen_archs(facts, toolkit)
    if chosen and not _runs_on(archs.read(chosen), gpu):
        return _not_built_for(described, gpu.name, chosen, origin)
    return Check("gpu", OK, described)


def _runs_on(targets: Sequence[Arch], gpu: Arch) -> bool:
    """Machine code runs on later GPUs of its major version, and plain PTX on any later one."""
    return any(
        target[:2] == gpu[:2]
        if target.variant == "a"
        else target[:2] <= gpu[:2]
        and (target.major == gpu.major or (target.ptx and not target.variant))
        for target in targets
    )
