"""`cudabackend clean`: removes what builds put into the project's build folders, and no more."""

from __future__ import annotations

import os
from argparse import Namespace
from contextlib import ExitStack, suppress
from pathlib import Path

from .. import files
from ..execute.folder import EDITABLE_FOLDER, MARKERS, holding_lock, is_made_by_a_build
from ..facts.findings import LOCK_FILE
from ..messages import say, size
from .locating import find_root, open_project
from .output import messages_aside, print_json

_FOR_EDITABLE = "for an editable install; --all removes it, and the install then needs redoing"
_FOREIGN = "as no build made it"


def run(arguments: Namespace) -> int:
    root = find_root(arguments.project)
    removed: list[Path] = []
    kept: dict[Path, str] = {}
    freed = 0
    with messages_aside(arguments.json), ExitStack() as locks:
        configured = open_project(root, arguments).facts.build_dir
        candidates = [configured, *sorted(root.glob("build/cudabackend-*"))]
        folders = dict.fromkeys(f.resolve() for f in candidates if (f / LOCK_FILE).is_file())
        for folder in folders:
            locks.enter_context(holding_lock(folder, wait=False))
        for folder in folders:
            going, staying = _divide(folder, arguments.all)
            used = sum(map(_bytes_in, going))
            if not arguments.dry_run:
                _remove(going, folder, root)
            verb = "would remove" if arguments.dry_run else "removed"
            what = f"{size(used)} from {folder}" if staying else f"{folder} ({size(used)})"
            say(f"{verb} {what}")
            for path, reason in staying.items():
                say(f"kept {path}, {reason}")
            removed, kept, freed = [*removed, *going], kept | staying, freed + used
        if not folders:
            say("there is nothing to clean")
    if arguments.json:
        reasons = {str(path): reason for path, reason in kept.items()}
        print_json({"removed": removed, "kept": reasons, "freed": freed})
    return 0


def _divide(folder: Path, everything: bool) -> tuple[list[Path], dict[Path, str]]:
    """What goes, with the lock last; and what stays, with the reason."""
    names = sorted(os.listdir(folder), key=lambda name: (name == LOCK_FILE, name))
    staying = {name: _FOREIGN for name in names if not is_made_by_a_build(name)}
    # Which environments still have their install cannot be known from here.
    if not everything and (installs := list(filter(EDITABLE_FOLDER.fullmatch, names))):
        # Their libraries load those of CMake dependencies from where they were built.
        has_dependencies = any(folder.glob("dependencies/*"))
        staying |= dict.fromkeys(installs + ["dependencies"] * has_dependencies, _FOR_EDITABLE)
    markers = MARKERS if _FOR_EDITABLE in staying.values() else ()
    going = [folder / name for name in names if name not in staying and name not in markers]
    return going, {folder / name: reason for name, reason in staying.items()}


def _bytes_in(path: Path) -> int:
    if path.is_symlink() or not path.is_dir():
        return path.lstat().st_size
    return sum(map(_bytes_in, path.iterdir()))


def _remove(paths: list[Path], folder: Path, root: Path) -> None:
    for path in paths:
        files.remove_tree(path)
    with suppress(OSError):  # these go only if they are empty
        folder.rmdir()
        if folder.parent == root / "build":
            folder.parent.rmdir()
