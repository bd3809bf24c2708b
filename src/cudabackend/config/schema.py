"""The model as a JSON schema and as the reference page: `python -m cudabackend.config.schema`."""

from __future__ import annotations

import dataclasses
import json
import sys
from pathlib import Path
from typing import Any, get_args, get_origin

from . import model, names
from .reading import keys_of, typed, without_none
from .settings import variable_for

_SECTIONS: list[tuple[str, str, Any, Any]] = [
    ("Project keys", "In `[tool.cudabackend]`.", model.ProjectKeys, None),
    ("`wheel` and `sdist`", "`map` is for the wheel only.", model.WheelFiles, None),
    (
        "`version`",
        "A wheel built from an sdist keeps the sdist's version.",
        model.VersionSource,
        None,
    ),
    (
        "Compile keys",
        "Valid in `[tool.cudabackend]`, an extension, a dependency and an override.",
        model.KeySet,
        None,
    ),
    (
        "Extensions",
        'In `[tool.cudabackend.extensions."dotted.name"]`.',
        model.Extension,
        model.KeySet,
    ),
    ("Dependencies", "In `[tool.cudabackend.dependencies.NAME]`.", model.Dependency, model.KeySet),
    ("Overrides", "In each table of `overrides`.", model.Override, model.CompileKeys),
    ("Options", "In `[tool.cudabackend.options.NAME]`.", model.Option, None),
]


def for_validate_pyproject(tool: str = "cudabackend") -> dict[str, Any]:
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "$id": f"urn:{tool}:schema",
        "title": f"tool.{tool}",
        **_schema(model.Config),
    }


def _schema(annotation: Any) -> dict[str, Any]:
    if single := typed(annotation):
        return single.schema
    annotation = without_none(annotation)
    if get_origin(annotation) is tuple:
        return {"type": "array", "items": _schema(get_args(annotation)[0])}
    if get_origin(annotation) is dict:
        return {"type": "object", "additionalProperties": _schema(get_args(annotation)[1])}
    properties = {
        name: {"description": key.metadata["doc"], **_schema(key.type)}
        for name, key in keys_of(annotation).items()
    }
    return {"type": "object", "additionalProperties": False, "properties": properties}


def _label(annotation: Any) -> str:
    if single := typed(annotation):
        return single.label
    return "list" if get_origin(without_none(annotation)) is tuple else "table"


def _row(name: str, key: dataclasses.Field[Any]) -> str:
    default, label = key.default, _label(key.type)
    if label == "size" and isinstance(default, int):
        default = f"{default >> 30}G"
    shown = default not in (None, (), "", dataclasses.MISSING)
    note = f". Default: `{json.dumps(default)}`" if shown else ""
    return f"| `{name}` | {label} | {key.metadata['doc']}{note} |"


def reference() -> str:
    lines = ["# Reference", "", "<!-- Written by `python -m cudabackend.config.schema docs`. -->"]
    for title, where, table, base in _SECTIONS:
        inherited = keys_of(base) if base else {}
        lines += ["", f"## {title}", "", where, "", "| Key | Type | Meaning |", "|---|---|---|"]
        lines += [_row(name, key) for name, key in keys_of(table).items() if name not in inherited]
    lines += [
        "",
        "## Build settings",
        "",
        "The first match wins: `-C name=value`, the variables in order, the same key in",
        "`[tool.cudabackend]`, the default. An empty variable counts as unset. An option is set by",
        "`-C options.NAME=value`, `CUDABACKEND_OPTIONS_NAME` or its own `env`.",
        "",
        "| Setting | Type | Meaning | Variables |",
        "|---|---|---|---|",
    ]
    for name, key in keys_of(model.Settings).items():
        variables = ", ".join(f"`{v}`" for v in (variable_for(name), *key.metadata["variables"]))
        lines.append(f"{_row(name, key)} {variables} |")
    lines += ["", "## Facts", "", "| Fact | Value |", "|---|---|"]
    lines += [f"| `{name}` | {meaning} |" for name, meaning in names.FACTS.items()]
    lines += ["| `options.NAME` | The option's value |"]
    lines += ["| `found.NAME` | Whether a dependency with a `header` is on this machine |"]
    lines += ["", "## Placeholders", ""]
    groups = {
        **names.PLACEHOLDERS,
        "NAME": ("dir", "include", "lib"),
        "options": ("NAME",),
        "found": ("NAME",),
    }
    lines += [
        "- " + ", ".join(f"`{{{group}.{name}}}`" for name in members)
        for group, members in groups.items()
    ]
    return "\n".join([*lines, ""])


def documents() -> dict[str, str]:
    return {
        "reference.md": reference(),
        "schema.json": json.dumps(for_validate_pyproject(), indent=1) + "\n",
    }


if __name__ == "__main__":
    for file_name, content in documents().items():
        Path(sys.argv[1], file_name).write_text(content, encoding="utf-8")
