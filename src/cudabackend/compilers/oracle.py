"""What comparing two compiles needs to know of the compilers."""

from __future__ import annotations

import re

# Each function and variable stands alone, as machine code.
_SEPARATE = ("-g0", "-fno-lto", "-ffunction-sections", "-fdata-sections", "-fmerge-constants")
# The second stops gcc from dropping clean-up code by the order of instantiation.
_UNOPTIMISED = ("-O0", "-fnon-call-exceptions")
_WARNING = re.compile(r"(?m)^(\S.*?)[:(](\d+)(?::\d+|\))?: warning(?: (#\d+)|.*(\[-W[^\]]+\])$)")


def flags_for_comparing(language: str, optimised: bool) -> list[str]:
    flags = _SEPARATE if optimised else _UNOPTIMISED
    if language != "cuda":
        return [*flags]
    return [f"-Xcompiler={flag}" for flag in flags]


def warnings_in(messages: str) -> set[str]:
    """By kind alone: in preprocessed text, one from a macro is placed where the macro is used."""
    return {f"warning {number or option}" for _, _, number, option in _WARNING.findall(messages)}
