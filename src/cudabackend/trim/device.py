"""What matters to nvcc's device passes, and which host functions do not."""

from __future__ import annotations

import re
from collections import defaultdict

from .declarations import Declaration, Unit
from .heads import ALIAS, CLASS, FUNCTION, OPERATOR, VARIABLE
from .roots import DEVICE_STORAGE
from .symbols import Symbol, Symbols
from .text import LIBRARY, PROJECT

_DEVICE_OR_KERNEL = re.compile(r"__attribute__\s*\(\((?:device|global)\)\)")
_DEVICE_CODE = re.compile(r"__attribute__\s*\(\((?:device|global|constant|managed)\)\)|<<\s*<")
_WORD = re.compile(r"\w+")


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
    # nvcc gives device versions to some of the standard library's functions.
    if declaration.origin not in (LIBRARY, PROJECT) or head.is_template or declaration.in_template:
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


def idle_project_functions(
    unit: Unit, launchers: set[Declaration], symbols: Symbols
) -> set[Declaration]:
    """The project's plain host functions that cannot lead to device code: bindings, mostly."""
    code = unit.source.code
    candidates = {
        d for d in unit.project if not d.head.qualifier and is_host_only(d, None, code, symbols)
    }
    mentioned_by = defaultdict(list)
    for declaration in unit.project:
        for word in set(_WORD.findall(code, declaration.start, declaration.end)):
            mentioned_by[word].append(declaration)
    pending = [d for d in unit.project if _DEVICE_CODE.search(code, d.start, d.end)]
    involved = set(pending)
    names = {declaration.head.name for declaration in launchers}
    followed: set[str] = set()
    while pending or names:
        if not pending:
            name = names.pop()
            followed.add(name)
            pending = [d for d in mentioned_by[name] if d not in involved]
            involved.update(pending)
            continue
        declaration = pending.pop()
        head = declaration.head
        if declaration in candidates:
            continue  # its own body stays, and calling it instantiates nothing more
        if not head.name or head.kind not in (FUNCTION, CLASS, VARIABLE, ALIAS) or head.qualifier:
            if _may_launch(declaration, code):
                return set()  # it could be used without being named
        elif head.name in symbols.by_name and _may_launch(declaration, code):
            return set()  # the library's templates could call it
        names |= {head.name} - followed
    # A caller may get a type that leads to device code from a function's signature.
    signatures = [code[d.start : d.body] for d in involved & candidates]
    if any(not followed.isdisjoint(_WORD.findall(signature)) for signature in signatures):
        return set()
    return candidates - involved


def _may_launch(declaration: Declaration, code: str) -> bool:
    """Device functions and kernels lead to nothing from the host unless they are named."""
    head_text = code[declaration.start : declaration.body or declaration.end]
    is_function = declaration.head.kind in (FUNCTION, OPERATOR)
    return not (is_function and _DEVICE_OR_KERNEL.search(head_text) and "((host))" not in head_text)
