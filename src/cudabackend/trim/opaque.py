"""C structs that library code only points at. They may stay incomplete, as `PyObject` does in the
parts of torch that know no Python; then the text is the same for every version of Python."""

from __future__ import annotations

import re

from .declarations import Declaration, Unit
from .heads import CLASS
from .symbols import Symbols
from .text import LIBRARY

_FIELD = re.compile(r"(\w+)\s*(?:[;,:\[]|\)\s*\()")


def may_be_opaque(declaration: Declaration, symbols: Symbols) -> bool:
    head = declaration.head
    is_c_struct = declaration.is_c and head.kind == CLASS and declaration.body and not head.bases_at
    return bool(is_c_struct and declaration.origin == LIBRARY and not symbols.is_probed)


def needs_layout(struct: Declaration, unit: Unit, kept_code: list[str]) -> bool:
    """Whether the project names it, or kept code names a field, or names it with no `*` after."""
    name, code = struct.head.name, unit.source.code
    renaming = re.compile(
        rf"typedef\s+struct\s+{name}\s+(\w+)\s*;|using\s+(\w+)\s*=\s*{name}\s*;|struct\s+{name}\s*;"
    )
    renamings = [found for text in kept_code if name in text for found in renaming.finditer(text)]
    if not any(code.find(found[0], 0, struct.start) >= 0 for found in renamings):
        return True  # nothing else declares the name
    names = {name, *(found[1] or found[2] or name for found in renamings)}
    named = re.compile(rf"\b(?:{'|'.join(names)})\b")
    if any(named.search(code, d.start, d.end) for d in unit.project):
        return True
    fields = _FIELD.findall(code, struct.body, struct.end)
    by_value = re.compile(rf"{named.pattern}(?!\s*(?:const\s*)?\*)|\b(?:{'|'.join(fields)})\b")
    texts = (text for word in (*names, *fields) for text in kept_code if word in text)
    return any(by_value.search(renaming.sub("", text)) for text in texts)
