"""What must be made before the plan, whose globs see it: generated files and CMake's libraries.

Each has all the jobs to itself while it runs, so the build as a whole never has more.
"""

from __future__ import annotations

from collections.abc import Callable

from ..facts import Facts
from .cmake import build_with_cmake
from .generators import generate


def prepare(name: str, facts: Facts, launcher: Callable[[], list[str]]) -> None:
    dependency = facts.config.dependencies[name]
    if dependency.run:
        generate(name, facts)
    elif dependency.cmake:
        build_with_cmake(name, facts, launcher())
    elif dependency.header:
        facts.location(name)
