"""Header trimming: removes from preprocessed C++ the library declarations that it cannot reach.

The rule, and why it is safe, is in docs/trimming.md.
"""

from __future__ import annotations

from collections.abc import Sequence

from . import device, roots, stand_ins
from .declarations import Unit
from .reach import Reach
from .text import Edit, Preprocessed, Unrecognised

__all__ = ["Trimmer", "Unrecognised"]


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
        edits = _edits(unit, reach)
        reach.release()
        return source.replacing(edits)


def _edits(unit: Unit, reach: Reach) -> list[Edit]:
    names = reach.lookup.first_overloads
    hiding = [d for d in names if not d.kept]
    edits = [(d.start, d.end, stand_ins.uncallable(names[d], d.namespace)) for d in hiding]
    edits += [(start, end, "") for start, end in unit.unkept(sparing=hiding)]
    members = dict.fromkeys((d for d in reach.members.all if not d.kept), "")
    members |= {d: stand_ins.uncallable_member(d.head.name) for d in reach.members.hiding()}
    edits += [(d.start if text else d.lead, d.end, text) for d, text in members.items()]
    bodies = dict.fromkeys(reach.members.unneeded_bodies(), stand_ins.TRIPWIRE_BODY)
    bodies |= dict.fromkeys(reach.emptied, stand_ins.NO_BODY)
    return edits + [(d.last_block, d.end, body) for d, body in bodies.items()]
