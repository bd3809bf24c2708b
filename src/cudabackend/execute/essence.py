"""What of a preprocessed text can show in the object that is made from it."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Callable

_MARKER = re.compile(r'\n# (\d+) ("[^\n]*")[ \d]*(?=\n)')
# Where these stand cannot show in an object; what is left of Python's headers is no more.
_PLACELESS = re.compile(r'(?:(?:extern "C" \{|\}|typedef [\w\s*(),]*;)\s*)*')


def essence_of(text: str, portable: Callable[[str], str]) -> str:
    """A digest of the code and where it stands, without the files that contribute nothing."""
    first, *parts = _MARKER.split(f"\n{text}")
    digest = hashlib.sha256(first.encode("latin-1"))
    for line, file, code in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        stripped = code.strip()
        if _PLACELESS.fullmatch(stripped):
            digest.update("".join(f" {word}" for word in stripped.split()).encode("latin-1"))
        else:
            # Only the file's name is made portable: a path in the code ends up in the object.
            name = portable(os.fsdecode(file.encode("latin-1")))
            number = int(line) + code.count("\n", 0, len(code) - len(code.lstrip()))
            digest.update(os.fsencode(f"\n{name} {number} ") + stripped.encode("latin-1"))
    return digest.hexdigest()
