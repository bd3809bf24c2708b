"""The keys that give the wheel the same files as setuptools gave it."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path

from ..dist.contents import WheelFiles, shipped_folders
from ..dist.packages import find_packages
from ..dist.tree import Tree
from ..facts import Facts
from .keys import Keys
from .patterns import exact_pattern, ignore_patterns
from .recording import Recording


def file_keys(recording: Recording, compiled: set[str], load: Callable[[Keys], Facts]) -> Keys:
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

    def shipped_with(include: list[str]) -> dict[str, str]:
        facts = load({**keys, "wheel": {"map": mapped, "include": include}})
        chosen = WheelFiles(facts, shipped_folders(facts, []), compiled).chosen
        return {source: target for target, source in chosen.items()}

    shipped, tree = shipped_with([]), Tree(plain)
    on_disk = {name for top in tops for name, _ in tree.walk(top, "__pycache__".__ne__)}
    missing = {source for source, target in wanted.items() if shipped.get(source) != target}
    included = {name for name in missing & on_disk if not name.startswith("../")}
    include = ignore_patterns(included, on_disk - included, tops)
    if include:  # a wildcard passes over hidden files, and over ignored ones beside tracked ones
        include += map(exact_pattern, sorted(included - shipped_with(include).keys()))
    wheel = {
        "include": include,
        "exclude": ignore_patterns(shipped.keys() - wanted.keys(), [*wanted, *wanted.values()], []),
        "map": mapped
        | {source: wanted[source] for source in sorted(missing - included)}
        | {
            source: f".data/{target}"
            for source, target in recording.data_files.items()
            if (root / source).is_file()
        },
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
