"""An editable install: a folder of links in the build folder, and a finder that points at it."""

from __future__ import annotations

import filecmp
import json
import os
import shutil
import sys
from pathlib import Path
from typing import Any

from .. import files
from ..config.project import underscored
from ..config.settings import Given, setting_variables
from ..execute.store import key_of
from ..facts import Facts
from ..messages import BuildError, warn
from ..shipped import editable_finder, shipped_module
from ..toolchains.python import is_temporary
from .contents import Contents, find_packages

_TOOLCHAIN_VARIABLES = (
    "CUDA_HOME CUDA_PATH ROCM_HOME ROCM_PATH HIP_PATH CC CXX CFLAGS CXXFLAGS CPPFLAGS LDFLAGS "
    "NVCC_PREPEND_FLAGS NVCC_APPEND_FLAGS SOURCE_DATE_EPOCH CPATH LIBRARY_PATH"
).split()


def _folder(facts: Facts) -> Path:
    # One for each environment: two may share a source tree, but not a torch.
    return facts.build_dir / f"editable-{key_of(str(facts.python.site))[:8]}"


def _update_links(contents: Contents, facts: Facts, folder: Path) -> dict[str, str]:
    """Returns the real folders of the mirror, with the source folder that each stands for."""
    packages = {name: source for source, name in find_packages(facts).items()}

    def source_of(path: str) -> Path | None:
        top, _, rest = path.partition("/")
        return packages[top] / rest if top in packages else None

    placed = {path: content for path, content in contents.items() if content != source_of(path)}
    real = {str(parent) for path in placed for parent in Path(path).parents} - {"."}
    placed |= {name: source for name, source in packages.items() if name not in real}
    folder.mkdir(parents=True, exist_ok=True)
    for parent, folders, names in os.walk(folder):
        for name in (*folders, *names):
            path = Path(parent, name)
            inner = str(path.relative_to(folder))
            is_source = path.is_symlink() and path.readlink() == source_of(inner)
            if (inner in real and not path.is_symlink()) or name == "__pycache__":
                continue
            if inner in real or not (inner in placed or is_source):
                files.remove_tree(path)
    for inner, content in placed.items():
        path = folder / inner
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            files.write_if_changed(path, content)
        elif content.is_relative_to(facts.build_dir):
            _copy(content, path)
        else:
            editable_finder.link(str(path), str(content))
    sources = {
        inner: str(source)
        for inner in sorted(real)
        if (source := source_of(inner)) and source.is_dir()
    }
    editable_finder.mirror_sources(str(folder), sources)
    return sources


def _copy(source: Path, target: Path) -> None:
    """A later build of a wheel, or for another environment, replaces `source` and leaves this."""
    if not target.exists() or not filecmp.cmp(source, target):
        with files.replacing(target) as temporary:
            shutil.copy2(source, temporary)


def _top_names(contents: Contents) -> list[str]:
    return sorted({path.partition("/")[0].partition(".")[0] for path in contents})


def installed(root: Path) -> dict[str, Any] | None:
    """The `INSTALL` of this project's finder, which a .pth file imported as Python started."""
    for name, module in list(sys.modules.items()):
        install = vars(module).get("INSTALL") if name.endswith("_editable") else None
        if isinstance(install, dict) and install.get("root") == str(root) and "settings" in install:
            return install
    return None


def refresh(contents: Contents, record: Contents, facts: Facts) -> None:
    """Brings an install up to date. `record` supersedes that in its dist-info, which is pip's."""
    install = installed(facts.root) or {}
    # An isolated frontend may have built it for a site other than the one that it ended up in.
    record = {os.path.basename(path): content for path, content in record.items()}
    _update_links(contents | record, facts, Path(install.get("folder") or _folder(facts)))
    if install and (new := set(_top_names(contents)) - set(install["names"])):
        warn(
            f"the install does not know {', '.join(sorted(new))}; run: pip install -e {facts.root}"
        )


def finder_files(contents: Contents, given: Given, facts: Facts) -> Contents:
    if not os.access(facts.root, os.W_OK) and not facts.config.build_dir:
        raise BuildError(
            "an editable install needs a build folder that lasts; set one with -C build-dir=..."
        )
    names = [
        *_TOOLCHAIN_VARIABLES,
        *(name for group in setting_variables(facts.config).values() for name in group),
    ]
    names += filter(
        None, (dependency.root_env for dependency in facts.config.dependencies.values())
    )
    # A rebuild is for the same toolchain and options, whatever the importing process has set.
    variables = {
        name: "" if is_temporary(value := facts.environment.get(name, "")) else value
        for name in names
    }
    install = {
        "root": str(facts.root),
        "folder": str(_folder(facts)),
        "names": _top_names(contents),
        "sources": _update_links(contents, facts, _folder(facts)),
        "settings": json.dumps(dict(given)),
        "variables": variables,
        "rebuild": facts.config.editable_rebuild,
    }
    module = f"_{underscored(facts.project.metadata.name).lower()}_editable"
    return {
        f"{module}.py": shipped_module("editable_finder", "INSTALL", install),
        f"{module}.pth": f"import {module}\n".encode(),
    }
