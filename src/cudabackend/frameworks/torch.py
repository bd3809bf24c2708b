"""torch's facts, read from its files: importing it would cost seconds."""

from __future__ import annotations

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from .. import files
from ..config.conditions import Release
from ..config.model import Extension
from ..config.project import Project
from ..messages import BuildError
from ..shipped import shipped_module
from ..toolchains.toolkit import runtime_named
from . import Additions, Framework, Library, stated_in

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
_MSVC_QUIET = (4819, 4251, 4244, 4267, 4275, 4018, 4190, 4624, 4067, 4068)
_CUDAFE_QUIET = (
    "base_class_has_different_dll_interface",
    "field_without_dll_interface",
    "dll_interface_conflict_none_assumed",
    "dll_interface_conflict_dllexport_assumed",
)
_FINDERS = ("__editable___torch_[0-9]*.py", "_*_torch.py", "_torch_editable.py")
_NAMED_IN_FINDER = re.compile(r"""['"](/[^'"]*/torch)(?:/version\.py)?['"]""")
_HIPCC_DEFINES = ("CUDA_HAS_FP16=1", "HIP_ENABLE_WARP_SYNC_BUILTINS=1")


@dataclass(frozen=True)
class Torch(Framework):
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
        headers = self.cuda_include_dirs if gpu == "cuda" else ()
        folders = self.cuda_library_dirs if gpu == "cuda" else ()
        real = _real_library_dir(self.root)
        return Additions(
            include_dirs=(*self.include_dirs, *headers),
            defines=tuple(defines),
            device_defines=_HIPCC_DEFINES if gpu == "rocm" else (),
            no_half_defines=NO_HALF.get(gpu, ()),
            device_flags=("--expt-relaxed-constexpr",) if gpu == "cuda" else (),
            library_dirs=(self.root / "lib", *folders),
            # In conda, this has the libstdc++ that torch needs too.
            run_dirs=(real,) if real != (self.root / "lib").resolve() else (),
            libraries=(*libraries, *GPU_LIBRARIES.get(gpu, ())),
        )

    def for_msvc(self, usual: Additions, cuda: tuple[int, ...]) -> Additions:
        # With USE_CUDA, torch's headers skip code that nvcc and cl cannot compile together. The
        # other keeps out <rpcndr.h>, which defines `small` as a macro.
        defines = ("USE_CUDA", "WIN32_LEAN_AND_MEAN") if cuda else ()
        return replace(
            usual,
            device_defines=(*usual.device_defines, *defines),
            host_flags=tuple(f"/wd{number}" for number in _MSVC_QUIET),
            device_flags=(
                *usual.device_flags,
                *(f"-Xcudafe=--diag_suppress={name}" for name in _CUDAFE_QUIET),
            ),
            libraries=(*usual.libraries, *(() if cuda else ("sleef",))),
            # A DLL of which nothing is used would not be loaded, and its kernels not registered.
            link_flags=("/INCLUDE:?warp_size@cuda@at@@YAHXZ",) if cuda else (),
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
            "gpu": runtime_named(self.gpu, self.gpu_version) if on_gpu else "",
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
    # A folder with a version of its own is another torch.
    parts = (folder for folder in sources if not (folder / "version.py").is_file())
    root = next((folder for folder in (source, *parts) if _headers_of(folder)), source)
    if "__version__" not in facts:
        raise BuildError(f"the torch in {source} states no version; reinstall it")
    if not (include := _headers_of(root)):
        raise BuildError(
            f"the torch in {source} has no headers; install them (Debian: libtorch-dev, conda: "
            "libtorch), or reinstall it"
        )
    places = (root / "share/cmake", _real_library_dir(root) / "cmake")
    cmake_dir = next((folder for folder in places if (folder / "Torch").is_dir()), places[0])
    cmake = files.read_text(cmake_dir / "Torch/TorchConfig.cmake")
    standard = re.search(r"(?:CXX_STANDARD |cxx_std_)(\d+)", cmake)
    archs = re.findall(r"code=(sm_\w+)", files.read_text(include / "ATen/cuda/CUDAConfig.h"))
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
        gpu_release=Release.parse(facts["rocm"]).numbers if "rocm" in facts else (),
        include_dirs=tuple(
            dict.fromkeys([include, include / "torch/csrc/api/include", root / "include"])
        ),
        archs=tuple(archs),
        cxx_standard=int(standard[1]) if standard else 17,
        placeholders={
            "dir": str(root),
            "include": str(include),
            "lib": str(root / "lib"),
            "cmake": str(cmake_dir),
        },
        abi_defines=(
            *re.findall(r"-D(_GLIBCXX_USE_CXX11_ABI=\d)", cmake)[:1],
            *_pybind11_abi(root, facts["__version__"]),
        ),
    )


def _real_library_dir(root: Path) -> Path:
    """conda and Debian keep torch's libraries in the prefix, and link to them."""
    return next((one.resolve().parent for one in root.glob("lib/libc10.*")), root / "lib")


def _headers_of(root: Path) -> Path | None:
    places = (root / "include", _real_library_dir(root).parent / "include")
    return next((folder for folder in places if (folder / "ATen").is_dir()), None)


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
