"""Runs setup.py on as many kinds of machine as it tells apart."""

from __future__ import annotations

import tempfile
from dataclasses import dataclass
from pathlib import Path

from ..system.programs import Environment
from .branches import ON_ROCM, branches_in
from .keys import has_device_code
from .machines import find_cuda, stand_in_rocm
from .recording import Gpu, Note, RecordedExtension, Recording
from .running import SetupFailed, run_setup


@dataclass(frozen=True)
class Runs:
    """A run is None if setup.py refuses that machine, or nothing would come of it."""

    with_cuda: Recording
    without_gpu: Recording | None
    with_rocm: Recording | None
    notes: list[Note]


def run_on_each_machine(root: Path, environment: Environment) -> Runs:
    with tempfile.TemporaryDirectory(prefix="cudabackend-migrate-") as folder:
        scratch = Path(folder).resolve()
        (scratch / "CACHEDIR.TAG").touch()  # never copied, should it lie inside the project

        def attempt(gpu: Gpu | None, name: str) -> Recording | None:
            try:
                return run_setup(root, gpu, environment, scratch / name)
            except SetupFailed:
                return None

        first = run_setup(root, find_cuda(environment, scratch), environment, scratch / "first")
        notes = [*first.notes, *branches_in(root / "setup.py")]
        on_gpu = [extension for extension in first.extensions if _needs_gpu(extension)]
        knows_rocm = any(note.message == ON_ROCM for note in notes) and any(
            extension.framework == "torch" for extension in on_gpu
        )
        return Runs(
            with_cuda=first,
            without_gpu=attempt(None, "second") if on_gpu else None,
            with_rocm=attempt(stand_in_rocm(scratch), "third") if knows_rocm else None,
            notes=notes,
        )


def _needs_gpu(extension: RecordedExtension) -> bool:
    return (
        extension.for_gpu or "cudart" in extension.libraries or has_device_code(extension.sources)
    )
