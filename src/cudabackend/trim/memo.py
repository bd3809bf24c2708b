"""What has been read from pieces of text. Most are the same in every pass and every file."""

from __future__ import annotations

import pickle
from collections.abc import Callable
from typing import Any, TypeVar

Result = TypeVar("Result")


class _Table(dict[str, Any]):
    def __init__(self, read: Callable[[str], Any]) -> None:
        self._read = read

    def __missing__(self, text: str) -> Any:
        result = self[text] = self._read(text)
        return result


_TABLES: dict[str, _Table] = {}


def remembered(read: Callable[[str], Result]) -> Callable[[str], Result]:
    """Like `functools.cache`, but another process can take the results over."""
    table = _TABLES[read.__name__] = _Table(read)
    return table.__getitem__


def count() -> int:
    return sum(map(len, _TABLES.values()))


def dumped() -> bytes:
    return pickle.dumps({name: dict(table) for name, table in _TABLES.items()})


def load(dump: bytes) -> None:
    for name, results in pickle.loads(dump).items():
        _TABLES[name].update(results)


def forget() -> None:
    for table in _TABLES.values():
        table.clear()
