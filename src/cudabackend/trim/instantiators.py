"""Library code that acts by being compiled: it instantiates a kernel or a start-up initialiser."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator

from .declarations import Declaration, Unit
from .heads import CLASS, FUNCTION, OPERATOR, VARIABLE
from .roots import KERNEL, initialiser_calls, is_generic
from .text import LIBRARY

_STATIC_MEMBER = re.compile(r"static(?:\s+inline|(?<=inline static))\s[^;(){}]*[;={]")
_PLAIN_DATA = re.compile(r"\b(?:constexpr|constinit|operator)\b")


def instantiators(unit: Unit) -> set[Declaration]:
    """Those that hold such a thing, or may lead to a template that does."""
    code = unit.source.code
    starts = [declaration.start for declaration in unit.library]

    def holders(pattern: re.Pattern[str], position: int) -> Iterator[tuple[Declaration, int]]:
        while starts and (found := pattern.search(code, position)):
            declaration = unit.library[bisect_right(starts, found.start()) - 1]
            position = found.end()
            if declaration.start <= found.start() < declaration.end:
                yield declaration, found.start()

    # The standard library's own initialisers register nothing that a program could see.
    seeds = {declaration for declaration, _ in holders(re.compile(re.escape(KERNEL)), 0)}
    seeds |= {
        declaration
        for declaration, position in holders(_STATIC_MEMBER, 0)
        if (declaration.origin, declaration.head.kind) == (LIBRARY, CLASS)
        and not _PLAIN_DATA.search(code, position, code.index(";", position))
    }
    seeds |= {
        declaration
        for declaration in unit.library
        if declaration.head.kind == VARIABLE
        and declaration.head.is_template
        and declaration.origin == LIBRARY
        and "constexpr" not in declaration.head.specifiers
        and (declaration.head.qualifier or initialiser_calls(declaration, code))
    }
    pending, seen = list(seeds), set(seeds)
    while pending:
        callee = pending.pop()
        name = callee.head.qualifier.rpartition("::")[2] if callee.head.kind == VARIABLE else ""
        name = name or callee.head.name
        if is_generic(callee, code) and name.isidentifier():
            library = callee.namespace.outermost()
            for caller, _ in holders(re.compile(rf"{name}(?<!\w{name})(?!\w)"), callee.end):
                if caller in seen or caller.head.kind not in (FUNCTION, OPERATOR, CLASS):
                    continue
                is_related = caller.namespace.outermost() is library
                if is_related or f"{library.name}::" in code[caller.start : caller.end]:
                    seen.add(caller)
                    pending.append(caller)
    return seen
