"""The commands of gcc and clang."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from ...system.libraries import find_library
from ..planning import CompileRequest, Host, LinkCommand, LinkRequest

AGAINST_DEBUGGING = re.compile(r"-O\w*|-g0|-s|-Wl,(?:-[sS]|--strip-(?:all|debug))")
OPENMP = "-fopenmp"
_NAMES_A_FILE = re.compile(r"\.[ao](?:,|$)")
_STARTS_A_GROUP = re.compile(r"--start-group|-\(")
# clang ignores most of gcc's own flags, but these are errors to it.
_NOT_FOR_CLANG = re.compile(
    r"-W(?:error.*|[al],.*)|-f(?:abi-version|concepts|ipa-|tree-|loop-|graphite|lto|fat-lto|"
    r"no-gnu-unique|no-canonical|no-var-tracking|vect-cost|random-seed).*|-mno-direct-extern.*"
)


def optimisation(debug: bool) -> list[str]:
    return ["-O0", "-g"] if debug else ["-O3"]


def without_optimisation(flags: Sequence[str]) -> list[str]:
    # After -Xlinker and its kind, a word is another program's.
    pairs = zip(["", *flags], flags, strict=False)
    return [
        flag for last, flag in pairs if last[:2] == "-X" or not AGAINST_DEBUGGING.fullmatch(flag)
    ]


def known_to_clang(flags: Sequence[str]) -> list[str]:
    kept = (flag for flag in flags if not _NOT_FOR_CLANG.fullmatch(flag))
    return [*kept, "-Wno-unknown-warning-option"]


def folders_in(flags: Sequence[str], root: Path) -> list[Path]:
    """Wherever a link with these flags may find a shared library."""
    parts = (word for flag in flags for word in (flag, *re.split("[,=]", flag)))
    words = [re.sub(r"^(?:-L|(?i:[-/]LIBPATH:))", "", word) for word in parts]
    paths = [Path(os.path.normpath(root / word)) for word in words if word and word[0] != "-"]
    found = (path if os.path.isdir(path) else path.parent for path in filter(os.path.exists, paths))
    return list(dict.fromkeys(found))


class Gnu(Host):
    family = "gnu"
    object_suffix, archive_suffix, library_suffix, abi3_suffix = ".o", ".a", ".so", ".abi3.so"

    def own_and_usual_flags(
        self, request: CompileRequest, own: list[str]
    ) -> tuple[list[str], list[str]]:
        flags = ["-fPIC", "-fwrapv", "-Wall", *optimisation(request.debug)]
        return [*flags, *[OPENMP] * request.openmp, *request.framework_host_flags], own

    def without_optimisation(self, flags: Sequence[str]) -> list[str]:
        return without_optimisation(flags)

    def for_clang(self, compiler: Sequence[str], flags: Sequence[str]) -> list[str]:
        return [compiler[0], *known_to_clang([*compiler[1:], *flags])]

    def trial_library(self, standard: int, source: str) -> list[str]:
        return [*self.cxx, self.standard("c", standard), "-fPIC", "-shared", source]

    def under_nvcc(self, request: CompileRequest) -> list[str]:
        arguments = without_optimisation(self.cxx[1:]) if request.debug else self.cxx[1:]
        return ["-fPIC", *arguments, *[OPENMP] * request.openmp, *request.framework_host_flags]

    def under_device_link(self, compile_flags: Sequence[str]) -> list[str]:
        return ["-fPIC"]

    def find_library(self, name: str, folders: Sequence[Path]) -> Path | None:
        return find_library(name, folders)

    def link(self, request: LinkRequest) -> LinkCommand:
        own = without_optimisation(request.own_flags) if request.debug else request.own_flags
        first = [*(f"-L{folder}" for folder in request.library_dirs), *request.framework_flags]
        libraries = [_library_flag(name, file) for name, file in request.libraries]
        others = []
        for path in request.run_paths:
            from_origin = "$ORIGIN" if path == "." else os.path.join("$ORIGIN", path)
            others += ["-Xlinker", f"-rpath={from_origin}"]
        if any(flag.endswith(OPENMP) for flag in request.compile_flags):
            others.append(OPENMP)
        linker = (*self.cxx, "-shared")
        if not any(map(_NAMES_A_FILE.search, own)):
            return LinkCommand(linker, (*first, *libraries, *others, *own))
        # The linker reads from left to right, so the user's files come before the libraries that
        # they need. In a group, an archive among those libraries may need theirs in turn.
        group = [*own, *request.framework_flags, *libraries]
        if not any(map(_STARTS_A_GROUP.search, own)):  # lld and gold refuse one inside another
            group = ["-Wl,--start-group", *group, "-Wl,--end-group"]
        return LinkCommand(linker, (*first, *others, *group))


def _library_flag(name: str, file: Path | None) -> str:
    return f"-l:{file.name}" if file and file.suffix not in (".so", ".a") else f"-l{name}"
