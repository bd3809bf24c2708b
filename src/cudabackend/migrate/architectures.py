"""Tells architectures that follow the user's request from those that setup.py narrows or fixes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from ..compilers.comparable import Setting
from .explore import Exploration
from .model import Run, value_of

Source = tuple[str, str]  # with the name of its extension


def _lists(run: Run) -> Iterator[tuple[Source, str]]:
    for name, library in run.build.libraries.items():
        for source, settings in library.items():
            if archs := value_of(settings, "archs"):
                yield (name, source), archs


def own_default(runs: list[Run]) -> dict[str, str]:
    """By CUDA version, the one list that setup.py gives every source whatever is asked.

    Such a list says what to ship. One with a chip's own features (9.0a) says what the code needs.
    """
    pairs = {(run.scenario["cuda"], archs) for run in runs for _, archs in _lists(run)}
    is_one_list = len(dict(pairs)) == len(pairs) and not any(
        "a" in v.replace("virtual", "") for _, v in pairs
    )
    return dict(sorted(pairs)) if is_one_list else {}


class Architectures:
    def __init__(self, exploration: Exploration) -> None:
        self._is_default = bool(own_default(exploration.runs))
        seen: dict[tuple[Source, str], dict[str, str]] = {}
        self._imposed: set[tuple[Source, str]] = set()  # lists that are not the requested one
        for run in exploration.runs:
            others = repr(sorted((run.scenario | {"archs": ""}).items()))
            for source, archs in _lists(run):
                seen.setdefault((source, others), {})[run.scenario["archs"]] = archs
                if archs != run.scenario["archs"].replace(";", " "):
                    self._imposed.add((source, archs))
        self._own = {source for source, _ in self._imposed}
        # Of the sources that heed the request, what each is left with when all are requested.
        self._allowed = {
            source: by_request[max(by_request, key=len)]
            for (source, _), by_request in sorted(seen.items(), key=lambda item: len(item[1]))
            if len(set(by_request.values())) > 1
            and any(archs != asked.replace(";", " ") for asked, archs in by_request.items())
        }
        heeding = Counter(
            archs
            for source, archs in (_lists(exploration.unasked) if exploration.unasked else ())
            if self._is_default or source not in self._own or source in self._allowed
        )
        lists = [archs for archs, _ in heeding.most_common(1) if archs not in ("8.0", "8.0+PTX")]
        self.default = lists[0].split() if lists else []

    def setting(self, source: Source, archs: str, run: Run) -> list[Setting]:
        """What gives the source these architectures in that run."""
        allowed = self._allowed.get(source, "")
        if self._is_default or source not in self._own:
            return []
        if set(archs.replace("+PTX", "").split()) <= set(allowed.split()):
            return [Setting("only-archs", allowed)]
        return [Setting("archs", archs)] if (source, archs) in self._imposed else []
