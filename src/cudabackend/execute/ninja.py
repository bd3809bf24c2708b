"""Runs ninja on the prepared build folder, and says what came of it."""

from __future__ import annotations

import time
from collections import Counter

from ..facts import Facts
from ..messages import BuildError, say
from ..plan.steps import Plan
from ..toolchains.programs import find_bundled_program
from .children import run_to_end
from .records import read_record


def run_ninja(plan: Plan, facts: Facts, jobs: int, lock: int) -> bool:
    """Returns whether any compile ran."""
    started = time.time_ns()
    ninja = find_bundled_program("ninja", facts.environment)
    if not ninja:
        raise BuildError("ninja was not found; run: pip install ninja")
    environment = {"NINJA_STATUS": "[%f/%t] ", **facts.environment}
    if not run_to_end([ninja, f"-j{jobs}"], facts.build_dir, environment, lock):
        raise BuildError("the build failed; the compiler's message is above")
    return _report(plan, started)


def _report(plan: Plan, started: int) -> bool:
    """Says how each object came about. Returns whether any step ran."""
    counts: Counter[str] = Counter()
    for step in plan.compiles:
        record = read_record(str(step.output))
        how = record.get("how", "") if record.get("started", 0) >= started else "up to date"
        if how.startswith("full headers"):
            say(f"{step.source} needed the {how}")
        counts[
            {
                "trimmed": "compiled with trimmed headers",
                "cached": "from the cache",
                "up to date": how,
            }.get(how, "compiled")
        ] += 1
    say("objects: " + ", ".join(f"{count} {how}" for how, count in sorted(counts.items())))
    return set(counts) != {"up to date"}
