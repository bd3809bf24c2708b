"""What a build says about its choices before it starts."""

from __future__ import annotations

import os
from collections.abc import Iterator

from ..facts import Facts
from .steps import Plan


def summary(plan: Plan, facts: Facts) -> Iterator[str]:
    if plan.libraries:
        if facts.framework.root:
            yield (
                f"framework: {facts.framework.name} {facts.framework.version} "
                f"({facts.framework.root})"
            )
        if any(library.on_gpu for library in plan.libraries):
            yield f"toolkit: {facts.toolkit}"
        yield (
            f"compiler: {facts.host}"
            + (f", through {os.path.basename(facts.launcher[0])}" if facts.launcher else "")
        )
        if plan.archs:
            chosen, origin = facts.archs_and_origin
            origin = origin if plan.archs == chosen else f"the project's flags and {origin}"
            yield f"architectures: {' '.join(plan.archs)} (from {origin})"
        yield f"jobs: {facts.jobs}; build folder: {facts.build_dir}"
    for warning in facts.warnings:
        yield f"warning: {warning}"
    yield from plan.notes
    for name, reason in plan.skipped.items():
        yield f"skipped {name}: {reason}"
