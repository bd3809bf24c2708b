"""Puts the launcher in the way of a build that knows nothing of it.

Stand-ins for the compilers go first on PATH, and a mirror of the GPU toolkit has one for nvcc.
They stay in the cache folder, because CMake and others remember where they found a compiler.
"""

from __future__ import annotations

import os
import sysconfig
from collections.abc import Mapping

from .. import system
from ..cache.store import key_of
from ..compilers import variables
from . import start_command

_HOST_COMPILERS = ("cc", "c++", "gcc", "g++", "clang", "clang++")
# As torch looks for each: its first variable, its others, the compiler, and its usual home.
_TOOLKITS = (
    ("CUDA_HOME", ("CUDA_PATH",), "nvcc", "/usr/local/cuda"),
    ("ROCM_HOME", ("ROCM_PATH",), "hipcc", "/opt/rocm"),
)


def intercepting(parent: str, environment: Mapping[str, str]) -> dict[str, str]:
    """Writes the stand-ins under `parent`, and returns the variables that lead a build to them."""
    compilers, toolkits = _host_compilers(environment), dict(_toolkits(environment))
    listings = [
        sorted(os.listdir(f"{home}/{part}"))
        for home, _ in toolkits.values()
        for part in ("", "bin")
    ]
    folder = os.path.join(parent, key_of(start_command(), compilers, toolkits, listings)[:12])
    # What the build is told, and what the compilers get in its place.
    real = {f"{folder}/{name}": path for name, path in compilers.items()}
    real |= {f"{folder}/{variable}": home for variable, (home, _) in toolkits.items()}
    real[f"{folder}/bin{os.pathsep}"] = ""
    longest_first = sorted(real.items(), key=lambda pair: -len(pair[0]))
    launcher = start_command()
    launcher += [word for old, new in longest_first for word in (f"--from={old}", f"--to={new}")]
    changed = {"PATH": os.pathsep.join([f"{folder}/bin", environment.get("PATH", os.defpath)])}
    for name, path in compilers.items():
        system.write_stand_in(f"{folder}/{name}", launcher, path)
        if (variable := name.partition("/")[0]) != "bin":
            changed[variable] = environment[variable].replace(path, f"{folder}/{name}", 1)
    for variable, (home, compiler) in toolkits.items():
        changed[variable] = mirror = f"{folder}/{variable}"
        system.write_stand_in(f"{mirror}/bin/{compiler}", launcher, f"{home}/bin/{compiler}")
        for part in ("", "bin"):
            for name in set(os.listdir(f"{home}/{part}")) - set(os.listdir(f"{mirror}/{part}")):
                try:
                    os.symlink(os.path.join(home, part, name), os.path.join(mirror, part, name))
                except FileExistsError:  # another run was quicker
                    continue
    system.write_stand_in(f"{folder}/cudabackend-cc", launcher)
    for variable in variables.CMAKE_LAUNCHERS:
        changed[variable] = environment.get(variable) or f"{folder}/cudabackend-cc"
    return changed


def _host_compilers(environment: Mapping[str, str]) -> dict[str, str]:
    """The real programs, by where their stand-ins go."""
    found = {}
    names = [*_HOST_COMPILERS, *(sysconfig.get_config_var(name) or "" for name in ("CC", "CXX"))]
    for variable in ("CC", "CXX"):
        program = environment.get(variable, "").strip().partition(" ")[0]
        names.append(program)
        if os.path.isabs(program):
            found[f"{variable}/{os.path.basename(program)}"] = program
    for name in (one.partition(" ")[0] for one in names):
        if name and os.sep not in name and (path := system.find_program(name, environment)):
            found[f"bin/{name}"] = path
    return found


def _toolkits(environment: Mapping[str, str]) -> list[tuple[str, tuple[str, str]]]:
    found = []
    for variable, others, compiler, usual in _TOOLKITS:
        on_path = system.find_program(compiler, environment)
        homes = [environment.get(name) for name in (variable, *others)]
        homes += [on_path and os.path.dirname(os.path.dirname(on_path)), usual]
        home = os.path.abspath(next(filter(None, homes)))
        if os.path.isfile(f"{home}/bin/{compiler}"):
            found.append((variable, (home, compiler)))
    return found
