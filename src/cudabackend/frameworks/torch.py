"""torch's facts, read from its files: importing it would cost seconds."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .. import files
from ..config.conditions import Release
from ..config.model import Extension
from ..messages import BuildError
from ..toolchains.archs import parse_item
from . import Additions, Framework

_NO_HALF = (
    "__CUDA_NO_HALF_OPERATORS__",
    "__CUDA_NO_HALF_CONVERSIONS__",
    "__CUDA_NO_BFLOAT16_CONVERSIONS__",
    "__CUDA_NO_HALF2_OPERATORS__",
)


@dataclass(frozen=True)
class Torch(Framework):
    abi_defines: tuple[str, ...] = ()

    def additions(self, name: str, extension: Extension, on_gpu: bool) -> Additions:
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
        # torch's headers include those of cuBLAS and others, which a bare toolkit lacks.
        wheels = sorted(self.root.parent.glob("nvidia/*/")) if on_gpu else []
        return Additions(
            include_dirs=(
                self.root / "include",
                self.root / "include/torch/csrc/api/include",
                *(wheel / "include" for wheel in wheels if _is_part_of_toolkit(wheel)),
            ),
            defines=tuple(defines),
            no_half_defines=_NO_HALF,
            nvcc_flags=("--expt-relaxed-constexpr",),
            library_dirs=(self.root / "lib", *(wheel / "lib" for wheel in wheels)),
            libraries=(*libraries, *(("cudart", "c10_cuda", "torch_cuda") if on_gpu else ())),
        )


def _is_part_of_toolkit(wheel: Path) -> bool:
    parts = r"cu\d+|cublas|cuda_\w+|cufft|curand|cusolver|cusparse|nvtx"
    return bool(re.fullmatch(parts, wheel.name)) and (wheel / "include").is_dir()


def find_torch(sites: Sequence[Path]) -> Torch | None:
    sources = [site / "torch" for site in sites]
    # An editable torch names its Python files in a finder, and may keep the rest in the site.
    for site in sites:
        for finder in (
            *site.glob("__editable___torch_[0-9]*.py"),
            *site.glob("_*_torch.py"),
            *site.glob("_torch_editable.py"),
        ):
            sources += map(
                Path,
                re.findall(
                    r"""['"](/[^'"]*/torch)(?:/version\.py)?['"]""", files.read_text(finder)
                ),
            )
    source = next((folder for folder in sources if (folder / "version.py").is_file()), None)
    if source is None:
        return None
    facts = dict(
        re.findall(
            r"""^(\w+)\b[^=\n]*= *['"]([^'"]+)""",
            files.read_text(source / "version.py"),
            re.MULTILINE,
        )
    )
    root = next(
        (folder for folder in (source, *sources) if (folder / "include/ATen").is_dir()), None
    )
    if root is None or "__version__" not in facts:
        raise BuildError(f"the torch in {source} has no version or no headers; reinstall it")
    cmake = files.read_text(root / "share/cmake/Torch/TorchConfig.cmake")
    standard = re.search(r"CXX_STANDARD (\d+)", cmake)
    archs = re.findall(r"code=(sm_\w+)", files.read_text(root / "include/ATen/cuda/CUDAConfig.h"))
    return Torch(
        name="torch",
        version=facts["__version__"],
        root=root,
        cuda=Release.parse(facts["cuda"]).numbers if "cuda" in facts else None,
        is_rocm="hip" in facts,
        cuda_archs=tuple(arch for name in archs for arch in parse_item(name)),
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
    names = ("COMPILER_TYPE", "STDLIB", "BUILD_ABI")
    return (
        [
            f'PYBIND11_{name}="{value.decode()}"'
            for name, value in zip(names, tag.groups(), strict=True)
        ]
        if tag
        else []
    )
