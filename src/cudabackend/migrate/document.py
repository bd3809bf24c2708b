"""The new text of pyproject.toml: the old one, with as little changed as can be."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import tomlkit
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from tomlkit.items import InlineTable

from .. import files
from ..config.project import read_document, table_in
from ..messages import BuildError
from .model import Keys
from .toml_text import backend_tables, plain_table, value_text

_SUBTABLES = ("optional-dependencies", "urls", "scripts", "gui-scripts")
_MARK = "the keys that setup.py filled go here"


def stated_project(root: Path, is_migrated: bool) -> Keys | None:
    """[project] as it stands, once it is clear that the command suits the file."""
    path = root / "pyproject.toml"
    if not (root / "setup.py").is_file():
        raise BuildError(f"there is no setup.py in {root}; name the folder that holds it")
    document = read_document(root) if path.exists() else {}
    if table_in(document) and not is_migrated:
        raise BuildError(
            f"{path} already has [tool.cudabackend]; --check compares it with setup.py. "
            "To migrate again, go back to the file as it was before"
        )
    system = document.get("build-system", {})
    for key, value, kind in (
        ("build-system", system, dict),
        ("project", document.get("project", {}), dict),
        ("build-system.requires", isinstance(system, dict) and system.get("requires", []), list),
    ):
        if not isinstance(value, kind):
            raise BuildError(f"in {path}, {key} must be a {'table' if kind is dict else 'list'}")
    if is_migrated and not table_in(document) and system.get("build-backend") != "cudabackend":
        raise BuildError(f"{path} has no [tool.cudabackend] to check; run migrate --write first")
    for key in () if is_migrated else ("tool", "project"):
        if isinstance(tomlkit.parse(files.read_text(path)).get(key), InlineTable):
            raise BuildError(
                f"in {path}, nothing can be added to {key} = {{ ... }}; "
                f"write it as a table, under [{key}]"
            )
    return document.get("project")


def new_text(old: str, project: Keys, table: Keys) -> str:
    """`project` holds the keys to add to [project], and `table` is [tool.cudabackend]."""
    document: Any = tomlkit.parse(old.replace("\r\n", "\n"))
    values, subtables = _split_project(project, is_version_dynamic=bool(table["version"]))
    system = {"requires": _build_requirements(document, table), "build-backend": "cudabackend"}
    first = []
    if "build-system" in document:
        for name, value in system.items():
            document["build-system"][name] = tomlkit.value(value_text(name, value))
        document["build-system"].pop("backend-path", None)
    else:
        first.append(plain_table(["build-system"], system))
    if "project" in document:
        heading, kept = _split_heading(_with_dynamic_filled(document, values))
        parts = [heading, *first, kept, *subtables]
    else:
        heading, kept = _split_heading(tomlkit.dumps(document))
        added = [plain_table(["project"], values), *subtables]
        parts = [heading, *first, *added, kept] if first else [heading, kept, *added]
    parts += backend_tables(table)
    text = "\n\n".join(part.strip("\n") for part in parts if part.strip()) + "\n"
    return text.replace("\n", "\r\n") if "\r\n" in old else text


def _split_project(project: Keys, is_version_dynamic: bool) -> tuple[Keys, list[str]]:
    """The plain keys, and the text of those that read better as tables."""
    values: Keys = {}
    subtables = []
    for name, value in project.items():
        if name in _SUBTABLES:
            subtables.append(plain_table(["project", name], value))
        elif name == "entry-points":
            subtables += [plain_table(["project", name, group], value[group]) for group in value]
        elif name == "version" and is_version_dynamic:
            values["dynamic"] = ["version"]
        else:
            values[name] = value
    return values, subtables


def _with_dynamic_filled(document: Any, values: Keys) -> str:
    """The keys take the place of `dynamic`; tomlkit itself could only append them."""
    if values:
        document["project"]["dynamic"] = _MARK
    else:
        document["project"].pop("dynamic", None)

    def lines(found: re.Match[str]) -> str:
        return "\n".join(f"{found[1]}{name} = {value_text(name, v)}" for name, v in values.items())

    line = rf"""^(.*?)["']?dynamic["']?\s*=\s*"{re.escape(_MARK)}\""""
    return re.sub(line, lines, tomlkit.dumps(document), flags=re.MULTILINE)


def _split_heading(text: str) -> tuple[str, str]:
    """What precedes the first table stays on top, less the comments right above that table."""
    lines = text.splitlines(keepends=True)
    end = next((n for n, line in enumerate(lines) if line.startswith("[")), len(lines))
    while 0 < end < len(lines) and lines[end - 1].startswith("#"):
        end -= 1
    return "".join(lines[:end]), "".join(lines[end:])


def _build_requirements(document: Any, table: Keys) -> list[str]:
    """The others served setup.py. The backend finds the framework where it is installed."""
    wheels = dict.fromkeys(
        canonicalize_name(keys["python-package"].partition(".")[0])
        for keys in table.get("dependencies", {}).values()
    )
    stated = {
        _name_of(text): str(text) for text in document.get("build-system", {}).get("requires", ())
    }
    return ["cudabackend", *(stated.get(name, name) for name in wheels if name != "nvidia")]


def _name_of(requirement: str) -> str:
    try:
        return canonicalize_name(Requirement(requirement).name)
    except InvalidRequirement:
        return ""
