"""The command that compiles one source."""

from __future__ import annotations

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from ..config import globs
from ..config.model import CompileKeys
from ..config.values import LANGUAGES
from ..facts import Facts
from ..frameworks import Additions
from ..messages import BuildError
from ..toolchains.host import split_variable
from . import flags as user
from .devices import device_for
from .mirror import Mirror
from .selection import Selected
from .steps import DEVICE_LANGUAGES, Compile

HEADER_SUFFIXES = (".h", ".hh", ".hpp", ".hxx", ".cuh", ".inl", ".inc", ".ipp", ".tpp", ".def")
_DEFAULT_STANDARD = 17
_FLAG_VARIABLES = {
    "c": ("CPPFLAGS", "CFLAGS"),
    "c++": ("CPPFLAGS", "CXXFLAGS"),
}


def language_of(source: str, keys: CompileKeys) -> str:
    language = keys.language or LANGUAGES.get(os.path.splitext(source)[1])
    if not language:
        raise BuildError(
            f"{source} is not a C, C++, CUDA or HIP source ({', '.join(LANGUAGES)}). "
            "Narrow the glob in 'sources', add it to 'exclude', or set 'language' for it"
        )
    return language


def _object_name(source: str, command: list[str]) -> str:
    """Extensions that compile a source in the same way share its object."""
    stem = re.sub(r"[^A-Za-z0-9]", "_", os.path.basename(source))[:80]
    digest = hashlib.sha256(os.fsencode("\0".join(command))).hexdigest()[:12]
    return f"{stem}-{digest}.o"


@dataclass(frozen=True)
class Target:
    """An extension with all that is the same for each of its sources."""

    selected: Selected
    on_gpu: bool
    python_abi: str
    framework: Additions
    mirror: Mirror | None  # where it is translated for ROCm


class Compiler:
    def __init__(self, facts: Facts, notes: list[str]) -> None:
        self._facts = facts
        self._notes = notes

    def step(self, source: str, target: Target, keys: CompileKeys) -> Compile:
        facts = self._facts
        language = language_of(source, keys)
        device = device_for(facts) if language in DEVICE_LANGUAGES else None
        language = device.language if device else language
        own = device.users_flags(keys) if device else self._users_flags(language, keys)
        defines = [f"-D{define}" for define in (*self._found_defines(target), *keys.defines)]
        overridden = user.macros_in(own + defines)
        ours = [
            f"-D{define}"
            for define in self._defines(language, target, keys)
            if user.macro_name(define) not in overridden
        ]
        mirror = target.mirror
        translated = mirror.source(source) if mirror else ""
        flags = [f"-I{folder}" for folder in (mirror.include_dirs(source, keys) if mirror else ())]
        flags += [*self._includes(target, keys), *ours, *defines]
        if device:
            compiler: tuple[str, ...] = (facts.toolkit.compiler,)
            added, own = device.flags(source, keys, own)
            flags += [*added, *target.framework.device_flags]
        else:
            host = facts.host
            compiler = host.c_compiler if language == "c" else (host.path, *host.arguments)
            flags += ["-fPIC", "-fwrapv", "-Wall"]
            flags += ["-O0", "-g"] if facts.config.debug else ["-O3"]
            flags += ["-fopenmp"] if keys.openmp else []
        flags += target.framework.flags
        gnu_allowed = not device or device.allows_gnu_dialect
        flags += own if language == "c" else self._with_standard(own, keys, gnu_allowed)
        if language != LANGUAGES.get(os.path.splitext(source)[1]):
            flags += ["-x", device.x_name if device else language]
        if source.startswith(("-", "@")):
            source = f"./{source}"
        # The standard library alone is too small for trimming to pay.
        has_framework = bool(target.framework.include_dirs)
        is_worth_trimming = language == "cuda" or (language == "c++" and has_framework)
        trim = facts.config.trim_headers and is_worth_trimming
        name = _object_name(source, [*compiler, *flags, translated or source])
        output = facts.build_dir / "objects" / name
        return Compile(language, source, output, compiler, tuple(flags), trim, translated)

    def _users_flags(self, language: str, keys: CompileKeys) -> list[str]:
        environment = self._facts.environment
        flags = [
            flag for name in _FLAG_VARIABLES[language] for flag in split_variable(name, environment)
        ]
        flags += keys.c_flags if language == "c" else keys.cxx_flags
        return user.normalised(flags, for_nvcc=False)

    def _defines(self, language: str, target: Target, keys: CompileKeys) -> list[str]:
        defines = list(target.framework.defines)
        if target.python_abi not in ("", "none"):
            defines.append(f"Py_LIMITED_API=0x03{int(target.python_abi[2:]):02X}0000")
        if language in DEVICE_LANGUAGES:
            defines += target.framework.device_defines
            # As under torch's own builder, asserts stay live in device sources.
            return defines if keys.half_operators else [*defines, *target.framework.no_half_defines]
        return defines if self._facts.config.debug else [*defines, "NDEBUG"]

    def _found_defines(self, target: Target) -> list[str]:
        facts = self._facts
        used = target.selected.dependencies
        found = [name for name in used if facts.config.dependencies[name].header]
        return [define for name in found for define in facts.location(name).defines]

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

    def _with_standard(self, flags: list[str], keys: CompileKeys, gnu_allowed: bool) -> list[str]:
        framework = self._facts.framework
        dialect, asked, others = user.take_standard(flags)
        needed = max(framework.cxx_standard, keys.cxx_standard or 0)
        if asked and asked < needed:
            is_frameworks = needed == framework.cxx_standard
            who = f"{framework.name} {framework.version}" if is_frameworks else "cxx-standard"
            self._notes.append(
                f"raised -std={dialect}++{asked:02} to C++{needed}, which {who} needs"
            )
        standard = max(asked or _DEFAULT_STANDARD, needed)
        return [f"-std={dialect if gnu_allowed else 'c'}++{standard:02}", *others]
