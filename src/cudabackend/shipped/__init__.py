"""Modules whose text goes into users' wheels. They may import only the standard library."""

from __future__ import annotations

from pathlib import Path


def shipped_module(name: str, variable: str, value: object) -> bytes:
    """The text of a module in this folder, with a value in place of its empty table."""
    lines = (Path(__file__).parent / f"{name}.py").read_text(encoding="utf-8").splitlines()
    return "".join(
        f"{variable} = {value!a}\n" if line.startswith(f"{variable}:") else f"{line}\n"
        for line in lines
    ).encode()
