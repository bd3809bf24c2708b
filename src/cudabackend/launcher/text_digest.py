"""What of a preprocessed text can show in the object that is made from it."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Callable

_MARKER = re.compile(r'\n# (\d+) ("[^\n]*")([ \d]*)(?=\n)')


def digest_of(text: str, portable: Callable[[str], str]) -> str:
    """A digest of the code and where it stands, without the files that contribute nothing."""
    _, *parts = _MARKER.split(f"\n{text}")
    digest = hashlib.sha256(text.partition("\n")[0].rpartition("/")[2].encode("latin-1"))
    names: dict[str, bytes] = {}
    for line, file, flags, code in zip(*(parts[n::4] for n in range(4)), strict=True):
        if stripped := code.strip():
            if file not in names:
                # Only the file's name is made portable: a path in the code ends up in the object.
                names[file] = os.fsencode(portable(os.fsdecode(file.encode("latin-1"))))
            number = int(line) + code.count("\n", 0, len(code) - len(code.lstrip()))
            is_system = "3" in flags  # compilers are more lenient there
            digest.update(
                b"\n%b %d %d %b" % (names[file], number, is_system, stripped.encode("latin-1"))
            )
    return digest.hexdigest()
