"""TOML as a person would lay it out."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any

from .keys import Keys

_WIDTH = 88
_INDENT = "    "
_ORDER = (
    "framework version packages submodules wheel.include wheel.exclude "
    "when files sources suffix python-abi torch-abi "
    "gpu use include-dirs defines cxx-standard language openmp rdc half-operators archs c-flags "
    "cxx-flags nvcc-flags hipcc-flags library-dirs libraries link-flags"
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
    own = _in_order(table | {f"wheel.{name}": value for name, value in wheel.items()})
    texts = [table_text("[tool.cudabackend]", list(own.items()))] if own else []
    texts += [plain_table((*place, "wheel", "map"), wheel["map"])] if "map" in wheel else []
    for name, keys in table.get("dependencies", {}).items():
        texts.append(plain_table((*place, "dependencies", name), keys))
    for name, keys in table.get("extensions", {}).items():
        texts += _extension_tables((*place, "extensions", name), keys)
    return texts


def _extension_tables(place: Sequence[str], keys: Keys) -> list[str]:
    overrides = [_in_order(override) for override in keys.get("overrides", ())]
    if all(len(_inline(override)) < _WIDTH - len(_INDENT) for override in overrides):
        return [
            plain_table(place, _in_order(keys) | ({"overrides": overrides} if overrides else {}))
        ]
    header = f"[[{'.'.join(map(_key, place))}.overrides]]"
    return [
        plain_table(place, _in_order(keys)),
        *(table_text(header, list(override.items())) for override in overrides),
    ]


def _in_order(keys: Keys) -> Keys:
    return {name: keys[name] for name in _ORDER if name in keys}
