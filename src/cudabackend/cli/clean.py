"""`cudabackend clean`: removes the project's build folders, and on request an editable's files."""

from __future__ import annotations

from argparse import Namespace
from contextlib import ExitStack, suppress
from pathlib import Path

from .. import files
from ..facts.findings import is_build_folder
from ..files import LOCK_FILE
from ..graph.folder import holding_lock
from ..messages import say, size
from ..plan import database
from .locating import find_root, open_project
from .output import messages_aside, print_json

_FOR_EDITABLE = "with the built files of the editable install; --all removes them too"
_BUILD_FOLDERS = ("cudabackend-cp3*", "cudabackend-*/cudabackend-cp3*")


def run(arguments: Namespace) -> int:
    root = find_root(arguments.project)
    with messages_aside(arguments.json), ExitStack() as locks:
        facts = open_project(root, arguments).facts
        parents = (facts.build_parent, root / "build")
        found = [path for one in parents for name in _BUILD_FOLDERS for path in one.glob(name)]
        folders = sorted(
            {path.resolve() for path in found if path.is_dir() and is_build_folder(path)}
        )
        record = [facts.placed.folder] if facts.placed.folder.is_dir() else []
        folders += record if arguments.all else []
        for folder in folders:
            locks.enter_context(holding_lock(folder, wait=False))
        placed = facts.placed.paths() if arguments.all else []
        databases = {path for one in parents for path in database.own_files_in(one)}
        sizes = {path: _bytes_in(path) for path in (*placed, *databases, *folders)}
        if not arguments.dry_run:
            facts.placed.remove(placed)
            for path in databases:
                path.unlink()
            held = [folder / LOCK_FILE for folder in folders if not _empty(folder)]
            locks.close()
            for path in held:
                files.remove(path)
            for folder in folders:
                _remove_if_empty(folder, root)
        kept = {str(folder): _FOR_EDITABLE for folder in record if not arguments.all}
        for name, reason in kept.items():
            say(f"kept {name}, {reason}")
        for path, used in sizes.items():
            say(f"{'would remove' if arguments.dry_run else 'removed'} {path} ({size(used)})")
        if not sizes:
            say("there is nothing to clean")
    if arguments.json:
        print_json({"removed": list(sizes), "kept": kept, "freed": sum(sizes.values())})
    return 0


def _bytes_in(path: Path) -> int:
    if path.is_symlink() or not path.is_dir():
        return path.lstat().st_size
    return sum(map(_bytes_in, path.iterdir()))


def _empty(folder: Path) -> bool:
    """False if the lock file stays, as on Windows it does while it is held."""
    for path in folder.iterdir():
        if path.name != LOCK_FILE:
            files.remove_tree(path)
    try:
        (folder / LOCK_FILE).unlink()
    except PermissionError:
        return False
    return True


def _remove_if_empty(folder: Path, root: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
        if folder.parent == root / "build":
            folder.parent.rmdir()
