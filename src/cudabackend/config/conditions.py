"""Conditions such as `options.fused and cuda >= '12.4'`: parsed, and never given to `eval`."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, total_ordering
from typing import Any

MAX_LENGTH = 2000
MAX_NESTING = 32

_TOKEN = re.compile(
    r"""\s*(?:(?P<text>'[^']*'|"[^"]*"|[0-9][\w.]*)|(?P<word>[A-Za-z_][\w.-]*)"""
    r"|(?P<symbol>[<>=!]=|[<>()\[\],])|(?P<other>\S+))"
)
_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_KEYWORDS = ("and", "or", "not", "in")
_CONSTANTS = {"true": True, "false": False}


class ConditionError(ValueError):
    pass


@total_ordering
@dataclass(frozen=True, eq=False)
class Release:
    """A version, compared as far as the other side goes: 2.14.1 equals '2.14'."""

    numbers: tuple[int, ...]

    @classmethod
    def parse(cls, text: str) -> Release:
        found = re.match(r"[0-9]+(?:\.[0-9]+)*", text)
        if not found:
            raise ConditionError(f"{text!r} is not a version")
        return cls(tuple(map(int, found[0].split("."))))

    def __str__(self) -> str:
        return ".".join(map(str, self.numbers))

    def __eq__(self, other: object) -> bool:
        return _compare("==", self, other)

    def __lt__(self, other: object) -> bool:
        return _compare("<", self, other)


@dataclass(frozen=True)
class Node:
    """An operator with its operands; or `fact`, `value` or `list` with what it holds."""

    kind: str
    operands: tuple[Any, ...]

    def facts(self) -> list[str]:
        if self.kind in ("fact", "value"):
            return list(self.operands) if self.kind == "fact" else []
        return [name for operand in self.operands for name in operand.facts()]

    def evaluate(self, fact: Callable[[str], Any]) -> Any:
        if self.kind in ("fact", "value"):
            return fact(self.operands[0]) if self.kind == "fact" else self.operands[0]
        values = (operand.evaluate(fact) for operand in self.operands)
        if self.kind in ("and", "or"):
            return all(values) if self.kind == "and" else any(values)
        if self.kind == "list":
            return tuple(values)
        if self.kind == "not":
            return not next(values)
        left, right = values
        if self.kind not in ("in", "not in"):
            return _compare(self.kind, left, right)
        if not isinstance(right, tuple):
            raise ConditionError("'in' needs a list or archs on its right")
        return any(_compare("==", left, item) for item in right) == (self.kind == "in")


def _compare(symbol: str, left: Any, right: Any) -> bool:
    if left is None or right is None:
        return False
    if isinstance(left, tuple) or isinstance(right, tuple):
        raise ConditionError("a list is tested with 'in', as in \"'9.0' in archs\"")
    if isinstance(left, Release) or isinstance(right, Release):
        first, second = (Release.parse(str(side)).numbers for side in (left, right))
        length = len(second if isinstance(left, Release) else first)
        left, right = ((side + (0,) * length)[:length] for side in (first, second))
    elif isinstance(left, int) or isinstance(right, int):
        try:
            left, right = int(left), int(right)
        except ValueError:
            raise ConditionError(f"{left!r} cannot be compared with {right!r}") from None
    return _COMPARISONS[symbol](left, right)


@cache
def parse(text: str) -> Node:
    if len(text) > MAX_LENGTH:
        raise ConditionError(f"it is longer than {MAX_LENGTH} characters")
    parser = _Parser(text)
    node = parser.either(0)
    parser.expect("")
    return node


class _Parser:
    def __init__(self, text: str) -> None:
        tokens = [(found.lastgroup, found[found.lastgroup or 0]) for found in _TOKEN.finditer(text)]
        self._tokens = [("end", ""), *reversed(tokens)]

    def take(self, *spellings: str) -> bool:
        """Takes these tokens if they come next."""
        ahead = tuple(token for _, token in self._tokens[: -len(spellings) - 1 : -1])
        if ahead == spellings:
            del self._tokens[-len(spellings) :]
        return ahead == spellings

    def expect(self, spelling: str) -> None:
        if not self.take(spelling):
            raise self._unexpected(f"'{spelling}'" if spelling else "'and', 'or' or the end")

    def _unexpected(self, wanted: str) -> ConditionError:
        token = self._tokens[-1][1]
        return ConditionError(f"expected {wanted}, but found {repr(token) if token else 'the end'}")

    def either(self, depth: int) -> Node:
        return self._joined("or", lambda: self._joined("and", lambda: self._test(depth)))

    def _joined(self, keyword: str, operand: Callable[[], Node]) -> Node:
        operands = [operand()]
        while self.take(keyword):
            operands.append(operand())
        return Node(keyword, tuple(operands)) if len(operands) > 1 else operands[0]

    def _test(self, depth: int) -> Node:
        if depth > MAX_NESTING:
            raise ConditionError(f"it nests more than {MAX_NESTING} deep")
        if self.take("not"):
            return Node("not", (self._test(depth + 1),))
        if self.take("("):
            inner = self.either(depth + 1)
            self.expect(")")
            return inner
        left = self._single()
        for symbol in ("in", "not in"):
            if self.take(*symbol.split()):
                return Node(symbol, (left, self._list()))
        for symbol in _COMPARISONS:
            if self.take(symbol):
                return Node(symbol, (left, self._single()))
        return left

    def _list(self) -> Node:
        for opening, closing in ("[]", "()"):
            if self.take(opening):
                items = []
                while not self.take(closing):
                    items.append(self._single())
                    if not self.take(","):
                        self.expect(closing)
                        break
                return Node("list", tuple(items))
        return self._single()

    def _single(self) -> Node:
        kind, token = self._tokens[-1]
        if kind not in ("text", "word") or token in _KEYWORDS:
            raise self._unexpected("a fact or a value in quotes")
        self._tokens.pop()
        if kind == "text":
            return Node("value", (token[1:-1] if token[0] in "'\"" else token,))
        if token.lower() in _CONSTANTS:
            return Node("value", (_CONSTANTS[token.lower()],))
        return Node("fact", (token,))
