"""An editable install: path entries to the real sources, with the built files beside them."""

from __future__ import annotations

import os
import posixpath
import sys
from collections.abc import Iterable, Sequence
from importlib.machinery import EXTENSION_SUFFIXES
from itertools import accumulate
from pathlib import Path, PurePosixPath
from typing import Any

from .. import files
from ..compilers import variables
from ..config.project import underscored
from ..config.settings import Given, setting_variables
from ..facts import Facts
from ..facts.placed import Origin, PlacedFiles
from ..frameworks import Library
from ..messages import BuildError, warn
from ..shipped import editable_hook, shipped_module
from ..system.libraries import SHARED_LIBRARY
from ..toolchains import CHOOSING_VARIABLES
from ..toolchains.frontend import is_temporary
from .archive import Contents
from .layout import Layout

Install = dict[str, Any]  # the `INSTALL` of the hook

_TOOLCHAIN_VARIABLES = (*CHOOSING_VARIABLES, *variables.ALL)


class Editable:
    def __init__(self, contents: Contents, layout: Layout, facts: Facts) -> None:
        """`contents` is what a wheel would hold."""
        self._facts = facts
        self._layout = layout
        self._contents = contents
        self._for_installer: Contents = {}
        self._copies: Contents = {}
        places: dict[str, str] = {}
        for target, content in contents.items():
            folder, name = posixpath.split(target)
            if folder.partition("/")[0].endswith((".data", ".dist-info")) or (
                not folder and name.endswith(".pth")
            ):
                self._for_installer[target] = content
                continue
            if folder not in places:
                places[folder] = str(layout.place(folder))
            place = os.path.join(places[folder], name) if folder else str(layout.place(name))
            if isinstance(content, bytes) or os.path.normpath(content) != place:
                self._copies[target] = content

    def place_files(self, libraries: Sequence[Library], unshipped: Iterable[Path]) -> None:
        """`unshipped` are the libraries that extensions link and the wheel lacks."""
        facts, place = self._facts, self._layout.place
        copies = {place(target): content for target, content in self._copies.items()}
        copies |= {place(None) / p.name: p for p in unshipped if p.is_relative_to(facts.build_dir)}
        origins = {one.file: _origin([one], facts) for one in libraries}

        def origin_of(content: Path | bytes) -> Origin:
            if isinstance(content, bytes) or not content.is_relative_to(facts.build_dir):
                return {}
            if content in origins or not SHARED_LIBRARY.fullmatch(content.name):
                return origins.get(content, {})
            return {k: v for k, v in _origin(libraries, facts).items() if k != "python"}

        # Python tries the suffixes in order, so an old build under another could hide the new one.
        hiding = set()
        for library in libraries:
            names = [library.name.replace(".", "/") + suffix for suffix in EXTENSION_SUFFIXES]
            if library.wheel_path in names:
                hiding |= set(map(place, names[: names.index(library.wheel_path)]))
        placed = PlacedFiles(facts.root)  # as it is now, under the lock
        files.write_if_changed(placed.folder / ".gitignore", b"*\n")
        placed.require_ours(hiding)
        stale = [] if facts.config.only else placed.paths(for_this_python=True)
        wanted = {path: (content, origin_of(content)) for path, content in copies.items()}
        placed.update(wanted, [*stale, *hiding])

    def _imports(self) -> Install:
        """`moved` has a module's source and, for a package, its folder."""
        layout, build_dir = self._layout, self._facts.build_dir
        modules = [PurePosixPath(t) for t in self._copies if t.endswith(".py")]
        sources = {
            target / "__init__.py": h / "__init__.py" for target, h in layout.renamed.items()
        }
        for target in modules:  # the copy of a mapped module would not show an edit
            source = self._copies[str(target)]
            if isinstance(source, Path) and not source.is_relative_to(build_dir):
                sources[target] = source
        moved: dict[str, list[str]] = {}
        for target, source in sources.items():
            is_package = target.stem == "__init__"
            module = target.parent if is_package else target.with_suffix("")
            moved = {".".join(above.parts): [] for above in module.parents[:-1]} | moved
            moved[".".join(module.parts)] = [
                str(source),
                *[str(layout.place(str(module)))] * is_package,
            ]
        names = {*self._facts.config.extensions, *self._outermost_packages()}
        return {"paths": list(map(str, layout.paths)), "names": sorted(names), "moved": moved}

    def _outermost_packages(self) -> Iterable[str]:
        """Not a namespace above them, which other distributions share."""
        for module in {posixpath.dirname(t) or t[:-3] for t in self._contents if t.endswith(".py")}:
            folders = accumulate(module.split("/"), posixpath.join)
            top = next((one for one in folders if f"{one}/__init__.py" in self._contents), module)
            yield top.replace("/", ".")

    def warn_if_outgrown(self, install: Install) -> None:
        new = [
            item
            for key, items in self._imports().items()
            for item in items
            if item not in install[key] or (key == "moved" and items[item] != install[key][item])
        ]
        if new:
            warn(
                f"the install does not know {', '.join(new)}; run: pip install -e {install['root']}"
            )

    def wheel_contents(self, given: Given) -> Contents:
        facts = self._facts
        names = [name for group in setting_variables(facts.config).values() for name in group]
        names += filter(None, (one.root_env for one in facts.config.dependencies.values()))
        names += filter(None, [facts.config.version.env] if facts.config.version else [])
        # A rebuild is for the same toolchain and options, whatever the importing process has set.
        values = {
            name: "" if is_temporary(value := facts.environment.get(name, "")) else value
            for name in (*_TOOLCHAIN_VARIABLES, *names)
        }
        install = self._imports() | {
            "root": str(facts.root),
            "settings": dict(given),
            "variables": values,
            "rebuild": facts.config.editable_rebuild,
        }
        module = f"_{underscored(facts.project.metadata.name).lower()}_editable"
        # Python may fail to start on a .pth file that is not ASCII. The hook adds the other paths.
        plain = [
            p
            for p in map(str, self._layout.paths)
            if p.isascii() and p.isprintable() and p == p.strip()
        ]
        return self._for_installer | {
            f"{module}.py": shipped_module("editable_hook", "INSTALL", install),
            f"{module}.pth": "\n".join([*plain, f"import {module}\n"]).encode(),
        }


def _origin(libraries: Sequence[Library], facts: Facts) -> Origin:
    """What the hook compares with the environment that imports."""
    origin: dict[str, Any] = {}
    if not all(one.python_abi for one in libraries):
        origin["python"] = editable_hook.PYTHON_TAG
    framework = facts.framework
    if framework.version_file:
        folder = framework.python_dir
        origin |= {
            "framework": framework.name,
            "version": framework.version,
            "folder": os.path.realpath(folder),
            "version-file": framework.version_file,
            "checksum": editable_hook.checksum(str(folder / framework.version_file)),
            "stable": all(one.torch_abi for one in libraries),
        }
    return origin


def require_writable_tree(facts: Facts) -> None:
    if not os.access(facts.root, os.W_OK):
        raise BuildError(
            f"an editable install puts built files beside the sources, and {facts.root} is "
            "read-only; make it writable, or install without -e"
        )


def installed(root: Path) -> Install | None:
    """That of this project's hook, which a .pth file imported as Python started."""
    for name, module in list(sys.modules.items()):
        install = vars(module).get("INSTALL") if name.endswith("_editable") else None
        if isinstance(install, dict) and install.get("root") == str(root) and "settings" in install:
            return install
    return None


def is_outdated(install: Install) -> bool:
    return "paths" not in install


def outdated_error(root: object) -> BuildError:
    return BuildError(
        "an earlier cudabackend made this editable install, and this one cannot rebuild it; "
        f"reinstall it with: pip install -e {root}"
    )
