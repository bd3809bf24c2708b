"""The project's version: stated, or from a variable, an sdist or a file."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path

from packaging.version import InvalidVersion, Version

from .. import files
from ..config.project import Project
from ..messages import BuildError

VERSION_ASSIGNMENT = re.compile(
    r"""^__version__\s*(?::[^=\n]*)?=\s*(?:\w+\s*=\s*)?['"]([^'"\n]+)['"]""", re.MULTILINE
)


def project_version(project: Project, fill: Callable[[str], str]) -> Version:
    source = project.config.version
    if source is None:
        assert project.metadata.version
        return project.metadata.version
    if given := project.environment.get(source.env, "").strip():
        return _parse(given, f"the variable {source.env}")
    # An sdist's version is final (PEP 643), and there may be no git history to make it from.
    if released := version_of_sdist(project.root):
        return _parse(released, "PKG-INFO")
    if not (project.root / source.file).is_file():
        raise BuildError(
            f"tool.cudabackend.version.file names '{source.file}', which does not exist"
        )
    text = files.read_text(project.root / source.file)
    assignment = VERSION_ASSIGNMENT.search(text)
    lines = [line for line in text.splitlines() if line.strip() and not line.startswith("#")]
    if not assignment and len(lines) != 1:
        raise BuildError(
            f'{source.file} must hold a bare version, or a line such as __version__ = "1.0"'
        )
    version = _parse(assignment[1] if assignment else lines[0], source.file)
    if not source.local:
        return version
    return _parse(
        f"{version}{'.' if version.local else '+'}{fill(source.local)}",
        "tool.cudabackend.version.local",
    )


def version_of_sdist(root: Path) -> str | None:
    found = re.search(r"^Version: (\S+)", files.read_text(root / "PKG-INFO"), re.MULTILINE)
    return found[1] if found else None


def _parse(text: str, origin: str) -> Version:
    try:
        return Version(text)
    except InvalidVersion:
        raise BuildError(
            f"{origin} gives '{text}', which is not a version such as 1.2.0 or 1.2.0+cu13"
        ) from None
