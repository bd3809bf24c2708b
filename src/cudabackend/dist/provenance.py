"""What a wheel was built against: recorded in its dist-info, and checked on import."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from .. import __version__, files
from ..facts import Facts
from ..frameworks import Library
from ..plan.steps import Plan
from ..toolchains.toolkit import dotted
from .contents import Contents
from .metadata import archive_stem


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
            framework.gpu or "cuda": dotted(framework.gpu_version),
        }
    if any(library.on_gpu for library in plan.libraries):
        record[facts.gpu] = dotted(facts.toolkit.version)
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
    def python_files() -> Iterator[tuple[str, bytes]]:
        for path, content in contents.items():
            if path.endswith(".py"):
                yield path, files.read(content) if isinstance(content, Path) else content

    return {**facts.framework.wheel_files(libraries, facts.project, python_files)}
