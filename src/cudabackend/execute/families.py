"""Lets architectures of one family share a run of nvcc's device front end."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..trim.heads import PARENS
from .preprocessing import Pass

# Where the front end gives the same PTX for the same text that passes the guard below.
FAMILIES = (("80", "86", "87", "88", "89"),)

_MACHINE_CODE = re.compile(r"-gencode=arch=compute_(\d+),code=sm_\1")
# Separate compilation and debug information record the architecture that the front end was given.
_RULES_OUT = ("-rdc=true", "-dlto", "-G", "--device-debug")
# The front end trades registers for recomputation by how many blocks fit on a chip. Below 128
# threads that number differs within a family, so such launch bounds make the shared run fail early.
_GUARD = """\
constexpr long cudabackend_threads(long threads, long = 0, long = 0) { return threads; }
template <long threads> struct cudabackend_bounds {
  static_assert(threads >= 128, "the architectures need a front-end run each");
  static constexpr bool never = false;
};
"""
_BOUNDS = re.compile(rf"(__attribute__\(\(launch_bounds)({PARENS})")


def _guarded(one: Pass) -> Pass:
    def guard(found: re.Match[str]) -> str:
        # The added copy must take no lines.
        arguments = " ".join(line for line in found[2].split("\n") if not line.startswith("#"))
        check = f"::cudabackend_bounds<::cudabackend_threads{arguments}>::never"
        return f"{found[1]}({check} ? 0 : {found[2][1:]}"

    return one._replace(text=_GUARD + _BOUNDS.sub(guard, one.text))


def share_front_ends(
    flags: Sequence[str], passes: Sequence[Pass], essences: Sequence[str]
) -> tuple[list[str], list[Pass]]:
    """Merges architectures whose passes have the same essence: the file cannot tell them apart.

    If the result does not compile, the architectures must be compiled apart after all.
    """
    has_fixed_blocks = any("__attribute__((block_size" in one.text for one in passes)
    if has_fixed_blocks or any(flag in _RULES_OUT for flag in flags):
        return list(flags), list(passes)
    plain = {
        one.arch_macros["__CUDA_ARCH__"][:-1]: n
        for n, one in enumerate(passes)
        if len(one.arch_macros) == 1
    }
    built = sorted(found[1] for flag in flags if (found := _MACHINE_CODE.fullmatch(flag)))
    replaced, dropped, leaders = {}, set(), set()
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
                leaders.add(plain[leader])
    return [replaced.get(flag, flag) for flag in flags], [
        _guarded(one) if n in leaders else one for n, one in enumerate(passes) if n not in dropped
    ]
