"""Sorts a compiler's flags into those that have a key, those that go, and the rest."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from ..compilers import own_flags as spelling

Flag = tuple[str, ...]  # an option with its argument, if that is a word of its own

_POSITION_INDEPENDENT = re.compile(r"(?:(?:-Xcompiler|--compiler-options)=)?'?-fPIC'?")
_OPENMP = re.compile(r"(?:(?:-Xcompiler|--compiler-options)=)?-fopenmp")


@dataclass
class Sorted:
    include_dirs: list[str] = field(default_factory=list)
    library_dirs: list[str] = field(default_factory=list)
    libraries: list[str] = field(default_factory=list)
    architectures: list[str] = field(default_factory=list)
    openmp: bool = False
    rdc: bool = False
    others: list[Flag] = field(default_factory=list)


def _grouped(words: Iterable[str]) -> list[Flag]:
    flags: list[Flag] = []
    for word in words:
        last = flags[-1] if flags else ()
        takes_argument = len(last) == 1 and last[0].startswith("-") and "=" not in last[0]
        if takes_argument and (not word.startswith("-") or re.fullmatch(r"-X\w+", last[0])):
            flags[-1] = (*last, word)
        else:
            flags.append((word,))
    return flags


def sort_compile_flags(words: list[str], for_nvcc: bool) -> Sorted:
    result = Sorted()
    words = spelling.normalised(map(str.strip, words), for_nvcc)
    if for_nvcc:
        result.rdc, words = spelling.take_rdc(words)
        result.architectures = spelling.architecture_flags(words)
    for flag in _grouped(word for word in words if word not in result.architectures):
        option = flag[0]
        if option.startswith("-I"):
            result.include_dirs.append(option[2:])
        elif _OPENMP.fullmatch(option):
            result.openmp = True
        elif option != "-c" and not _POSITION_INDEPENDENT.fullmatch(option):
            result.others.append(flag)
    if not for_nvcc and [f for f in result.others if f[0].startswith("-O")] == [("-O3",)]:
        result.others.remove(("-O3",))
    return result


def sort_link_flags(words: list[str]) -> Sorted:
    """Libraries stay among the flags if any other flag could change how they are linked."""
    result = Sorted()
    in_order = any(re.search(r"as-needed|whole-archive|-B[sd]|-group", word) for word in words)
    for word in filter(None, map(str.strip, words)):
        if word == "-fopenmp":
            result.openmp = True
        elif word.startswith("-L") and word[2:]:
            result.library_dirs.append(word[2:])
        elif word.startswith("-l") and word[2:] and not in_order:
            result.libraries.append(word[2:])
        else:
            result.others.append((word,))
    return result


def architectures_in(flags: list[str]) -> list[str]:
    """Such as `["8.0", "9.0a"]`."""
    found = re.findall(r"(?:sm|compute)_(\d+)(\d[af]?)", " ".join(flags))
    return list(dict.fromkeys(f"{major}.{minor}" for major, minor in found))
