"""The commands of cl.exe and link.exe."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from .. import own_flags
from ..planning import CompileRequest, Host, LinkCommand, LinkRequest

_STANDARD = re.compile(r"[-/]std:c\+\+(\d\d|latest)(?:preview)?")
_LATEST = 23  # and later: they have no name of their own in every toolset
_RUNTIME = re.compile(r"(?:^|[=, ])[-/](M[DT]d?)(?=[, ]|$)")
_CHARSET = re.compile(r"[-/](?:source|execution)-charset")
_AGAINST_DEBUGGING = re.compile(
    r"[-/](?:O[12dgistx]+\w*|O[by][-\d]?|GL|(?i:LTCG.*|OPT:.*|RELEASE))"
)
_IN_THE_C_RUNTIME = ("c", "m", "dl", "rt", "pthread", "stdc++")  # other systems link these by name


def _runtime(flags: Sequence[str]) -> str:
    """The C runtime that the flags choose last, if any."""
    return ["", *(f"/{name}" for flag in flags for name in _RUNTIME.findall(flag))][-1]


class Msvc(Host):
    family = "msvc"
    object_suffix, archive_suffix, library_suffix, abi3_suffix = ".obj", ".lib", ".dll", ".pyd"
    longest_name = 24  # most tools stop at paths of 260 characters
    has_run_paths = False
    nvcc_family = "nvcc-msvc"
    nvcc_flags = ("--use-local-env",)  # or it would run vcvarsall.bat again, for another toolset
    cmake_settings = (
        ("CMAKE_MSVC_RUNTIME_LIBRARY", "MultiThreadedDLL"),  # Python's, also in a debug build
        ("CMAKE_WINDOWS_EXPORT_ALL_SYMBOLS", "ON"),  # as on Linux; or there may be no .lib to link
    )

    def normalised(self, flags: Sequence[str]) -> list[str]:
        """cl takes a dash as well as a slash, and with dashes all compilers spell these alike."""
        dashed = [re.sub(r"^/(?=[DUI])", "-", flag) for flag in flags]
        return own_flags.normalised(dashed, for_nvcc=False)

    def take_standard(self, flags: Sequence[str]) -> tuple[str, int | None, list[str]]:
        def as_gcc(found: re.Match[str]) -> str:
            return f"-std=c++{found[1].replace('latest', str(_LATEST))}"

        return own_flags.take_standard([_STANDARD.sub(as_gcc, flag) for flag in flags])

    def standard(self, dialect: str, number: int) -> str:
        return f"/std:c++{'latest' if number >= _LATEST else max(number, 14)}"

    def language_flags(self, request: CompileRequest) -> list[str]:
        return ["/TC" if request.language == "c" else "/TP"]

    def _usual(self, request: CompileRequest) -> list[str]:
        """Those that are the same with nvcc. cl refuses or warns of a choice that is made twice."""
        own, framework = request.own_flags, list(request.framework_host_flags)
        runtime = [] if _runtime(own) else [_runtime(framework) or "/MD"]
        flags = [*runtime, "/bigobj", *["/utf-8"] * (not any(map(_CHARSET.search, own)))]
        flags += [] if request.language == "c" else ["/EHsc", "/Zc:__cplusplus"]
        flags += ["/openmp"] if request.openmp and not any("openmp" in f for f in own) else []
        return [*flags, *(flag for flag in framework if not _RUNTIME.match(flag))]

    def own_and_usual_flags(
        self, request: CompileRequest, own: list[str]
    ) -> tuple[list[str], list[str]]:
        # /Z7 keeps debug information in the object, where the cache can hold it.
        flags = ["/nologo", *(["/Od", "/Z7"] if request.debug else ["/O2"]), *self._usual(request)]
        if not any(re.fullmatch(r"[-/](?:w|W\d|Wall)", flag) for flag in (*flags, *own)):
            flags.append("/W3")
        if request.language == "c" and not any(flag[1:].startswith("std:") for flag in own):
            flags.append("/std:c17")
        return flags, own

    def without_optimisation(self, flags: Sequence[str]) -> list[str]:
        return [f for f in flags if not _AGAINST_DEBUGGING.fullmatch(f) and f != "-O3"]

    def for_clang(self, compiler: Sequence[str], flags: Sequence[str]) -> list[str]:
        return [*compiler, *flags]  # it knows cl's flags, and cl by its name

    def trial_library(self, standard: int, source: str) -> list[str]:
        return [*self.cxx, "/nologo", self.standard("c", standard), "/EHsc", "/MD", "/LD", source]

    def under_nvcc(self, request: CompileRequest) -> list[str]:
        # From CUDA 13.2 on, its C++ libraries refuse cl's traditional preprocessor.
        is_wanted = request.toolkit_version >= (13, 2)
        is_chosen = any("Zc:preprocessor" in flag for flag in request.own_flags)
        return [*self._usual(request), *["/Zc:preprocessor"] * (is_wanted and not is_chosen)]

    def under_device_link(self, compile_flags: Sequence[str]) -> list[str]:
        return [_runtime(compile_flags) or "/MD"]

    def find_library(self, name: str, folders: Sequence[Path]) -> Path | None:
        stem = name.removesuffix(".lib")
        paths = (folder / f"{start}{stem}.lib" for folder in folders for start in ("", "lib"))
        return next(filter(Path.is_file, paths), None)

    def link(self, request: LinkRequest) -> LinkCommand:
        # With /Brepro, the same objects give the same bytes.
        flags = ["/nologo", "/DLL", "/INCREMENTAL:NO", "/MANIFEST:NO", "/Brepro"]
        flags += ["/DEBUG"] if request.debug else []
        flags += [f"/LIBPATH:{folder}" for folder in request.library_dirs]
        if _runtime(request.compile_flags) == "/MD" and any(
            name.startswith("cuda") for name, _ in request.libraries
        ):
            flags.append("/NODEFAULTLIB:LIBCMT")  # CUDA's archives ask for it, but work with either
        flags += request.framework_flags
        flags += [
            file.name if file else f"{name.removesuffix('.lib')}.lib"
            for name, file in request.libraries
            if file or name not in _IN_THE_C_RUNTIME
        ]
        own = self.without_optimisation(request.own_flags) if request.debug else request.own_flags
        # Not the one on PATH: Git for Windows brings a link.exe that makes hard links.
        linker = os.path.join(os.path.dirname(self.cxx[0]), "link.exe")
        return LinkCommand((linker,), (*flags, *own))

    def suffix_for(self, asked: str, is_module: bool) -> str:
        if not asked.endswith(".so"):
            return asked
        return asked.removesuffix(".so").removesuffix(".abi3") + (".pyd" if is_module else ".dll")
