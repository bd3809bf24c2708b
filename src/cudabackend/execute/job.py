"""One compile as its step sees it, and what came of it."""

from __future__ import annotations

import re
from typing import NamedTuple

_DEBUG_INFORMATION = re.compile(
    r"(?:^|[=,])(?:-g(?:[1-3]|gdb.*|dwarf.*|line.*)?|-G|-lineinfo|--generate-line-info"
    r"|--(?:device-)?debug)(?:$|,)"
)
# These write more than the object, or depend on more than the files that were read.
_SIDE_EFFECTS = re.compile(
    r"(?:^|[=,])(?:--?keep|--?save-temps|--?time\b|--coverage|-gsplit-dwarf"
    r"|-f(?:test-coverage|profile-|auto-profile|dump-|time-trace|stack-usage))"
)
_THIS_MACHINE = re.compile(r"=native\b")


class Failed(Exception):
    """Holds what the compiler said."""


class Job(NamedTuple):
    language: str
    source: str
    compiler: list[str]
    flags: list[str]
    trim: bool
    toolchain: str  # a digest of the programs and variables that affect the result

    @property
    def is_relocatable(self) -> bool:
        return "-rdc=true" in self.flags or "-fgpu-rdc" in self.flags

    @property
    def has_side_effects(self) -> bool:
        return any(map(_SIDE_EFFECTS.search, self.flags))

    @property
    def is_shareable(self) -> bool:
        return not self.has_side_effects and not any(map(_THIS_MACHINE.search, self.flags))

    @property
    def has_debug_information(self) -> bool:
        """Then the object names its real paths, and is of no use in another folder."""
        return any(map(_DEBUG_INFORMATION.search, self.flags))


class Built(NamedTuple):
    content: bytes
    output: str
    inputs: list[str]
    how: str  # cached, trimmed, compiled or full headers
    key: str = ""  # where the store has it already
    sizes: tuple[int, int] = (0, 0)  # of the preprocessed text, before and after trimming
    why_untrimmed: str = ""
