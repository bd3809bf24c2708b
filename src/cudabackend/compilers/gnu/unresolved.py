"""The link flags by which a project says that symbols may stay undefined."""

from __future__ import annotations

import re
from collections.abc import Sequence

ALLOW_ALL = "-Wl,--unresolved-symbols=ignore-all"
_ALL_ALLOWED = re.compile(
    r"-unresolved-symbols[=, ]ignore-(?:all|in-object-files)|-warn-unresolved-symbols"
    r"|-z[, ]?undefs|-allow-shlib-undefined|dynamic_lookup"
)
_ONE_ALLOWED = re.compile(r"-ignore-unresolved-symbol[=, ]([^, ]+)")


def allowed_by(flags: Sequence[str]) -> list[str] | None:
    """None if any symbol may."""
    text = " ".join(flags).replace("-Xlinker ", "")
    return None if _ALL_ALLOWED.search(text) else _ONE_ALLOWED.findall(text)
