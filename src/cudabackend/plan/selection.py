"""Which extensions are built, and which tables of compile keys apply to each."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from ..config import globs, names
from ..config.model import CompileKeys, Extension, KeySet, Override
from ..config.values import LANGUAGES
from ..facts import Facts
from ..messages import BuildError
from ..toolchains.git import require_submodules
from .archs import archs_from_keys, why_none_is_left
from .steps import DEVICE_LANGUAGES

_ON_WINDOWS = {"c_flags": "msvc_flags", "cxx_flags": "msvc_flags", "link_flags": "msvc_link_flags"}
_REPLACED_LISTS = ("archs", "only_archs")


@dataclass(frozen=True)
class Selected:
    name: str
    extension: Extension
    tables: tuple[CompileKeys, ...]  # outermost first
    dependencies: tuple[str, ...]  # each after those that it uses
    problem: str = ""  # why it cannot be built, if it is optional

    @property
    def asks_for_gpu(self) -> bool:
        said = [one.gpu for one in self.tables if isinstance(one, Extension | Override)]
        return next((value for value in reversed(said) if value is not None), False)

    def given_up(self, error: BuildError) -> Selected:
        """Raises the error, unless the wheel can do without this extension."""
        if not self.extension.optional:
            raise error
        return Selected(self.name, self.extension, (), (), str(error))


def select(facts: Facts) -> tuple[list[Selected], dict[str, str]]:
    """The extensions to build, and for each other one, why not."""
    config = facts.config
    for condition in config.requires:
        if not facts.holds(condition):
            raise BuildError(
                "this project cannot be built here: in tool.cudabackend.requires, "
                f"{facts.explain(condition)}"
            )
    overrides = [one for one in config.overrides if one.submodules and facts.holds(one.when)]
    _require_submodules([config, *overrides], facts)
    selected, skipped = [], {}
    for name, extension in config.extensions.items():
        try:
            if config.only and not any(fnmatchcase(name, pattern) for pattern in config.only):
                skipped[name] = "the setting 'only' leaves it out"
            elif not facts.holds(extension.when):
                skipped[name] = facts.explain(extension.when)
            elif reason := _why_no_architecture(one := _gather(name, extension, facts), facts):
                skipped[name] = reason
            else:
                _require_submodules(one.tables, facts)
                for used in one.dependencies:
                    facts.location(used)  # raises if it should be on the machine, and is not
                selected.append(one)
        except BuildError as error:
            selected.append(Selected(name, extension, (), ()).given_up(error))
    return selected, skipped


def dependencies_for_wheel(facts: Facts) -> tuple[str, ...]:
    """Those whose output the wheel holds whichever extensions are built, after what they use."""
    config = facts.config
    shipping = {name for name, table in config.dependencies.items() if table.install}
    shipping.update(names.dependencies_in(" ".join(config.wheel.map), config))
    named = {name for _, table in config.key_sets() for name in table.use}
    asked = {*config.use}
    for override in config.overrides:
        if shipping.intersection(override.use) and facts.holds(override.when):
            asked.update(override.use)
    wanted = [
        name
        for name, table in config.dependencies.items()
        if name in shipping and table.run and (name in asked or name not in named)
    ]
    return _with_dependencies([KeySet(use=tuple(wanted))], facts)[1]


def _require_submodules(tables: Sequence[CompileKeys], facts: Facts) -> None:
    require_submodules(facts.root, (folder for table in tables for folder in table.submodules))


def _why_no_architecture(selected: Selected, facts: Facts) -> str:
    """Judged before its dependencies are made, so a generated source is known by its pattern."""
    if not any(table.only_archs for table in selected.tables) or not facts.gpu:
        return ""
    keys = merge(selected, tables_for(selected, None, facts), facts)
    paths = [path for one in keys.sources for path in (one, *globs.find(facts.root, one))]
    languages = {keys.language or LANGUAGES.get(os.path.splitext(path)[1]) for path in paths}
    if languages.isdisjoint(DEVICE_LANGUAGES) and not selected.asks_for_gpu:
        return ""
    is_left = archs_from_keys(keys, facts, selected.name) != []
    return "" if is_left else why_none_is_left(keys, facts)


def _gather(name: str, extension: Extension, facts: Facts) -> Selected:
    return Selected(name, extension, *_with_dependencies([facts.config, extension], facts))


def _with_dependencies(
    owners: list[KeySet], facts: Facts
) -> tuple[tuple[CompileKeys, ...], tuple[str, ...]]:
    """All the tables that apply where these do, and the names of the dependencies among them."""

    def active(table: KeySet) -> list[Override]:
        return [override for override in table.overrides if facts.holds(override.when)]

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
    return (*owners, *overrides), tuple(filter(None, finished))


def tables_for(selected: Selected, source: str | None, facts: Facts) -> tuple[int, ...]:
    """Which tables apply to one source; with none, which apply to them all."""
    return tuple(
        index
        for index, table in enumerate(selected.tables)
        if not (isinstance(table, Override) and table.files)
        or (source and any(globs.matches(facts.root, source, facts.fill(p)) for p in table.files))
    )


def merge(selected: Selected, indexes: tuple[int, ...], facts: Facts) -> CompileKeys:
    """Lists append and single values replace; so do lists of architectures, which are a whole."""
    merged: dict[str, Any] = {}
    replacements = _ON_WINDOWS if facts.fact("platform") == "win32" else {}
    for table in (selected.tables[index] for index in indexes):
        for key in dataclasses.fields(CompileKeys):
            if key.name in _ON_WINDOWS.values():
                continue
            value = getattr(table, replacements.get(key.name, key.name))
            value = getattr(table, key.name) if value is None else value
            if isinstance(value, tuple) and value:
                before = () if key.name in _REPLACED_LISTS else merged.get(key.name, ())
                merged[key.name] = (*before, *map(facts.fill, value))
            elif value not in (None, ()):
                merged[key.name] = value
    return CompileKeys(**merged)
