"""One line of advice for the failures of compilers and linkers that people meet most."""

from __future__ import annotations

import re

_MISSING_HEADER = r"""error: '?([\w./+-]+)(?:: No such file|' file not found)"""
# Those that every usable toolkit has, so the compile was not shown the toolkit at all.
_RUNTIME_HEADER = (
    r"cuda(?:_runtime|_runtime_api|_fp\d+|_bf16)?\.h|(?:driver|vector)_types\.h|hip/hip_runtime.*"
    r"|(?:cub|thrust|cuda)/.*"
)
# By the start of a header's name: the packages for pip and for conda.
_CUDA_LIBRARIES = {
    "cublas": ("nvidia-cublas", "libcublas-dev"),
    "cuda_profiler_api": ("nvidia-cuda-profiler-api", "cuda-profiler-api"),
    "cudnn": ("nvidia-cudnn-cu13", "cudnn"),
    "cufft": ("nvidia-cufft", "libcufft-dev"),
    "cupti": ("nvidia-cuda-cupti", "cuda-cupti-dev"),
    "curand": ("nvidia-curand", "libcurand-dev"),
    "cusolver": ("nvidia-cusolver", "libcusolver-dev"),
    "cusparseLt": ("nvidia-cusparselt-cu13", "cusparselt"),
    "cusparse": ("nvidia-cusparse", "libcusparse-dev"),
    "nccl": ("nvidia-nccl-cu13", "nccl"),
    "npp": ("nvidia-npp", "libnpp-dev"),
    "nvjpeg": ("nvidia-nvjpeg", "libnvjpeg-dev"),
    "nvml": ("nvidia-nvml-dev", "cuda-nvml-dev"),
    "nvrtc": ("nvidia-cuda-nvrtc", "cuda-nvrtc-dev"),
    "nvshmem": ("nvidia-nvshmem-cu13", "libnvshmem-dev"),
    "nvtx3": ("nvidia-nvtx", "cuda-nvtx-dev"),
}
# These come with torch, each as a wheel that only a dependency brings into a build.
_OWN_WHEELS = {
    "cudnn": "cudnn",
    "cusparseLt": "cusparseLt",
    "nccl": "nccl",
    "nvshmem": "nvshmem_host",
}
_ADVICE = {
    # The limited API hides what pybind11 is built on.
    r"pybind11/\S* error: .*(?:incomplete type .{1,8}(?:PyType|_type)[oO]bject|LIMITED_API)": (
        "pybind11 cannot be used with python-abi (Py_LIMITED_API), and neither can "
        "torch/extension.h, which includes it; remove python-abi, or bind with TORCH_LIBRARY"
    ),
    r"CUDA compiler and CUDA toolkit headers are incompatible": (
        "nvcc and the CUDA headers that it was given differ in version; install one version of "
        "both (`cudabackend doctor` gives the command), and name no other CUDA in include-dirs"
    ),
    r"unsupported (?:GNU|clang) version": (
        "this nvcc does not accept that host compiler; set CXX to an older one (such as g++-12), "
        "and remove any -ccbin from the flags, or use a newer toolkit"
    ),
    r"most likely it ran out of memory": (
        "give the machine or container more memory or swap, or split the file"
    ),
    r"Killed signal terminated program|terminated with signal 9|died due to signal 9"
    r"|command: Killed|memory exhausted": (
        "the program was killed, most likely for memory; run fewer at once (-C jobs=1), "
        "or give the machine or container more memory or swap"
    ),
    r"relocation truncated to fit|relocation overflow|relocation \w+ out of range"
    r"|failed to convert GOTPCREL|PC-relative offset overflow": (
        "the library's code and data span more than 2 GiB; build for fewer cuda-archs, add "
        "-Xfatbin=-compress-all to nvcc-flags, split the extension in two, "
        "or, for large arrays, add -mcmodel=medium to cxx-flags"
    ),
    r"No space left on device|could not (?:write to|close) (?:temporary )?response file": (
        "a disk is full; free some space, or move the work with TMPDIR or -C build-dir"
    ),
    r"recompile with -fPIC": (
        "a static library or object was not compiled for use in a shared one; "
        "build it with -fPIC, or link its shared version"
    ),
    r"(?:cannot find|unable to find library) -lcuda\b": (
        "libcuda comes with the driver; without one, link the toolkit's stub "
        "(conda: cuda-driver-dev) by adding its lib/stubs folder to library-dirs"
    ),
    r"(?:cannot find|unable to find library) -l": (
        "install that library's development files, or add its folder to library-dirs"
    ),
}


def advice_for(output: str) -> str:
    for header in re.findall(_MISSING_HEADER, output):
        if advice := _for_header(header, is_hip=" when compiling for gfx" in output):
            return advice
    return next((line for pattern, line in _ADVICE.items() if re.search(pattern, output)), "")


def _for_header(header: str, is_hip: bool) -> str:
    if is_hip and re.match(r"thrust/|hip(?!/)|roc", header):
        return (
            f"{header} is in ROCm's development files; install them (pip: rocm[devel]; "
            "AMD's packages: rocm-hip-sdk), and unset ROCM_HOME if it names a part of ROCm"
        )
    if re.fullmatch(_RUNTIME_HEADER, header):
        return (
            f"{header} is the GPU toolkit's; set gpu = true on an extension with no device source, "
            'language = "cuda" on a file with device code, or when = "gpu" to build without it'
        )
    if header.startswith("pybind11/"):
        return "install pybind11's headers (Debian: pybind11-dev; conda: pybind11)"
    for start, (pip, conda) in _CUDA_LIBRARIES.items():
        if header.startswith(start):
            packages = f"pip for CUDA 13: {pip}; conda: {conda}"
            if start in _OWN_WHEELS:
                name = start.lower()
                return (
                    f"{header} comes apart from nvcc ({packages}), and pip installs it with torch. "
                    f'To use it, put use = ["{name}"] on the extension, and add:\n'
                    f'  [tool.cudabackend.dependencies.{name}]\n  header = "{header}"\n'
                    f'  libraries = ["{_OWN_WHEELS[start]}"]'
                )
            return (
                f"{header} comes apart from nvcc; install it ({packages}) and, if it is still not "
                f'found, use a dependency with header = "{header}"'
            )
    return ""
