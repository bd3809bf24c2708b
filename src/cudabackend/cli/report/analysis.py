"""What can be learnt from a build's steps."""

from __future__ import annotations

from functools import cached_property
from itertools import accumulate
from typing import Any

from ...graph.history import History, Step

_MOSTLY_KEPT = 0.5  # of the text; beyond this, trimming had little to remove


class Analysis:
    def __init__(self, history: History) -> None:
        self.history = history
        self.steps = sorted(history.steps, key=lambda step: step.start)
        self.compiles = sorted(
            (step for step in self.steps if step.is_compile), key=lambda step: -step.seconds
        )
        self.start = self.steps[0].start
        self.seconds = max(max(step.end for step in self.steps) - self.start, 0.001)
        self.cache_hits = sum(step.how == "cached" for step in self.compiles)
        trimmed = [step for step in self.compiles if step.how == "trimmed"]
        self.text_before = sum(step.text_before for step in trimmed)
        self.text_after = sum(step.text_after for step in trimmed)

    @cached_property
    def lanes(self) -> list[list[Step]]:
        """Each step in the first job that was free."""
        lanes: list[list[Step]] = []
        for step in self.steps:
            lane = next((lane for lane in lanes if lane[-1].end <= step.start), None)
            lane.append(step) if lane else lanes.append([step])
        return lanes

    @cached_property
    def memory(self) -> list[tuple[float, int]]:
        """From each moment on, the sum of the running steps' peaks: an upper bound."""
        changes = sorted(
            change
            for step in self.steps
            for change in ((step.start, step.memory), (step.end, -step.memory))
        )
        totals = accumulate(amount for _, amount in changes)
        return [(moment, total) for (moment, _), total in zip(changes, totals, strict=True)]

    @property
    def peak_memory(self) -> int:
        return max(total for _, total in self.memory)

    @cached_property
    def critical_path(self) -> list[Step]:
        """The longest chain of steps that wait for each other, which no more jobs would shorten."""
        by_output = {step.output: step for step in self.steps if step.kind != "dependency"}

        def length(chain: list[Step]) -> float:
            return sum(step.seconds for step in chain)

        def chain_to(step: Step) -> list[Step]:
            before = [chain_to(by_output[name]) for name in step.inputs if name in by_output]
            return [*max(before, key=length, default=[]), step]

        dependencies = [step for step in self.steps if step.kind == "dependency"]
        return dependencies + max(map(chain_to, by_output.values()), key=length, default=[])

    @cached_property
    def first_to_fix(self) -> tuple[Step, str] | None:
        if failed := [step for step in self.compiles if step.how == "failed"]:
            return failed[0], "It did not compile. The compiler's message is in build.log."
        worked = [s for s in self.steps if s.kind != "link" and s.how not in ("cached", "stopped")]
        if not worked:
            return None
        step = max(worked, key=lambda step: step.seconds)
        return step, f"It is the longest step. {_remedy(step)}"

    def as_data(self) -> dict[str, Any]:
        step, advice = self.first_to_fix or (None, "")
        return {
            "project": self.history.project,
            "succeeded": self.history.succeeded,
            "seconds": self.seconds,
            "cache_hits": self.cache_hits,
            "up_to_date": self.history.up_to_date,
            "peak_memory": self.peak_memory,
            "critical_path": [step.name for step in self.critical_path],
            "fix_first": step and {"name": step.name, "advice": advice},
            "steps": [
                {**step._asdict(), "start": step.start - self.start, "end": step.end - self.start}
                for step in self.steps
            ],
        }


def _remedy(step: Step) -> str:
    if step.kind == "dependency":
        return "It runs before any extension, so build only the targets that they need."
    if step.why_untrimmed:
        return f"It needed the full headers ({step.why_untrimmed}), so mend that first."
    if step.kind not in ("c", "c++"):
        return (
            "Its kernels are compiled for each architecture: ask for fewer while developing, "
            "instantiate fewer templates, or split the file."
        )
    if step.how == "trimmed" and step.text_after > _MOSTLY_KEPT * step.text_before:
        return "It uses most of the headers that it includes: include narrower ones, or split it."
    return "Split it, so that its parts compile at once and an edit recompiles less."
