"""Writes an sdist that holds everything that any build of the project needs."""

from __future__ import annotations

import gzip
import io
import os
import re
import tarfile
from collections.abc import Iterator
from pathlib import Path

from .. import files
from ..config import globs
from ..config.checks import texts_with_placeholders
from ..facts import Facts
from ..messages import BuildError
from ..plan.compiling import HEADER_SUFFIXES
from .contents import Contents, file_mode, open_content, require_text_names
from .deflating import Deflater
from .metadata import archive_stem, archive_time, core_metadata, license_files
from .tree import Tree, patterns

_LEVEL = 6


def _needed(facts: Facts, tree: Tree) -> Iterator[str]:
    """What the configuration names, under every condition, even if git ignores it."""
    root, config = facts.root, facts.config
    tables = [table for _, table in config.key_sets()]
    globbed = [text for table in tables for text in (*table.sources, *getattr(table, "inputs", ()))]
    # An option may choose among files, so any value must find them.
    matched = [path for pattern in globbed for path in globs.find(root, _any_value(pattern))]
    for path in _from_root([*_named_files(facts), *matched], root):
        if path.startswith("../"):
            raise BuildError(
                f"{path} is outside the project, so no sdist can hold it; move it, "
                "or link to it from inside"
            )
        if not os.path.isabs(path) and (root / path).exists():
            yield from [path] if (root / path).is_file() else tree.walk(path, gitignore=False)
    include_dirs = [folder for table in tables for folder in table.include_dirs]
    for folder in _from_root([*include_dirs, *map(os.path.dirname, matched)], root):
        if (root / folder).is_dir() and not folder.startswith(("/", "..")):
            is_link = (root / folder).is_symlink()
            # Under the root itself, ignored folders are scratch work more often than headers.
            everything = tree.walk(folder, gitignore=folder == ".")
            yield from (path for path in everything if is_link or path.endswith(HEADER_SUFFIXES))
    cmake_folders = [dependency.cmake for dependency in config.dependencies.values()]
    for folder in filter(None, (*config.submodules, *cmake_folders, *(config.packages or ()))):
        if (root / folder).is_dir():
            yield from tree.walk(globs.from_root(root, folder))
    yield from tree.matching(config.wheel.include, "tool.cudabackend.wheel.include")


def _named_files(facts: Facts) -> list[str]:
    config, metadata = facts.config, facts.project.metadata
    named = [config.configure, *license_files(facts), *config.templates.values(), *config.wheel.map]
    with_files = (config.version, metadata.readme, metadata.license)
    named += [getattr(one, "file", "") for one in with_files]
    words = [word for dependency in config.dependencies.values() for word in dependency.run]
    named += [w for w in words if not os.path.isabs(w) and os.path.isfile(facts.root / w)]
    return [str(name) for name in named if name]


def _from_root(paths: list[str], root: Path) -> list[str]:
    filled = (path.replace("{project.dir}", str(root)) for path in dict.fromkeys(paths))
    return [globs.from_root(root, path) for path in filled]


def _any_value(pattern: str) -> str:
    return re.sub(
        r"\{(?:options|found|cuda|rocm|torch|paddle|python)\.[\w-]+\}",
        "*",
        pattern.replace("{project.dir}/", ""),
    )


def write_sdist(facts: Facts, folder: Path) -> str:
    root, config = facts.root, facts.config
    tree = Tree(root, [facts.build_dir, folder])
    excluded = patterns(config.sdist.exclude, "tool.cudabackend.sdist.exclude")
    paths = {*tree.walk(), *tree.matching(config.sdist.include, "tool.cudabackend.sdist.include")}
    paths |= set(_needed(facts, tree))
    kept = ["pyproject.toml", *(path for path in paths if not excluded.match_file(path))]
    contents: Contents = {path: root / path for path in kept}
    contents["PKG-INFO"] = core_metadata(facts, for_sdist=True)
    texts = [text for _, text in texts_with_placeholders(config)]
    texts += [files.read_text(root / name) for name in config.templates.values()]
    if any("{git." in text for text in texts):
        contents |= facts.git_facts_for_sdist()
    require_text_names(contents)
    stem, moment = archive_stem(facts), archive_time(facts)
    folder.mkdir(parents=True, exist_ok=True)
    with (
        Deflater(_LEVEL, facts.jobs) as deflater,
        files.replacing(folder / f"{stem}.tar.gz") as temporary,
        open(temporary, "wb") as file,
        gzip.GzipFile("", "wb", _LEVEL, file, mtime=moment) as compressed,
        tarfile.open(fileobj=compressed, mode="w", format=tarfile.PAX_FORMAT) as archive,
    ):
        compressed.compress = deflater  # type: ignore[assignment]
        for path, content in sorted(contents.items()):
            info = tarfile.TarInfo(f"{stem}/{path}")
            info.mtime, info.mode = moment, file_mode(content)
            with open_content(content) as source:
                info.size = source.seek(0, io.SEEK_END)
                source.seek(0)
                archive.addfile(info, source)
    return f"{stem}.tar.gz"
