"""Follows `#include` through the project's files, under every `#if`, with no compiler."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from .. import files

Names = Iterable[tuple[str, str]]  # each is either in quotes or in angle brackets
NAME = re.compile(r'"([^"\n]+)"|<([^<>\n]+)>')


def reached(
    sources: Iterable[str], folders: Sequence[str], names_in: Callable[[str], Names]
) -> Iterator[str]:
    """The sources and all that they lead to. Paths are absolute."""
    pending = list(sources)
    seen = set(pending)
    while pending:
        path = pending.pop()
        yield path
        for quoted, angled in names_in(files.read_text(path)):
            searched = [os.path.dirname(path), *folders] if quoted else folders
            # Every match, for the sake of #include_next.
            for found in (os.path.normpath(f"{f}/{quoted or angled}") for f in searched):
                if found not in seen:
                    seen.add(found)
                    pending += [found] if os.path.isfile(found) else []
