"""Library declarations that matter even though nothing names them."""

from __future__ import annotations

import re

from . import heads
from .declarations import Declaration
from .heads import FUNCTION, OPERATOR, VARIABLE
from .symbols import Symbols
from .text import LIBRARY, ScannedText

# What the language itself looks up: for braces, typeid, new, <=>, range-for and bindings.
IMPLICIT_USES = """
    std::initializer_list std::type_info std::align_val_t std::destroying_delete_t std::size_t
    std::bad_alloc std::bad_array_new_length std::nothrow_t std::nullptr_t std::max_align_t
    std::strong_ordering std::weak_ordering std::partial_ordering std::tuple_size std::tuple_element
    begin(x) end(x) get(x) x.begin() x.end() x.get()
    cudaLaunchKernel exit memcpy memset
"""
_SELF_ACTING = re.compile(
    r"(?:__attribute_*\s*\(\s*\(|\[\s*\[)(?:[\w\s,:]|\([^()]*\))*?\b_*"
    r"(?:constructor|destructor|used|retain|section|alias|ifunc|symver|externally_visible"
    r"|device_builtin|cudart_builtin)_*\s*[,()\]]"
)
DEVICE_STORAGE = re.compile(r"__attribute__\s*\(\((?:device|constant|managed|shared)\)\)")
KERNEL = "__attribute__((global))"
_NAMES_NO_CODE = re.compile(r"(?:GCC|clang) (?:diagnostic|visibility|target)|nv_diag|diag_|pack\b")
_INLINE = frozenset(("inline", "__inline", "__inline__", "constexpr", "consteval", "static"))
_PLAINLY_PARAMETERS = re.compile(r"\s*(?:\)|const\b)")
_DELETED = re.compile(r"=\s*delete\s*;$")
_BUILT_IN = frozenset("bool char short int long float double unsigned".split())
_NOT_A_CALL = re.compile(r"\b(?:(?:static|reinterpret|const)_cast\s*<[^<>]*>|sizeof)\s*\(")
_CALL = re.compile(r"[\w>)\]]\s*[({]|\bnew\b")


def names_in_pragmas(source: ScannedText) -> set[str]:
    """Such as `n` in `#pragma omp parallel num_threads(n)` and in `#pragma unroll n`."""
    pragmas = {pragma for _, pragma in source.pragmas if not _NAMES_NO_CODE.match(pragma)}
    return {name for pragma in pragmas for name in re.findall(r"\w+", pragma)[1:]}


def acts_unnamed(declaration: Declaration, code: str, symbols: Symbols) -> bool:
    """Whether this emits a symbol, runs at start-up or is known to the compiler by itself."""
    head = declaration.head
    start, end = declaration.start, declaration.body or declaration.end
    # Compilers know C's functions as built-ins, and call some that no code names. What they
    # then do depends on whether, and with which attributes, the C library has declared them.
    if head.kind == FUNCTION and declaration.is_c and declaration.origin != LIBRARY:
        return True
    if is_self_acting(code[start:end]):
        return True
    if head.name.startswith("__cuda"):
        return True  # the launch code that nvcc generates calls these
    specifiers = head.specifiers
    if "template" in specifiers and not head.is_template:  # an explicit instantiation
        return "extern" not in specifiers
    if head.kind in (FUNCTION, OPERATOR):
        if is_generic(declaration, code):
            return False
        if declaration.body:
            return specifiers.isdisjoint(_INLINE) or code.find(KERNEL, start, end) >= 0
        return head.kind == FUNCTION and not _is_prototype(declaration, code, symbols)
    if head.kind == VARIABLE:
        if is_generic(declaration, code):
            return False
        if DEVICE_STORAGE.search(code, start, end):
            return True
        if "constexpr" in specifiers:
            return False
        initialiser = code[start + head.name_at : declaration.end].partition("=")[2]
        if (
            not initialiser
            and not declaration.body
            and ("extern" in specifiers or head.is_template)
        ):
            return False
        return not (initialiser and _is_inert_variable(declaration, code, symbols))
    return False


def is_self_acting(head_text: str) -> bool:
    return ("__attribute" in head_text or "[" in head_text) and bool(_SELF_ACTING.search(head_text))


def is_generic(declaration: Declaration, code: str) -> bool:
    """Whether this is a template, as opposed to a full specialisation or no template at all."""
    return declaration.head.is_template and not re.match(
        r"(?:template\s*<\s*>\s*)+(?!\s|template)", code[declaration.start : declaration.start + 99]
    )


def _is_prototype(declaration: Declaration, code: str, symbols: Symbols) -> bool:
    """Tells `T f(U);` from `T x(value);`, which may register something at start-up."""
    head = declaration.head
    position = declaration.start + head.parameters_at
    if _PLAINLY_PARAMETERS.match(code, position) or head.is_template:
        return True
    text = code[declaration.start : declaration.end]
    if not head.specifiers.isdisjoint(("extern", "constexpr")) or _DELETED.search(text):
        return True
    if "void" in head.specifiers and "*" not in text[: head.name_at]:
        return True
    parameters = heads.parameters(text, head)
    scope = declaration.namespace.visible()
    return heads.has_sure_parameter(parameters) or any(
        symbols.is_type(scope, pattern.name) for pattern in heads.patterns(parameters)
    )


def initialiser_calls(declaration: Declaration, code: str) -> bool:
    after_name = code[
        declaration.start + declaration.head.name_at + len(declaration.head.name) : declaration.end
    ]
    return bool(
        _CALL.search(_NOT_A_CALL.sub("(", after_name.partition("=")[2] or after_name.lstrip("[]")))
    )


def _is_inert_variable(declaration: Declaration, code: str, symbols: Symbols) -> bool:
    """Whether it is plain data, private to this file, and initialised without running code."""
    specifiers = declaration.head.specifiers
    if "extern" in specifiers or specifiers.isdisjoint(("static", "const")):
        return False
    if declaration.head.qualifier or initialiser_calls(declaration, code):
        return False
    scope = declaration.namespace.visible()
    return all(
        word in _BUILT_IN or symbols.is_c_type(scope, word)
        for word in specifiers - {"static", "const"}
    )
