"""Runs generators and CMake builds. They come before the plan, whose globs see their output.

Each has all the jobs to itself while it runs, so the build as a whole never has more.
"""

from __future__ import annotations

import filecmp
import hashlib
import os
import shutil
import sys
from pathlib import Path

from .. import files
from ..config import globs
from ..facts import Facts
from ..messages import BuildError, say
from ..toolchains.programs import find_bundled_program
from .children import run_to_end
from .store import key_of

_FLAG_VARIABLES = (
    "CFLAGS",
    "CXXFLAGS",
    "CPPFLAGS",
    "LDFLAGS",
    "CUDAFLAGS",
    "NVCC_PREPEND_FLAGS",
    "NVCC_APPEND_FLAGS",
)


def require_submodules(facts: Facts) -> None:
    for folder in facts.config.submodules:
        path = facts.root / folder
        if not path.is_dir() or not any(entry.name != ".git" for entry in path.iterdir()):
            raise BuildError(
                f"the submodule {folder} is empty; run: "
                f"git submodule update --init --recursive -- {folder}"
            )


def prepare(name: str, facts: Facts) -> None:
    dependency = facts.config.dependencies[name]
    if dependency.run:
        _generate(name, facts)
    elif dependency.cmake:
        _build_with_cmake(name, facts)
    elif dependency.header:
        facts.location(name)


def _digests(paths: list[str], root: Path) -> dict[str, str]:
    return {path: hashlib.sha256(files.read(root / path)).hexdigest() for path in paths}


def _generate(name: str, facts: Facts) -> None:
    dependency, root = facts.config.dependencies[name], facts.root
    output = facts.location(name).root
    command = [facts.fill(word) for word in dependency.run]
    if command[0] in ("python", "python3"):
        command[0] = sys.executable
    inputs = [
        word
        for word in command[1:]
        if os.path.isfile(root / word) and not Path(word).is_relative_to(output)
    ]
    inputs += [command[0]] if "/" in dependency.run[0] and not os.path.isabs(command[0]) else []
    for pattern in dependency.inputs:
        matched = globs.find(root, facts.fill(pattern))
        if not matched:
            raise BuildError(
                f"tool.cudabackend.dependencies.{name}: '{pattern}' in inputs matches no file"
            )
        inputs += matched
    asked = key_of(dependency.run[0], command[1:], _digests(inputs, root))

    def stamp() -> bytes:
        return key_of(asked, _digests(globs.find(output, "**"), output)).encode()

    if files.read(output.parent / "stamp") == stamp():
        return
    say(f"generating {name}")
    shutil.rmtree(output.parent, ignore_errors=True)
    output.mkdir(parents=True)
    if not run_to_end(command, root, {**facts.environment, "PYTHONDONTWRITEBYTECODE": "1"}):
        raise BuildError(f"the generator for '{name}' failed; its message is above")
    files.write(output.parent / "stamp", stamp())


def _cmake_arguments(name: str, facts: Facts) -> list[str]:
    host = facts.host
    settings = facts.toolkit.cmake_settings(facts.archs, host) if facts.may_need_toolkit else {}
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
        f"CMAKE_{language}_COMPILER_LAUNCHER": ";".join(facts.launcher)
        for language in ("C", "CXX", "CUDA")
    }
    return [f"-D{key}={value}" for key, value in settings.items()]


def _run_paths(name: str, facts: Facts) -> list[str]:
    up = os.path.relpath(".", os.path.join(facts.config.dependencies[name].install, "lib"))
    framework = [f"$ORIGIN/{up}/{facts.framework.name}/lib"] if facts.framework.root else []
    return ["$ORIGIN", "$ORIGIN/../lib", *framework]


def _build_with_cmake(name: str, facts: Facts) -> None:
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
    tree = output.parent / "cmake"

    def run(what: str, *arguments: str) -> None:
        if not run_to_end([cmake, *arguments], facts.root, facts.environment):
            raise BuildError(f"CMake could not {what} '{name}'; its message is above")

    arguments = [*_cmake_arguments(name, facts), *map(facts.fill, dependency.args)]
    programs = [
        (status.st_size, status.st_ctime_ns) for status in map(os.stat, facts.host.programs)
    ]
    variables = [facts.environment.get(variable, "") for variable in _FLAG_VARIABLES]
    stamp = key_of(
        cmake, str(source), arguments, programs, variables, facts.framework.version
    ).encode()
    if files.read(output.parent / "stamp") != stamp:
        say(f"configuring {name} with CMake")
        shutil.rmtree(
            output.parent, ignore_errors=True
        )  # CMake would keep an argument that has gone
        run(
            "configure",
            "-S",
            str(source),
            "-B",
            str(tree),
            "-G",
            "Ninja",
            "--no-warn-unused-cli",
            *arguments,
        )
        files.write(output.parent / "stamp", stamp)
    targets = ["--target", *dependency.targets] if dependency.targets else []
    run("build", "--build", str(tree), "--parallel", str(facts.jobs), *targets)
    staged = output.parent / "staged"
    shutil.rmtree(staged, ignore_errors=True)
    environment = {**facts.environment, "DESTDIR": str(staged)}
    if not run_to_end([cmake, "--install", str(tree)], facts.root, environment):
        raise BuildError(f"CMake could not install '{name}'; its message is above")
    _mirror(staged / output.relative_to("/"), output)


def _mirror(source: Path, target: Path) -> None:
    """Files that are the same stay untouched, so that nothing is built again for them."""
    wanted = {path.relative_to(source) for path in source.rglob("*") if path.is_file()}
    for path in list(target.rglob("*")):
        if path.is_file() and path.relative_to(target) not in wanted:
            path.unlink()
    target.mkdir(exist_ok=True)
    for name in wanted:
        if not (target / name).is_file() or not filecmp.cmp(
            source / name, target / name, shallow=False
        ):
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            with files.replacing(target / name) as temporary:
                shutil.copy(source / name, temporary)
