"""The result of one check."""

from __future__ import annotations

from typing import NamedTuple

OK, NOTE, WARNING, PROBLEM = "ok", "note", "warning", "problem"


class Check(NamedTuple):
    name: str
    status: str
    detail: str
    fix: str = ""


def failed(name: str, error: Exception, fix: str, status: str = PROBLEM) -> Check:
    """A build's own error, with `fix` for one that does not end in a list of remedies."""
    detail, _, remedies = str(error).partition("\nDo one of these:")
    return Check(name, status, detail, f"one of these:{remedies}" if remedies else fix)
