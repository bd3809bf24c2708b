"""Finds the project that a command is about, and opens it as a hook would."""

from __future__ import annotations

import os
from argparse import Namespace
from pathlib import Path

from ..config.project import load_project, read_document, table_in
from ..config.settings import Given
from ..dist.editable import installed, is_outdated
from ..facts import Facts
from ..messages import BuildError
from ..pipeline import Pipeline


class NoProject(BuildError):
    pass


def find_root(folder: str | None, start: Path | None = None) -> Path:
    """The folder that was named; with none, the nearest project from `start` upwards."""
    if folder and not os.path.isdir(folder):
        raise BuildError(f"{folder} is not a folder; name the one that holds pyproject.toml")
    here = Path(folder or start or ".").resolve()
    for root in (here,) if folder else (here, *here.parents):
        if (root / "pyproject.toml").is_file() and _is_ours(root):
            return root
        if any((root / name).is_file() for name in ("pyproject.toml", "setup.py")):
            remedy = (
                "convert it with: cudabackend migrate"
                if (root / "setup.py").is_file()
                else "add [tool.cudabackend] to its pyproject.toml"
            )
            raise NoProject(f"the project in {root} does not use cudabackend; {remedy}")
    raise NoProject(
        f"there is no pyproject.toml in {here}{'' if folder else ' or above it'}; "
        "name the project's folder, or start one with: cudabackend init"
    )


def _is_ours(root: Path) -> bool:
    document = read_document(root)
    system = document.get("build-system")
    is_named = isinstance(system, dict) and system.get("build-backend") == "cudabackend"
    return is_named or bool(table_in(document))


def _given(arguments: Namespace) -> Given:
    """As from a frontend: a name that is repeated has a list."""
    lists: dict[str, list[str]] = {}
    for name, value in arguments.settings:
        lists.setdefault(name, []).append(value)
    return {name: values if values[1:] else values[0] for name, values in lists.items()}


def open_project(root: Path, arguments: Namespace, as_installed: bool = True) -> Pipeline:
    """An editable install lends its settings and variables, under those that are given now."""
    install = installed(root) if as_installed else None
    if not install or is_outdated(install):
        return Pipeline(str(root), _given(arguments), dict(os.environ))
    variables = {name: value for name, value in install["variables"].items() if value}
    settings = {**install["settings"], **_given(arguments)}
    return Pipeline(str(root), settings, {**variables, **os.environ}, editable=True)


def facts_without_project(arguments: Namespace, framework: str = "none") -> Facts:
    document = {"project": {"name": "none", "version": "0"}}
    table = {"framework": framework}
    return Facts(load_project(Path.cwd(), document, table, _given(arguments), dict(os.environ)))
