"""Walks the project's folders, past what is never anybody's source. Paths start from its root."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ..config.globs import is_generated
from ..facts import Facts
from ..files import LOCK_FILE
from ..system.libraries import SHARED_LIBRARY
from .ignoring import Ignoring

_SECRET = re.compile(r"\..*|.*\.env")  # such files hold secrets more often than sources
_CLUTTER = re.compile(
    rf"{_SECRET.pattern}|{SHARED_LIBRARY.pattern}|__pycache__|node_modules"
    r"|.*(?:\.py[cod]|\.o|\.egg-info|\.dist-info|~|\.[0-9a-f]{8}\.tmp)"
)
_CLUTTER_AT_TOP = re.compile(r"build|dist|wheelhouse|compile_commands\.json|.*\.(?:whl|tar\.gz)")
IGNORED = "git ignores them"
_LINKED = "they link to a hidden file or outside the project"


class _Entry(NamedTuple):
    name: str
    real: str
    is_folder: bool
    is_link: bool
    is_clutter: bool
    is_kept: bool  # by git


class Tree:
    def __init__(self, facts: Facts, output: Path | None = None) -> None:
        self.facts = facts
        self.omitted: dict[str, str] = {}  # files that may have been wanted, with the reason
        self._root = str(facts.root)
        ours = filter(None, (facts.build_dir, facts.placed.folder, output))
        self._never = set(map(os.path.realpath, ours))
        self._ignoring = Ignoring(facts.root)
        self._entries = cache(self._read_folder)
        self.ignores_folder = cache(lambda path: self._ignoring.ignores_folder(self._real(path)))

    def walk(
        self, start: str, admits: Callable[[str], object] | None = None, with_ignored: bool = True
    ) -> Iterator[tuple[str, bool]]:
        """Each file, and whether git keeps it. Clutter comes only if `admits` accepts its name.

        The start is taken as named, even if it is hidden, ignored or a link.
        """
        named = self._real(start)
        pending: list[tuple[str, tuple[str, ...], bool]] = []
        if os.path.isdir(named):
            pending.append(("" if start in ("", ".") else f"{start}/", (named,), True))
        while pending:
            prefix, above, is_folder_kept = pending.pop()
            for entry in self._entries(above[-1]):
                path, is_kept = prefix + entry.name, is_folder_kept and entry.is_kept
                if entry.is_clutter and not (admits and admits(entry.name)):
                    continue
                if entry.is_link:
                    if any(Path(folder).is_relative_to(entry.real) for folder in above):
                        continue  # it leads round in a circle
                    if not self._may_follow(Path(entry.real), named):
                        self.omitted |= {path: _LINKED} if is_kept else {}
                        continue
                    target = os.path.split(entry.real)
                    if is_kept and not self._ignoring.keeps(*target, entry.is_folder):
                        self.omitted[path], is_kept = IGNORED, False
                if not (is_kept or with_ignored):
                    continue
                if entry.is_folder:
                    pending.append((f"{path}/", (*above, entry.real), is_kept))
                else:
                    yield path, is_kept

    def _real(self, path: str) -> str:
        return os.path.realpath(os.path.join(self._root, path))

    def _read_folder(self, folder: str) -> list[_Entry]:
        entries = []
        for found in os.scandir(folder):
            name, is_link = found.name, found.is_symlink()
            real = os.path.realpath(found.path) if is_link else found.path
            is_folder = os.path.isdir(real) if is_link else found.is_dir()
            is_file = os.path.isfile(real) if is_link else found.is_file()
            is_ours = real in self._never or (is_file and real in self.facts.placed)
            if name == ".git" or is_ours or not (is_folder or is_file):
                continue
            is_clutter = bool(
                _CLUTTER.fullmatch(name)
                or (folder == self._root and _CLUTTER_AT_TOP.fullmatch(name))
                or (is_folder and is_generated(real))
                # A build leaves this for editors, beside its own folder.
                or (name == "compile_commands.json" and any(Path(folder).glob(f"*/{LOCK_FILE}")))
            )
            # To git, a link is a file.
            is_kept = self._ignoring.keeps(folder, name, is_folder and not is_link)
            entries.append(_Entry(name, real, is_folder, is_link, is_clutter, is_kept))
        return entries

    def _may_follow(self, target: Path, named: str) -> bool:
        inner = [target.relative_to(b) for b in (named, self._root) if target.is_relative_to(b)]
        return bool(inner) and not any(map(_SECRET.fullmatch, inner[0].parts))
