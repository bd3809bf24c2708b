"""Paddle's facts, read from its files, and what its own builder gives a custom op."""

from __future__ import annotations

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from .. import files
from ..config.conditions import Release
from ..config.model import Extension
from ..config.project import Project
from ..messages import BuildError
from ..shipped import shipped_module
from . import Additions, Framework, Library, stated_in

_SUFFIX = "_pd_.so"
_ARCHS = re.compile(r"^compiled_cuda_archs\s*=(.*)", re.MULTILINE)
_COMPAT = "include/paddle/phi/api/include/compat"
_INCLUDE_DIRS = ("include", "include/third_party", _COMPAT, f"{_COMPAT}/torch/csrc/api/include")


@dataclass(frozen=True)
class Paddle(Framework):
    def additions(self, name: str, extension: Extension, gpu: str) -> Additions:
        assert self.root
        defines = [
            f"PADDLE_EXTENSION_NAME={name.rpartition('.')[2]}",
            "PADDLE_WITH_CUSTOM_KERNEL",
            "_GLIBCXX_USE_CXX11_ABI=1",
        ]
        if self.gpu == "rocm":
            # Paddle sets only the older name, which ROCm has not known since 6.0.
            defines += ["__HIP_PLATFORM_HCC__", "__HIP_PLATFORM_AMD__=1"]
            defines += ["THRUST_DEVICE_SYSTEM=THRUST_DEVICE_SYSTEM_HIP"]
        defines += {"": [], "cuda": ["PADDLE_WITH_CUDA"], "rocm": ["PADDLE_WITH_HIP"]}[gpu]
        headers = self.cuda_include_dirs if gpu == "cuda" else ()
        folders = self.cuda_library_dirs if gpu == "cuda" else ()
        return Additions(
            include_dirs=(*self.include_dirs, *headers),
            defines=tuple(defines),
            device_defines=("EIGEN_USE_GPU", "NVCC" if gpu == "cuda" else "EIGEN_USE_HIP"),
            flags=("-w",),
            device_flags=("--expt-relaxed-constexpr",) if gpu == "cuda" else (),
            library_dirs=(self.root / "libs", self.root / "base", *folders),
            libraries=("paddle", *{"": [], "cuda": ["cudart"], "rocm": ["amdhip64"]}[gpu]),
            # Most of its symbols are in the libraries that libpaddle loads.
            link_flags=("-Wl,--no-as-needed",),
        )

    def for_msvc(self, usual: Additions, cuda: tuple[int, ...]) -> Additions:
        defines = [define for define in usual.defines if "GLIBCXX" not in define]
        return replace(
            usual,
            defines=(*defines, "GOOGLE_GLOG_DLL_DECL", "BOOST_HAS_STATIC_ASSERT", "PADDLE_USE_DSO"),
            flags=(),
            host_flags=("/MT", "/w"),  # Paddle itself has the static C runtime
            device_flags=(*usual.device_flags, "-w"),
            libraries=("libpaddle", *(("cudadevrt", "cudart_static") if cuda else ())),
            link_flags=(),
        )

    def translates(self, languages: set[str]) -> bool:
        return False  # ops for Paddle choose with #ifdef PADDLE_WITH_HIP

    def suffix(self, usual: str) -> str:
        return _SUFFIX

    def wheel_files(
        self, libraries: Sequence[Library], project: Project, shipped: Container[str]
    ) -> dict[str, bytes]:
        built = {
            "project": project.metadata.name,
            "paddle": self.version if project.config.check_framework else "",
        }
        modules = {
            found[1] + ".py": shipped_module(
                "paddle_ops", "BUILT", {**built, "library": library.file.name}
            )
            for library in libraries
            if (found := re.fullmatch(r"(.*)_pd_\.(?:so|pyd|dll)", library.wheel_path))
        }
        for module in modules:
            for path in (module, module.removesuffix(".py") + "/__init__.py"):
                if path in shipped:
                    raise BuildError(
                        f"{path} has the name of an extension, whose ops are offered as {module}. "
                        'Rename one of them; "pkg._ops" is usual for an extension inside a package'
                    )
        return modules


def find_paddle(sites: Sequence[Path]) -> Paddle | None:
    roots = (site / "paddle" for site in sites)
    root = next((folder for folder in roots if (folder / "version/__init__.py").is_file()), None)
    if root is None:
        return None
    facts = stated_in(root / "version/__init__.py")
    if "full_version" not in facts or not (root / "include/paddle/extension.h").is_file():
        raise BuildError(f"the Paddle in {root} has no version or no headers; reinstall it")
    installed = sorted(root.parent.glob("paddlepaddle*.dist-info"))
    distribution = installed[-1].name.partition("-")[0].replace("_", "-") if installed else ""
    versions = {
        gpu: Release.parse(facts[key]).numbers
        for gpu, key in (("rocm", "hip_version"), ("cuda", "cuda_version"))
        if facts.get(key, "")[:1].isdigit()
    }
    # Before 3.3, only its name shows a build for ROCm.
    gpu = next(iter(versions), "rocm" if distribution.endswith(("-rocm", "-dcu")) else "")
    listed = _ARCHS.search(files.read_text(root / "version/__init__.py"))
    return Paddle(
        name="paddle",
        version=facts["full_version"],
        root=root,
        python_dir=root,
        version_file="version/__init__.py",
        distribution=distribution or "paddlepaddle",
        gpu=gpu,
        gpu_version=versions.get(gpu, ()),
        archs=tuple(re.findall(r"\d+[af]?", listed[1])) if listed and gpu == "cuda" else (),
        include_dirs=tuple(filter(Path.is_dir, (root / folder for folder in _INCLUDE_DIRS))),
        cxx_standard=17,
        placeholders={"dir": str(root), "include": f"{root}/include", "lib": f"{root}/libs"},
    )
