"""The command that compiles one source."""

from __future__ import annotations

import hashlib
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from ..compilers import variables
from ..compilers.nvcc.identity import allows_any_host
from ..compilers.planning import CompileRequest, Host, as_argument
from ..config import globs
from ..config.model import CompileKeys
from ..config.values import LANGUAGES
from ..facts import Facts
from ..frameworks import Additions
from ..messages import BuildError
from ..toolchains.host import split_variable
from .archs import archs_from_keys
from .drivers import driver_for, host_driver
from .mirror import Mirror
from .selection import Selected
from .steps import DEVICE_LANGUAGES, Compile

HEADER_SUFFIXES = (".h", ".hh", ".hpp", ".hxx", ".cuh", ".inl", ".inc", ".ipp", ".tpp", ".def")


def language_of(source: str, keys: CompileKeys) -> str:
    language = keys.language or LANGUAGES.get(os.path.splitext(source)[1])
    if not language:
        raise BuildError(
            f"{source} is not a C, C++, CUDA or HIP source ({', '.join(LANGUAGES)}). "
            "Narrow the glob in 'sources', add it to 'exclude', or set 'language' for it"
        )
    return language


def _object_name(source: str, command: list[str], host: Host) -> str:
    """Extensions that compile a source in the same way share its object."""
    stem = re.sub(r"[^A-Za-z0-9]", "_", os.path.basename(source))[: host.longest_name]
    digest = hashlib.sha256(os.fsencode("\0".join(command))).hexdigest()[:12]
    return f"{stem}-{digest}{host.object_suffix}"


@dataclass(frozen=True)
class Target:
    """An extension with all that is the same for each of its sources."""

    selected: Selected
    on_gpu: bool
    python_abi: str
    framework: Additions
    mirror: Mirror | None  # where it is translated for ROCm


def request_for(source: str, keys: CompileKeys, facts: Facts) -> CompileRequest:
    """All that the keys and the settings say of a compile, apart from folders and macros."""
    language = written_in = language_of(source, keys)
    is_device_code = language in DEVICE_LANGUAGES
    if is_device_code:
        language = "hip" if facts.gpu == "rocm" else "cuda"
    own = _own_flags(language, keys, facts)
    if language == "cuda" and not any(map(allows_any_host, own)):
        _require_accepted_host(facts, own)
    return CompileRequest(
        language,
        LANGUAGES.get(os.path.splitext(source)[1], ""),
        own_flags=own,
        lowest_standard=max(facts.framework.cxx_standard, keys.cxx_standard or 0),
        archs=(is_device_code and archs_from_keys(keys, facts, source)) or (),
        default_archs=lambda: facts.archs,
        toolkit_version=facts.toolkit.version if is_device_code else (),
        is_written_for_cuda=written_in == "cuda" and not source.endswith(".hip"),
        debug=facts.config.debug,
        openmp=bool(keys.openmp),
        rdc=bool(keys.rdc),
    )


def _own_flags(language: str, keys: CompileKeys, facts: Facts) -> list[str]:
    if language == "hip":
        return list(keys.hipcc_flags)
    if language == "cuda":
        before, after = (split_variable(name, facts.environment) for name in variables.NVCC_FLAGS)
        return [*before, *keys.nvcc_flags, *after]
    names = variables.FLAGS[language]
    flags = [flag for name in names for flag in split_variable(name, facts.environment)]
    return [*flags, *(keys.c_flags if language == "c" else keys.cxx_flags)]


def _require_accepted_host(facts: Facts, own_flags: list[str]) -> None:
    host, toolkit = facts.nvcc_host(own_flags), facts.toolkit
    newest = toolkit.newest_host_compiler(host.family)
    if newest is not None and host.release > newest:
        raise BuildError(
            f"{host} is too new for {toolkit}, which accepts {host.family} up to {newest}. "
            "Install an older one and name it in CXX (or for nvcc alone, in NVCC_CCBIN), use a "
            "newer toolkit, or at your own risk set NVCC_APPEND_FLAGS=-allow-unsupported-compiler"
        )


class Compiler:
    def __init__(self, facts: Facts, notes: list[str]) -> None:
        self._facts = facts
        self._notes = notes

    def step(self, source: str, target: Target, keys: CompileKeys) -> Compile:
        facts, framework, mirror = self._facts, target.framework, target.mirror
        request = request_for(source, keys, facts)
        language = request.language
        mirrored = mirror.include_dirs(source, keys) if mirror else ()
        device_flags = framework.device_flags if language in DEVICE_LANGUAGES else ()
        request = replace(
            request,
            include_dirs=[*map(str, mirrored), *self._includes(target, keys)],
            default_defines=self._defines(language, target, keys),
            defines=[*self._found_defines(target), *keys.defines],
            framework_flags=(*device_flags, *framework.flags),
            framework_host_flags=framework.host_flags,
        )
        driver = driver_for(language, facts, request.own_flags)
        compiler, flags, raised = driver.compile(request)
        if raised:
            needed = request.lowest_standard
            is_frameworks = needed == facts.framework.cxx_standard
            who = f"{facts.framework.name} {facts.framework.version}"
            who = who if is_frameworks else "cxx-standard"
            self._notes.append(f"raised {raised} to C++{needed}, which {who} needs")
        translated, source = mirror.source(source) if mirror else "", as_argument(source)
        # The standard library alone is too small for trimming to pay.
        has_framework = bool(framework.include_dirs)
        is_worth_trimming = language == "cuda" or (language == "c++" and has_framework)
        trim = facts.config.trim_headers and is_worth_trimming
        name = _object_name(source, [*compiler, *flags, translated or source], host_driver(facts))
        output = facts.build_dir / "objects" / name
        return Compile(language, source, output, compiler, flags, trim, translated, driver.family)

    def _defines(self, language: str, target: Target, keys: CompileKeys) -> list[str]:
        defines = list(target.framework.defines)
        if target.python_abi not in ("", "none"):
            defines.append(f"Py_LIMITED_API=0x03{int(target.python_abi[2:]):02X}0000")
        defines += self._facts.python.defines if target.python_abi != "none" else ()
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
        return [folder for folder in spelt if folder not in facts.host.system_include_dirs]
