"""Lets architectures of one family share a run of nvcc's device front end."""

from __future__ import annotations

import re
from collections.abc import Sequence

from .preprocessing import Pass

# Where the front end is known to give the same PTX for the same text, but for its `.target` line.
FAMILIES = (("80", "86", "87", "88", "89"),)

_MACHINE_CODE = re.compile(r"-gencode=arch=compute_(\d+),code=sm_\1")
# Separate compilation and debug information record the architecture that the front end was given.
_RULES_OUT = ("-rdc=true", "-dlto", "-G", "--device-debug")


def share_front_ends(
    flags: Sequence[str], passes: Sequence[Pass], essences: Sequence[str]
) -> tuple[list[str], list[Pass]]:
    """Merges architectures whose passes have the same essence: the file cannot tell them apart."""
    if any(flag in _RULES_OUT for flag in flags):
        return list(flags), list(passes)
    plain = {
        one.arch_macros["__CUDA_ARCH__"][:-1]: n
        for n, one in enumerate(passes)
        if len(one.arch_macros) == 1
    }
    built = sorted(found[1] for flag in flags if (found := _MACHINE_CODE.fullmatch(flag)))
    replaced, dropped = {}, set()
    for family in FAMILIES:
        first: dict[str, str] = {}
        for arch in (arch for arch in built if arch in family and arch in plain):
            leader = first.setdefault(essences[plain[arch]], arch)
            wanted_otherwise = sum(f"compute_{arch}" in flag for flag in flags) > 1
            if leader != arch and not wanted_otherwise:
                replaced[f"-gencode=arch=compute_{arch},code=sm_{arch}"] = (
                    f"-gencode=arch=compute_{leader},code=sm_{arch}"
                )
                dropped.add(plain[arch])
    return [replaced.get(flag, flag) for flag in flags], [
        one for n, one in enumerate(passes) if n not in dropped
    ]
