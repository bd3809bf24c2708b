"""Reads what the user's own flags already say, so that ours never fight them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

_STANDARD = re.compile(r"--?std=(c|gnu)\+\+(\w+)")
_STANDARD_NAMES = {"98": 3, "03": 3, "0x": 11, "1y": 14, "1z": 17, "2a": 20, "2b": 23, "2c": 26}
_ARCH_OPTIONS = (
    "-gencode --generate-code -arch --gpu-architecture -code --gpu-code "
    "--offload-arch --amdgpu-target -amdgpu-target"
).split()
_JOINED_OPTIONS = (
    *_ARCH_OPTIONS,
    *"-std --std -rdc --relocatable-device-code -ccbin --compiler-bindir -t --threads".split(),
)
_PASSED_ON = re.compile(r"-X\w+|--(?:compiler|linker|ptxas|nvlink)-options")
_TWO_IN_ONE = re.compile(
    r"(-gencode|-arch|-X\w+|-include|-isystem|--threads|--compiler-options) +(\S+)"
)
_THREADS = re.compile(r"(?:-t|--threads)=?\d+")
_RDC = ("-rdc=true", "--relocatable-device-code=true", "-dc", "--device-c")


def normalised(flags: Iterable[str], for_nvcc: bool) -> list[str]:
    """One word for each option: `-std=c++17`, `-DA`, and `-Xcompiler=x` so that x is not nvcc's."""
    words: list[str] = []
    for flag in filter(None, flags):
        pair = _TWO_IN_ONE.fullmatch(flag)
        words += pair.groups() if pair else [flag]
    result: list[str] = []
    for word in words:
        last = result[-1] if result else ""
        if for_nvcc and (last in _JOINED_OPTIONS or _PASSED_ON.fullmatch(last)):
            result[-1] += f"={word}"
        elif last in ("-D", "-U", "-I"):
            result[-1] += word
        else:
            result.append(word)
    # The build decides how many cores a compile gets.
    return [word for word in result if not (for_nvcc and _THREADS.fullmatch(word))]


def architecture_flags(flags: Sequence[str]) -> list[str]:
    return [flag for flag in flags if flag.partition("=")[0] in _ARCH_OPTIONS]


def names_host_compiler(flags: Sequence[str]) -> bool:
    return any(flag.startswith(("-ccbin", "--compiler-bindir")) for flag in flags)


def take_rdc(flags: Sequence[str]) -> tuple[bool, list[str]]:
    """Caches mistake `-dc` for a plain compile, so every spelling becomes `-rdc=true`."""
    return any(flag in _RDC for flag in flags), [flag for flag in flags if flag not in _RDC]


def macros_in(flags: Sequence[str]) -> set[str]:
    return {macro_name(flag[2:]) for flag in flags if flag.startswith(("-D", "-U"))}


def macro_name(define: str) -> str:
    return re.split(r"[=(]", define, maxsplit=1)[0]


def take_standard(flags: Sequence[str]) -> tuple[str, int | None, list[str]]:
    """The dialect and standard that the flags ask for last, and the flags without any."""
    asked = [found for flag in flags if (found := _STANDARD.fullmatch(flag))]
    if not asked:
        return "c", None, list(flags)
    dialect, name = asked[-1].groups()
    number = _STANDARD_NAMES.get(name) or (int(name) if name.isdigit() else None)
    if number is None:
        return "c", None, list(flags)
    return dialect, number, [flag for flag in flags if not _STANDARD.fullmatch(flag)]
