"""Runs ninja on the prepared build folder, and says what came of it."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Mapping

from ..console import is_terminal
from ..facts import Facts
from ..messages import BuildError, say
from ..plan.steps import Plan
from ..toolchains.programs import find_bundled_program
from .children import run_to_end
from .context import Context
from .history import History, history_of
from .progress import Progress

_OUTCOMES = {"trimmed": "compiled with trimmed headers", "cached": "from the cache"}


def run_ninja(
    plan: Plan, facts: Facts, context: Context, expected: Mapping[str, float], jobs: int, lock: int
) -> bool:
    """`expected` has the seconds for each object to be made. Returns whether any compile ran."""
    ninja = find_bundled_program("ninja", facts.environment)
    if not ninja:
        raise BuildError("ninja was not found; run: pip install ninja")
    environment = {"NINJA_STATUS": "[%f/%t] ", **facts.environment}
    status = Progress(plan, context.build_dir, expected, jobs).line if is_terminal() else str
    started, succeeded = time.time(), False
    try:
        succeeded = run_to_end([ninja, f"-j{jobs}"], facts.build_dir, environment, lock, status)
    finally:
        history = history_of(plan, facts, started, succeeded, jobs, context.memory)
        if not succeeded or any(step.kind != "dependency" for step in history.steps):
            history.save(facts.build_dir)
    if not succeeded:
        raise BuildError("the build failed; the compiler's message is above")
    _say_outcomes(history)
    return any(step.is_compile for step in history.steps)


def _say_outcomes(history: History) -> None:
    counts = Counter({"up to date": history.up_to_date})
    for step in history.steps:
        if step.why_untrimmed:
            say(f"{step.name} needed the full headers ({step.why_untrimmed})")
        if step.is_compile:
            counts[_OUTCOMES.get(step.how, "compiled")] += 1
    say("objects: " + ", ".join(f"{count} {how}" for how, count in sorted((+counts).items())))
