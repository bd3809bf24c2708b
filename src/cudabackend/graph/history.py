"""The last build that ran any step, kept in the build folder for `cudabackend report`."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from .. import files
from ..plan.steps import Compile, Link
from .folder import HISTORY_FILE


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
    why_not_cached: str = ""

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


def steps_run(
    notes: Mapping[str, dict[str, Any]],
    compiles: Sequence[Compile],
    links: Sequence[Link],
    folder: Path,
    now: float,
) -> list[Step]:
    """From the build's log of events."""

    def step(note: dict[str, Any], output: str, name: str, kind: str) -> Step:
        start = note.get("admitted", note["started"])
        before, after = note.get("sizes", (0, 0))
        return Step(
            output=output,
            name=name,
            kind=kind,
            how=note.get("how", "built" if kind == "dependency" else "stopped"),
            start=start,
            end=note.get("finished", now),
            waited=start - note["started"],
            memory=note.get("memory", 0),
            text_before=before,
            text_after=after,
            why_untrimmed=note.get("why_untrimmed", ""),
            why_not_cached=note.get("why_not_cached", ""),
        )

    steps = [
        step(note, name, name, "dependency")
        for note in notes.values()
        if (name := note.get("dependency"))
    ]
    for one in compiles:
        if note := notes.get(str(one.output)):
            steps.append(step(note, one.output.name, one.source, one.language))
    for link in links:
        if note := notes.get(str(link.output)):
            name = link.output.relative_to(folder).as_posix().partition("/")[2]
            inputs = tuple(path.name for path in link.objects)
            steps.append(step(note, name, name, "link")._replace(inputs=inputs))
    return steps
