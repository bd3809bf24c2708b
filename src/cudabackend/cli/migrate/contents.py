"""The keys that give the wheel the same files as setuptools gave it."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path

from ...dist.contents import find_packages, shipped_folders, wheel_contents
from ...dist.metadata import archive_stem
from ...dist.tree import Tree
from ...facts import Facts
from .keys import Keys
from .patterns import ignore_patterns
from .recording import Note, Recording


def file_keys(
    recording: Recording, compiled: set[str], load: Callable[[Keys], Facts], notes: list[Note]
) -> Keys:
    """`load` gives the facts of the project with these further keys."""
    plain = load({})
    root = plain.root
    wanted = {
        source: target
        for source, target in recording.wheel_files.items()
        if (root / source).is_file() and not _is_accident(target, recording)
    }
    tops = _tops(recording, wanted)
    packages = sorted(source for source, target in tops.items() if Path(source).name == target)
    mapped = {source: target for source, target in tops.items() if source not in packages}
    keys: Keys = {}
    if {root / package for package in packages} != find_packages(plain).keys():
        keys["packages"] = packages
    facts = load({**keys, "wheel": {"map": mapped}})
    shipped = {
        os.path.relpath(source, root): target
        for target, source in wheel_contents(facts, shipped_folders(facts, []), compiled).items()
        if isinstance(source, Path)
    }
    on_disk = {
        name
        for top in tops
        if (root / top).is_dir()
        for name in Tree(root).walk(top, gitignore=False, defaults=False)
        if "__pycache__" not in name
    }
    missing = {source for source, target in wanted.items() if shipped.get(source) != target}
    included = {name for name in missing & on_disk if not name.startswith("../")}
    wheel = {
        "include": ignore_patterns(included, on_disk - wanted.keys(), tops),
        "exclude": ignore_patterns(shipped.keys() - wanted.keys(), [*wanted, *wanted.values()], []),
        "map": mapped
        | {source: wanted[source] for source in sorted(missing - included)}
        | _outside_packages(recording, facts, notes),
    }
    return keys | {"wheel": {name: value for name, value in wheel.items() if value}}


def _is_accident(target: str, recording: Recording) -> bool:
    """What wide patterns of package data pick up: git's files, and an earlier build's."""
    stems = tuple(f"{extension.name.replace('.', '/')}." for extension in recording.extensions)
    is_built = target.startswith(stems) and target.endswith(".so")
    return is_built or not {".git", "__pycache__"}.isdisjoint(target.split("/"))


def _tops(recording: Recording, wanted: dict[str, str]) -> dict[str, str]:
    """The fewest folders and single modules that hold the packages, each with its place."""
    tops = {source: target for source, target in wanted.items() if "/" not in target}
    folders = {os.path.dirname(source) for source in wanted}
    for package, folder in recording.package_folders.items():
        source, target = Path(folder), package
        if str(source) not in folders:
            continue
        while "." in target and source.name == target.rpartition(".")[2] and source.parent.name:
            source, target = source.parent, target.rpartition(".")[0]
        if source.name:  # a package in the project's own folder goes file by file
            tops[str(source)] = target.replace(".", "/")
    return tops


def _outside_packages(recording: Recording, facts: Facts, notes: list[Note]) -> dict[str, str]:
    """Scripts and data files go into a folder that the wheel format names after the version."""
    if not recording.data_files:
        return {}
    folder = f"{archive_stem(facts)}.data"
    lines = recording.keyword_lines
    message = f"scripts and data_files go to {folder} in wheel.map; change it with the version"
    notes.append(Note(message, lines.get("scripts") or lines.get("data_files", 0)))
    notes += [
        Note(f"{source} is installed as it is, so make it executable", lines.get("scripts", 0))
        for source, target in recording.data_files.items()
        if target.startswith("scripts/") and not os.access(facts.root / source, os.X_OK)
    ]
    return {
        source: f"{folder}/{target}"
        for source, target in recording.data_files.items()
        if (facts.root / source).is_file()
    }
