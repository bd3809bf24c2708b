"""What a build needs under any condition, so that the sdist holds it even if git ignores it."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..compilers.gnu import mentions
from ..config import globs
from ..config.model import CompileKeys
from ..config.values import LANGUAGES
from ..facts import Facts
from ..messages import BuildError
from ..plan.compiling import HEADER_SUFFIXES
from ..plan.includes import NAME, reached
from ..system import slashed
from ..system.libraries import SHARED_LIBRARY
from . import choosing
from .linked import needed_libraries
from .packages import find_packages
from .tree import Tree

_BUILD_INPUTS = (*LANGUAGES, *HEADER_SUFFIXES, ".cmake", "CMakeLists.txt")
_INCLUDE = re.compile(rf"#[ \t]*(?:include(?:_next)?|embed)[ \t]*(?:{NAME.pattern})")
_CHOICE = re.compile(r"\{(?:options|found|cuda|rocm|torch|paddle|python)\.[\w-]+\}")
_OPTION = re.compile(r"\{options\.[\w-]+\}")


def needed_files(tree: Tree) -> Iterator[str]:
    """From the root. Raises if one is outside the project."""
    yield from _for_compilers(tree)
    facts, config = tree.facts, tree.facts.config
    dependencies = config.dependencies.values()
    words = [word for dependency in dependencies for word in dependency.run]
    yield from _inside([*_named_files(facts), *words], facts, only_files=True)
    yield from _found([pattern for one in dependencies for pattern in one.inputs], facts)
    for folder in _inside([*config.all_submodules(), *(one.cmake for one in dependencies)], facts):
        found = dict(tree.walk(folder, SHARED_LIBRARY.fullmatch))
        yield from choosing.meant(tree, found, lambda path: path.endswith(_BUILD_INPUTS))
    packages = _inside([os.path.relpath(path, facts.root) for path in find_packages(facts)], facts)
    mapped = _inside(config.wheel.map, facts)
    for paths, choose in (packages, choosing.in_package), (mapped, choosing.in_mapped_folder):
        for path in paths:
            yield from [path] if (facts.root / path).is_file() else choose(tree, path)
    key, within = "tool.cudabackend.wheel.include", [*packages, *mapped]
    yield from _inside(choosing.included(tree, config.wheel.include, key, within), facts)


def _for_compilers(tree: Tree) -> Iterator[str]:
    facts = tree.facts
    tables = [table for _, table in facts.config.key_sets()]
    sources = _found([pattern for table in tables for pattern in table.sources], facts)
    flags = [flag for table in tables for flag in _flags(table)]
    named = _inside(mentions.possible_files(flags), facts, only_files=True)
    yield from (*sources, *named)
    flagged = mentions.folders(flags)
    include_dirs = _inside([*flagged, *(d for table in tables for d in table.include_dirs)], facts)
    forced = [path for path in named if path.endswith(HEADER_SUFFIXES)]
    yield from _headers(tree, [*sources, *forced], include_dirs)
    library_dirs = _inside([*flagged, *(d for table in tables for d in table.library_dirs)], facts)
    libraries = [name for table in tables for name in table.libraries]
    libraries += mentions.libraries(flags)
    yield from _libraries(libraries, library_dirs, named, facts)


def _flags(table: CompileKeys) -> tuple[str, ...]:
    kinds = (table.c_flags, table.cxx_flags, table.nvcc_flags, table.hipcc_flags, table.link_flags)
    kinds_for_msvc = (table.msvc_flags or (), table.msvc_link_flags or ())
    return tuple(flag for kind in (*kinds, *kinds_for_msvc) for flag in kind)


def _named_files(facts: Facts) -> list[str]:
    config, metadata = facts.config, facts.project.metadata
    with_files = (config.version, metadata.readme, metadata.license)
    paths = [getattr(one, "file", None) for one in with_files]
    # The library has joined those of [project] to the root.
    own = [str(path).removeprefix(f"{facts.root}{os.sep}") for path in paths if path]
    return [config.configure, *config.templates.values(), *own]


def _found(patterns: Iterable[str], facts: Facts) -> list[str]:
    """An option may choose among files, so any value must find them."""
    found = []
    for pattern in dict.fromkeys(patterns):
        text = _CHOICE.sub("*", pattern.replace("{project.dir}", "."))
        paths = [path for path in globs.find(facts.root, text) if not os.path.isabs(path)]
        if paths:
            _require_inside(text)
        found += paths
    return found


def _inside(texts: Iterable[str], facts: Facts, only_files: bool = False) -> list[str]:
    """Those that are paths of the project. Absolute ones belong to the machine that builds."""
    paths = []
    for text in filter(None, dict.fromkeys(texts)):
        text = _OPTION.sub(lambda found: facts.fill(found[0]), text).replace("{project.dir}", ".")
        path = globs.from_root(facts.root, text)
        exists = os.path.isfile if only_files else os.path.exists
        if exists(facts.root / path) and not os.path.isabs(path):
            _require_inside(text)
            paths.append(path)
    return paths


def _require_inside(path: str, used_by: str = "") -> None:
    """One that leaves and comes back counts as outside: the sdist's folder has another name."""
    if Path(os.path.normpath(path)).parts[:1] == ("..",):
        raise BuildError(
            f"{path}{used_by} is outside the project, so no sdist can hold it; move it, or link "
            "to it from inside and name the link. A wheel needs no sdist: python -m build --wheel"
        )


def _headers(tree: Tree, sources: list[str], include_dirs: list[str]) -> Iterator[str]:
    """Those that look like one, and whatever else is included, such as `Eigen/Core`."""
    root = tree.facts.root
    # The root itself is walked anyway, and its ignored folders are mostly scratch work.
    for folder in {*include_dirs, *map(os.path.dirname, sources)} - {"", "."}:
        yield from (path for path, _ in tree.walk(folder) if path.endswith(HEADER_SUFFIXES))
    paths, folders = ([str(root / path) for path in group] for group in (sources, include_dirs))
    for path in reached(paths, folders, _INCLUDE.findall):
        if path.startswith(start := f"{root}{os.sep}"):
            yield slashed(path.removeprefix(start))
        else:
            _require_inside(os.path.relpath(path, root), ", which an #include names,")


def _libraries(names: list[str], folders: list[str], named: list[str], facts: Facts) -> list[str]:
    spellings = [[n[1:]] if n.startswith(":") else [f"lib{n}.a", f"lib{n}.so"] for n in names]
    spellings += [[f"{name}.lib", f"{name}.dll", f"../bin/{name}.dll"] for name in names]
    paths = [f"{folder}/{one}" for folder in folders for both in spellings for one in both]
    paths += filter(SHARED_LIBRARY.fullmatch, named)
    # The linker is given `libx.so`, but the loader asks for `libx.so.1`.
    paths += [v for p in paths for v in glob.glob(f"{glob.escape(p)}.[0-9]*", root_dir=facts.root)]
    found = [facts.root / path for path in _inside(paths, facts, only_files=True)]
    found += needed_libraries(found, {path.parent for path in found})
    return _inside([os.path.relpath(path, facts.root) for path in found], facts)
