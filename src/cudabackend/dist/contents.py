"""Which of the project's files go into the wheel, and where."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Container, Iterable, Mapping
from pathlib import Path, PurePosixPath

from .. import files
from ..config import globs, names
from ..config.project import underscored
from ..facts import Facts
from ..messages import BuildError, warn
from . import choosing
from .archive import Contents, archive_stem, is_script
from .packages import find_packages
from .patterns import Patterns
from .tree import Tree

_KEY = "tool.cudabackend.wheel"
_PYTHON_SHEBANG = re.compile(rb"#!.*python[0-9.]*(?=\s|$)")


def shipped_folders(facts: Facts, used: list[str]) -> dict[Path, str]:
    """Where in the wheel each folder goes: packages, dependencies' output, and `wheel.map`."""
    dependencies = facts.config.dependencies
    installed = {
        facts.location(name).root: dependencies[name].install
        for name in used
        if dependencies[name].install
    }
    mapped = {}
    for source, target in facts.config.wheel.map.items():
        if all(name in used for name in names.dependencies_in(source + target, facts.config)):
            mapped[facts.root / globs.from_root(facts.root, facts.fill(source))] = _with_version(
                facts.fill(target), facts
            )
    return {**find_packages(facts), **installed, **mapped}


def _with_version(target: str, facts: Facts) -> str:
    """The wheel's folder for scripts and data is named after the version, whatever is written."""
    name = underscored(facts.project.metadata.name)
    found = re.match(rf"(?i)(?:{name}-[^/]*)?\.data(?=/)", target)
    return f"{archive_stem(facts)}.data{target[found.end() :]}" if found else target


class WheelFiles:
    def __init__(
        self, facts: Facts, shipped: dict[Path, str], compiled: Container[str] = ()
    ) -> None:
        self.shipped = shipped
        self.chosen: dict[str, str] = {}  # the path from the root, by path in the wheel
        self.unshipped: list[Path] = []  # the project's libraries that are linked, but not in it
        self._facts, self._tree = facts, Tree(facts)
        self._homes = homes_of(shipped, facts)
        self._excluded = Patterns(facts.config.wheel.exclude, f"{_KEY}.exclude")
        self._templates = {globs.from_root(facts.root, t) for t in facts.config.templates.values()}
        packages = find_packages(facts)
        for source, target in shipped.items():
            start = globs.from_root(facts.root, source)
            if source.is_file():
                is_into = target.endswith("/") or target in ("", ".")
                self._add(start, f"./{target}/{source.name}" if is_into else target)
            elif source.is_dir():
                choose = choosing.in_package if source in packages else choosing.in_mapped_folder
                is_built = source.is_relative_to(facts.build_dir)
                for path in choose(self._tree, start):
                    if is_built or path not in compiled:
                        self._add(path, f"./{target}/{path.removeprefix(f'{start}/')}")
                    elif source not in packages:
                        self._tree.omitted[path] = "they are compiled"
            else:
                raise BuildError(f"{_KEY}.map names {source}, which does not exist")
        within = [home for home in self._homes if (facts.root / home).is_dir()]
        for path in choosing.included(
            self._tree, facts.config.wheel.include, f"{_KEY}.include", within
        ):
            self._add(path, target_of(path, self._homes) or path)

    def _add(self, path: str, target: str) -> None:
        target = posixpath.normpath(target)
        if not self._is_unwanted(path, target):
            self.chosen[target] = path

    def _is_unwanted(self, path: str, target: str) -> bool:
        return (
            path in self._templates
            or self._excluded.cover(path)
            or self._excluded.cover(target)
            or is_old_build(path, target, self._facts)
        )

    def contents(self) -> Contents:
        facts = self._facts
        contents: Contents = {target: facts.root / path for target, path in self.chosen.items()}
        for target, template in facts.config.templates.items():
            contents[_with_version(posixpath.normpath(target), facts)] = _filled(template, facts)
        for target in filter(is_script, contents):
            text = one if isinstance(one := contents[target], bytes) else one.read_bytes()
            if found := _PYTHON_SHEBANG.match(text):
                contents[target] = b"#!python" + text[found.end() :]  # the installer's own Python
        return contents

    def add_linked(self, paths: Iterable[str]) -> Contents:
        """Libraries that the extensions need. Each ships if its folder does, even if ignored."""
        root, before = self._facts.root, set(self.chosen)
        for path in paths:
            if target := target_of(path, self._homes):
                self._add(path, target)
            elif path not in self._homes:
                self.unshipped.append(root / path)
        return {target: root / self.chosen[target] for target in self.chosen.keys() - before}

    def add_dlls(self, dlls: Mapping[str, str]) -> Contents:
        """Each is a path from the root, by its place in the wheel."""
        for target, path in dlls.items():
            self._add(path, target)
        return {target: self._facts.root / dlls[target] for target in dlls if target in self.chosen}

    def warn_of_omitted(self, contents: Contents) -> None:
        def is_unwanted(path: str) -> bool:
            target = target_of(path, self._homes) or path
            return target in contents or self._is_unwanted(path, target)

        choosing.warn_of_omitted(self._tree, self.chosen.values(), is_unwanted, _KEY)
        for path in dict.fromkeys(self.unshipped):
            if not self._excluded.cover(name := globs.from_root(self._facts.root, path)):
                warn(
                    f"an extension needs {name}, which is not in the wheel. Name its folder in "
                    f"{_KEY}.map, or give its CMake dependency an 'install'; if something else "
                    f"supplies it, name it in {_KEY}.exclude"
                )


def homes_of(shipped: dict[Path, str], facts: Facts) -> dict[str, str]:
    return {globs.from_root(facts.root, path): target for path, target in shipped.items()}


def target_of(path: str, homes: dict[str, str]) -> str | None:
    """Where in the wheel a file goes with the nearest shipped folder around it."""
    for home in PurePosixPath(path).parents:
        if str(home) in homes:
            return str(homes[str(home)] / PurePosixPath(path).relative_to(home))
    return None


def is_old_build(path: str, target: str, facts: Facts) -> bool:
    """Whether it could hide an extension's library from Python. One that a key names is meant."""
    if not target.endswith((".so", ".pyd")):
        return False
    config = facts.config
    named = (*config.wheel.map, *config.wheel.include, *config.sdist.include)
    module = re.sub(r"(?:\.cp[\w-]+|\.abi3|_pd_)?\.(?:so|pyd)$", "", target).replace("/", ".")
    return module in config.extensions and path not in (name.lstrip("/") for name in named)


def _filled(template: str, facts: Facts) -> bytes:
    if not (facts.root / template).is_file():
        raise BuildError(f"tool.cudabackend.templates names '{template}', which does not exist")
    try:
        return facts.fill(files.read_text(facts.root / template)).encode(errors="surrogateescape")
    except ValueError as error:
        raise BuildError(f"{template} {error}") from None
