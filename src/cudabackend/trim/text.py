"""The preprocessor's output as text: where its literals, directives, braces and files are."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence

MAX_NESTING = 200


class Unrecognised(Exception):
    """The text is not C++ as the scanner knows it, so nothing may be removed from it."""


# Each branch starts with a fixed character, which lets the regex engine skip to it.
_LITERAL_OR_DIRECTIVE = re.compile(
    r"""
      \#[^\n]*
    | "(?<=R")([^\s()\\"]{0,16})\(.*?\)\1"
    | "[^"\\\n]*(?:\\.[^"\\\n]*)*"
    | '(?:(?<![0-9a-fA-F]')|(?<=\bu8'))[^'\\\n]*(?:\\.[^'\\\n]*)*'
    """,
    re.VERBOSE | re.DOTALL,
)
_MARKER = re.compile(r'# \d+ "(.*)"([ \d]*)$')
_PLAIN_MARKER = re.compile(r'# \d+ ".*"(?: 3)?(?: 4)?')
_DIAGNOSTIC = "#pragma GCC diagnostic "
_BRACE = re.compile(r"[{}]")
# These apply to the construct that follows them, so they go when it goes.
_ATTACHED_PRAGMA = re.compile(
    r"#\s*pragma\s+(?:nv_exec_check_disable|hd_warning_disable|(?:no)?unroll|GCC (?:unroll|ivdep)"
    r"|clang loop|omp (?!declare (?:target|reduction)|end|threadprivate))"
)
_COMPILER_FOLDERS = ("/include/c++/", "/lib/gcc/", "/lib64/gcc/", "/lib/clang/")

# Whose a file is: the framework's or toolkit's, the compiler's, the system's, or the project's.
LIBRARY, STANDARD, SYSTEM, PROJECT = range(4)

Edit = tuple[int, int, str]  # a range, and what to put there


class Preprocessed:
    """One preprocessed file. `code` is `text` with literals and directives blanked in place."""

    def __init__(self, text: str, library_dirs: Sequence[str]) -> None:
        self.text = text
        self._library_dirs = tuple(folder.rstrip("/") + "/" for folder in library_dirs)
        self._directive_starts: list[int] = []
        self._directives: list[str] = []
        self.code = _LITERAL_OR_DIRECTIVE.sub(self._blank, text)
        self.closing = _pair_braces(self.code)
        self._origin_starts, self._origins = self._find_origins()

    def _blank(self, match: re.Match[str]) -> str:
        found = match[0]
        if found[0] != "#":
            return '"'.ljust(len(found) - 1) + '"'
        self._directive_starts.append(match.start())
        self._directives.append(found)
        return " " * len(found)

    def _find_origins(self) -> tuple[list[int], list[int]]:
        starts, origins = [0], [PROJECT]
        by_file: dict[str, int] = {}
        for start, directive in zip(self._directive_starts, self._directives, strict=True):
            if marker := _MARKER.match(directive):
                path = marker[1]
                # Only a file's first marker counts: later ones also flag expanded system macros.
                origin = by_file.get(path)
                if origin is None:
                    origin = by_file[path] = self._origin_of(path, "3" in marker[2])
                if origin != origins[-1]:
                    starts.append(start)
                    origins.append(origin)
        return starts, origins

    def _origin_of(self, path: str, is_system: bool) -> int:
        if path.startswith(self._library_dirs):
            return LIBRARY
        if not is_system:
            return PROJECT
        return STANDARD if any(folder in path for folder in _COMPILER_FOLDERS) else SYSTEM

    def origin(self, start: int, end: int) -> int:
        """The least trusted kind of file that contributes to this range."""
        index = bisect_right(self._origin_starts, start)
        if index == len(self._origins) or self._origin_starts[index] >= end:
            return self._origins[index - 1]
        return max(self._origins[index - 1 : bisect_left(self._origin_starts, end)])

    def replacing(self, edits: Iterable[Edit]) -> str:
        """The text with these ranges replaced. All else keeps its file and line."""
        text, starts, directives = self.text, self._directive_starts, self._directives
        pieces: list[str] = []
        position = 0
        for start, end, replacement in _merged(edits):
            pieces += text[position:start], replacement
            first, last = bisect_left(starts, start), bisect_left(starts, end)
            for index in self._still_acting(first, last) if first < last else ():
                is_marker = directives[index][1:2] == " "
                # A marker sets the line anew, so the lines before it need no counting.
                pieces += (
                    "\n" * (is_marker or text.count("\n", start, starts[index])),
                    directives[index],
                )
                start = starts[index]
            pieces.append("\n" * text.count("\n", start, end) or " ")
            position = end
        pieces.append(text[position:])
        return "".join(pieces)

    def _still_acting(self, first: int, last: int) -> list[int]:
        """Which of these directives affect later code, when all the code among them is gone."""
        directives = self._directives
        acting: list[int] = []
        pushes: list[int] = []
        for index in range(first, last):
            directive = directives[index]
            if directive[1:2] == " ":
                # Only a marker that enters or leaves a file outlasts the next one.
                if acting and _PLAIN_MARKER.fullmatch(directives[acting[-1]]):
                    acting.pop()
            elif _ATTACHED_PRAGMA.match(directive):
                continue
            elif directive == f"{_DIAGNOSTIC}push":
                pushes.append(index)
            elif directive == f"{_DIAGNOSTIC}pop" and pushes:
                since = bisect_left(acting, pushes.pop())
                acting[since:] = [
                    n for n in acting[since:] if not directives[n].startswith(_DIAGNOSTIC)
                ]
                continue
            acting.append(index)
        return acting


def _merged(edits: Iterable[Edit]) -> list[Edit]:
    """In order, with each removal joined to the edit that it follows."""
    merged: list[Edit] = []
    for start, end, replacement in sorted(edits):
        if merged and merged[-1][1] == start and not replacement:
            start, _, replacement = merged.pop()
        merged.append((start, end, replacement))
    return merged


def _pair_braces(code: str) -> dict[int, int]:
    closing = {}
    opened = []
    for position in map(re.Match.start, _BRACE.finditer(code)):
        if code[position] == "{":
            opened.append(position)
        elif opened:
            closing[opened.pop()] = position
        else:
            raise Unrecognised("a closing brace has no partner")
    if opened:
        raise Unrecognised("an opening brace has no partner")
    return closing
