"""Finds the project's Python packages, and where in the wheel each goes."""

from __future__ import annotations

import re
from itertools import chain
from pathlib import Path

from ..config import globs
from ..config.project import underscored
from ..facts import Facts
from ..messages import ConfigError


def find_packages(facts: Facts) -> dict[Path, str]:
    """Each package's folder (or single module), with its path in the wheel."""
    root, config = facts.root, facts.config
    if config.packages is None:
        return _discovered(facts)
    paths = [Path(globs.from_root(root, package)) for package in config.packages]
    if bad := [path for path in paths if not (root / path).exists() or path.name in ("", "..")]:
        raise ConfigError(
            f"tool.cudabackend.packages: '{path}' is not a package's folder, such as 'src/pkg'"
            for path in bad
        )
    listed = set(paths)
    tops = [path for path in paths if listed.isdisjoint(path.parents)]
    names = [*config.extensions, re.sub("[-_]", ".", facts.project.metadata.name.lower())]
    known = {tuple(name.split(".")[:end]) for name in names for end in range(name.count(".") + 2)}
    # Packages in one folder are imported from the same place, so one tells for its siblings.
    depths = {path.parent: depth for path in tops if (depth := _depth_by_name(path, known))}
    return {
        root / path: "/".join(path.parts[-(depths.get(path.parent) or _depth_by_layout(path)) :])
        for path in tops
    }


def _depth_by_name(path: Path, known: set[tuple[str, ...]]) -> int:
    """How many of its last parts begin the name of an extension or of the project."""
    return max((n for n in range(1, len(path.parts) + 1) if path.parts[-n:] in known), default=0)


def _depth_by_layout(path: Path) -> int:
    """The folders between `src` (or `src/python`) and a package are its namespace."""
    found = re.fullmatch(r"(?:.*/)?src/(?:python/)?((?:\w+/)+)[^/]+", path.as_posix())
    return found[1].count("/") + 1 if found and found[1] != "python/" else 1


def _discovered(facts: Facts) -> dict[Path, str]:
    name = underscored(facts.project.metadata.name)
    parents = [one.partition(".")[0] for one in facts.config.extensions if "." in one]

    def holds_python(place: Path) -> bool:
        modules = chain(place.rglob("*.py"), place.rglob("*.pyi"))
        is_module = place.suffix == ".py" and place.is_file()
        return any(path not in facts.placed for path in ([place] if is_module else modules))

    found: dict[Path, str] = {}
    for wanted in dict.fromkeys((name, name.lower(), *parents)):
        places = (
            facts.root / base / f"{wanted}{end}" for end in ("", ".py") for base in ("src", "")
        )
        if place := next(filter(holds_python, places), None):
            found[place] = place.name
    return found
