"""Which extensions are built, and which tables of compile keys apply to each."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from ..config import globs
from ..config.model import CompileKeys, Extension, KeySet, Override
from ..facts import Facts
from ..messages import BuildError


@dataclass(frozen=True)
class Selected:
    name: str
    extension: Extension
    tables: tuple[CompileKeys, ...]  # outermost first
    dependencies: tuple[str, ...]  # each after those that it uses


def select(facts: Facts) -> tuple[list[Selected], dict[str, str]]:
    """The extensions to build, and for each other one, why not."""
    config = facts.config
    for condition in config.requires:
        if not facts.holds(condition):
            raise BuildError(
                "this project cannot be built here: in tool.cudabackend.requires, "
                f"{facts.explain(condition)}"
            )
    selected, skipped = [], {}
    for name, extension in config.extensions.items():
        if config.only and not any(fnmatchcase(name, pattern) for pattern in config.only):
            skipped[name] = "the setting 'only' leaves it out"
        elif not facts.holds(extension.when):
            skipped[name] = facts.explain(extension.when)
        else:
            selected.append(_gather(name, extension, facts))
    return selected, skipped


def _gather(name: str, extension: Extension, facts: Facts) -> Selected:
    def active(table: KeySet) -> list[Override]:
        return [override for override in table.overrides if facts.holds(override.when)]

    owners: list[KeySet] = [facts.config, extension]
    finished: list[str] = []

    def add_dependencies(table: KeySet, chain: tuple[str, ...]) -> None:
        for used in (used for keys in (table, *active(table)) for used in keys.use):
            if used in chain:
                raise BuildError(
                    f"dependencies use each other in a circle: {' -> '.join((*chain, used))}"
                )
            if used not in finished:
                owners.append(facts.config.dependencies[used])
                add_dependencies(owners[-1], (*chain, used))
                finished.append(used)

    add_dependencies(facts.config, ())
    add_dependencies(extension, ())
    overrides = [override for owner in owners for override in active(owner)]
    return Selected(name, extension, (*owners, *overrides), tuple(finished))


def tables_for(selected: Selected, source: str | None, facts: Facts) -> tuple[int, ...]:
    """Which tables apply to one source; with none, which apply to them all."""
    return tuple(
        index
        for index, table in enumerate(selected.tables)
        if not (isinstance(table, Override) and table.files)
        or (source and any(globs.matches(facts.root, source, facts.fill(p)) for p in table.files))
    )


def merge(selected: Selected, indexes: tuple[int, ...], facts: Facts) -> CompileKeys:
    """Lists append and single values replace; so does `archs`, which is a whole."""
    merged: dict[str, Any] = {}
    for index in indexes:
        for key in dataclasses.fields(CompileKeys):
            value = getattr(selected.tables[index], key.name)
            if isinstance(value, tuple) and value:
                before = () if key.name == "archs" else merged.get(key.name, ())
                merged[key.name] = (*before, *map(facts.fill, value))
            elif value not in (None, ()):
                merged[key.name] = value
    return CompileKeys(**merged)
