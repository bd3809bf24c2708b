"""Chooses the installation of the framework to build against."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from ..config.project import Project
from ..frameworks import Framework
from ..frameworks.paddle import find_paddle
from ..frameworks.torch import find_torch
from ..messages import BuildError
from ..toolchains.python import Python, is_temporary, sites_of_active_environment

# How each is found, and the names that pip knows it by.
_KNOWN: dict[str, tuple[Callable[[Sequence[Path]], Framework | None], list[str]]] = {
    "torch": (find_torch, ["torch"]),
    "paddle": (find_paddle, [f"paddlepaddle{end}" for end in ("", "-gpu", "-rocm", "-dcu")]),
}
FRAMEWORKS = tuple(_KNOWN)


class NoFramework(BuildError):
    pass


def requirement_on(framework: str, requirements: Iterable[object]) -> Requirement:
    names = _KNOWN[framework][1]
    for text in requirements:
        try:
            requirement = Requirement(str(text))
        except InvalidRequirement:
            continue
        applies = not requirement.marker or requirement.marker.evaluate()
        if canonicalize_name(requirement.name) in names and applies:
            return requirement
    return Requirement(names[0])


def choose_framework(project: Project, python: Python, warnings: list[str]) -> Framework:
    """The one that the wheel will meet, even if build isolation has installed another."""
    name = project.config.framework
    if name not in _KNOWN:
        return Framework()
    find = _KNOWN[name][0]
    users, isolated = find(python.target_sites), find(python.build_sites)
    chosen = users or isolated
    if chosen is None:
        raise NoFramework(
            f"{name} is not installed for {sys.executable}. Install it first; or, if this project "
            f'does not use {name}, set framework = "none" in [tool.cudabackend]'
        )
    if users and isolated and users.version != isolated.version:
        both = (
            f"build isolation installed {name} {isolated.version}, "
            f"but this environment has {name} {users.version}"
        )
        asked = requirement_on(name, project.document.get("build-system", {}).get("requires", []))
        if not asked.specifier.contains(users.version, prereleases=True):
            raise BuildError(
                f"{both}, which build-system.requires ({asked}) rules out. Change one of the two"
            )
        warnings.append(f"{both}; building against {users.version}")
    elif is_temporary(chosen.root or "") and not isolated:
        active = find(sites_of_active_environment(project.environment))
        if active and active.version != chosen.version:
            warnings.append(
                f"build isolation installed {name} {chosen.version}, but {active.root} is {name} "
                f"{active.version}, where this wheel will not load; for that one, "
                "turn isolation off"
            )
    return chosen
