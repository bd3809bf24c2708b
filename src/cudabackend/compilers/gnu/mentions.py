"""The folders, libraries and files that a list of flags mentions, read with no compiler."""

from __future__ import annotations

import re
from collections.abc import Sequence

# Flags are searched as one text, with a flag on each line.
_FOLDER = re.compile(
    r"(?:^|,)(?:-I|-L|-isystem|-iquote|-idirafter|--include-path)[\n=]?([^\n,]+)", re.MULTILINE
)
_LIBRARY = re.compile(r"(?:^|,)-l\n?([^\n,]+)", re.MULTILINE)
_PKG_CONFIG = {"include_dirs": "-I", "library_dirs": "-L", "defines": "-D", "libraries": "-l"}


def folders(flags: Sequence[str]) -> list[str]:
    return _FOLDER.findall("\n".join(flags))


def libraries(flags: Sequence[str]) -> list[str]:
    return _LIBRARY.findall("\n".join(flags))


def possible_files(flags: Sequence[str]) -> list[str]:
    """Any word of a flag may be one: a forced header, a version script, an archive."""
    words = (w for flag in flags if flag[:2] != "-D" for w in (flag, *re.split("[=,]", flag)))
    return [word.lstrip("@") for word in words]


def from_pkg_config(flags: Sequence[str]) -> dict[str, tuple[str, ...]]:
    return {
        kind: tuple(flag[2:] for flag in flags if flag.startswith(option))
        for kind, option in _PKG_CONFIG.items()
    }
