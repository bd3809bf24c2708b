"""Loads a library that was built at run time. A changed one gives new code in the same process."""

from __future__ import annotations

import hashlib
import importlib.util
import itertools
import shutil
from pathlib import Path
from typing import Any

import torch

from .. import files, system

# The latest of each name. It mirrors what the process has loaded, which cannot be unloaded.
_LOADED: dict[tuple[Path, bool], tuple[bytes, Any]] = {}
_VERSIONS: dict[str, itertools.count[int]] = {}


def load_library(built: Path, root: Path, name: str, is_module: bool, is_program: bool) -> Any:
    """The module; or else the path of the library, or of the program."""
    content = built.read_bytes()
    digest, key = hashlib.sha256(content).digest(), (built, is_module)
    if not is_program and _LOADED.get(key, (b"",))[0] == digest:
        return _LOADED[key][1]
    # The loader knows a library by its path, and pybind11 knows a module by its full name.
    for version in [0] if is_program else _VERSIONS.setdefault(name, itertools.count()):
        path = root / (built.name if not version else f"{name}_v{version}{built.suffix}")
        if not system.is_loaded(str(path)):
            break
    if files.read(path) != content:
        with files.replacing(path) as temporary:  # other processes may have the old one loaded
            shutil.copy(built, temporary)
    result: Any = str(path)
    if is_module:
        spec = importlib.util.spec_from_file_location(
            f"v{version}.{name}" if version else name, path
        )
        assert spec and spec.loader
        spec.loader.exec_module(result := importlib.util.module_from_spec(spec))
    elif not is_program:
        torch.ops.load_library(str(path))
    _LOADED[key] = digest, result
    return result
