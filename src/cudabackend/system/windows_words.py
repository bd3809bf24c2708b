"""A Windows command is one text. These are the C runtime's rules for the words in it."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Iterable

_WORD = re.compile(r'(?:\\\\|\\"|"(?:\\\\|\\"|[^"])*"?|[^\s"])+')
_QUOTE = re.compile(r'(\\*)"')


def quoted(command: Iterable[str]) -> str:
    return subprocess.list2cmdline(command)


def split_words(text: str) -> list[str]:
    """A backslash is plain text, as in a path, unless a run of them ends at a quote."""

    def unquote(found: re.Match[str]) -> str:
        pairs, is_escaped = divmod(len(found[1]), 2)
        return "\\" * pairs + '"' * is_escaped

    return [_QUOTE.sub(unquote, word) for word in _WORD.findall(text)]
