"""A compile of HIP, by hipcc or clang. It is never trimmed."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from ... import system
from ..gnu.invocation import GnuInvocation, without_preprocessor_flags
from ..invocation import NotACompile, Toolchain, listed_inputs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..invocation import Messages, Runner

_TARGETS = re.compile(r"--?(?:offload-arch|amdgpu-target|cuda-gpu-arch)=(.*)")
_OWN_FLAGS = re.compile(
    r"-f(?:no-)?(?:gpu|hip)-[\w-]+|-cuid=\w+|--(?:no-)?offload-(?:compress|new-driver)"
    r"|--(?:rocm|hip|rocm-device-lib|hip-device-lib)-path=.*|--gpu-max-threads-per-block=\d+"
)
_TEMPORARY_NAME = re.compile(r'"[^"]*/null-[^"]*"|"-cuid=\w+"')


def dry_run(compiler: str, words: Sequence[str]) -> list[str]:
    return [compiler, *words, "-###", "-c", "-x", "hip", os.devnull, "-o", "unit.o"]


def inner_programs(listing: str) -> list[str]:
    return re.findall(r'^ "(/[^"]+)"', listing, re.MULTILINE)


def bitcode_files(listing: str) -> list[str]:
    return re.findall(r'"(/[^"]+\.bc)"', listing)


def search_dirs(listing: str) -> list[str]:
    found = re.findall(r'"-(?:internal-(?:externc-)?)?(?:isystem|idirafter|I)" "([^"]+)"', listing)
    return list(dict.fromkeys(found))


class HipInvocation(GnuInvocation):
    languages: tuple[str, ...] = ("hip",)

    def read(self) -> None:
        self._archs: list[str] = []
        super().read()
        self.gpu_passes = len(self._archs)
        if not self._archs or "native" in self._archs:
            self.unknown = "the default architecture"
        # Without this, clang makes private names from the paths in the command.
        self.names_its_folder |= not any(flag.startswith("-cuid=") for flag in self.flags)

    def usual_language(self) -> str:
        is_hip = self.source.endswith((".hip", ".cu")) or super().usual_language() == "c++"
        return "hip" if is_hip else ""

    def classify(self, option: str, value: str) -> None:
        if found := _TARGETS.fullmatch(option):
            self._archs += found[1].split(",")
        elif option == "-mllvm" and re.fullmatch(r"--?amdgpu-[\w-]+(?:=\w+)?", value):
            pass
        elif not _OWN_FLAGS.fullmatch(option):
            super().classify(option, value)

    def toolchain(self) -> Toolchain:
        prober = self.prober
        asked = [w for w in without_preprocessor_flags(self.flags) if not w.startswith("-cuid=")]
        said = prober.ask(dry_run(self.program, [w for w in asked if "-prefix-map=" not in w]))
        if not inner_programs(said):
            raise NotACompile
        own = system.find_program(self.program, prober.environment, prober.cwd) or ""
        programs = list(dict.fromkeys([own, *inner_programs(said), *bitcode_files(said)]))
        description = _TEMPORARY_NAME.sub("", said).replace(prober.cwd, ".")
        return Toolchain(description, programs, search_dirs(said))

    def _clang_listing(self, path: str) -> list[str]:
        """The driver's own -MD tells only of the host pass, and newer ones call it unused."""
        words = ("-dependency-file", path, "-MT", "unit", "-sys-header-deps")
        return [word for one in words for word in ("-Xclang", one)]

    def compile_whole(self, runner: Runner, target: str) -> tuple[Messages, list[str]]:
        messages = runner.compile([self.program, *self.flags, self.source, "-c", "-o", target])
        others = [flag for flag in self.flags if not _TARGETS.fullmatch(flag)]
        passes = [[f"--offload-arch={self._archs[0]}", "--cuda-host-only"]]
        passes += [[f"--offload-arch={arch}", "--cuda-device-only"] for arch in self._archs]
        inputs: list[str] = []
        for number, only in enumerate(passes):
            listed = f"{runner.scratch}/{number}.d"
            words = [*others, *only, "-w", "-Qunused-arguments", *self._clang_listing(listed)]
            runner.run([self.program, *words, "-E", self.source, "-o", os.devnull])
            if not (found := listed_inputs(listed)):
                return messages, []
            inputs += found
        return messages, list(dict.fromkeys([self.source, *inputs]))
