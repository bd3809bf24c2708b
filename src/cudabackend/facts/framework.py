"""Chooses the installation of the framework to build against."""

from __future__ import annotations

import dataclasses
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from ..config.project import Project
from ..frameworks import Framework
from ..frameworks.paddle import find_paddle
from ..frameworks.torch import find_torch
from ..messages import BuildError
from ..system.programs import Environment
from ..toolchains.frontend import is_temporary
from ..toolchains.libraries import named_by_user
from ..toolchains.python import Python, sites_of_active_environment
from ..toolchains.wheels import has_another_cuda, is_part_of_toolkit, wheels_in

# How each is found, and the names that pip knows it by.
_KNOWN: dict[str, tuple[Callable[[Sequence[Path]], Framework | None], list[str]]] = {
    "torch": (find_torch, ["torch"]),
    "paddle": (find_paddle, [f"paddlepaddle{end}" for end in ("", "-gpu", "-rocm", "-dcu")]),
}
FRAMEWORKS = tuple(_KNOWN)


class NoFramework(BuildError):
    pass


def _requirements_on(framework: str, requirements: Iterable[object]) -> list[Requirement]:
    parsed = []
    for text in requirements:
        with suppress(InvalidRequirement):
            parsed.append(Requirement(str(text)))
    named = (one for one in parsed if canonicalize_name(one.name) in _KNOWN[framework][1])
    return [one for one in named if not one.marker or one.marker.evaluate()]


def requirement_on(framework: str, requirements: Iterable[object]) -> Requirement:
    return [*_requirements_on(framework, requirements), Requirement(_KNOWN[framework][1][0])][0]


def choose_framework(project: Project, python: Python, warnings: list[str]) -> Framework:
    """The one that the wheel will meet, even if build isolation has installed another."""
    name = project.config.framework
    if name not in _KNOWN:
        return Framework()
    find = _KNOWN[name][0]
    found, isolated = find(python.target_sites), find(python.build_sites)
    allowed = requirement_on(name, project.metadata.dependencies).specifier
    if found and python.frontend.may_upgrade and not allowed.contains(found.version, True):
        found = None  # the installer is about to replace it
    if found and isolated:
        found = _one_of_two(found, isolated, project, python, warnings)
    chosen = found or isolated
    if chosen is None:
        raise NoFramework(
            f"{name} is not installed for {python.frontend.python or sys.executable}. Install it "
            f'first; or, if this project does not use {name}, set framework = "none" in '
            "[tool.cudabackend]"
        )
    if is_temporary(python.site):
        _compare_with_hidden(chosen, python, warnings)
    return _with_cuda_libraries(chosen, project.environment, warnings) if chosen.cuda else chosen


def _one_of_two(
    users: Framework, isolated: Framework, project: Project, python: Python, warnings: list[str]
) -> Framework:
    if users.version == isolated.version:
        return users
    name = users.name
    both = (
        f"build isolation installed {name} {isolated.version}, "
        f"but this environment has {name} {users.version}"
    )
    requires = project.document.get("build-system", {}).get("requires", [])
    asked = requirement_on(name, requires)
    if not asked.specifier.contains(users.version, prereleases=True):
        raise BuildError(
            f"{both}, which build-system.requires ({asked}) rules out. Change one of the two"
        )
    # If the project did not ask for it, then uv's user did, as for one that is about to replace it.
    is_users_wish = python.frontend.name == "uv" and not _requirements_on(name, requires)
    chosen = isolated if is_users_wish else users
    warnings.append(f"{both}; building against {chosen.version}")
    return chosen


def _compare_with_hidden(chosen: Framework, python: Python, warnings: list[str]) -> None:
    """For a build that cannot see its target. Installers show its output only if it fails."""
    name, frontend = chosen.name, python.frontend
    installed = f"build isolation installed {name} {chosen.version}"
    locked = frontend.locked_versions(chosen.distribution)
    if locked and _minor(chosen.version) not in map(_minor, locked):
        raise BuildError(
            f"{installed}, but {frontend.lock_file} has {name} {' and '.join(locked)}, where this "
            "wheel would not load. In the pyproject.toml beside it, give this package "
            f'[{{ requirement = "{chosen.distribution}", match-runtime = true }}] under '
            "[tool.uv.extra-build-dependencies]"
        )
    active = _KNOWN[name][0](() if locked else sites_of_active_environment(frontend.environment))
    if active and active.version != chosen.version:
        problem = (
            f"{installed}, but {active.root} is {name} {active.version}, where this wheel will "
            "not load; for that one, turn isolation off"
        )
        if frontend.name == "pip" and _minor(active.version) != _minor(chosen.version):
            raise BuildError(problem)
        warnings.append(problem)


def _minor(version: str) -> list[str]:
    return version.split(".")[:2]


def _with_cuda_libraries(
    framework: Framework, environment: Environment, warnings: list[str]
) -> Framework:
    """Frameworks include the headers of cuBLAS and more, which many toolkits lack."""
    assert framework.root
    major = framework.gpu_version[0]
    named = []
    for location in named_by_user(environment):
        if has_another_cuda(location.include_dirs[0], major):
            warnings.append(f"{location.origin} is ignored, as it holds a CUDA other than {major}")
        else:
            named.append(location)
    headers = [folder for location in named for folder in location.include_dirs]
    wheels = wheels_in(framework.root.parent, major)
    if any((one.root / "include/cudnn.h").exists() and one.library_dirs for one in named):
        wheels = [wheel for wheel in wheels if wheel.name != "cudnn"]
    headers = [*(wheel / "include" for wheel in filter(is_part_of_toolkit, wheels)), *headers]
    folders = [wheel / "lib" for wheel in wheels]
    folders += [folder for location in named for folder in location.library_dirs]
    return dataclasses.replace(
        framework,
        cuda_include_dirs=tuple(filter(Path.is_dir, headers)),
        cuda_library_dirs=tuple(folders),
    )
