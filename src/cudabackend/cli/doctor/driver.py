"""Checks the driver and the GPUs against the framework and the toolkit. No build needs them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from ...facts import Facts
from ...messages import BuildError
from ...toolchains import archs
from ...toolchains.archs import Arch
from ...toolchains.cuda import dotted
from ...toolchains.programs import ask, find_program
from .check import NOTE, OK, PROBLEM, WARNING, Check


def check_driver(facts: Facts) -> Iterator[Check]:
    try:
        framework = facts.framework
    except BuildError:
        return
    if not find_program("nvidia-smi", facts.environment):
        yield Check("driver", NOTE, "there is no NVIDIA driver, so kernels build but cannot run")
        return
    worked, output = ask(["nvidia-smi"], facts.environment)
    found = re.search(r"CUDA (?:UMD )?Version\s*:\s*(\d+)\.(\d+)", output)
    if not worked or not found:
        said = output.strip().partition("\n")[0]
        fix = "restart after a driver update, or install the driver again; builds do not need it"
        yield Check("driver", WARNING, f"nvidia-smi does not work: {said}", fix)
        return
    newest = (int(found[1]), int(found[2]))
    toolkit = vars(facts).get("toolkit")  # if the earlier checks found one
    yield _version(newest, framework.name, framework.cuda, toolkit.version[:2] if toolkit else None)
    query = ["nvidia-smi", "--query-gpu=name,compute_cap", "--format=csv,noheader"]
    gpus = re.findall(r"^(.+), (\d+)\.(\d)$", ask(query, facts.environment)[1], re.MULTILINE)
    for name, major, minor in dict.fromkeys(gpus):
        yield _gpu(name, Arch(int(major), int(minor)), facts, has_toolkit=bool(toolkit))


def _version(
    newest: tuple[int, int],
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


def _gpu(name: str, gpu: Arch, facts: Facts, has_toolkit: bool) -> Check:
    described, framework = f"{name} ({gpu.name})", facts.framework
    if framework.root and not framework.cuda:
        detail = f"{described}, but {framework.name} {framework.version} has no CUDA"
        return Check("gpu", WARNING, detail, f"install a CUDA build of {framework.name}")
    if framework.cuda_archs and not _runs_on(archs.with_ptx(framework.cuda_archs), gpu):
        detail = f"{described}, but {framework.name} is for {archs.describe(framework.cuda_archs)}"
        return Check("gpu", PROBLEM, detail, f"install a build of {framework.name} for this GPU")
    try:
        chosen, origin = facts.archs_and_origin if has_toolkit else ([], "")
    except BuildError:  # the check of device code has said so
        chosen = []
    if chosen and not _runs_on(chosen, gpu):
        detail = f"{described} cannot run code for {archs.describe(chosen)} (from {origin})"
        fix = f"add {gpu.name} to the architectures, with a toolkit that supports it"
        return Check("gpu", WARNING, detail, fix)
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
