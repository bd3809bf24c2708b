"""Names the optional extensions that installed packages were built without."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from ... import files
from ...shipped.rebuild_command import rebuild_command
from .check import WARNING, Check


def check_left_out(sites: Iterable[Path]) -> Iterator[Check]:
    seen = set()
    for dist_info in (one for site in sites for one in sorted(site.glob("*.dist-info"))):
        name, _, version = dist_info.stem.partition("-")
        if name.lower() in seen:  # an earlier site hides it
            continue
        seen.add(name.lower())
        try:
            left_out = json.loads(files.read(dist_info / "cudabackend.json"))["left-out"].items()
        except (ValueError, LookupError, TypeError, AttributeError):
            continue
        for extension, reason in left_out:
            detail = f"{name} {version} was built without its optional {extension}: {reason}"
            yield Check("extensions", WARNING, detail, f"mend that; then {rebuild_command(name)}")
