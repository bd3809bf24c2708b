"""The last build that ran any step, kept in the build folder for `cudabackend report`."""

from __future__ import annotations

import json
import os
import time
from pathlib import Path
from typing import Any, NamedTuple

from .. import files
from ..facts import Facts
from ..plan.steps import Compile, Plan
from ..plan.summary import summary
from .folder import HISTORY_FILE
from .journal import Journal


class Step(NamedTuple):
    output: str
    name: str
    kind: str  # a language, "link" or "dependency"
    how: str  # cached, trimmed, compiled, full headers, linked, built, failed or stopped
    start: float  # in seconds since the epoch, after any wait
    end: float
    waited: float = 0  # for a core or for memory
    memory: int = 0
    text_before: int = 0  # bytes of preprocessed text, before and after trimming
    text_after: int = 0
    inputs: tuple[str, ...] = ()  # the outputs of other steps
    why_untrimmed: str = ""

    @property
    def seconds(self) -> float:
        return self.end - self.start

    @property
    def is_compile(self) -> bool:
        return self.kind not in ("link", "dependency")


class History(NamedTuple):
    project: str
    succeeded: bool
    choices: list[str]
    jobs: int
    memory_budget: int
    up_to_date: int  # objects that needed no step
    steps: list[Step]

    def save(self, build_dir: Path) -> None:
        files.write(build_dir / HISTORY_FILE, json.dumps(self._asdict()).encode())


def load_history(build_dir: Path) -> History | None:
    try:
        values = json.loads(files.read(build_dir / HISTORY_FILE))
        return History(**{**values, "steps": [Step(*step) for step in values["steps"]]})
    except (ValueError, TypeError, KeyError):
        return None


def history_of(
    plan: Plan, facts: Facts, started: float, succeeded: bool, jobs: int, memory_budget: int
) -> History:
    """`started` is when ninja did."""
    notes = Journal(facts.build_dir).read()
    steps = [
        Step(name, name, "dependency", "built", note["started"], note["finished"])
        for name, dependency in facts.config.dependencies.items()
        if (dependency.cmake or dependency.run) and (note := notes.get(name))
    ]
    up_to_date = 0
    for step in plan.compiles:
        if note := notes.get(step.output.name):
            steps.append(_compile(step, note))
        else:
            up_to_date += succeeded or step.output.exists()
    steps += _links(plan, facts.build_dir, started)
    project = f"{facts.project.metadata.name} {facts.version}"
    choices = list(summary(plan, facts))
    return History(project, succeeded, choices, jobs, memory_budget, up_to_date, steps)


def _compile(step: Compile, note: dict[str, Any]) -> Step:
    start = note.get("admitted", note["started"])
    before, after = note.get("sizes", (0, 0))
    return Step(
        output=step.output.name,
        name=step.source,
        kind=step.language,
        how=note.get("how", "stopped"),
        start=start,
        end=note.get("finished", time.time()),
        waited=start - note["started"],
        memory=note.get("memory", 0),
        text_before=before,
        text_after=after,
        why_untrimmed=note.get("why_untrimmed", ""),
    )


def _links(plan: Plan, build_dir: Path, started: float) -> list[Step]:
    """ninja runs these itself, and logs their times in milliseconds from its own start."""
    new = [
        link
        for link in plan.links
        if link.output.exists() and link.output.stat().st_mtime > started
    ]
    lines = files.read_text(build_dir / ".ninja_log").splitlines() if new else []
    logged = {
        fields[3]: [started + int(field) / 1000 for field in fields[:2]]
        for line in lines
        if len(fields := line.split("\t")) == 5 and (fields[0] + fields[1]).isdigit()
    }
    steps = []
    for link in new:
        if times := logged.get(output := os.path.relpath(link.output, build_dir)):
            inputs = tuple(path.name for path in link.objects)
            name = output.partition("/")[2]
            steps.append(Step(name, name, "link", "linked", times[0], times[1], inputs=inputs))
    return steps
