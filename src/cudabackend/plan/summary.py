"""What a build says about its choices before it starts."""

from __future__ import annotations

import os
from collections.abc import Iterator

from ..facts import Facts
from .steps import Plan


def toolchain(plan: Plan, facts: Facts) -> dict[str, str]:
    if not plan.libraries:
        return {}
    framework, chosen = facts.framework, {}
    if framework.root:
        chosen["framework"] = f"{framework.name} {framework.version} ({framework.root})"
    if any(library.on_gpu for library in plan.libraries):
        chosen["toolkit"] = str(facts.toolkit)
    through = f", through {os.path.basename(facts.launcher[0])}" if facts.launcher else ""
    chosen["compiler"] = f"{facts.host}{through}"
    cuda = (step.flags for step in plan.compiles if step.language == "cuda")
    if others := {str(facts.nvcc_host(flags)) for flags in cuda} - {str(facts.host)}:
        chosen["compiler under nvcc"] = " and ".join(sorted(others))
    if plan.archs:
        archs, origin = facts.archs_and_origin
        origin = origin if plan.archs == archs else f"the project's flags and {origin}"
        chosen["architectures"] = f"{' '.join(plan.archs)} (from {origin})"
    return chosen


def summary(plan: Plan, facts: Facts) -> Iterator[str]:
    for part, choice in toolchain(plan, facts).items():
        yield f"{part}: {choice}"
    if plan.libraries:
        yield f"jobs: {facts.jobs}; build folder: {facts.build_dir}"
    for warning in facts.warnings:
        yield f"warning: {warning}"
    yield from plan.notes
    for name, reason in plan.skipped.items():
        if name in plan.optional:
            yield f"warning: the optional extension {name} is left out: {reason}"
        else:
            yield f"skipped {name}: {reason}"
