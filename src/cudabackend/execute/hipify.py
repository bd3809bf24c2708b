"""Translates CUDA to HIP with the installed torch's hipify, into the build folder."""

from __future__ import annotations

import contextlib
import hashlib
import importlib
import io
import json
import os
import sys
import tempfile
import types
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from .. import files
from ..facts import Facts
from ..frameworks.torch import find_torch
from ..messages import BuildError, say
from ..plan.steps import Translation
from .store import key_of

_PACKAGE = "_cudabackend_hipify"
_ADDED_INCLUDE = '#include "hip/hip_runtime.h"\n'
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


def translate(translations: Sequence[Translation], facts: Facts) -> None:
    """Writes the copies whose originals have changed, and removes those that are not needed."""
    folder = facts.build_dir / "hipified"
    wanted = {str(one.output) for one in translations}
    for parent, _, names in os.walk(folder):
        for path in {os.path.join(parent, name) for name in names} - wanted:
            files.remove(path)
    if not translations:
        return
    tool = _find_hipify(facts)
    version = [_digest(files.read(path)) for path in (*sorted(tool.glob("*.py")), Path(__file__))]
    stamp_file = facts.build_dir / "hipified.stamps"
    before, stamps, count = set(files.read_text(stamp_file).split()), [], 0
    for one in translations:
        original = (facts.root / one.source).read_bytes()
        asked = [version, one.source, one.is_verbatim, _digest(original)]
        copy = files.read(one.output)
        if key_of(asked, _digest(copy)) not in before:
            copy = _copy(one, original, tool, facts)
            files.write_if_changed(one.output, copy)
            count += not one.is_verbatim
        stamps.append(key_of(asked, _digest(copy)))
    files.write_if_changed(stamp_file, "\n".join(stamps).encode())
    if count:
        say(f"translated {count} of {len(translations)} files with hipify")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _find_hipify(facts: Facts) -> Path:
    torch = find_torch(facts.python.sites)
    if not torch or not (torch.python_dir / "utils/hipify/hipify_python.py").is_file():
        raise BuildError(
            "CUDA sources are translated for ROCm by torch's hipify, and no torch with it is "
            'installed. Install any build of torch, or set language = "hip" for sources that '
            "hipcc can compile as they are"
        )
    return torch.python_dir / "utils/hipify"


@cache
def _load(tool: Path) -> Any:
    """As a package of its own, so that torch is not imported."""
    package = sys.modules[_PACKAGE] = types.ModuleType(_PACKAGE)
    package.__path__ = [str(tool)]
    return importlib.import_module(f"{_PACKAGE}.hipify_python")


def _copy(one: Translation, original: bytes, tool: Path, facts: Facts) -> bytes:
    """Each line keeps its number, and `#line` makes the compiler name the user's file."""
    text = original.removeprefix(_BYTE_ORDER_MARK).decode("latin-1")
    added = ""
    if not one.is_verbatim:
        translated = _hipified(text, os.path.basename(one.source), tool, facts)
        if translated.startswith(_ADDED_INCLUDE) and _lines(translated) > _lines(text):
            added = _ADDED_INCLUDE
        text = translated.removeprefix(added)
    name = json.dumps(os.fsencode(one.source).decode("latin-1"), ensure_ascii=False)
    return f"{added}#line 1 {name}\n{text}".encode("latin-1")


def _lines(text: str) -> int:
    return text.count("\n")


def _hipified(text: str, name: str, tool: Path, facts: Facts) -> str:
    """Alone in a folder, a file gives hipify no project header to rename or to choose wrongly."""
    quiet = io.StringIO()
    with (
        tempfile.TemporaryDirectory(dir=facts.build_dir / "scratch") as scratch,
        contextlib.redirect_stdout(quiet),
        contextlib.redirect_stderr(quiet),
    ):
        hipify = _load(tool)
        path = Path(scratch, name)
        path.write_text(text, encoding="utf-8")
        results = hipify.hipify(
            project_directory=scratch,
            output_directory=scratch,
            extra_files=[str(path)],
            is_pytorch_extension=True,
            hipify_extra_files_only=True,
            hip_clang_launch=True,  # clang reads <<< >>> itself, and hipify mangles some
        )
        output = Path(results[str(path)].hipified_path or path).read_text(encoding="utf-8")
        results.clear()
        return output.removeprefix(hipify.HIPIFY_C_BREADCRUMB)
