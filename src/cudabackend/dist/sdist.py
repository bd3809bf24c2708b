"""Writes an sdist that holds everything that any build of the project needs."""

from __future__ import annotations

import tarfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, cast

from .. import files
from ..config.checks import texts_with_placeholders
from ..facts import Facts
from ..toolchains.git import require_submodules
from . import choosing
from .archive import Contents, archive_stem, archive_time, open_member, require_safe_names
from .contents import homes_of, is_old_build, target_of
from .deflating import Deflater
from .metadata import core_metadata, license_files
from .needed import needed_files
from .packages import find_packages
from .patterns import Patterns
from .tree import Tree
from .writers import GzipWriter

_LEVEL = 6
_KEY = "tool.cudabackend.sdist"


def source_files(tree: Tree) -> tuple[list[str], Callable[[str], bool]]:
    """The project's files for the sdist, and a test for those that are left out on purpose."""
    facts, config = tree.facts, tree.facts.config
    paths = {path for path, _ in tree.walk("", with_ignored=False)}
    paths |= {*choosing.included(tree, config.sdist.include, f"{_KEY}.include", [""])}
    paths |= {*needed_files(tree), *map(Path.as_posix, license_files(facts))}
    excluded = Patterns(config.sdist.exclude, f"{_KEY}.exclude")
    homes = homes_of(find_packages(facts), facts)

    def is_unwanted(path: str) -> bool:
        target = target_of(path, homes) or path if path.endswith(".so") else path
        is_built = path in facts.placed or is_old_build(path, target, facts)
        return is_built or excluded.cover(path)

    return ["pyproject.toml", *(path for path in paths if not is_unwanted(path))], is_unwanted


def uses_git_facts(facts: Facts) -> bool:
    texts = [text for _, text in texts_with_placeholders(facts.config)]
    texts += [files.read_text(facts.root / name) for name in facts.config.templates.values()]
    return any("{git." in text for text in texts)


def _contents(facts: Facts, output: Path) -> Contents:
    require_submodules(facts.root, facts.config.all_submodules())
    tree = Tree(facts, output)
    kept, is_unwanted = source_files(tree)
    not_in_wheel = Patterns(facts.config.wheel.exclude, "tool.cudabackend.wheel.exclude")
    choosing.warn_of_omitted(tree, kept, lambda p: is_unwanted(p) or not_in_wheel.cover(p), _KEY)
    contents: Contents = {path: facts.root / path for path in kept}
    contents["PKG-INFO"] = core_metadata(facts, license_files(facts), for_sdist=True)
    return contents | (facts.git_facts_for_sdist() if uses_git_facts(facts) else {})


def write_sdist(facts: Facts, folder: Path) -> str:
    contents, stem, moment = _contents(facts, folder), archive_stem(facts), archive_time(facts)
    require_safe_names(contents)
    folder.mkdir(parents=True, exist_ok=True)
    with (
        Deflater(_LEVEL, facts.jobs) as deflater,
        files.replacing(folder / f"{stem}.tar.gz") as temporary,
        open(temporary, "wb") as file,
    ):
        compressed = GzipWriter(file, deflater, moment)
        with tarfile.open(
            fileobj=cast(IO[bytes], compressed), mode="w", format=tarfile.PAX_FORMAT
        ) as archive:
            for path, content in sorted(contents.items()):
                info = tarfile.TarInfo(f"{stem}/{path}")
                source, info.size, info.mode = open_member(path, content)
                info.mtime = moment
                with source:
                    archive.addfile(info, source)
        compressed.finish()
    return f"{stem}.tar.gz"
