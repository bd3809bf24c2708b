"""Finds MSVC, and sets up its environment unless a developer prompt has done so."""

from __future__ import annotations

import glob
import os
import re
import subprocess
import sys
from functools import cache
from pathlib import Path

from .. import files
from ..compilers.msvc.identity import folders_in, programs_of, version_and_target
from ..compilers.nvcc.identity import newest_host_compiler
from ..messages import BuildError
from ..system import find_program
from ..system.programs import Environment, ask
from .host import HostCompiler

_INSTALL = (
    'install Visual Studio or its Build Tools with the workload "Desktop development with C++" '
    "(winget install Microsoft.VisualStudio.2022.BuildTools)"
)
_PROMPT = "VSCMD_ARG_TGT_ARCH"  # set in a developer prompt
_CL = "bin/Hostx64/x64/cl.exe"
_NEEDED = ("PATH", "INCLUDE", "LIB", "LIBPATH")
ORIGIN = "Visual Studio"


def find_msvc(environment: Environment, newest: int | None = None) -> HostCompiler:
    """`newest` is the last `_MSC_VER` that nvcc accepts. A toolset up to it is preferred."""
    return _find(tuple(environment.items()), newest)


@cache  # vcvarsall.bat takes a second or two
def _find(items: tuple[tuple[str, str], ...], newest: int | None) -> HostCompiler:
    environment = dict(items)
    chosen = environment.get("CXX", "").strip().strip('"')
    # conda and others set CXX=cl.exe, which names no particular one.
    if chosen and chosen.lower() not in ("cl", "cl.exe"):
        return named_msvc(chosen, "CXX", environment)
    if _PROMPT in environment and (cl := find_program("cl", environment)):
        return _describe(cl, "the developer prompt", {}, environment)
    toolsets = _toolsets(environment)
    if not toolsets and (cl := find_program("cl", environment)):
        return _describe(cl, "PATH, as Visual Studio was not found", {}, environment)
    if not toolsets:
        raise BuildError(f"Microsoft's C++ compiler was not found; {_INSTALL}")
    accepted = [one for one in toolsets if newest is None or _msc_ver(one) <= newest]
    return _set_up((accepted or toolsets)[0], ORIGIN, environment)


def with_msvc(environment: Environment, cl: str = "", cuda_home: str = "") -> dict[str, str]:
    """The environment for commands that torch has written. Only on Windows is anything added."""
    if sys.platform != "win32":
        return dict(environment)
    if cl:
        return {**environment, **named_msvc(cl, "setuptools", environment).variables}
    limits = files.read_text(f"{cuda_home}/include/crt/host_config.h") if cuda_home else ""
    return {**environment, **find_msvc(environment, newest_host_compiler(limits, "msvc")).variables}


def named_msvc(name: str, origin: str, environment: Environment) -> HostCompiler:
    """cl.exe by its path or its folder."""
    cl = find_program(os.path.join(name, "cl") if os.path.isdir(name) else name, environment)
    if not cl or Path(cl).stem.lower() != "cl":
        raise BuildError(
            f"{origin} names '{name}', but on Windows only cl.exe can build; name one, or none"
        )
    toolset = Path(cl, "../../../..").resolve()
    if not _is_active(cl, environment) and _script_of(toolset).is_file():
        return _set_up(toolset, origin, environment)
    return _describe(cl, origin, {}, environment)


def _is_active(cl: str, environment: Environment) -> bool:
    on_path = find_program("cl", environment)
    return bool(on_path and environment.get("INCLUDE") and os.path.samefile(cl, on_path))


def _toolsets(environment: Environment) -> list[Path]:
    """Newest first."""
    parents = filter(None, map(environment.get, ("PROGRAMFILES", "PROGRAMFILES(X86)")))
    homes: list[str] = []
    for parent in (os.path.join(one, "Microsoft Visual Studio") for one in parents):
        homes += glob.glob(os.path.join(glob.escape(parent), "*", "*"))
        # The installer also knows of those that were put elsewhere.
        question = "-products * -prerelease -utf8 -property installationPath".split()
        worked, listed = ask([f"{parent}/Installer/vswhere.exe", *question], environment)
        homes += listed.splitlines() if worked else ()
    found = {one for home in homes for one in Path(home).glob("VC/Tools/MSVC/14.*")}
    usable = (one for one in found if (one / _CL).is_file() and _script_of(one).is_file())
    return sorted(usable, key=lambda one: ([*map(int, re.findall(r"\d+", one.name))], one))[::-1]


def _msc_ver(toolset: Path) -> int:
    """1944 for the folder 14.44.35207."""
    return 1900 + int(re.findall(r"\d+", f"{toolset.name}.0")[1])


def _script_of(toolset: Path) -> Path:
    return Path(os.path.normpath(toolset / "../../../Auxiliary/Build/vcvarsall.bat"))


def _set_up(toolset: Path, origin: str, environment: Environment) -> HostCompiler:
    script = _script_of(toolset)
    # cmd has its own rules for quotes, so it gets one text. /u makes `set` write UTF-16.
    shell = environment.get("COMSPEC", "cmd.exe")
    command = f'"{shell}" /d /u /s /c ""{script}" x64 -vcvars_ver={toolset.name} 1>&2 && set"'
    quiet = {**environment, "VSCMD_SKIP_SENDTELEMETRY": "1"}
    result = subprocess.run(
        command, env=quiet, stdin=subprocess.DEVNULL, capture_output=True, check=False
    )
    lines = result.stdout.decode("utf-16-le", "replace").splitlines()
    said = {name.upper(): value for name, _, value in (line.partition("=") for line in lines)}
    if not said.get("INCLUDE"):
        why = result.stderr.replace(b"\0", b"").decode(errors="replace").strip()[-1000:]
        raise BuildError(f"{script} could not set up the compiler; repair Visual Studio.\n{why}")
    variables = {name: said[name] for name in _NEEDED if name in said}
    return _describe(str(toolset / _CL), origin, variables, environment)


def _describe(
    cl: str, origin: str, variables: dict[str, str], environment: Environment
) -> HostCompiler:
    environment = {**environment, **variables}
    banner = ask([cl], {**environment, "CL": "", "_CL_": ""})[1]
    version, target = version_and_target(banner)
    if not version:
        raise BuildError(f"{cl} (from {origin}) does not work; it said:\n{banner[-1000:]}")
    if target != "x64":
        raise BuildError(
            f"{cl} (from {origin}) compiles for {target}, and this Python is for x64; build from "
            'a plain prompt, or from the "x64 Native Tools Command Prompt"'
        )
    folders = folders_in("INCLUDE", environment)
    if not any(os.path.isfile(os.path.join(folder, "stdio.h")) for folder in folders):
        raise BuildError(
            f"{cl} (from {origin}) has no C headers in INCLUDE; add the Windows SDK in the "
            "Visual Studio Installer"
        )
    programs = tuple(programs_of(cl))
    return HostCompiler(
        cl, (), (cl,), "", origin, "msvc", version, tuple(folders), programs, variables
    )
