"""Header trimming: removes from preprocessed C++ the library declarations that it cannot reach.

The rule, and why it is safe, is in docs/trimming.md.
"""

from __future__ import annotations

from collections.abc import Sequence

from . import device, heads, roots, uses
from .declarations import Unit
from .reach import Reach
from .text import Preprocessed, Unrecognised

__all__ = ["TRIPWIRE", "Trimmer", "Unrecognised", "forget"]

# Stands in for a body that is believed never to run. If it does, the object names this function.
TRIPWIRE = "cudabackend_tripwire"
_TRIPWIRE_BODY = f"{{ void {TRIPWIRE}(); {TRIPWIRE}(); __builtin_unreachable(); }}"


def forget() -> None:
    """Frees what has been remembered to make the next pass faster."""
    for function in (heads.read_head, uses.uses_in, uses.variables_in):
        function.cache_clear()


class Trimmer:
    """Trims the passes of one source file: any device passes first, then the host pass."""

    def __init__(self, library_dirs: Sequence[str]) -> None:
        self._library_dirs = library_dirs
        self._device_variables: set[str] = set()

    def trim(self, text: str, device_pass: bool = False) -> str:
        source = Preprocessed(text, self._library_dirs)
        unit = Unit(source)
        roots.refuse_unsupported(unit)
        reach = Reach(unit, device_pass)
        reach.run(also_used="" if device_pass else " ".join(self._device_variables))
        if device_pass:
            self._device_variables.update(device.device_variables(unit))
        edits = [(start, end, "") for start, end in unit.unkept()]
        edits += [(d.lead, d.end, "") for d in reach.members.all if not d.kept]
        edits += [(d.last_block, d.end, "{ __builtin_unreachable(); }") for d in reach.emptied]
        unneeded = [d for d in reach.members.unneeded_bodies() if d not in reach.emptied]
        edits += [(d.last_block, d.end, _TRIPWIRE_BODY) for d in unneeded]
        reach.release()
        merged: list[tuple[int, int, str]] = []
        for start, end, replacement in sorted(edits):
            if merged and merged[-1][1] == start and not replacement:
                start, _, replacement = merged.pop()
            merged.append((start, end, replacement))
        return source.replacing(merged)
