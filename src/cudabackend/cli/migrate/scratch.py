"""A copy of the project for setup.py to run in, so that it writes nothing into the real one."""

from __future__ import annotations

import codecs
import filecmp
import os
import shutil
from contextlib import suppress
from pathlib import Path

from ... import files
from ...config.globs import is_generated

_LARGEST_COPY = 16 * 2**20  # anything larger is data or a binary, which a link serves


def copy_project(root: Path, scratch: Path) -> Path:
    """The copy has the same path under `scratch`, with links to what is around the project."""
    copy = scratch / root.relative_to("/")
    _copy_folder(root, copy, root)
    for folder in root.parents:
        mirror = scratch / folder.relative_to("/")
        with suppress(PermissionError):
            for name in set(os.listdir(folder)) - set(os.listdir(mirror)):
                (mirror / name).symlink_to(folder / name)
    for name in ("pyproject.toml", "setup.cfg"):  # setuptools cannot read past a byte-order mark
        if (content := files.read(copy / name)).startswith(codecs.BOM_UTF8):
            files.write(copy / name, content.removeprefix(codecs.BOM_UTF8))
    return copy


def _copy_folder(source: Path, target: Path, root: Path) -> None:
    target.mkdir(parents=True)
    for entry in source.iterdir():
        copy = target / entry.name
        if entry.is_symlink():
            real = Path(os.path.realpath(entry))
            copy.symlink_to(os.path.relpath(real, source) if real.is_relative_to(root) else real)
        elif entry.name == ".git":
            copy.symlink_to(entry)
        elif not os.access(entry, os.R_OK):
            continue
        elif entry.is_dir():
            if not is_generated(entry):
                _copy_folder(entry, copy, root)
        elif not entry.is_file() or entry.stat().st_size > _LARGEST_COPY:
            copy.symlink_to(entry)
        else:
            shutil.copy2(entry, copy)
            copy.chmod(copy.stat().st_mode | 0o200)


def changed_files(root: Path, copy: Path) -> list[str]:
    """Those that setup.py made or altered."""
    names = [
        os.path.relpath(os.path.join(folder, name), copy)
        for folder, _, names in os.walk(copy)
        for name in names
        if ".egg-info" not in folder
    ]
    return sorted(
        name
        for name in names
        if name not in ("pyproject.toml", "setup.cfg")
        and (copy / name).is_file()
        and not ((root / name).is_file() and filecmp.cmp(root / name, copy / name))
    )
