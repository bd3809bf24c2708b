"""Whether a built library asks for the runtimes that it will meet: the GPU's and C++'s."""

from __future__ import annotations

from pathlib import Path

from ..system.elf import read_library
from ..system.libraries import name_and_major
from ..system.loader import cxx_runtime_lacks
from ..toolchains.toolkit import runtime_named
from .findings import Findings

# Libraries whose own major version is that of CUDA or HIP.
_VERSIONED_AS_RUNTIME = {
    "cuda": ("cudart", "cublas", "cublasLt", "nvrtc", "nvJitLink", "cupti"),
    "rocm": ("amdhip64", "hiprtc"),
}
NEWER_CXX_RUNTIME = (
    "set CXX to an older compiler, or give this Python a newer libstdc++ (conda: libstdcxx; or put "
    "the compiler's own on LD_LIBRARY_PATH)"
)


def wrong_gpu_runtime(file: Path, facts: Findings) -> str:
    """Two runtimes in one process do not share streams or errors, if both can be loaded at all."""
    framework, library = facts.framework, read_library(file)
    for needed in library.needed if library and framework.gpu_version else ():
        name, major = name_and_major(needed)
        is_another = major not in (None, framework.gpu_version[0])
        if is_another and name in _VERSIONED_AS_RUNTIME[framework.gpu]:
            return (
                f"needs {needed}, but {framework.name} {framework.version} was built with "
                f"{runtime_named(framework.gpu, framework.gpu_version)}. Take the folder that "
                "holds it out of library-dirs, link-flags and LDFLAGS, or uninstall its package"
            )
    return ""


def too_old_cxx_runtime(file: Path, facts: Findings) -> str:
    library = read_library(file)
    # A framework has loaded its C++ runtime before the library can name a better one.
    folders = library.run_paths if library and not facts.framework.root else []
    lacks = cxx_runtime_lacks(library.needed_versions(), folders) if library else ""
    return lacks and f"will not load here: {lacks}; {NEWER_CXX_RUNTIME}"
