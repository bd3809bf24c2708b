"""Which files git ignores. In a checkout git says; elsewhere the patterns of .gitignore do."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path

from .. import files
from ..system import slashed
from ..toolchains.git import ask_git, has_repository, top_of_checkout
from .patterns import Patterns

Rules = tuple[tuple[str, Patterns], ...]  # each with the folder that it starts from, nearest first


@dataclass(frozen=True)
class _Judge:
    """Of the entries of one folder."""

    kept: set[str] | None = None  # git's answer, with the folders that hold any of it
    rules: Rules | None = None  # with neither, nothing is ignored
    ignores_all: bool = False


class Ignoring:
    """Paths are absolute, with no link before their last part."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._judges: dict[str, _Judge] = {}

    def keeps(self, folder: str, name: str, is_folder: bool = False) -> bool:
        """In a checkout, a folder is kept only if something in it is."""
        judge, path = self._judge(folder), os.path.join(folder, name)
        if judge.kept is not None:
            return path in judge.kept
        if judge.ignores_all:
            return False
        for base, patterns in judge.rules or ():
            if (verdict := patterns.verdict(slashed(path[len(base) :]), is_folder)) is not None:
                return not verdict
        return True

    def ignores_folder(self, path: str) -> bool:
        """Whether a rule matches the folder or one above it, and not merely all of its files."""
        folder, name = os.path.split(path)
        if path == str(self._root) or self.keeps(folder, name, True):
            return False
        if self._judge(folder).kept is None:
            return True
        return bool(ask_git(folder, "check-ignore", "--stdin", "-z", question=f"./{name}\0"))

    def _judge(self, folder: str) -> _Judge:
        if folder not in self._judges:
            parent, name = os.path.split(folder)
            # A folder that is its own parent is the top of a drive, perhaps not the project's.
            if has_repository(folder) or self._root.is_relative_to(folder) or parent == folder:
                judge = self._first_judge(folder)
            elif (judge := self._judge(parent)).rules is not None:
                rules = (*_read_rules(folder), *judge.rules)
                judge = _Judge(None, rules, not self.keeps(parent, name, True))
            self._judges[folder] = judge
        return self._judges[folder]

    def _first_judge(self, folder: str) -> _Judge:
        """For the project, a folder above it, or a repository of its own such as a submodule."""
        top = top_of_checkout(folder)
        is_guest = folder == str(self._root) and top != self._root
        project_file = os.path.join(folder, "pyproject.toml")
        # An sdist's files were chosen when it was made, and it is in a checkout only by chance.
        is_sdist = is_guest and (self._root / "PKG-INFO").exists()
        if is_sdist and not (top and ask_git(folder, "ls-files", "pyproject.toml")):
            return _Judge()
        listing = top and ask_git(folder, "ls-files", "-z", "-co", "--exclude-standard")
        if isinstance(listing, str):
            kept = _with_folders(folder, listing)
            if not is_guest or project_file in kept:
                return _Judge(kept)
        own = _read_rules(folder)
        if top and listing is None:
            outer = _rules_around(folder, top)
            if not any(rules.cover(slashed(project_file[len(base) :])) for base, rules in outer):
                return _Judge(None, (*own, *outer))
        # There is no repository, or one that ignores the whole project and so has no say in it.
        return _Judge(None, own)


def _with_folders(folder: str, listing: str) -> set[str]:
    kept, start = {folder}, os.path.join(folder, "")
    for name in filter(None, listing.split("\0")):
        path = start + name.rstrip("/").replace("/", os.sep)
        while path not in kept:
            kept.add(path)
            path = os.path.dirname(path)
    return kept


def _read_rules(folder: str | Path, file: str = ".gitignore") -> Rules:
    path = os.path.join(folder, file)
    if not os.path.isfile(path):
        return ()
    return ((os.path.join(folder, ""), Patterns(re.split(r"\r?\n", files.read_text(path)))),)


def _rules_around(folder: str, top: Path) -> Rules:
    """What git would have read above the folder, had it not refused."""
    settings = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    chosen = ask_git(top.anchor, "config", "--path", "core.excludesFile") or ""
    places = [(above, ".gitignore") for above in Path(folder).parents if above.is_relative_to(top)]
    places += [(top, ".git/info/exclude"), (top, chosen.strip() or f"{settings}/git/ignore")]
    return tuple(rules for place in places for rules in _read_rules(*place))
