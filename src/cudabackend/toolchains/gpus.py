"""The GPUs that programs on this machine can see."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..compilers.nvcc.archs import Arch
from ..system.programs import Environment, ask


def visible_gpus(supported: Sequence[Arch], environment: Environment) -> list[Arch]:
    """The GPUs' architectures. One that is newer than nvcc gets PTX for the newest it knows."""
    query = ["nvidia-smi", "--query-gpu=index,uuid,compute_cap", "--format=csv,noheader"]
    worked, output = ask(query, environment)
    gpus = re.findall(r"^(\d+), (\S+), (\d+)\.(\d)$", output, re.MULTILINE) if worked else []
    chosen = environment.get("CUDA_VISIBLE_DEVICES")
    if chosen is not None and "MIG-" not in chosen:
        names = [name.strip() for name in chosen.split(",") if name.strip()]
        gpus = [gpu for gpu in gpus if any(n == gpu[0] or gpu[1].startswith(n) for n in names)]
    archs = set()
    for arch in (Arch(int(major), int(minor)) for _, _, major, minor in gpus):
        if older := [known for known in supported if known <= arch]:
            archs.add(arch if arch in supported else older[-1]._replace(variant="", ptx=True))
    return sorted(archs)
