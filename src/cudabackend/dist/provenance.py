"""What a wheel was built against, as recorded in its dist-info."""

from __future__ import annotations

import json

from .. import __version__
from ..facts import Facts
from ..plan.steps import Plan
from ..toolchains.toolkit import dotted
from .archive import Contents, archive_stem


def build_record(plan: Plan, facts: Facts, for_prebuilt: object = None) -> Contents:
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
        record[facts.gpu] = dotted(facts.gpu_release)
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
    if plan.failed:
        # The first line names the cause. The rest is advice for the machine that built.
        record["left-out"] = {
            name: reason.partition("\n")[0].replace(str(facts.root), ".")
            for name, reason in plan.failed.items()
        }
    if for_prebuilt:
        record["prebuilt"] = for_prebuilt
    return {
        f"{archive_stem(facts)}.dist-info/cudabackend.json": json.dumps(record, indent=1).encode()
    }
