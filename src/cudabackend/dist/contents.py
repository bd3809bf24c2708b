"""Which of the project's files go into the wheel, and where."""

from __future__ import annotations

import io
import os
import re
from pathlib import Path
from typing import BinaryIO

from .. import files
from ..config import globs
from ..config.project import underscored
from ..facts import Facts
from ..messages import BuildError, ConfigError
from .tree import Tree, patterns

Contents = dict[str, Path | bytes]  # by path in the archive


def open_content(content: Path | bytes) -> BinaryIO:
    return io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")


def file_mode(content: Path | bytes) -> int:
    return 0o755 if isinstance(content, Path) and content.stat().st_mode & 0o100 else 0o644


def require_text_names(contents: Contents) -> None:
    for name in contents:
        if not name.isprintable():
            raise BuildError(
                f"the name {name!r} is not plain UTF-8 text, as an archive needs; "
                "rename or exclude the file"
            )


def find_packages(facts: Facts) -> dict[Path, str]:
    """Each package's folder (or single module), with its name at the top of the wheel."""
    root, config = facts.root, facts.config
    if config.packages is not None:
        paths = [globs.from_root(root, package) for package in config.packages]
        if missing := [path for path in paths if not (root / path).exists() or path == "."]:
            raise ConfigError(
                f"tool.cudabackend.packages: '{path}' is not a package's folder, such as 'src/pkg'"
                for path in missing
            )
        tops = [path for path in paths if not any(path.startswith(f"{other}/") for other in paths)]
        return {root / path: os.path.basename(path) for path in tops}
    name = underscored(facts.project.metadata.name)
    parents = [extension.partition(".")[0] for extension in config.extensions if "." in extension]
    found: dict[Path, str] = {}
    for wanted in dict.fromkeys((name, name.lower(), *parents)):
        places = [
            root / base / f"{wanted}{ending}" for ending in ("", ".py") for base in ("src", "")
        ]
        holding_python = [
            p
            for p in places
            if (p.is_file() and p.suffix == ".py") or any(p.rglob("*.py")) or any(p.rglob("*.pyi"))
        ]
        found |= {place: place.name for place in holding_python[:1]}
    return found


def shipped_folders(facts: Facts, used: list[str]) -> dict[Path, str]:
    """Where in the wheel each folder goes: packages, CMake's output, and `wheel.map`."""
    dependencies = facts.config.dependencies
    installed = {
        facts.location(name).root: dependencies[name].install
        for name in used
        if dependencies[name].install
    }
    mapped = {}
    for source, target in facts.config.wheel.map.items():
        if all(
            name in used for name in re.findall(r"\{([\w-]+)\.", source) if name in dependencies
        ):
            mapped[facts.root / globs.from_root(facts.root, facts.fill(source))] = target
    return {**find_packages(facts), **installed, **mapped}


def wheel_contents(facts: Facts, shipped: dict[Path, str], compiled: set[str]) -> Contents:
    root, config = facts.root, facts.config
    tree = Tree(root, [facts.build_dir])
    packages = find_packages(facts)
    chosen: list[tuple[Path, str]] = []
    for source, target in shipped.items():
        if source.is_file():
            chosen.append((source, target + source.name if target.endswith("/") else target))
        elif not source.is_dir():
            raise BuildError(f"tool.cudabackend.wheel.map names {source}, which does not exist")
        elif source.is_relative_to(facts.build_dir) or not source.is_relative_to(root):
            names = Tree(source).walk(gitignore=False, defaults=False)
            chosen += [(source / name, os.path.join(target, name)) for name in names]
        else:
            names = tree.walk(globs.from_root(root, source), gitignore=source in packages)
            paths = (root / name for name in names if name not in compiled)
            chosen += [(path, os.path.join(target, path.relative_to(source))) for path in paths]
    for name in tree.matching(config.wheel.include, "tool.cudabackend.wheel.include"):
        path = root / name
        home = next((folder for folder in path.parents if folder in shipped), None)
        chosen.append((path, os.path.join(shipped[home], path.relative_to(home)) if home else name))
    excluded = patterns(config.wheel.exclude, "tool.cudabackend.wheel.exclude")
    templates = {root / name for name in config.templates.values()}
    contents: Contents = {
        os.path.normpath(target): source
        for source, target in chosen
        if not excluded.match_file(target)
        and not excluded.match_file(globs.from_root(root, source))
        and source not in templates
    }
    return contents | {
        os.path.normpath(target): _filled(name, facts) for target, name in config.templates.items()
    }


def _filled(template: str, facts: Facts) -> bytes:
    if not (facts.root / template).is_file():
        raise BuildError(f"tool.cudabackend.templates names '{template}', which does not exist")
    try:
        return facts.fill(files.read_text(facts.root / template)).encode(errors="surrogateescape")
    except ValueError as error:
        raise BuildError(f"{template} {error}") from None
