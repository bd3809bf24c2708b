"""Modules whose text goes into users' wheels. They may import only the standard library."""

from __future__ import annotations

import re
from pathlib import Path

_SIBLING_IMPORT = re.compile(r"^from \.(\w+) import .*\n", re.MULTILINE)


def shipped_module(name: str, variable: str, value: object) -> bytes:
    """The text of a module in this folder, with a value in place of its empty table.

    It must stand alone, so an import of a sibling gives way to that sibling's text.
    """
    text = _SIBLING_IMPORT.sub(lambda found: _text_of(found[1]), _text_of(name))
    return re.sub(
        rf"(?m)^({variable}:.* = ).*", lambda found: f"{found[1]}{value!a}", text
    ).encode()


def _text_of(name: str) -> str:
    return (Path(__file__).parent / f"{name}.py").read_text(encoding="utf-8")
