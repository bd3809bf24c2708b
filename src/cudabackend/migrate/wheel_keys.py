"""The keys that give our wheel the same files as setup.py's."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from pathlib import PurePosixPath

from ..config import names
from ..dist.contents import WheelFiles, shipped_folders
from ..dist.packages import find_packages
from ..dist.tree import Tree
from ..facts import Facts
from .model import Keys
from .patterns import exact_pattern, ignore_patterns

_LONGEST_TEMPLATE = 2**20


def file_keys(wanted: dict[str, str], compiled: set[str], load: Callable[[Keys], Facts]) -> Keys:
    """`wanted` has each file's source, by its target. `load` gives the facts with these keys."""
    plain = load({})
    tops = _tops(wanted)
    packages = sorted(one for one, target in tops.items() if PurePosixPath(one).name == target)
    mapped = {source: target for source, target in tops.items() if source not in packages}
    keys: Keys = {}
    if {plain.root / package for package in packages} != find_packages(plain).keys():
        keys["packages"] = packages

    def shipped_with(include: list[str]) -> dict[str, str]:
        facts = load({**keys, "wheel": {"map": mapped, "include": include}})
        return WheelFiles(facts, shipped_folders(facts, []), compiled).chosen

    def missing_from(shipped: dict[str, str]) -> dict[str, str]:
        return {
            source: target for target, source in wanted.items() if shipped.get(target) != source
        }

    tree = Tree(plain)
    on_disk = {name for top in tops for name, _ in tree.walk(top, "__pycache__".__ne__)}
    shipped = shipped_with([])
    unshipped = missing_from(shipped).keys() - shipped.values()
    included = {name for name in unshipped & on_disk if not name.startswith("../")}
    include = ignore_patterns(included, on_disk - included, tops)
    if include:  # a wildcard passes over hidden files, and over ignored ones beside tracked ones
        include += map(exact_pattern, sorted(included - set(shipped_with(include).values())))
        shipped = shipped_with(include)
    # A pattern leaves out whatever has it as its source or as its target.
    kept = {*wanted, *wanted.values()}
    extra = {t if s in kept else s for t, s in shipped.items() if t not in wanted}
    wheel = {
        "include": include,
        "exclude": ignore_patterns(extra - kept, kept, []),
        "map": mapped | dict(sorted(missing_from(shipped).items())),
    }
    return keys | {"wheel": {name: value for name, value in wheel.items() if value}}


def _tops(wanted: dict[str, str]) -> dict[str, str]:
    """The folders that go into the wheel as a whole, and single modules, each with its place."""
    counts: Counter[tuple[PurePosixPath, PurePosixPath]] = Counter()
    for name, origin in wanted.items():
        source, target = PurePosixPath(origin), PurePosixPath(name)
        if source.name == target.name and not name.startswith(".data/"):
            if target.parent.name and source.parent.name not in ("", ".."):
                source, target = source.parent, target.parent
            while source.name == target.name and source.parent.name == target.parent.name != "":
                source, target = source.parent, target.parent
            counts[source, target] += 1 + (name.endswith(".py") or source.name == target.name)
    # One stray file does not move its folder, and a folder goes to one place.
    tops = {source: target for (source, target), count in counts.most_common()[::-1] if count > 1}
    # No pattern could leave a moved folder out at its old place, so its parent goes file by file.
    places = {folder for name in wanted for folder in PurePosixPath(name).parents}
    for source in list(tops):
        for up in (up for up in source.parents if up in tops):
            if tops[up] / source.relative_to(up) not in places:
                del tops[up]
    return {
        str(source): str(target)
        for source, target in sorted(tops.items())
        if not any(
            tops[up] / source.relative_to(up) == target for up in source.parents if up in tops
        )
    }


def templates(written: dict[str, bytes], values: dict[str, str]) -> dict[str, bytes]:
    """The text files that setup.py writes, with placeholders where it wrote their values."""
    made = {}
    for target, content in written.items():
        if b"\0" not in content and len(content) <= _LONGEST_TEMPLATE:
            text = names.escaped(content.decode(errors="surrogateescape"))
            for placeholder, value in values.items():
                text = re.sub(rf"(?<![\w.]){re.escape(value)}(?![\w.])", f"{{{placeholder}}}", text)
            made[target] = text.encode(errors="surrogateescape")
    return made
