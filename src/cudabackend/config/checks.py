"""What the types alone cannot say about a valid table."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Any

from ..messages import did_you_mean
from . import conditions, names
from .model import CompileKeys, Config, Dependency, Extension, Override

_NEEDS = {
    "header": ("root_env", "pkg_config", "python_package"),
    "cmake": ("args", "targets", "install"),
    "run": ("inputs", "install"),
}
_WHOLE_EXTENSION_KEYS = (
    "sources exclude hipify_exclude use link_flags msvc_link_flags libraries library_dirs "
    "submodules gpu"
).split()


def problems_in(config: Config, project: dict[str, Any]) -> Iterator[str]:
    for check in (_tables, _conditions, _placeholders, _paths):
        yield from (f"tool.cudabackend.{problem}" for problem in check(config))
    yield from _dynamic_fields(config, project)
    for pattern in config.only:
        if not any(fnmatchcase(name, pattern) for name in config.extensions):
            yield (
                f"only: no extension is named '{pattern}'; "
                f"{did_you_mean(pattern, config.extensions)}"
            )


def _spelt(attribute: str) -> str:
    return attribute.replace("_", "-")


def _tables(config: Config) -> Iterator[str]:
    for place, table in config.key_sets():
        for name in table.use:
            if name not in config.dependencies:
                yield (
                    f"{place}use: no dependency is named '{name}'; "
                    f"{did_you_mean(name, config.dependencies)}"
                )
        if isinstance(table, Override):
            if not table.when and not table.files:
                yield f"{place[:-1]} needs 'when', 'files' or both"
            for key in _WHOLE_EXTENSION_KEYS if table.files else ():
                if getattr(table, key):
                    yield (
                        f"{place}{_spelt(key)} applies to a whole extension, "
                        "so remove 'files' or move it"
                    )
        if isinstance(table, Dependency):
            yield from _dependency(place, table)
        if isinstance(table, Extension) and table.torch_abi and config.framework != "torch":
            yield f'{place}torch-abi needs framework = "torch"'
    for name in config.extensions:
        if not _is_module_name(name):
            yield f'extensions."{name}" must be named as it is imported, such as "pkg._C"'
    if config.check_module and not _is_module_name(config.check_module):
        yield 'check-module must be named as it is imported, such as "pkg._check"'
    for kind, declared in (("dependencies", config.dependencies), ("options", config.options)):
        for name in declared:
            if not re.fullmatch(r"[A-Za-z_][\w-]*", name, re.ASCII):
                yield (
                    f'{kind}."{name}" must start with a letter and hold only letters, digits, '
                    "- and _"
                )
    for name in names.RESERVED.intersection(config.dependencies):
        yield f"dependencies.{name} has the name of a built-in fact; choose another"


def _is_module_name(name: str) -> bool:
    return all(part.isidentifier() for part in name.split("."))


def _dependency(place: str, table: Dependency) -> Iterator[str]:
    kinds = [kind for kind in _NEEDS if getattr(table, kind)]
    if len(kinds) > 1:
        yield f"{place[:-1]} has both '{kinds[0]}' and '{kinds[1]}'; make them two dependencies"
    for key in dict.fromkeys(key for keys in _NEEDS.values() for key in keys):
        owners = [kind for kind, keys in _NEEDS.items() if key in keys]
        if getattr(table, key) and set(owners).isdisjoint(kinds):
            yield f"{place}{_spelt(key)} needs {' or '.join(map(repr, owners))} beside it"


def _conditions(config: Config) -> Iterator[str]:
    texts = [(f"requires[{index}]", text) for index, text in enumerate(config.requires)]
    texts += [(f"{place}when", getattr(table, "when", "")) for place, table in config.key_sets()]
    known = names.fact_names(config)
    for place, text in texts:
        try:
            used = conditions.parse(text).facts() if text else []
        except conditions.ConditionError as error:
            yield f"{place} is not a valid condition: {error}"
            continue
        if "platform" in used and re.search(r"""(?i)['"]win(?:dows|64)?['"]""", text):
            yield f"{place}: on Windows, platform is 'win32'"
        for name in used:
            if name not in known:
                yield f"{place} has the unknown fact '{name}'; {did_you_mean(name, known)}"


def texts_with_placeholders(config: Config) -> list[tuple[str, str]]:
    keys = [key.name for key in dataclasses.fields(CompileKeys) if key.name != "submodules"]
    keys += ["args", "run", "inputs", "files"]
    texts = [
        (f"{place}{_spelt(key)}", text)
        for place, table in config.key_sets()
        for key in keys
        if isinstance(items := getattr(table, key, None), tuple)
        for text in items
    ]
    texts += [("wheel.map", path) for pair in config.wheel.map.items() for path in pair]
    return [*texts, ("version.local", config.version.local if config.version else "")]


def _placeholders(config: Config) -> Iterator[str]:
    known = names.placeholder_names(config)
    for place, text in [*texts_with_placeholders(config), ("prebuilt", str(config.prebuilt))]:
        try:
            names.fill(text, {*known, *names.IN_PREBUILT} if place == "prebuilt" else known, str)
        except ValueError as error:
            yield f"{place} {error}"
    if config.version and "{project.version}" in config.version.local:
        yield "version.local cannot hold {project.version}, which it is part of"


def _paths(config: Config) -> Iterator[str]:
    targets = [("wheel.map", target) for target in config.wheel.map.values()]
    targets += [("templates", target) for target in config.templates]
    targets += [(f"dependencies.{n}.install", d.install) for n, d in config.dependencies.items()]
    for place, target in targets:
        if target.startswith("/") or ".." in PurePosixPath(target).parts:
            yield f"{place}: '{target}' must be a path inside the wheel, such as 'pkg/data'"


def _dynamic_fields(config: Config, project: dict[str, Any]) -> Iterator[str]:
    dynamic = project.get("dynamic", [])
    if not isinstance(dynamic, list):
        return
    for name in dynamic:
        if name not in ("version", "dependencies"):
            yield (
                "project.dynamic: only version and dependencies can be dynamic, "
                f"so state '{name}' in [project]"
            )
    if "version" in dynamic and not (config.version and config.version.file):
        yield (
            'project.dynamic has "version", so add version = { file = "..." } to [tool.cudabackend]'
        )
    if config.version and "version" not in dynamic:
        yield (
            'tool.cudabackend.version needs dynamic = ["version"] in [project], '
            "in place of its version"
        )
    if config.pin_framework and "dependencies" not in dynamic:
        yield 'tool.cudabackend.pin-framework needs dynamic = ["dependencies"] in [project]'
    if config.pin_framework and config.framework == "none":
        yield 'tool.cudabackend.pin-framework has nothing to pin with framework = "none"'
