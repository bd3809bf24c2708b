"""Make-style dependency files, as gcc, clang and nvcc write them."""

from __future__ import annotations

import re
from collections.abc import Iterable

_WORD = re.compile(r"(?:\\[^\n]|[^\s\\])+")
_ESCAPE = re.compile(r"(\\+)([ \t])|\\(#)|\$(\$)")
_NINJA_READS = re.compile(r"[\w+,/.~(){}%=@\[\]!\x80-\U0010ffff -]+")


def parse(text: str) -> list[str]:
    """The prerequisites of the first rule."""
    rule = text.replace("\\\n", " ").partition("\n")[0].partition(": ")[2]
    if "\\" not in rule and "$" not in rule:
        return list(dict.fromkeys(filter(None, rule.split(" "))))
    return list(dict.fromkeys(_ESCAPE.sub(_unescape, word) for word in _WORD.findall(rule)))


def _unescape(found: re.Match[str]) -> str:
    return found[3] or found[4] or "\\" * (len(found[1]) // 2) + found[2]


def for_ninja(target: str, paths: Iterable[str]) -> str:
    """Leaves out names that ninja would misread. The check by content covers them too."""
    readable = [path.replace(" ", "\\ ") for path in paths if _NINJA_READS.fullmatch(path)]
    return f"{target}: {' '.join(readable)}\n"
