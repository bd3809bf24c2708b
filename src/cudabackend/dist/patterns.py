"""gitignore-style patterns, matched as git does and with no exponential backtracking."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Sequence

from ..messages import BuildError

_LONGEST = 4096  # as long as a path can be
_CLASSES = {
    "[:alnum:]": "a-zA-Z0-9",
    "[:alpha:]": "a-zA-Z",
    "[:blank:]": r" \t",
    "[:cntrl:]": r"\0-\x1f\x7f",
    "[:digit:]": "0-9",
    "[:graph:]": "!-~",
    "[:lower:]": "a-z",
    "[:print:]": " -~",
    "[:punct:]": r"!-/:-@\[-`{-~",
    "[:space:]": r" \t\n\r",
    "[:upper:]": "A-Z",
    "[:xdigit:]": "0-9a-fA-F",
}
# In a set, `]` is an ordinary character if it comes first. The end is optional here only so
# that a set without one fails at once.
_TOKEN = re.compile(r"\[([!^]?)(\]?(?:\[:\w+:\]|\\.|[^]])*)(\]?)|\\?(.)", re.DOTALL)
_MEMBER = re.compile(r"\[:\w+:\]|\\?(.)(?:-\\?(.))?", re.DOTALL)
_group_numbers = itertools.count()


class Pattern:
    def __init__(self, line: str) -> None:
        """Raises a ValueError that says what is wrong with it."""
        if len(line) > _LONGEST:
            raise ValueError(f"is longer than {_LONGEST} characters")
        self.text = line
        self.is_negated = line.startswith("!")
        text = line.removeprefix("!").rstrip(" ")
        if (len(text) - len(text.rstrip("\\"))) % 2:
            if not line.endswith(" "):
                raise ValueError("ends in a backslash")
            text += " "
        self._only_folders = text.endswith("/")
        text = text.removesuffix("/")
        parts = [""]
        for token in _TOKEN.finditer(text.removeprefix("/") if "/" in text else f"**/{text}"):
            parts[-1:] = [parts[-1], ""] if token[4] == "/" else [parts[-1] + token[0]]
        self.is_anchored = parts[0] != "**"
        self.literals = list(map(_literal, parts))  # None for a part with a wildcard
        self._parts = [(part, _name_expression(part)) for part in parts]
        runs = [""]  # of parts, between one `**` and the next
        for number, (part, expression) in enumerate(self._parts, 1):
            if part.startswith("**") and not part.strip("*"):
                runs.append("[^/]+/" if number == len(parts) else "")
            else:
                runs[-1] += f"{expression}/"
        self._path = re.compile(_joined(runs, "(?:[^/]+/)*"))

    def matches(self, path: str, is_folder: bool) -> bool:
        return (is_folder or not self._only_folders) and bool(self._path.fullmatch(f"{path}/"))

    def spells(self, name: str) -> bool:
        """Whether a part other than a bare `*` asks for it. As in a shell, a dot needs a dot."""
        return any(
            part.strip("*") and (name[0] != "." or part[0] == ".") and re.fullmatch(one, name)
            for part, one in self._parts
        )


def _literal(part: str) -> str | None:
    tokens = list(_TOKEN.finditer(part))
    is_plain = all(token[4] and token[0] not in "*?" for token in tokens)
    return "".join(token[4] for token in tokens) if is_plain else None


def _name_expression(part: str) -> str:
    runs = [""]
    for token in _TOKEN.finditer(part):
        if token[0] == "*":
            runs.append("")
        elif token[4]:
            runs[-1] += "[^/]" if token[0] == "?" else re.escape(token[4])
        elif token[3]:
            members = "".join(map(_member_expression, _MEMBER.finditer(token[2])))
            runs[-1] += f"(?!/)[{'^' if token[1] else ''}{members}]"
        else:
            raise ValueError(r"has a [ with no ]; write \[ for the character itself")
    return _joined(runs, "[^/]*")


def _member_expression(member: re.Match[str]) -> str:
    if not member[1]:
        if member[0] not in _CLASSES:
            raise ValueError(f"has the unknown class {member[0]}")
        return _CLASSES[member[0]]
    return f"{re.escape(member[1])}-{re.escape(max(member[1], member[2] or ''))}"


def _joined(runs: Sequence[str], gap: str) -> str:
    """Each inner run takes its first match and keeps it: a later one could not do better."""
    if len(runs) == 1:
        return runs[0]
    first, *inner, last = runs
    # A lookahead and a reference to it make an atomic group, which Python 3.10 lacks.
    groups = zip(filter(None, inner), _group_numbers, strict=False)
    atomic = "".join(f"(?=(?P<g{n}>{gap}?{run}))(?P=g{n})" for run, n in groups)
    return f"{first}{atomic}{gap}{last}"


class Patterns:
    def __init__(self, lines: Iterable[str], key: str = "") -> None:
        """A bad line is an error under a `key`. In an ignore file, git passes it over."""
        self.patterns = []
        for line in lines:
            try:
                self.patterns += [Pattern(line)] if line.strip(" ") and line[0] != "#" else []
            except ValueError as error:
                if key:
                    raise BuildError(f"{key}: the pattern '{line[:200]}' {error}") from None
        self._folders: dict[str, bool] = {"": False}

    def verdict(self, path: str, is_folder: bool) -> bool | None:
        """That of the last pattern which matches the path itself."""
        for pattern in reversed(self.patterns):
            if pattern.matches(path, is_folder):
                return not pattern.is_negated
        return None

    def cover(self, path: str, is_folder: bool = False) -> bool:
        """Whether they match it or, with no word on it, the nearest folder that has one."""
        verdict = self.verdict(path, is_folder) if self.patterns else False
        if verdict is not None:
            return verdict
        passed = []
        while verdict is None:
            passed.append(path := path.rpartition("/")[0])
            verdict = self._folders[path] if path in self._folders else self.verdict(path, True)
        self._folders |= dict.fromkeys(passed, verdict)
        return verdict
