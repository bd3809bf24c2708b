"""What a wheel was built against: recorded in its dist-info, and checked on import."""

from __future__ import annotations

import json
import mmap
import os
from collections.abc import Sequence
from pathlib import Path

from packaging.version import Version

from .. import __version__, files
from ..facts import Facts
from ..plan.steps import Library, Plan
from ..toolchains.cuda import dotted
from .contents import Contents
from .metadata import archive_stem


def shipped_module(name: str, variable: str, value: object) -> bytes:
    """The text of a module in `shipped/`, with a value in place of its empty table."""
    lines = (
        (Path(__file__).parent / "shipped" / f"{name}.py").read_text(encoding="utf-8").splitlines()
    )
    return "".join(
        f"{variable} = {value!a}\n" if line.startswith(f"{variable}:") else f"{line}\n"
        for line in lines
    ).encode()


def build_record(plan: Plan, facts: Facts) -> Contents:
    record: dict[str, object] = {
        "format": 1,
        "cudabackend": __version__,
        "python": dotted(facts.python.version),
    }
    if plan.libraries:
        framework = facts.framework
        record["compiler"] = f"{facts.host.family} {dotted(facts.host.version)}"
        record["framework"] = {
            "name": framework.name,
            "version": framework.version,
            "cuda": dotted(framework.cuda or ()),
        }
    if any(library.on_gpu for library in plan.libraries):
        record["cuda"] = dotted(facts.toolkit.version)
        record["archs"] = plan.archs
    record["options"] = {
        name: value for name, value in facts.project.options.items() if not isinstance(value, str)
    }
    record["extensions"] = {
        library.name: {
            "file": library.wheel_path,
            "gpu": library.on_gpu,
            "python-abi": library.python_abi,
            "torch-abi": library.torch_abi,
        }
        for library in plan.libraries
    }
    return {
        f"{archive_stem(facts)}.dist-info/cudabackend.json": json.dumps(record, indent=1).encode()
    }


def framework_files(libraries: Sequence[Library], contents: Contents, facts: Facts) -> Contents:
    """A folder named like each importable library, which Python finds first and which loads it."""
    config = facts.config
    if config.framework != "torch":
        return {}

    def check(covered: Sequence[Library], library: str) -> bytes:
        stable = [one.torch_abi for one in covered]
        built = {
            "project": facts.project.metadata.name,
            "torch": facts.framework.version,
            "cuda": dotted(facts.framework.cuda or ())
            if any(one.on_gpu for one in covered)
            else "",
            "torch_abi": max(stable, key=Version) if stable and all(stable) else "",
            "library": library,
        }
        return shipped_module("framework_check", "BUILT", built)

    checks: Contents = {}
    if config.check_module:
        checks[config.check_module.replace(".", "/") + ".py"] = (
            check(libraries, "") if libraries else b""
        )
    if config.check_framework and not _looks_for_libraries_itself(contents):
        for library in libraries:
            path = library.name.replace(".", "/")
            is_taken = f"{path}.py" in contents or f"{path}/__init__.py" in contents
            if (
                not is_taken
                and not config.extensions[library.name].suffix
                and _is_importable(library)
            ):
                checks[f"{path}/__init__.py"] = check(
                    [library], os.path.basename(library.wheel_path)
                )
    return checks


def _looks_for_libraries_itself(contents: Contents) -> bool:
    """`find_spec(name).origin` would give such a package our file in place of its library."""
    sources = (
        files.read(c) if isinstance(c, Path) else c
        for path, c in contents.items()
        if path.endswith(".py")
    )
    return any(b"find_spec" in source and b".origin" in source for source in sources)


def _is_importable(library: Library) -> bool:
    with (
        open(library.file, "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
    ):
        return content.find(f"PyInit_{library.name.rpartition('.')[2]}\0".encode()) >= 0
