"""torch's facts, read from its files: importing it would cost seconds."""

from __future__ import annotations

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from .. import files
from ..config.conditions import Release
from ..config.model import Extension
from ..config.project import Project
from ..messages import BuildError
from ..shipped import shipped_module
from ..toolchains.toolkit import LABELS, dotted
from . import Additions, Framework, Library, cuda_wheel_dirs, stated_in

NO_HALF = {
    "cuda": (
        "__CUDA_NO_HALF_OPERATORS__",
        "__CUDA_NO_HALF_CONVERSIONS__",
        "__CUDA_NO_BFLOAT16_CONVERSIONS__",
        "__CUDA_NO_HALF2_OPERATORS__",
    ),
    "rocm": ("__HIP_NO_HALF_OPERATORS__=1", "__HIP_NO_HALF_CONVERSIONS__=1"),
}
GPU_LIBRARIES = {
    "cuda": ("cudart", "c10_cuda", "torch_cuda"),
    "rocm": ("amdhip64", "c10_hip", "torch_hip"),
}
ROCM_DEFINES = ("__HIP_PLATFORM_AMD__=1", "USE_ROCM=1", "HIPBLAS_V2")
_FINDERS = ("__editable___torch_[0-9]*.py", "_*_torch.py", "_torch_editable.py")
_NAMED_IN_FINDER = re.compile(r"""['"](/[^'"]*/torch)(?:/version\.py)?['"]""")
_HIPCC_DEFINES = ("CUDA_HAS_FP16=1", "HIP_ENABLE_WARP_SYNC_BUILTINS=1")


@dataclass(frozen=True)
class Torch(Framework):
    abi_defines: tuple[str, ...] = ()

    def additions(self, name: str, extension: Extension, gpu: str) -> Additions:
        assert self.root
        defines = [f"TORCH_EXTENSION_NAME={name.rpartition('.')[2]}", *self.abi_defines]
        libraries = ["c10", "torch", "torch_cpu"]
        if not extension.python_abi:
            defines.append("TORCH_API_INCLUDE_EXTENSION_H")
            libraries.append("torch_python")
        if extension.torch_abi:
            major, minor = Release.parse(extension.torch_abi).numbers
            if (major, minor) > Release.parse(self.version).numbers[:2]:
                raise BuildError(
                    f'{name} has torch-abi = "{extension.torch_abi}", '
                    f"but torch is {self.version}; upgrade torch"
                )
            defines.append(f"TORCH_TARGET_VERSION=0x{major:02x}{minor:02x}000000000000")
        defines += ROCM_DEFINES if self.gpu == "rocm" else ()
        headers, folders = cuda_wheel_dirs(self.root.parent) if gpu == "cuda" else ((), ())
        return Additions(
            include_dirs=(
                self.root / "include",
                self.root / "include/torch/csrc/api/include",
                *headers,
            ),
            defines=tuple(defines),
            device_defines=_HIPCC_DEFINES if gpu == "rocm" else (),
            no_half_defines=NO_HALF.get(gpu, ()),
            device_flags=("--expt-relaxed-constexpr",) if gpu == "cuda" else (),
            library_dirs=(self.root / "lib", *folders),
            libraries=(*libraries, *GPU_LIBRARIES.get(gpu, ())),
        )

    def translates(self, languages: set[str]) -> bool:
        return True  # C++ files name at::cuda too

    def wheel_files(
        self, libraries: Sequence[Library], project: Project, shipped: Container[str]
    ) -> dict[str, bytes]:
        if not project.config.check_module:
            return {}
        stable = [one.torch_abi for one in libraries]
        on_gpu = any(one.on_gpu for one in libraries)
        built = {
            "project": project.metadata.name,
            "torch": self.version,
            "gpu": f"{LABELS[self.gpu]} {dotted(self.gpu_version[:2])}" if on_gpu else "",
            "torch_abi": max(stable, key=Version) if stable and all(stable) else "",
        }
        path = project.config.check_module.replace(".", "/") + ".py"
        return {path: shipped_module("torch_check", "BUILT", built) if libraries else b""}


def find_torch(sites: Sequence[Path]) -> Torch | None:
    sources = [site / "torch" for site in sites]
    # An editable torch names its Python files in a finder, and may keep the rest in the site.
    for site in sites:
        for finder in (path for pattern in _FINDERS for path in site.glob(pattern)):
            sources += map(Path, _NAMED_IN_FINDER.findall(files.read_text(finder)))
    source = next((folder for folder in sources if (folder / "version.py").is_file()), None)
    if source is None:
        return None
    facts = stated_in(source / "version.py")
    root = next(
        (folder for folder in (source, *sources) if (folder / "include/ATen").is_dir()), None
    )
    if root is None or "__version__" not in facts:
        raise BuildError(f"the torch in {source} has no version or no headers; reinstall it")
    cmake = files.read_text(root / "share/cmake/Torch/TorchConfig.cmake")
    standard = re.search(r"(?:CXX_STANDARD |cxx_std_)(\d+)", cmake)
    archs = re.findall(r"code=(sm_\w+)", files.read_text(root / "include/ATen/cuda/CUDAConfig.h"))
    gpu = "rocm" if "hip" in facts else "cuda" if "cuda" in facts else ""
    if gpu == "rocm":  # it bundles rocBLAS's kernels for each architecture that it was built for
        kernels = " ".join(path.name for path in root.glob("lib/rocblas/library/*"))
        archs = sorted(set(re.findall(r"gfx[0-9a-f]+", kernels)))
    return Torch(
        name="torch",
        version=facts["__version__"],
        root=root,
        python_dir=source,
        version_file="version.py",
        distribution="torch",
        gpu=gpu,
        gpu_version=Release.parse(facts.get("hip") or facts["cuda"]).numbers[:2] if gpu else (),
        archs=tuple(archs),
        cxx_standard=int(standard[1]) if standard else 17,
        placeholders={
            "dir": str(root),
            "include": str(root / "include"),
            "lib": str(root / "lib"),
            "cmake": str(root / "share/cmake"),
        },
        abi_defines=(
            *re.findall(r"-D(_GLIBCXX_USE_CXX11_ABI=\d)", cmake)[:1],
            *_pybind11_abi(root, facts["__version__"]),
        ),
    )


def _pybind11_abi(root: Path, version: str) -> list[str]:
    """Up to 2.8, modules share pybind11's types only if they repeat torch's own ABI tag."""
    if Release.parse(version).numbers[:2] > (2, 8):
        return []
    tag = re.search(
        rb"__pybind11_internals_v\d+(_gcc|_clang)(_libstdcpp|_libcpp)(_cxxabi\d+)__",
        files.read(root / "lib/libtorch_python.so"),
    )
    parts = zip(("COMPILER_TYPE", "STDLIB", "BUILD_ABI"), tag.groups() if tag else (), strict=False)
    return [f'PYBIND11_{name}="{value.decode()}"' for name, value in parts]
