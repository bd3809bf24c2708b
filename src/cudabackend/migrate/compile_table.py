"""The part of [tool.cudabackend] that says what to compile."""

from __future__ import annotations

import re
from collections.abc import Container
from pathlib import Path

from .. import files
from ..config import globs
from ..config.values import LANGUAGES
from ..toolchains.python import Python
from .branches import ON_ROCM
from .extensions import hoist, join_runs, with_overrides
from .keys import Keys, Translator, has_device_code
from .paths import Paths
from .recording import Note, RecordedExtension, Recording
from .rocm import add_rocm
from .runs import Runs


def compile_table(root: Path, runs: Runs, python: Python, notes: list[Note]) -> Keys:
    with_cuda, without = runs.with_cuda, runs.without_gpu
    framework = _framework(with_cuda, notes)
    uses_nvcc = any(has_device_code(extension.sources) for extension in with_cuda.extensions)
    dependencies: Keys = {}

    def translated(recording: Recording, covered: Container[str] = ()) -> dict[str, Keys]:
        """A covered extension gets no more notes."""
        paths = Paths(root, recording, python)
        found = {}
        for extension in recording.extensions:
            own = [] if extension.name in covered else notes
            keys = Translator(paths, framework, uses_nvcc, own).keys(extension)
            if _can_build(root, extension, keys, own):
                found[extension.name] = keys
        dependencies.update(paths.dependencies)
        return found

    on_gpu = translated(with_cuda)
    extensions = join_runs(on_gpu, translated(without, on_gpu) if without else None, notes)
    if runs.with_rocm:
        names = [extension.name for extension in runs.with_rocm.extensions]
        if add_rocm(extensions, on_gpu, translated(runs.with_rocm, names)):
            notes[:] = [note for note in notes if note.message != ON_ROCM]
    table = {"framework": framework} if framework != "torch" else {}
    submodules = _submodules(root, extensions)
    return {
        **table,
        **({"submodules": submodules} if submodules else {}),
        **hoist(extensions),
        "dependencies": dependencies,
        "extensions": dict(sorted(extensions.items())),
    }


def _framework(recording: Recording, notes: list[Note]) -> str:
    if not recording.extensions:
        notes.append(Note("setup() was given no extension", recording.keyword_lines["setup"]))
    for name, folder in recording.framework_folders.items():
        if any(
            extension.framework == name or any(d.startswith(folder) for d in extension.include_dirs)
            for extension in recording.extensions
        ):
            return name
    return "none"


def _can_build(root: Path, extension: RecordedExtension, keys: Keys, notes: list[Note]) -> bool:
    sources = keys.get("sources", [])
    foreign = [source for source in sources if not source.endswith(tuple(LANGUAGES))]
    if foreign or not sources:
        why = (
            f"{foreign[0]} is not C, C++ or CUDA; a dependency with 'run' can translate it"
            if foreign
            else "it has no sources; a dependency with 'cmake' can run another build"
        )
        notes.append(Note(f"{extension.name} is left out, as {why}", extension.line))
        return False
    if absent := [source for source in sources if not (root / source).is_file()]:
        message = f"{extension.name} needs {absent[0]}, which does not exist"
        notes.append(Note(message, extension.line))
    return True


def _submodules(root: Path, extensions: dict[str, Keys]) -> list[str]:
    """Those that the build reads from."""
    used = [
        path
        for extension in extensions.values()
        for table in with_overrides(extension)
        for path in (*table.get("sources", ()), *table.get("include-dirs", ()))
    ]
    declared = re.findall(r"^\s*path\s*=\s*(.*\S)", files.read_text(root / ".gitmodules"), re.M)
    return [m for m in declared if any(globs.matches(root, path, f"./{m}") for path in used)]
