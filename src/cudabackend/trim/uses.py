"""The names that a piece of code uses, and how it uses them."""

from __future__ import annotations

import re
from functools import cache
from typing import NamedTuple

from .heads import nested
from .memo import remembered
from .text import MAX_NESTING, Unrecognised

# How strongly a name is used. Each level reaches the member functions that the one before does.
MENTIONED, CALLED_EMPTY, CALLED = range(3)

_BRACELESS = nested(r"\([^(){};]*(?:@[^(){};]*)*\)", 4)
_USE = re.compile(
    r"(\.\.\.|\.|->|[>)]\s*::|::|\b)\s*(?:template\s+)?"
    r"([A-Za-z_]\w*(?:\s*::\s*(?:template\s+)?\w+)*)\s*"
    rf"(?:(\(\s*\))|(?={_BRACELESS})(\()|(\(|<|\)(?=\s*\()))?"
)
_MEMBER_ADDRESS = re.compile(r"&\s*\w*\s*(?:::|<|decltype)|&\s*decltype|using\s+(?!\w+\s*=)")
_SEPARATOR = re.compile(r"\s*::\s*(?:template\s+)?")
_KEYWORDS_BEFORE_NAMES = frozenset(
    "and case class co_await co_return co_yield const consteval constexpr constinit delete do else "
    "enum explicit extern friend inline mutable namespace new not operator or private protected "
    "public requires return sizeof static struct template thread_local throw typedef typename "
    "union using virtual void volatile __extension__".split()
)
_DECLARED = re.compile(
    r"(?:\b(?!(?:return|co_return|co_yield|else|case|throw|sizeof|do|and|or|not|using)\b)\w+\b"
    r"|(?<![>-])>)[\s*&]+(\w+)(?=\s*[,)=;:{])"
)


class Use(NamedTuple):
    access: str  # "" plain, "." member, "->" member or return type, "::" global, ">" dependent
    path: tuple[str, ...]
    strength: int
    has_angle: bool
    plain_call: bool
    may_be_address: bool  # of a member function, as in `&T::f` or `using T::f`

    def is_free(self) -> bool:
        """Whether it is a name that is neither called nor a member."""
        return self.access in ("", "::") and self.strength == MENTIONED

    def spelling(self) -> str:
        return self.access + "::".join(self.path)


@cache
def _use(found: tuple[str, str, str, str, str], takes_addresses: bool) -> Use:
    before, path, empty_call, plain_call, other = found
    access = "" if before == "..." else ">" if before[:1] in (">", ")") else before
    strength = CALLED_EMPTY if empty_call else CALLED if plain_call or other else MENTIONED
    names = _SEPARATOR.split(path)
    if len(names) > MAX_NESTING:
        raise Unrecognised(f"a name has more than {MAX_NESTING} parts")
    if len(names) > 1 and names[0] in _KEYWORDS_BEFORE_NAMES:  # `return ::f()`
        access, names = "::", names[1:]
    is_qualified = len(names) > 1 or access == ">"
    may_be_address = takes_addresses and is_qualified and (not strength or other == "<")
    return Use(access, tuple(names), strength, other == "<", bool(plain_call), may_be_address)


@remembered
def uses_in(code: str) -> frozenset[Use]:
    takes_addresses = bool(_MEMBER_ADDRESS.search(code))
    return frozenset([_use(found, takes_addresses) for found in _USE.findall(code)])


@remembered
def variables_in(code: str) -> frozenset[str]:
    """Names declared as parameters or variables, which hide any function of the same name."""
    return frozenset(_DECLARED.findall(code))
