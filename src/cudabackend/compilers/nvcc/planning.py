"""The commands of nvcc."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from .. import own_flags
from ..gnu.planning import known_to_clang
from ..planning import CompileRequest, Device, Host, LinkCommand
from . import archs
from .flags import WITH_VALUE, canonical

# nvcc refuses each of these beside -G, warns of it, or lets it optimise after all.
_AGAINST_DEBUGGING = ("-O", "-Ofc", "-dopt", "-dlto", "-lineinfo", "-split-compile")
_PASSED_ON_AGAINST_DEBUGGING = re.compile(
    r"(?:^|[, ])(?:-O\d|--?(?:opt-level|register-usage-level|regUsageLevel)[=, ]\d+)(?=[, ]|$)"
)
_FOR_DEVICE_LINK = ("-dlto", "-allow-unsupported-compiler", "-G")
_PREPROCESSOR = ("-D", "-U", "-I", "-isystem", "-include")
# clang includes these by itself. CUDA 13 has dropped the first; the second comes with cuRAND.
HEADERS_THAT_CLANG_EXPECTS = ("texture_fetch_functions.h", "curand_mtgp32_kernel.h")


def _options(flags: Sequence[str]) -> Iterator[tuple[str, str, list[str]]]:
    """Each option's short name, its value, and its words."""
    remaining = iter(flags)
    for flag in remaining:
        words = [flag, next(remaining, "")] if flag in WITH_VALUE else [flag]
        known = canonical(flag, words[-1]) if flag[:1] == "-" and flag[1:] else None
        name, value = known or (flag, "")
        yield name, value, words


class Nvcc(Device):
    language = "cuda"
    rdc_flag = "-rdc=true"
    rdc_libraries = ("cudadevrt",)

    def __init__(self, program: str, host: Host, root: Path) -> None:
        super().__init__(program, host)
        self.family, self._root = host.nvcc_family, root

    def normalised(self, flags: Sequence[str]) -> list[str]:
        return own_flags.normalised(flags, for_nvcc=True)

    def arch_flags(self, names: Sequence[str]) -> list[str]:
        return archs.gencode_flags(archs.read(names))

    def standard(self, dialect: str, number: int) -> str:
        return super().standard("c", number)  # it has no gnu dialects

    def language_flags(self, request: CompileRequest) -> list[str]:
        return ["-x", "cu"] if request.language_of_name != "cuda" else []

    def own_and_usual_flags(
        self, request: CompileRequest, own: list[str]
    ) -> tuple[list[str], list[str]]:
        raw_rdc, own = own_flags.take_rdc(own)
        architectures, own = self.own_and_usual_archs(request, own)
        flags = [] if own_flags.names_host_compiler(own) else ["-ccbin", self.host.cxx[0]]
        flags += [*self._for_host(self.host.under_nvcc(request)), *architectures]
        flags += [self.rdc_flag] if raw_rdc or request.rdc else []
        return flags + (["-g", "-G"] if request.debug else []), own

    def _for_host(self, flags: Sequence[str]) -> list[str]:
        return [*self.host.nvcc_flags, *(f"-Xcompiler={flag}" for flag in flags)]

    def without_optimisation(self, flags: Sequence[str]) -> list[str]:
        kept = []
        for name, value, words in _options(flags):
            if name == "-Xcompiler":
                passed = re.split("[, ]", value)
                left = self.host.without_optimisation(passed)
                rest = value if left == passed else ",".join(left)
            elif name in ("-Xptxas", "-Xcicc"):
                rest = _PASSED_ON_AGAINST_DEBUGGING.sub("", value).lstrip(", ")
            else:
                # A target of link-time optimisation becomes the machine code that it stood for.
                plain = [word.replace("lto_", "sm_") for word in words]
                kept += [] if name in _AGAINST_DEBUGGING else plain if "code" in name else words
                continue
            kept += words if rest == value else [f"{name}={rest}"] if rest else []
        return kept

    def link_device_code(
        self, link: LinkCommand, compile_flags: Sequence[str], archives: Sequence[Path]
    ) -> tuple[LinkCommand | None, LinkCommand]:
        for_host = self._for_host(self.host.under_device_link(compile_flags))
        flags = ["-ccbin", self.host.cxx[0], *for_host, "--objdir-as-tempdir"]
        flags += dict.fromkeys(own_flags.architecture_flags(compile_flags))
        flags += [flag for flag in _FOR_DEVICE_LINK if flag in compile_flags]
        return LinkCommand((self.program, "-dlink"), (*flags, *map(str, archives))), link

    def for_clang(self, compiler: Sequence[str], flags: Sequence[str]) -> list[str]:
        """Only what decides how the source is read: clang knows few of nvcc's flags."""
        words = ["-xcuda", "--cuda-host-only", "-nocudalib", "--no-cuda-version-check"]
        words += ["-Wno-unknown-cuda-version"]
        if (self._root / "include").is_dir():  # clang finds Debian's toolkit by itself
            words.append(f"--cuda-path={self._root}")
        for name, value, _ in _options(flags):
            if name in _PREPROCESSOR:
                words += [name, value]
            elif name == "-std":
                words.append(f"-std={value}")
            elif name == "-rdc" and value == "true":
                words.append("-fgpu-rdc")
            elif name == "-Xcompiler":
                passed = re.split("[, ]", value)
                words += [word for word in passed if word.startswith(("-D", "-U", "-I", "-m"))]
        return ["clang++", *known_to_clang(words)]


def last_include_dir(folder: Path) -> list[str]:
    """For clang: a folder that is searched only for what no other has."""
    return ["-idirafter", str(folder)]
