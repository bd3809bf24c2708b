"""Translates CUDA to HIP with the installed torch's hipify, into the build folder."""

from __future__ import annotations

import hashlib
import json
import os
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from .. import files
from ..cache.store import key_of
from ..facts import Facts
from ..frameworks.torch import find_torch
from ..messages import BuildError, say
from ..plan.steps import Translation
from ..system.programs import ask

_CHILD = Path(__file__).with_name("hipify_child.py")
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
    originals = {one: (facts.root / one.source).read_bytes() for one in translations}

    def stamp(one: Translation) -> str:
        copy = files.read(one.output)
        return key_of(version, one.source, one.is_verbatim, originals[one], copy)

    before = set(files.read_text(stamp_file).split())
    texts = {
        one: original.removeprefix(_BYTE_ORDER_MARK).decode("latin-1")
        for one, original in originals.items()
        if stamp(one) not in before
    }
    translated = _hipified({one: texts[one] for one in texts if not one.is_verbatim}, tool, facts)
    for one, text in texts.items():
        files.write_if_changed(one.output, _copy(one.source, text, translated.get(one, text)))
    files.write_if_changed(stamp_file, "\n".join(map(stamp, translations)).encode())
    if translated:
        say(f"translated {len(translated)} of {len(translations)} files with hipify")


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


def _copy(source: str, text: str, translated: str) -> bytes:
    """Each line keeps its number, and `#line` makes the compiler name the user's file."""
    has_added = translated.startswith(_ADDED_INCLUDE) and translated.count("\n") > text.count("\n")
    added = _ADDED_INCLUDE if has_added else ""
    name = json.dumps(os.fsencode(source).decode("latin-1"), ensure_ascii=False)
    return f"{added}#line 1 {name}\n{translated.removeprefix(added)}".encode("latin-1")


def _hipified(texts: Mapping[Translation, str], tool: Path, facts: Facts) -> dict[Translation, str]:
    """Alone in a folder, a file gives hipify no project header to rename or to choose wrongly."""
    if not texts:
        return {}
    with tempfile.TemporaryDirectory(dir=facts.build_dir / "scratch") as scratch:
        paths = {one: Path(scratch, str(n), Path(one.source).name) for n, one in enumerate(texts)}
        for one, path in paths.items():
            files.write(path, texts[one].encode())
        command = [sys.executable, "-IB", str(_CHILD), str(tool), *map(str, paths.values())]
        worked, output = ask(command, facts.environment)
        if not worked:
            raise BuildError(f"torch's hipify failed: {output[-1000:]}")
        return {one: path.read_text(encoding="utf-8") for one, path in paths.items()}
