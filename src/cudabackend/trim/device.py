"""What matters to nvcc's device passes, and which host functions do not."""

from __future__ import annotations

import re

from .declarations import Declaration, Unit
from .heads import FUNCTION, OPERATOR, VARIABLE
from .roots import DEVICE_STORAGE
from .symbols import Symbol, Symbols
from .text import LIBRARY

_DEVICE_OR_KERNEL = re.compile(r"__attribute__\s*\(\((?:device|global)\)\)")


def device_variables(unit: Unit) -> list[str]:
    """The host code that nvcc generates names these, although they may be plain constants there."""
    return [
        declaration.namespace.qualify(declaration.head.name)
        for declaration in unit.library
        if declaration.kept
        and declaration.head.kind == VARIABLE
        and DEVICE_STORAGE.search(unit.source.code, declaration.start, declaration.end)
    ]


def is_host_only(
    declaration: Declaration, owner: Symbol | None, code: str, symbols: Symbols
) -> bool:
    """Whether no device code, type or constant can depend on the body of this function."""
    head = declaration.head
    if head.kind not in (FUNCTION, OPERATOR) or not declaration.last_block:
        return False
    # Not the standard library's: nvcc gives device versions to some of its functions.
    if declaration.origin != LIBRARY or head.is_template or declaration.in_template:
        return False
    if not head.specifiers.isdisjoint(("constexpr", "consteval", "auto", "decltype")):
        return False
    # A definition need not repeat the `__device__` of an earlier declaration.
    related = [declaration]
    if head.qualifier and owner:
        related += symbols.declarations(owner)
    elif not owner:
        related += symbols.by_name.get(head.name, {}).get(declaration.namespace, ())
    return not any(_DEVICE_OR_KERNEL.search(code, other.start, other.end) for other in related)
