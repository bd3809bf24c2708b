"""What the commands' output has in common."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext, redirect_stdout

from ..console import console


def messages_aside(as_json: bool) -> AbstractContextManager[object]:
    """With --json, the standard output holds nothing else."""
    return redirect_stdout(sys.stderr) if as_json else nullcontext()


def print_json(value: object) -> None:
    console.write(json.dumps(value, indent=2, default=str))


def print_table(title: str, rows: Iterable[Sequence[str]]) -> None:
    """Two columns under a title; nothing if there is no row."""
    if rows := list(rows):
        console.write(title, "bold")
        width = max(len(name) for name, _ in rows)
        for name, text in rows:
            console.write(f"  {name:{width}}  {text}".rstrip())
        console.write("")
