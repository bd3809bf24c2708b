"""Which warnings about trimmed text are sure to be warnings about the source."""

from __future__ import annotations

import re
from collections.abc import Callable

# In any language, and with or without colour: a place, and at the end the option.
_WARNING = re.compile(r"(?m)^(.*?):\d+(?::\d+)?: .*\[(?:-W([\w+#-]+?)=?(?:,[^\]]*)?)\]$")
_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]|\x1b\]8;;[^\x07\x1b]*(?:\x07|\x1b\\)")
# Compilers hold back many warnings where the code came from a macro, which preprocessed text no
# longer shows. They give these wherever the code came from.
_EVEN_IN_MACROS = re.compile(
    r"""
      unused-(?:(?:but-set-)?(?:variable|parameter)|local-typedefs?|result|lambda-capture|label)
    | sign-(?:compare|conversion) | deprecated(?:-declarations|-copy|-enum-[\w-]+|-this-capture)?
    | reorder(?:-ctor)? | return-type | narrowing | switch | format(?:-extra-args|-security)?
    | (?:maybe-|sometimes-)?uninitialized | array-bounds | stringop-\w+ | restrict | nonnull
    | strict-aliasing | attributes | unknown-pragmas | class-memaccess | catch-value | psabi | vla
    | (?:delete-)?non-virtual-dtor | overloaded-virtual | write-strings | volatile | terminate
    | missing-field-initializers | ignored-(?:qualifiers|attributes)
    | range-loop-construct | c\+\+\d\w-(?:extensions|compat) | comma-subscript | use-after-free
    | inconsistent-missing-override | unused-function | unused-const-variable
    | (?:pessimizing|redundant)-move
    """,
    re.VERBOSE,
)


def doubtful_warning(
    messages: str, is_library: Callable[[str], bool], has_lost_macros: bool
) -> str:
    for found in _WARNING.finditer(_COLOUR.sub("", messages)):
        path, option = found.groups()
        # What the library no longer uses may be used by a part that was trimmed.
        if option.startswith(("unused-", "unneeded-")) and is_library(path):
            return found[0]
        if has_lost_macros and not _EVEN_IN_MACROS.fullmatch(option):
            return found[0]
    return ""
