"""Lists the differences between setup.py's build and ours, less the documented ones."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from .. import files
from ..compilers.comparable import USUAL_MACROS, Setting
from ..config.conditions import Release
from ..config.project import table_in
from ..messages import BuildError
from .architectures import own_default
from .explore import Exploration
from .model import GENERATED, LINK, Build, Keys, Run, described, value_of
from .paths import SITE
from .planner import Planner

# The backend sets these to suit the framework that it finds.
_FRAMEWORK_MACROS = re.compile(
    r"(?:TORCH_EXTENSION_NAME|TORCH_API_INCLUDE_EXTENSION_H|_GLIBCXX_USE_CXX11_ABI"
    r"|PYBIND11_(?:COMPILER_TYPE|STDLIB|BUILD_ABI)|PADDLE_WITH_CUDA|PADDLE_EXTENSION_NAME)\b"
)
_ABI_MACROS = ("Py_LIMITED_API=", "TORCH_TARGET_VERSION=")
_NAMED = 3
Difference = tuple[str, str]  # what differs, and one file for which it does


def plain(setting: Setting) -> Setting:
    kind, value = setting
    if kind == "defines":
        value = value.lower()[:28] if value.startswith(_ABI_MACROS) else value.removesuffix("=1")
    return Setting(kind, value)


def is_frameworks(setting: Setting, framework: str) -> bool:
    return framework != "none" and bool(_FRAMEWORK_MACROS.match(setting.value))


def differences(
    exploration: Exploration, planner: Planner, document: Keys, root: Path
) -> list[str]:
    found: dict[str, tuple[Run, dict[str, None]]] = {}
    comparison = _Comparison(exploration, planner, document, root)
    for run in [*exploration.runs, *filter(None, [exploration.unasked])]:
        for text, file in comparison.of(run):
            found.setdefault(text, (run, {}))[1][file] = None
    lines = []
    for text, (run, named) in found.items():
        names = list(filter(None, named))
        more = f" and {len(names) - _NAMED} more" if names[_NAMED:] else ""
        case = described(run.scenario, exploration.base.scenario)
        lines.append(text + f": {', '.join(names[:_NAMED])}{more}" * bool(names))
        lines[-1] += f" (with {case})" * bool(case)
    return [*dict.fromkeys(exploration.losses), *lines]


class _Comparison:
    def __init__(self, exploration: Exploration, planner: Planner, document: Keys, root: Path):
        self._exploration, self._planner = exploration, planner
        self._document, self._root = document, root
        self._table = table_in(document)
        self._has_default_archs = bool(own_default(exploration.runs))
        runs = exploration.runs
        self._compiled = {s for run in runs for one in run.build.libraries.values() for s in one}
        self._entries = cache(
            lambda name: set(os.listdir(root / name)) if (root / name).is_dir() else set()
        )

    def of(self, run: Run) -> Iterator[Difference]:
        built = (
            one for n, one in self._table.get("extensions", {}).items() if n in run.build.libraries
        )
        if any(Release.parse(run.scenario["torch"]) < one.get("torch-abi", "0") for one in built):
            return  # neither build can succeed with so old a torch
        try:
            ours, plan, for_framework = self._planner.build(self._document, run.scenario)
        except BuildError as error:
            yield f"our build stops: {error}", ""
            return
        theirs = run.build
        for name in theirs.libraries.keys() & ours.libraries.keys():
            yield from self._of_library(name, run, ours)
        if run is self._exploration.unasked:
            return
        for name in sorted(theirs.libraries.keys() - ours.libraries.keys()):
            why = f", as {plan.failed[name]}" if name in plan.failed else ""
            yield f"only setup.py builds the extension {name}{why}", ""
        for name in sorted(ours.libraries.keys() - theirs.libraries.keys()):
            yield f"only we build the extension {name}", ""
        dependencies = self._table.get("dependencies", {}).values()
        if not any("cmake" in one or "run" in one for one in dependencies):
            for step in run.recording.skipped:
                yield f"{step}, which we do not; a dependency with 'cmake' or 'run' can", ""
        for name in sorted(theirs.headers - ours.headers):
            yield "only setup.py writes these headers; a dependency with 'run' can", name
        for name in sorted({*theirs.files, *ours.files} - for_framework):
            first, second = theirs.files.get(name), ours.files.get(name)
            if second is None:
                yield "only setup.py's wheel holds", name
            elif first is None:
                if os.path.relpath(os.fsdecode(second[:4096]), self._root) not in self._compiled:
                    yield "only our wheel holds", name
            elif not self._is_same(first, second, is_script=name.startswith(".data/scripts/")):
                yield "the two wheels differ in", name
        # Where setup.py says nothing, [project] may have said it all along.
        for key in (key for key, value in theirs.project.items() if value != "0.0.0"):
            old, new = (_comparable(one.project.get(key)) for one in (theirs, ours))
            for who, more in ("setup.py has", old - new), ("we have", new - old):
                yield from ((f"in project.{key}, only {who}", one[:80]) for one in sorted(more))

    def _is_same(self, first: str | bytes, second: str | bytes, is_script: bool) -> bool:
        if isinstance(first, str) and str(self._root / first) == second:
            return True
        texts = (
            one if isinstance(one, bytes) else files.read(self._root / one)
            for one in (first, second)
        )
        return (
            len({re.sub(rb"^#!.*python.*", b"", text) if is_script else text for text in texts})
            == 1
        )

    def _of_library(self, name: str, run: Run, build: Build) -> Iterator[Difference]:
        theirs, ours = run.build.libraries[name], build.libraries[name]
        framework = self._table.get("framework", "torch")
        defaults = self._planner.defaults(framework, run.scenario["gpu"])
        is_unasked = run is self._exploration.unasked
        for source in sorted({*theirs, *ours}):
            shown = source.replace(GENERATED, "the generated ")
            if source not in ours or source not in theirs:
                who = "we compile" if source in ours else "setup.py compiles"
                yield from [] if is_unasked else [(f"{name}: only {who}", shown)]
                continue
            first, second = (
                {plain(s): s for s in one[source] if not is_frameworks(s, framework)}
                for one in (theirs, ours)
            )
            usual = set(map(plain, defaults.get(value_of(ours[source], "language"), ())))
            lacking = [first[s] for s in first if s not in second and not _is_met(s, ours[source])]
            extra = [second[s] for s in second if s not in first and not _is_harmless(s, usual)]
            follows = value_of(ours[source], "archs") == run.scenario["archs"].replace(";", " ")
            if Setting("device-link") in theirs[LINK]:  # which we do only for such code
                extra = [one for one in extra if one.kind != "rdc"]
            for who, settings in ("setup.py has", lacking), ("we have", extra):
                for kind, value in settings:
                    if (
                        kind == "archs"
                        and follows
                        and (self._has_default_archs or not value_of(theirs[source], kind))
                    ):
                        continue
                    if kind == "archs" or not is_unasked:
                        value = value.replace(SITE, "site-packages/")
                        yield f"{name}: only {who} {kind} {value}".strip(), shown
            yield from self._order(name, source, list(first), list(second))

    def _order(
        self, name: str, source: str, theirs: list[Setting], ours: list[Setting]
    ) -> Iterator[Difference]:
        """The order of two folders counts if both hold the same name."""
        folders = [one for one in theirs if one.kind == "include-dirs" and one in ours]
        for first, second in itertools.combinations(folders, 2):
            is_swapped = ours.index(first) > ours.index(second)
            if is_swapped and self._entries(first.value) & self._entries(second.value):
                yield f"{name}: only setup.py searches {first.value} before {second.value}", source


def _is_met(setting: Setting, ours: list[Setting]) -> bool:
    """Whether we have something that serves for it."""
    if setting.kind == "standard":  # raised to what the framework needs
        dialect, _, year = setting.value.partition("++")
        own_dialect, _, own_year = value_of(ours, "standard").partition("++")
        is_raised = year != own_year and (year < own_year or year == "98") and own_year <= "20"
        return is_raised and dialect in (own_dialect, "c")
    return setting == ("libraries", "cudart") and ("libraries", "cudart_static") in ours


def _is_harmless(setting: Setting, usual: set[Setting]) -> bool:
    """Whether it is one of the things that we add to what setup.py has."""
    kind, value = setting
    if kind in ("archs", "language", "file") or (
        kind == "defines" and USUAL_MACROS.fullmatch(value)
    ):
        return False
    return (
        setting in usual
        or kind in ("standard", "device-link")
        or (kind == "run-path" and value.startswith("$ORIGIN"))
        or (kind in ("include-dirs", "library-dirs") and value.startswith(SITE))
        or value.startswith(tuple(macro.lower() for macro in _ABI_MACROS))
        or value == "cudadevrt"
    )


def _comparable(value: object) -> set[str]:
    """A value of [project] as a set of texts."""
    if isinstance(value, dict):
        keys = [key for key in value if key != "content-type"]
        return {f"{key}: {one}" for key in keys for one in _comparable(value[key]) or [""]}
    if isinstance(value, list):
        return {one for item in value for one in _comparable(item)}
    return set() if value is None else {re.sub(r"[()]", "", " ".join(str(value).split()))}
