"""The facts of one build, under the names that conditions and placeholders use."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

from packaging.version import Version

from .. import system
from ..config import conditions, names
from ..config.conditions import Release
from ..messages import BuildError
from ..toolchains.toolkit import LABELS, dotted
from . import versioning
from .findings import Findings
from .framework import FRAMEWORKS

_PARTS = ("major", "minor", "patch")


class Facts(Findings):
    @cached_property
    def version(self) -> Version:
        return versioning.project_version(self.project, self.fill)

    def fact(self, name: str) -> Any:
        group, _, member = name.partition(".")
        if group == "options":
            return self.project.options[member]
        if group == "found":
            return self.search(member).found is not None
        if name in LABELS:
            return Release(self.gpu_release) if self.gpu == name else None
        if name in FRAMEWORKS:
            return Release.parse(self.framework.version) if self.config.framework == name else None
        facts: dict[str, Callable[[], Any]] = {
            "gpu": lambda: bool(self.gpu),
            "python": lambda: Release(self.python.version),
            "archs": lambda: self._arch_names() if self.gpu else (),
            "platform": lambda: sys.platform,
            "machine": system.machine,
            "debug": lambda: self.config.debug,
        }
        return facts[name]()

    def _arch_names(self) -> tuple[str, ...]:
        """`9.0` for `9.0+PTX`; both `gfx90a` and `gfx90a:xnack-` for the latter."""
        names = [arch.removesuffix("+PTX").removesuffix("-virtual") for arch in self.archs]
        return tuple(dict.fromkeys(one for name in names for one in (name, name.partition(":")[0])))

    def holds(self, condition: str) -> bool:
        try:
            return not condition or bool(conditions.parse(condition).evaluate(self.fact))
        except conditions.ConditionError as error:
            raise BuildError(f'the condition "{condition}" cannot be decided: {error}') from None

    def explain(self, condition: str) -> str:
        """The condition with the values of the facts that deciding it needed."""
        used: dict[str, Any] = {}
        conditions.parse(condition).evaluate(lambda name: used.setdefault(name, self.fact(name)))
        values = ", ".join(
            f"{name} is {'absent' if value is None else str(value).lower()}"
            for name, value in used.items()
        )
        return f'"{condition}" is false ({values})'

    @cached_property
    def _placeholder_names(self) -> set[str]:
        return names.placeholder_names(self.config)

    def fill(self, text: str) -> str:
        return names.fill(text, self._placeholder_names, self.placeholder) if "{" in text else text

    def placeholder(self, name: str) -> str:
        if name.startswith(("options.", "found.")):
            value = self.fact(name)
            return str(int(value) if isinstance(value, bool) else value)
        # A backslash would be an escape in a define, a template or CMake.
        return system.slashed(self._of_machine(name))

    def _of_machine(self, name: str) -> str:
        group, _, member = name.partition(".")
        if group in self.config.dependencies:
            return str(self._folder_of(group, member))
        if group in (*FRAMEWORKS, *LABELS) or member in _PARTS:
            return self._of_release(group, member)
        values: dict[str, Callable[[], object]] = {
            "project.name": lambda: self.project.metadata.name,
            "project.version": lambda: self.version,
            "project.dir": lambda: self.root,
            "build.dir": lambda: self.build_dir,
            "build.type": lambda: "Debug" if self.config.debug else "Release",
            "git.sha": lambda: self.git["sha"],
            "git.commit": lambda: self.git["commit"],
            "python.version": lambda: dotted(self.python.version),
            "python.executable": lambda: sys.executable,
            "python.include": lambda: self.python.include_dirs[0],
        }
        return str(values[name]())

    def _folder_of(self, dependency: str, member: str) -> Path:
        location = self.location(dependency)
        if member == "dir":
            return location.root
        folders = location.include_dirs if member == "include" else location.library_dirs
        return [*filter(Path.exists, folders), *folders, location.root / member][0]

    def _of_release(self, group: str, member: str) -> str:
        release = self.fact(group)
        if release is None:
            raise BuildError(
                f"{{{group}.{member}}} has no value, as this build has no {group}; "
                f'use it under when = "{group}"'
            )
        if member in _PARTS:
            return str((*release.numbers, 0, 0)[_PARTS.index(member)])
        if group in FRAMEWORKS:
            return {"version": self.framework.version, **self.framework.placeholders}[member]
        if member == "archs":
            return " ".join(self.archs)
        if member == "version":
            return dotted(release.numbers[:2])
        return str(self.toolkit.root) if member == "dir" else self.toolkit.compiler
