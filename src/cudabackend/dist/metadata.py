"""Core metadata and the other files of a dist-info folder."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

from ..facts import Facts
from .archive import Contents, archive_stem
from .ignoring import Ignoring

USUAL_LICENSE_FILES = ("LICEN[CS]E*", "COPYING*", "NOTICE*", "AUTHORS*")


def license_files(facts: Facts) -> list[Path]:
    """From the root. A project that names none gets the usual ones, as under setuptools."""
    metadata, ignoring = facts.project.metadata, Ignoring(facts.root)
    if metadata.license_files is not None:
        return sorted(set(metadata.license_files))
    found = {path for pattern in USUAL_LICENSE_FILES for path in facts.root.glob(pattern)}
    return sorted(
        Path(path.name)
        for path in found
        if path.is_file()
        and not path.is_symlink()
        and not path.name.endswith("~")
        and ignoring.keeps(str(facts.root), path.name)
    )


def core_metadata(
    facts: Facts, licenses: list[Path], for_sdist: bool = False, also_required: Sequence[str] = ()
) -> bytes:
    metadata = facts.project.metadata
    is_dynamic = "dependencies" in facts.project.document["project"].get("dynamic", ())
    added = [*([] if for_sdist else _pin(facts)), *also_required]
    metadata = dataclasses.replace(
        metadata,
        version=facts.version,
        dynamic=[],
        dependencies=[*metadata.dependencies, *map(Requirement, added)],
        dynamic_metadata=["Requires-Dist"] if for_sdist and is_dynamic else [],
    )
    # From 2.2 on, installers may trust an sdist's fields without building it (PEP 643).
    metadata.metadata_version = max(metadata.auto_metadata_version, "2.4" if licenses else "2.2")
    # Set here, as the library allows no list of files beside `license = { text = ... }`.
    message = metadata.as_rfc822()
    del message["License-File"]
    for path in licenses:
        message["License-File"] = path.as_posix()
    return message.as_bytes()


def _pin(facts: Facts) -> list[str]:
    if not facts.config.pin_framework:
        return []
    stable = [extension.torch_abi for extension in facts.config.extensions.values()]
    if stable and all(stable):
        return [f"torch>={max(stable, key=Version)}"]
    return [f"{facts.framework.distribution}=={Version(facts.framework.version).public}"]


def dist_info(facts: Facts, also_required: Sequence[str] = ()) -> Contents:
    metadata = facts.project.metadata
    licenses = license_files(facts)
    contents: Contents = {"METADATA": core_metadata(facts, licenses, also_required=also_required)}
    groups = {
        "console_scripts": metadata.scripts,
        "gui_scripts": metadata.gui_scripts,
        **metadata.entrypoints,
    }
    sections = [
        f"[{group}]\n" + "".join(f"{name} = {target}\n" for name, target in entries.items())
        for group, entries in groups.items()
        if entries
    ]
    if sections:
        contents["entry_points.txt"] = "\n".join(sections).encode()
    contents |= {f"licenses/{path.as_posix()}": facts.root / path for path in licenses}
    return {
        f"{archive_stem(facts)}.dist-info/{name}": content for name, content in contents.items()
    }
