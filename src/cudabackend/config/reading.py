"""Turns TOML values into the model's classes, by their type annotations."""

from __future__ import annotations

import dataclasses
import re
import types
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

from ..messages import did_you_mean
from .model import Extension
from .values import Typed

Model = TypeVar("Model")

# What the same thing is called in setup.py.
_SETUPTOOLS_NAMES = {
    "define-macros": "defines",
    "extra-compile-args": "cxx-flags",
    "extra-link-args": "link-flags",
    "ext-modules": "extensions",
    "py-limited-api": "python-abi",
}


def keys_of(model: Any) -> dict[str, dataclasses.Field[Any]]:
    return {field.name.replace("_", "-"): field for field in dataclasses.fields(model)}


def without_none(annotation: Any) -> Any:
    is_optional = get_origin(annotation) in (Union, types.UnionType)
    return get_args(annotation)[0] if is_optional else annotation


def typed(annotation: Any) -> Typed | None:
    annotation = without_none(annotation)
    return get_args(annotation)[1] if get_origin(annotation) is Annotated else None


def read_table(model: type[Model], table: dict[str, Any], place: str, problems: list[str]) -> Model:
    """A bad value adds a problem and leaves the default, so that one run reports them all."""
    keys = keys_of(model)
    values = {}
    for name, value in table.items():
        if name not in keys:
            problems.append(f"{_join(place, name)} is not a known key; {_hint(model, name, value)}")
        elif (read := _read(keys[name].type, value, _join(place, name), problems)) is not None:
            values[keys[name].name] = read
    return model(**values)


def _hint(model: type, name: str, value: object) -> str:
    if model is Extension and isinstance(value, dict):
        return 'put a dotted name in quotes, as in [tool.cudabackend.extensions."pkg._C"]'
    return did_you_mean(_SETUPTOOLS_NAMES.get(name.replace("_", "-"), name), keys_of(model))


def _read(annotation: Any, value: object, place: str, problems: list[str]) -> Any:
    if single := typed(annotation):
        try:
            return single.parse(value)
        except ValueError as error:
            problems.append(f"{place} {error}")
            return None
    annotation = without_none(annotation)
    if get_origin(annotation) is tuple:
        if not isinstance(value, list):
            problems.append(f"{place} must be a list, with each item on its own: [..., ...]")
            return None
        item_type = get_args(annotation)[0]
        items = [_read(item_type, item, f"{place}[{n}]", problems) for n, item in enumerate(value)]
        return tuple(item for item in items if item is not None)
    if not isinstance(value, dict):
        problems.append(f"{place} must be a table, not {value!r}")
        return None
    if get_origin(annotation) is dict:
        item_type = get_args(annotation)[1]
        named = {
            name: _read(item_type, item, _join(place, name), problems)
            for name, item in value.items()
        }
        return {name: item for name, item in named.items() if item is not None}
    return read_table(annotation, value, place, problems)


def _join(place: str, name: str) -> str:
    return f"{place}.{name}" if re.fullmatch(r"[\w-]+", name) else f'{place}."{name}"'
