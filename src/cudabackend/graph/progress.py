"""The line under a build's output on a terminal: how far it is, and what is running."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping, Sequence
from typing import Any

from ..launcher.events import Events
from ..messages import duration
from ..plan.steps import Compile

_BAR_WIDTH = 20


class Progress:
    def __init__(
        self, compiles: Sequence[Compile], events: str, stale: Mapping[str, float], jobs: int
    ) -> None:
        self._events = Events(events)
        self._jobs = jobs
        self._sources = {str(step.output): step.source for step in compiles}
        # Those that came from the cache before ninja started count as done.
        restored = dict.fromkeys(self._events.read(), 0.0)
        self._expected = {n: s for n, s in {**restored, **stale}.items() if n in self._sources}

    def line(self) -> str:
        if not self._expected:
            return ""
        events = self._events.read()
        notes = {name: events.get(name, {}) for name in self._expected}
        done = [note for note in notes.values() if "finished" in note]
        running = [
            os.path.basename(self._sources[name])
            for name, note in notes.items()
            if "admitted" in note and "finished" not in note
        ]
        filled = _BAR_WIDTH * len(done) // len(notes)
        parts = [
            f"[{'#' * filled:-<{_BAR_WIDTH}}] {len(done)}/{len(notes)}",
            f"{sum(note['how'] == 'cached' for note in done)} cached",
        ]
        if len(done) == len(notes):
            return "  ".join([*parts, "linking"])
        left = seconds_left(self._expected, notes, self._jobs, time.time())
        return "  ".join([*parts, f"~{duration(left)} left", ", ".join(running)])


def seconds_left(
    expected: Mapping[str, float], notes: Mapping[str, Mapping[str, Any]], jobs: int, now: float
) -> float:
    """The expected times, corrected by how those of the finished compiles turned out."""
    taken = {
        name: note.get("finished", now) - note.get("admitted", now) for name, note in notes.items()
    }
    compiled = [
        name
        for name, note in notes.items()
        if note.get("how", "cached") not in ("cached", "failed")
    ]
    pace = sum(taken[name] for name in compiled) / (sum(expected[name] for name in compiled) or 1)
    # One that is overdue is taken to need a little longer still.
    left = [
        max(expected[name] * (pace or 1) - taken[name], taken[name] / 10)
        for name, note in notes.items()
        if "finished" not in note
    ]
    return float(max(sum(left) / jobs, *left, 0))
