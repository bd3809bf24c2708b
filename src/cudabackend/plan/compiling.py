"""The command that compiles one source."""

from __future__ import annotations

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from ..config import globs
from ..config.model import CompileKeys
from ..facts import Facts
from ..frameworks import Additions
from ..messages import BuildError
from ..toolchains import archs
from ..toolchains.host import split_variable
from . import flags as user
from .selection import Selected
from .steps import Compile

_LANGUAGES = {".c": "c", ".cu": "cuda"} | dict.fromkeys(
    (".cc", ".cpp", ".cxx", ".c++", ".C"), "c++"
)
_DEFAULT_STANDARD = 17
_FLAG_VARIABLES = {
    "c": ("CPPFLAGS", "CFLAGS"),
    "c++": ("CPPFLAGS", "CXXFLAGS"),
    "cuda": ("NVCC_PREPEND_FLAGS",),
}


def language_of(source: str, keys: CompileKeys) -> str:
    language = keys.language or _LANGUAGES.get(os.path.splitext(source)[1])
    if not language:
        raise BuildError(
            f"{source} is not a C, C++ or CUDA source ({', '.join(_LANGUAGES)}). "
            "Narrow the glob in 'sources', add it to 'exclude', or set 'language' for it"
        )
    return language


@dataclass(frozen=True)
class Target:
    """An extension with all that is the same for each of its sources."""

    selected: Selected
    on_gpu: bool
    python_abi: str
    framework: Additions


class Compiler:
    def __init__(self, facts: Facts, notes: list[str]) -> None:
        self._facts = facts
        self._notes = notes

    def step(self, source: str, target: Target, keys: CompileKeys) -> Compile:
        facts = self._facts
        language = language_of(source, keys)
        own = self._users_flags(language, keys)
        defines = [f"-D{define}" for define in (*self._found_defines(target), *keys.defines)]
        overridden = user.macros_in(own + defines)
        ours = [
            f"-D{define}"
            for define in self._defines(language, target, keys)
            if user.macro_name(define) not in overridden
        ]
        flags = [*self._includes(target, keys), *ours, *defines]
        if language == "cuda":
            compiler: tuple[str, ...] = (facts.toolkit.nvcc,)
            flags += self._nvcc_flags(source, target, keys, own)
        else:
            host = facts.host
            compiler = host.c_compiler if language == "c" else (host.path, *host.arguments)
            flags += [
                "-fPIC",
                "-fwrapv",
                "-Wall",
                *(("-O0", "-g") if facts.config.debug else ("-O3",)),
            ]
            flags += ["-fopenmp"] if keys.openmp else []
            flags += own if language == "c" else self._with_standard(own, keys)
        if language != _LANGUAGES.get(os.path.splitext(source)[1]):
            flags += ["-x", "cu" if language == "cuda" else language]
        if source.startswith(("-", "@")):
            source = f"./{source}"
        digest = hashlib.sha256(os.fsencode("\0".join((*compiler, *flags, source)))).hexdigest()[
            :12
        ]
        stem = "".join(c if c.isascii() and c.isalnum() else "_" for c in os.path.basename(source))[
            :80
        ]
        # The standard library alone is too small for trimming to pay.
        worth_trimming = language == "cuda" or (
            language == "c++" and bool(target.framework.include_dirs)
        )
        output = facts.build_dir / "objects" / f"{stem}-{digest}.o"
        return Compile(
            language,
            source,
            output,
            compiler,
            tuple(flags),
            facts.config.trim_headers and worth_trimming,
        )

    def _users_flags(self, language: str, keys: CompileKeys) -> list[str]:
        environment = self._facts.environment
        flags = [
            flag for name in _FLAG_VARIABLES[language] for flag in split_variable(name, environment)
        ]
        flags += {"c": keys.c_flags, "c++": keys.cxx_flags, "cuda": keys.nvcc_flags}[language]
        if language == "cuda":
            flags += split_variable("NVCC_APPEND_FLAGS", environment)
        return user.normalised(flags, for_nvcc=language == "cuda")

    def _defines(self, language: str, target: Target, keys: CompileKeys) -> list[str]:
        defines = list(target.framework.defines)
        if target.python_abi not in ("", "none"):
            defines.append(f"Py_LIMITED_API=0x03{int(target.python_abi[2:]):02X}0000")
        if language == "cuda":
            # As under torch's own builder, asserts stay live in CUDA sources.
            return defines if keys.half_operators else [*defines, *target.framework.no_half_defines]
        return defines if self._facts.config.debug else [*defines, "NDEBUG"]

    def _found_defines(self, target: Target) -> list[str]:
        found = [
            name
            for name in target.selected.dependencies
            if self._facts.config.dependencies[name].header
        ]
        return [define for name in found for define in self._facts.location(name).defines]

    def _includes(self, target: Target, keys: CompileKeys) -> list[str]:
        facts = self._facts
        folders: list[Path | str] = [*keys.include_dirs]
        for folder in keys.include_dirs:
            if not (facts.root / folder).is_dir():
                self._notes.append(f"warning: the folder '{folder}' in include-dirs does not exist")
        for name in reversed(target.selected.dependencies):
            dependency = facts.config.dependencies[name]
            if dependency.header or dependency.cmake:
                folders += facts.location(name).include_dirs
        # torch's wheels hold a copy of the runtime's headers; nvcc's own must come first.
        folders += facts.toolkit.include_dirs if target.on_gpu else ()
        folders += target.framework.include_dirs
        if target.python_abi != "none":
            if not (facts.python.include_dirs[0] / "Python.h").exists():
                raise BuildError(
                    f"{facts.python.include_dirs[0]} has no Python.h; "
                    "install Python's headers (python3-dev or python3-devel)"
                )
            folders += facts.python.include_dirs
        # Naming a system folder would move it ahead of the standard library's own headers.
        spelt = dict.fromkeys(globs.from_root(facts.root, folder) for folder in folders)
        return [f"-I{folder}" for folder in spelt if folder not in facts.host.system_include_dirs]

    def _with_standard(
        self, flags: list[str], keys: CompileKeys, gnu_allowed: bool = True
    ) -> list[str]:
        framework = self._facts.framework
        dialect, asked, others = user.take_standard(flags)
        needed = max(framework.cxx_standard, keys.cxx_standard or 0)
        if asked and asked < needed:
            who = (
                f"{framework.name} {framework.version}"
                if needed == framework.cxx_standard
                else "cxx-standard"
            )
            self._notes.append(
                f"raised -std={dialect}++{asked:02} to C++{needed}, which {who} needs"
            )
        standard = max(asked or _DEFAULT_STANDARD, needed)
        return [f"-std={dialect if gnu_allowed else 'c'}++{standard:02}", *others]

    def _nvcc_flags(
        self, source: str, target: Target, keys: CompileKeys, own: list[str]
    ) -> list[str]:
        facts = self._facts
        raw_rdc, own = user.take_rdc(own)
        flags = self._nvcc_host_flags(own) + list(target.framework.nvcc_flags)
        if keys.archs:
            own = [flag for flag in own if flag not in user.architecture_flags(own)]
            flags += archs.gencode_flags(facts.parse_archs(keys.archs, f"archs for {source}"))
        elif not user.architecture_flags(own):
            flags += archs.gencode_flags(facts.archs)
        flags += ["-rdc=true"] if raw_rdc or keys.rdc else []
        flags += ["-Xcompiler=-fopenmp"] if keys.openmp else []
        flags += ["-g", "-G"] if facts.config.debug else []
        return flags + self._with_standard(own, keys, gnu_allowed=False)

    def _nvcc_host_flags(self, own: list[str]) -> list[str]:
        host = self._facts.host
        compiler = [] if user.names_host_compiler(own) else ["-ccbin", host.path]
        return [*compiler, *(f"-Xcompiler={flag}" for flag in ("-fPIC", *host.arguments))]
