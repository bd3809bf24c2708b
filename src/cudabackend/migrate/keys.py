"""One recorded extension as compile keys, less all that the backend adds by itself."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from typing import Any

from ..compilers import own_flags as spelling
from ..config.values import CXX_STANDARDS
from ..frameworks.torch import GPU_LIBRARIES, NO_HALF
from ..plan.compiling import HEADER_SUFFIXES
from .flags import Flag, Sorted, architectures_in, sort_compile_flags, sort_link_flags
from .paths import Paths
from .recording import Note, RecordedExtension

Keys = dict[str, Any]

_FRAMEWORK_STANDARD = 17  # no supported framework accepts less
_FRAMEWORK_MACROS = re.compile(
    r"TORCH_EXTENSION_NAME|TORCH_API_INCLUDE_EXTENSION_H|_GLIBCXX_USE_CXX11_ABI"
    r"|PYBIND11_(?:COMPILER_TYPE|STDLIB|BUILD_ABI)"
    r"|PADDLE_WITH_(?:CUDA|CUSTOM_KERNEL)|PADDLE_EXTENSION_NAME|EIGEN_USE_GPU"
)
_PYTHON_ABI = re.compile(r"-DPy_LIMITED_API=0x0?(3)([0-9a-fA-F]{2})")
_TORCH_ABI = re.compile(r"-DTORCH_TARGET_VERSION=0x0?([1-9])([0-9a-fA-F]{2})")
_UNDOES_NO_HALF = re.compile(r"-U__(?:CUDA|HIP)_NO_")  # only device code has those macros
_RELAXED = "--expt-relaxed-constexpr"
_NO_HALF_MACROS = NO_HALF["cuda"]
_GPU_RUNTIME = (*GPU_LIBRARIES["cuda"], *GPU_LIBRARIES["rocm"])
_TORCH_LIBRARIES = ("c10", "torch", "torch_cpu", "torch_python")


def has_device_code(sources: Iterable[str]) -> bool:
    return any(source.endswith((".cu", ".hip")) for source in sources)


class Translator:
    def __init__(self, paths: Paths, framework: str, uses_nvcc: bool, notes: list[Note]) -> None:
        """`uses_nvcc` is for the whole project, so that its extensions are spelt alike."""
        self._paths = paths
        self._framework = framework
        self._uses_nvcc = uses_nvcc
        self._notes = notes

    def keys(self, extension: RecordedExtension) -> Keys:
        compiled = (name for name in extension.sources if not name.endswith(HEADER_SUFFIXES))
        sources = list(map(self._paths.spell, compiled))
        on_device = has_device_code(sources)
        on_host = any(not has_device_code([source]) for source in sources)
        host = sort_compile_flags(extension.host_flags, for_nvcc=False)
        nvcc = sort_compile_flags(extension.nvcc_flags if on_device else [], for_nvcc=True)
        link = sort_link_flags(extension.link_flags)
        keys: Keys = {"sources": list(dict.fromkeys(sources))}
        keys |= self._folders(extension, [*host.include_dirs, *nvcc.include_dirs], link)
        keys |= self._macros(extension, host, nvcc)
        keys |= self._standard(host, nvcc)
        keys |= self._linking(extension, link, on_device)
        keys |= self._host_flags(extension, sources, self._spelt(host.others))
        keys |= {
            "nvcc-flags": self._spelt(nvcc.others),
            "openmp": (host.openmp and on_host) or nvcc.openmp or link.openmp,
            "rdc": nvcc.rdc or extension.device_link,
            "archs": self._architectures(extension, nvcc),
            "suffix": ".so" if extension.bare_suffix and self._framework != "paddle" else "",
        }
        self._note_absolute_paths(extension, keys)
        return {name: value for name, value in keys.items() if value}

    def _spelt(self, flags: list[Flag]) -> list[Flag]:
        return [tuple(map(self._paths.in_text, flag)) for flag in flags]

    def _unusual(self, folders: Iterable[str]) -> list[str]:
        kept = (folder for folder in folders if folder and not self._paths.is_usual(folder))
        return list(dict.fromkeys(map(self._paths.spell, kept)))

    def _folders(self, extension: RecordedExtension, from_flags: list[str], link: Sorted) -> Keys:
        folders = [*extension.include_dirs, *from_flags]
        wheels = {folder: self._paths.wheel_with_headers(folder) for folder in folders}
        # A wheel's dependency brings its libraries' folder along.
        brought = [os.path.dirname(folder) for folder in folders if wheels[folder]]
        return {
            "use": list(dict.fromkeys(filter(None, wheels.values()))),
            "include-dirs": self._unusual(folder for folder in folders if not wheels[folder]),
            "library-dirs": self._unusual(
                folder
                for folder in (*extension.library_dirs, *link.library_dirs)
                if os.path.dirname(folder) not in brought
            ),
        }

    def _macros(self, extension: RecordedExtension, host: Sorted, nvcc: Sorted) -> Keys:
        """Takes the macros that have a key out of the flags."""
        to_nvcc = spelling.normalised(extension.nvcc_flags, for_nvcc=True)
        for_all = [
            flag
            for flag in host.others
            if flag[0].startswith("-D") and (flag[0] in to_nvcc or not self._uses_nvcc)
        ]
        defines = [*extension.defines, *(flag[0][2:] for flag in for_all)]
        options = [*(f"-D{d}" for d in defines), *(f[0] for f in (*host.others, *nvcc.others))]
        keys = self._abis(options, extension)
        spoken_for = [*for_all, *(f for f in (*host.others, *nvcc.others) if self._goes(f[0]))]
        undefined = [(f"-U{macro}",) for macro in _NO_HALF_MACROS]
        if self._framework == "torch" and all(flag in nvcc.others for flag in undefined):
            keys["half-operators"] = True
            spoken_for += undefined
        host.others = [
            f for f in host.others if f not in spoken_for and not _UNDOES_NO_HALF.match(f[0])
        ]
        nvcc.others = [f for f in nvcc.others if f not in spoken_for]
        kept = (define for define in defines if not self._goes(f"-D{define}"))
        return keys | {"defines": list(dict.fromkeys(map(self._paths.in_text, kept)))}

    def _goes(self, option: str) -> bool:
        """Whether the backend gives this flag anyway, or it undefines what nothing defines."""
        macro = spelling.macro_name(option[2:]) if option.startswith(("-D", "-U")) else ""
        if self._framework == "none":
            return bool(_PYTHON_ABI.match(option))
        if option.startswith("-U"):
            return macro.startswith("__CUDA_NO_") and macro not in _NO_HALF_MACROS
        is_torchs = macro in _NO_HALF_MACROS or option == _RELAXED or _TORCH_ABI.match(option)
        return bool(
            _PYTHON_ABI.match(option)
            or _FRAMEWORK_MACROS.fullmatch(macro)
            or (self._framework == "torch" and is_torchs)
        )

    def _abis(self, options: list[str], extension: RecordedExtension) -> Keys:
        def version(pattern: re.Pattern[str]) -> str:
            found = next(filter(None, map(pattern.match, options)), None)
            return f"{found[1]}.{int(found[2], 16)}" if found else ""

        return {
            "python-abi": version(_PYTHON_ABI) or extension.limited_api,
            "torch-abi": version(_TORCH_ABI) if self._framework == "torch" else "",
        }

    def _standard(self, host: Sorted, nvcc: Sorted) -> Keys:
        """`cxx-standard` is a minimum, so an older or a GNU standard stays a flag."""
        wanted = 0
        for flags in (host, nvcc):
            dialect, number, rest = spelling.take_standard([flag[0] for flag in flags.others])
            lowest = _FRAMEWORK_STANDARD if self._framework == "none" else 0
            if dialect == "c" and number in CXX_STANDARDS and number >= lowest:
                flags.others = [flag for flag in flags.others if flag[0] in rest]
                wanted = max(wanted, number)
        return {"cxx-standard": wanted} if wanted > _FRAMEWORK_STANDARD else {}

    def _host_flags(
        self, extension: RecordedExtension, sources: list[str], flags: list[Flag]
    ) -> Keys:
        in_c = [source for source in sources if source.endswith(".c")]
        if in_c and extension.c_as_cxx:
            return {"cxx-flags": flags, "overrides": [{"files": "*.c", "language": "c++"}]}
        in_cxx = [s for s in sources if s not in in_c and not has_device_code([s])]
        standards = [flag for flag in flags if flag[0].startswith("-std=")]
        return {
            "cxx-flags": [f for f in flags if in_cxx and (f not in standards or "++" in f[0])],
            "c-flags": [f for f in flags if in_c and (f not in standards or "++" not in f[0])],
        }

    def _linking(self, extension: RecordedExtension, link: Sorted, on_device: bool) -> Keys:
        libraries = list(dict.fromkeys([*extension.libraries, *link.libraries]))
        for_gpu = extension.for_gpu or any(name in _GPU_RUNTIME for name in libraries)
        ours = (*_GPU_RUNTIME, *(_TORCH_LIBRARIES if self._framework == "torch" else ()))
        flags = [
            self._paths.in_text(word) if word.startswith("-") else self._paths.spell(word)
            for (word,) in link.others
        ]
        run_paths = (f for f in extension.runtime_library_dirs if not self._paths.is_usual(f))
        flags += [f"-Wl,-rpath,{self._paths.in_text(folder)}" for folder in run_paths]
        return {
            "libraries": [name for name in libraries if name not in ours],
            "link-flags": flags,
            "gpu": for_gpu and not on_device,
        }

    def _architectures(self, extension: RecordedExtension, nvcc: Sorted) -> list[str]:
        """Code that is built only for the likes of 9.0a compiles for nothing else."""
        named = architectures_in(nvcc.architectures)
        if named and all(name.endswith(("a", "f")) for name in named):
            return named
        if named:
            message = (
                "the architectures are left to the build settings; "
                f"for the same as here, build with -C cuda-archs={','.join(named)}"
            )
            self._notes.append(Note(message, extension.line))
        return []

    def _note_absolute_paths(self, extension: RecordedExtension, keys: Keys) -> None:
        for name in ("sources", "include-dirs", "library-dirs", "link-flags"):
            self._notes += [
                Note(
                    f"{path} in {name} is a path of this machine; "
                    "a dependency with a 'header' finds a library on any",
                    extension.line,
                )
                for path in keys[name]
                if os.path.isabs(path)
            ]
