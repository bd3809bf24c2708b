"""What cl says of itself, in any language."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping

_PARTS = ("c1.dll", "c1xx.dll", "c2.dll", "link.exe")


def version_and_target(banner: str) -> tuple[tuple[int, ...], str]:
    """From what it prints with no arguments. The version is empty if that is not cl's banner."""
    version = re.search(r"(?<![\d.])(\d\d)\.(\d\d)\.\d{5}", banner)
    target = re.search(r"x64|x86|ARM64", banner)
    return tuple(map(int, version.groups())) if version else (), target[0] if target else ""


def programs_of(cl: str) -> list[str]:
    beside = (os.path.join(os.path.dirname(cl), name) for name in _PARTS)
    return [cl, *filter(os.path.isfile, beside)]


def folders_in(variable: str, environment: Mapping[str, str]) -> list[str]:
    return [folder for folder in environment.get(variable, "").split(";") if folder]
