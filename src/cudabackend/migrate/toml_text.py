"""TOML as a person would lay it out."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any

from .model import Keys

_WIDTH = 88
_INDENT = "    "
_ORDER = (
    "framework version packages cuda-archs wheel.include wheel.exclude "
    "when files optional submodules sources suffix python-abi torch-abi gpu use include-dirs "
    "defines cxx-standard language openmp rdc half-operators archs only-archs c-flags cxx-flags "
    "msvc-flags nvcc-flags hipcc-flags library-dirs libraries link-flags msvc-link-flags"
).split()


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _inline(name)


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{_key(name)} = {_inline(v)}' for name, v in value.items())} }}"
    if isinstance(value, tuple):  # a flag and its argument
        return ", ".join(map(_inline, value))
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    if isinstance(value, str) and '"' in value and "'" not in value and value.isprintable():
        return f"'{value}'"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def value_text(name: str, value: Any) -> str:
    if isinstance(value, list) and len(f"{name} = {_inline(value)}") > _WIDTH:
        return "[\n" + "".join(f"{_INDENT}{_inline(item)},\n" for item in value) + "]"
    return _inline(value)


def table_text(header: str, entries: Sequence[tuple[str, Any]]) -> str:
    lines = (f"{name} = {value_text(name, value)}\n" for name, value in entries)
    return f"{header}\n{''.join(lines)}"


def plain_table(place: Sequence[str], table: Keys) -> str:
    entries = [(_key(name), value) for name, value in table.items()]
    return table_text(f"[{'.'.join(map(_key, place))}]", entries)


def backend_tables(table: Keys) -> list[str]:
    """[tool.cudabackend] and the tables under it."""
    place = ("tool", "cudabackend")
    wheel = table.get("wheel", {})
    texts = _with_overrides(place, table | {f"wheel.{key}": wheel[key] for key in wheel})
    for names, keys in (
        (["wheel", "map"], wheel.get("map")),
        *(([name], table.get(name)) for name in ("templates", "options")),
        *((["dependencies", name], keys) for name, keys in table["dependencies"].items()),
    ):
        texts += [plain_table((*place, *names), keys)] if keys else []
    for name, keys in table["extensions"].items():
        texts += _with_overrides((*place, "extensions", name), keys)
    return texts


def _with_overrides(place: Sequence[str], keys: Keys) -> list[str]:
    name = ".".join(map(_key, place))
    own, overrides = _in_order(keys), [_in_order(one) for one in keys["overrides"]]
    if all(len(_inline(override)) < _WIDTH - len(_INDENT) for override in overrides):
        own |= {"overrides": overrides} if overrides else {}
        overrides = []
    texts = [table_text(f"[{name}]", list(own.items()))] if own else []
    return texts + [table_text(f"[[{name}.overrides]]", list(one.items())) for one in overrides]


def _in_order(keys: Keys) -> Keys:
    """An empty list says something only where it takes the place of a default."""
    return {
        n: keys[n]
        for n in _ORDER
        if keys.get(n) or (n in keys and n.startswith(("msvc", "packages")))
    }
