"""Which architectures a source is compiled for."""

from __future__ import annotations

from collections.abc import Sequence

from ..compilers.nvcc import archs
from ..compilers.nvcc.archs import Arch
from ..config.model import CompileKeys
from ..facts import Facts


def archs_from_keys(keys: CompileKeys, facts: Facts, what: str) -> list[str] | None:
    """None if the keys leave the choice to the build settings. Empty if they allow none."""
    if keys.archs:
        return facts.parse_archs(keys.archs, f"archs for {what}")
    if not keys.only_archs:
        return None
    if facts.gpu == "rocm":
        allowed = set(keys.only_archs)
        return [arch for arch in facts.archs if allowed & {arch, arch.partition(":")[0]}]
    left = narrowed(facts.archs, keys.only_archs)
    return left and facts.parse_archs(tuple(left), f"only-archs for {what}")


def why_none_is_left(keys: CompileKeys, facts: Facts) -> str:
    requested, origin = facts.archs_and_origin
    return (
        f"only-archs ({' '.join(keys.only_archs)}) has none of the requested architectures "
        f"({' '.join(requested)}, from {origin})"
    )


def narrowed(requested: Sequence[str], allowed: Sequence[str]) -> list[str]:
    """The allowed CUDA architectures that were requested, as PTX too where either says so."""
    choices = archs.read(allowed)
    left: set[Arch] = set()
    for asked in archs.read(requested):
        same = [one for one in choices if one[:2] == asked[:2]]
        # A family's code also runs on the later chips of that family.
        families = [
            one
            for one in choices
            if one.variant == "f" and one.major == asked.major and one.minor < asked.minor
        ]
        for one in same or families:
            chosen = one._replace(variant=one.variant or asked.variant)
            left.add(chosen._replace(ptx=one.ptx or asked.ptx))
    return archs.spelt(sorted(left))
