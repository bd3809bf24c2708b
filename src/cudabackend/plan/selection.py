"""Which extensions are built, and which tables of compile keys apply to each."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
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
    finished: dict[str, None] = {}

    def uses(*tables: KeySet) -> Iterator[str]:
        return (used for one in tables for keys in (one, *active(one)) for used in keys.use)

    # Depth first, with no recursion: a chain may be longer than Python's stack is deep.
    chain = {"": uses(*owners)}
    while chain:
        used = next(chain[next(reversed(chain))], None)
        if used is None:
            finished[chain.popitem()[0]] = None
        elif used in chain:
            circle = " -> ".join([*chain, used][1:])
            raise BuildError(f"dependencies use each other in a circle: {circle}")
        elif used not in finished:
            owners.append(facts.config.dependencies[used])
            chain[used] = uses(owners[-1])
    overrides = [override for owner in owners for override in active(owner)]
    return Selected(name, extension, (*owners, *overrides), tuple(filter(None, finished)))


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
