"""The version of cached results: a digest of all our code that can take part in making one."""

from __future__ import annotations

import os

from .. import files
from .store import key_of

_PACKAGE = os.path.dirname(os.path.dirname(__file__))


def modules_behind(entrance: str) -> dict[str, bytes]:
    """The text of a module, and of each of ours that it imports, however indirectly or late."""
    texts: dict[str, bytes] = {}
    pending = [os.path.join(_PACKAGE, entrance)]
    while pending:
        module = pending.pop()
        if module in texts:
            continue
        text = files.read(f"{module}.py")
        folder = os.path.dirname(module) if text else module
        texts[module] = text = text or files.read(f"{module}/__init__.py")
        for statement in text.split(b"from .")[1:]:
            source, _, names = statement.partition(b"\n")[0].decode().partition(" import ")
            name = source.lstrip(".")
            home = folder.rsplit(os.sep, len(source) - len(name))[0]
            home = os.path.join(home, *name.split(".")) if name else home
            pending += [home] if name else []
            if not os.path.exists(f"{home}.py"):  # then the names may be modules
                pending += [os.path.join(home, one.split()[0]) for one in names.split(",") if one]
    return {module: text for module, text in sorted(texts.items()) if text}


def code_version() -> str:
    return key_of(list(modules_behind("launcher").values()))
