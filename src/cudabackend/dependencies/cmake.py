"""Builds and installs a dependency with CMake."""

from __future__ import annotations

import filecmp
import json
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from .. import files, system
from ..cache.store import key_of
from ..compilers import variables
from ..facts import Facts
from ..graph.children import run_to_end
from ..messages import BuildError, say
from ..plan.drivers import host_driver
from ..system.programs import find_bundled_program

_FILE_API = ".cmake/api/v1"
_FLAG_VARIABLES = (*variables.ALL, "CUDAFLAGS", "HIPFLAGS")


def build_with_cmake(name: str, facts: Facts, launcher: list[str]) -> None:
    dependency = facts.config.dependencies[name]
    source, output = facts.root / dependency.cmake, facts.location(name).root
    if not (source / "CMakeLists.txt").is_file():
        raise BuildError(
            f"tool.cudabackend.dependencies.{name}: {source} has no CMakeLists.txt; "
            "if it is a submodule, run: git submodule update --init --recursive"
        )
    cmake = find_bundled_program("cmake", facts.environment)
    if not cmake:
        raise BuildError(f"the dependency '{name}' needs CMake; run: pip install cmake")
    tree, staged, stamp_file = (output.parent / part for part in ("cmake", "staged", "stamp"))

    def run(what: str, arguments: list[str], **added: str) -> None:
        environment = {**facts.environment, **facts.host.variables, **added}
        if not run_to_end([cmake, *arguments], facts.root, environment):
            raise BuildError(f"CMake could not {what} '{name}'; its message is above")

    arguments = ["-S", str(source), "-B", str(tree), "-G", "Ninja", "--no-warn-unused-cli"]
    arguments += [*_definitions(name, facts, launcher), *map(facts.fill, dependency.args)]
    programs = [(one.st_size, one.st_ctime_ns) for one in map(os.stat, facts.host.programs)]
    named = [facts.environment.get(variable, "") for variable in _FLAG_VARIABLES]
    asked = key_of(cmake, arguments, programs, named, facts.framework.version)
    stamp = files.read_text(stamp_file)
    if stamp != asked + _digest_of_scripts(tree, source):
        say(f"configuring {name} with CMake")
        if not stamp.startswith(asked):
            shutil.rmtree(output.parent, ignore_errors=True)
        # Its cache would keep an argument that has gone, and the old default of an option().
        files.remove(stamp_file)
        files.remove(tree / "CMakeCache.txt")
        files.write(tree / _FILE_API / "query/cmakeFiles-v1", b"")
        run("configure", arguments)
        files.write(stamp_file, (asked + _digest_of_scripts(tree, source)).encode())
    targets = ["--target", *dependency.targets] if dependency.targets else []
    run("build", ["--build", str(tree), "--parallel", str(facts.jobs), *targets])
    shutil.rmtree(staged, ignore_errors=True)
    run("install", ["--install", str(tree)], DESTDIR=str(staged))
    _mirror(staged / output.relative_to(output.anchor), output)


def _digest_of_scripts(tree: Path, source: Path) -> str:
    """Of the files that CMake read when it last configured, as its file API lists them."""
    paths = []
    for reply in (tree / _FILE_API).glob("reply/cmakeFiles-v1-*.json"):
        with suppress(ValueError, LookupError, TypeError):  # damaged: the digest then differs
            inputs = json.loads(files.read(reply))["inputs"]
            paths += [one["path"] for one in inputs if not {"isCMake", "isGenerated"} & set(one)]
    return key_of([files.read_text(source / path) for path in sorted(set(paths))])


def _definitions(name: str, facts: Facts, launcher: list[str]) -> list[str]:
    host = facts.host
    settings = {}
    if facts.may_need_toolkit:
        for_device = facts.nvcc_host() if facts.gpu == "cuda" else host
        settings = facts.toolkit.cmake_settings(facts.archs, for_device)
    used = [
        facts.location(other).root
        for other in facts.config.dependencies[name].use
        if facts.config.dependencies[other].cmake or facts.config.dependencies[other].header
    ]
    prefixes = [*filter(None, [facts.framework.placeholders.get("cmake")]), *map(str, used)]
    settings |= {
        "CMAKE_MAKE_PROGRAM": find_bundled_program("ninja", facts.environment) or "ninja",
        "CMAKE_BUILD_TYPE": facts.placeholder("build.type"),
        "CMAKE_CXX_COMPILER": ";".join((host.path, *host.arguments)),
        "CMAKE_C_COMPILER": ";".join(host.c_compiler),
        "CMAKE_INSTALL_PREFIX": str(facts.location(name).root),
        "CMAKE_INSTALL_LIBDIR": "lib",
        "CMAKE_INSTALL_MESSAGE": "NEVER",
        "CMAKE_INSTALL_RPATH": ";".join(_run_paths(name, facts)),
        "CMAKE_POSITION_INDEPENDENT_CODE": "ON",
        "CMAKE_PLATFORM_NO_VERSIONED_SONAME": "ON",  # wheels cannot hold symbolic links
        "CMAKE_PREFIX_PATH": ";".join(prefixes),
    }
    settings |= dict.fromkeys(
        ("Python_EXECUTABLE", "Python3_EXECUTABLE", "PYTHON_EXECUTABLE"), sys.executable
    )
    settings |= {
        f"CMAKE_{language}_COMPILER_LAUNCHER": ";".join(launcher)
        for language in ("C", "CXX", "CUDA", "HIP")
    }
    settings |= host_driver(facts).cmake_settings
    return [f"-D{key}={system.slashed(value)}" for key, value in settings.items()]


def _run_paths(name: str, facts: Facts) -> list[str]:
    up = os.path.relpath(".", os.path.join(facts.config.dependencies[name].install, "lib"))
    framework = [f"$ORIGIN/{up}/{facts.framework.name}/lib"] if facts.framework.root else []
    return ["$ORIGIN", "$ORIGIN/../lib", *framework]


def _mirror(source: Path, target: Path) -> None:
    """Files that are the same stay untouched, so that nothing is built again for them."""
    wanted = {path.relative_to(source) for path in source.rglob("*") if path.is_file()}
    for path in list(target.rglob("*")):
        if path.is_file() and path.relative_to(target) not in wanted:
            path.unlink()
    target.mkdir(exist_ok=True)
    for new, old in ((source / name, target / name) for name in wanted):
        if not old.is_file() or not filecmp.cmp(new, old, shallow=False):
            old.parent.mkdir(parents=True, exist_ok=True)
            with files.replacing(old) as temporary:
                shutil.copy(new, temporary)
