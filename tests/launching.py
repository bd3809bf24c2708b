"""The launcher as a build calls it, and the oracle on single files."""

import os
import sysconfig
from pathlib import Path

from support import TOOLKIT, TORCH, run

from cudabackend.compare import Comparison
from cudabackend.launcher.events import Events

LAUNCHER = str(Path(sysconfig.get_path("scripts"), "cudabackend-cc"))
TORCH_FLAGS = [
    *(f"-I{TORCH.root}/include{inner}" for inner in ("", "/torch/csrc/api/include")),
    f"-I{sysconfig.get_path('include')}",
    "-std=c++20",
]
NVCC = [TOOLKIT.compiler, "-gencode=arch=compute_80,code=sm_80"]
SM_90 = "-gencode=arch=compute_90,code=sm_90"


def launch(folder, *command, check=True, **variables):
    """The process's result, with `how` it was compiled and why it was `not_cached`."""
    events = folder.parent / f"{folder.name}.events"
    events.unlink(missing_ok=True)
    result = run(LAUNCHER, f"--events={events}", *command, cwd=folder, check=check, **variables)
    note = next(iter(Events(str(events)).read().values()), {})
    result.how, result.not_cached = note.get("how", "untouched"), note.get("why_not_cached")
    return result


def compared(folder, name, text, *flags, with_host_code=True):
    """Trimmed even where that cannot gain, against the plain compiler."""
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    is_cuda = name.endswith(".cu")
    seeds = ["--frandom-seed=s1", "-Xcudafe=--orig_src_path_name=one"]
    compiler = [*NVCC, *seeds] if is_cuda else ["g++", "-fPIC"]
    comparison = Comparison(folder, folder, os.environ, ["--trim-always=true"])
    return comparison.of(
        [*compiler, *map(str, flags), "-c", name], "cuda" if is_cuda else "c++", with_host_code
    )
