"""How libraries are named, and where they stand."""

from __future__ import annotations

import os
import re
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path

SHARED_LIBRARY = re.compile(r".*\.so(?:\.\d.*)?" + r"|.*\.(?:dll|pyd)" * (sys.platform == "win32"))


def name_and_major(file_name: str) -> tuple[str, int | None]:
    """("cudart", 13) for libcudart.so.13."""
    found = re.match(r"lib(.+?)\.so(?:\.(\d+))?", os.path.basename(file_name))
    return (found[1], int(found[2]) if found[2] else None) if found else (file_name, None)


def library_dirs_under(prefix: Path) -> tuple[Path, ...]:
    names = ("lib", "lib64", f"lib/{sysconfig.get_config_var('MULTIARCH')}")
    return tuple(
        prefix / name for name in (("lib", "lib/x64") if sys.platform == "win32" else names)
    )


def libraries_of_framework(root: Path | None) -> list[Path]:
    return sorted(root.glob("*/*.so*")) if root else []


def find_library(name: str, folders: Sequence[Path]) -> Path | None:
    """What a linker would find; or else `libname.so.N`, which is all that wheels ship."""
    for folder in folders:
        exact = [name[1:]] if name.startswith(":") else [f"lib{name}.so", f"lib{name}.a"]
        versioned = sorted(folder.glob(f"lib{name}.so.*"), key=lambda path: len(path.name))
        for path in (folder / exact[0], *versioned, folder / exact[-1]):
            if path.is_file():
                return path
    return None
