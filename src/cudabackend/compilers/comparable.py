"""A compile or link as a list of settings, in which two spellings of one thing are equal.

Where a later flag overrules an earlier one, only the later is left.
"""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from .nvcc import archs

PYTHON_FLAGS = "-O3 -DNDEBUG"  # what we give host code, whatever Python was built with
# Macros that are defined unless a command says otherwise, and whose absence changes the program.
USUAL_MACROS = re.compile(r"NDEBUG|__(?:CUDA|HIP)_NO_\w+(?:=1)?")

_COMPILER = re.compile(r"(?:[\w.]+-)*(?:\w*cc|\w*\+\+|clang|\w*cxx|icp?x)(?:-[\d.]+)?")
_USUAL_COMPILER = re.compile(r"(?:\w+-)*(?:cc|c\+\+|gcc|g\+\+|nvcc|hipcc)")
_INPUT = re.compile(r"[^-].*\.(?:c|cc|cpp|cxx|c\+\+|C|cu|hip|sycl|mm?|[sS]|o|obj)")
_SYNONYMS = {
    "--generate-code": "-gencode",
    "--gpu-architecture": "-arch",
    "--gpu-code": "-code",
    "--compiler-options": "-Xcompiler",
    "--compiler-bindir": "-ccbin",
    "--relocatable-device-code": "-rdc",
    "--std": "-std",
    "-t": "--threads",
}
_JOINED = (*_SYNONYMS.values(), "-Xptxas", "-Xcudafe", "-Xfatbin", "--ptxas-options")
_TAKES_ANY_WORD = re.compile(r"-X\w+|--\w+-options|-mllvm|-[oDUILlx]|-M[FT]|-include|-isystem")
_TAKES_NO_WORD = re.compile(r"-[DUILlWO].*|-c|-shared|-pthread|-g\d?|-f[\w-]+|.*=.*|[^-].*")
_NO_EFFECT = re.compile(
    r"-c|-dlink|-shared|-M[MD]*|-M[FT] .*|--generate-dependencies-with-compile"
    r"|--dependency-output .*|--threads=.*|-t\d+|(?:-Xcompiler=)?'?-fPIC'?|-fwrapv|-Wall"
    r"|-ccbin=(?:.*/)?(?:cc|c\+\+|g\+\+|gcc|clang\+\+)(?:-\d+)?|-fno-gpu-rdc|-x .*"
    r"|-include hip/hip_runtime.h|-Wl,--enable-new-dtags"
)
_NO_EFFECT_ON_LINK = re.compile(r"-Wl,--(?:no-)?as-needed|-fopenmp|-O3|-[DI].*")
_RUN_PATH = re.compile(r"-(?:Wl|Xlinker),(?:--enable-new-dtags,)?(?:--?rpath[,=]|-R,?)(.*)")
_FOR_THE_LINK = re.compile(r"-l(?!ineinfo$|to$)|-Wl,|-Xlinker")
_ORDER_MATTERS = re.compile(r"whole-archive|-B[sd][ty]|-group")
_KINDS = {"-I": "include-dirs", "-L": "library-dirs", "-D": "defines", "-U": "undefines"}


class Setting(NamedTuple):
    kind: str  # the compile key that holds it, where there is one
    value: str = ""  # of a flag: its words, quoted as for a shell


class Command(NamedTuple):
    inputs: list[str]
    output: str
    settings: list[Setting]


def read(words: Sequence[str]) -> Command | None:
    """None for a command that is no compile and no link."""
    words = words[1:] if words and words[0].endswith("ccache") else words
    program = os.path.basename(words[0]) if words else ""
    if not _COMPILER.fullmatch(program):
        return None
    flags = list(_flags(words[1:]))
    inputs = [word for word, *rest in flags if not rest and _INPUT.fullmatch(word)]
    outputs = [flag[-1] for flag in flags if flag[0] == "-o"]
    if not inputs or not outputs:
        return None
    kept = [shlex.join(flag) for flag in flags if flag[0] not in {*inputs, "-o"}]
    if all(name.endswith((".o", ".obj")) for name in inputs):
        settings = [Setting("device-link")] if "-dlink" in kept else _of_link(kept)
    else:
        settings = [*_of_compile(tuple(kept), _language(program, inputs[0], kept))]
        if "-c" not in kept and "-dc" not in kept:  # it links too
            settings = [one for one in settings if not _FOR_THE_LINK.match(one.value)]
            settings += _of_link(list(filter(_FOR_THE_LINK.match, kept)))
    settings += [] if _USUAL_COMPILER.fullmatch(program) else [Setting("compiler", program)]
    return Command(inputs, outputs[-1], settings)


def _flags(words: Sequence[str]) -> Iterator[list[str]]:
    """Each option with its argument."""
    # Some setup.py files put both into one word.
    pairs = (re.fullmatch(r"(--?[a-zX][\w-]+) +(\S+)|(.*)", word.strip(), re.S) for word in words)
    pending = [word for pair in pairs if pair for word in pair.groups() if word][::-1]
    while pending:
        name, equals, value = pending.pop().partition("=")
        if re.fullmatch(r"/(?:D\w+|std:.*|openmp)", name):  # MSVC's, which have portable keys
            name = "-" + name[1:].replace("std:", "std=").replace("openmp", "fopenmp")
        flag = [_SYNONYMS.get(name, name) + equals + value]
        is_argument = pending and not (
            re.fullmatch(r"-.*|/[^/]*", pending[-1]) or _INPUT.fullmatch(pending[-1])
        )
        if pending and (
            _TAKES_ANY_WORD.fullmatch(flag[0])
            or (is_argument and not _TAKES_NO_WORD.fullmatch(flag[0]))
        ):
            flag.append(pending.pop())
        if flag[0] in (*_JOINED, *_KINDS, "-l"):
            flag = [("=" if flag[0] in _JOINED else "").join(flag)]
        yield flag


def _language(program: str, source: str, flags: list[str]) -> str:
    if program in ("nvcc", "hipcc") and (source.endswith((".cu", ".hip")) or "-x cu" in flags):
        return "cuda" if program == "nvcc" else "hip"
    is_c = source.endswith(".c") and "++" not in program and "-x c++" not in flags
    return "c" if is_c or "-x c" in flags else "c++"


@cache  # most sources of an extension have the same flags
def _of_compile(flags: tuple[str, ...], language: str) -> list[Setting]:
    # By what each decides, so that the last word on it counts.
    found = {"language": Setting("language", language)}
    if language != "cuda":  # the compiler's own default
        found["-O"] = Setting("flags", "-O3" if language == "hip" else "-O0")
    targets: list[archs.Arch] = []
    is_torchs = False
    for flag in flags:
        word = shlex.split(flag)[0]
        kind, value = _KINDS.get(word[:2]), word[2:]
        if _NO_EFFECT.fullmatch(flag) or _NO_EFFECT.fullmatch(word):
            continue
        if word.startswith(("-gencode=", "-arch=", "-code=")):
            targets += _targets(word, has_code=any(f.startswith("-code=") for f in flags))
        elif word.startswith(("--offload-arch=", "--amdgpu-target=")):
            continue  # left to the build settings
        elif kind in ("defines", "undefines"):
            name = re.split(r"[=(]", value)[0]
            is_torchs |= name == "TORCH_EXTENSION_NAME"
            found.pop(f"-D{name}", None)
            if kind == "defines" or not USUAL_MACROS.fullmatch(name):
                found[f"-D{name}"] = Setting(kind, value)
        elif kind:
            found.setdefault(word, Setting(kind, value))
        elif word.startswith("-std=") and "++" in word:
            # torch's builder puts its own standard last, where the project names none.
            if language != "c" and not (is_torchs and flag == flags[-1]):
                found["-std"] = Setting("standard", word[5:])
        elif word in ("-fopenmp", "-Xcompiler=-fopenmp"):
            found["openmp"] = Setting("openmp")
        elif word in ("-rdc=true", "-dc", "--device-c", "-fgpu-rdc"):
            found["rdc"] = Setting("rdc")
        elif language == "c" or not word.startswith("-std="):
            topic = re.match(r"(-O|-g(?=\d?$)|-std)|(-[fWm])(?:no-)?([\w-]+)$", flag)
            found["".join(topic.groups("")) if topic else flag] = Setting("flags", flag)
    if targets:
        found["archs"] = Setting("archs", " ".join(archs.spelt(sorted(set(targets)))))
    return list(found.values())


def _targets(word: str, has_code: bool) -> list[archs.Arch]:
    virtual, _, code = word.rpartition("code=")
    named = archs.archs_in([code])
    if word.startswith("-arch="):  # alone, it asks for PTX as well
        return [] if has_code else [*named, *(one._replace(ptx=True) for one in named)]
    # arch=compute_100f,code=sm_100 is the family's code.
    variant = "".join(re.findall(r"compute_\d+([af])", virtual))
    return [one._replace(variant=one.variant or variant) for one in named]


def _of_link(flags: list[str]) -> list[Setting]:
    # One spelling for the linker's options, each with its argument: -Wl,-z,now.
    text = re.sub(r"(?m)^-Xlinker ([^,'\n]+)$", r"-Wl,\1", "\n".join(flags))
    flags = re.sub(r"(?m)^(-Wl,-[\w-]+)\n-Wl(,(?!.*\.a$)[^-].*)", r"\1\2", text).splitlines()
    if any(flag.endswith(".a") for flag in flags):  # our link then makes a group itself
        flags = [flag for flag in flags if flag not in ("-Wl,--start-group", "-Wl,--end-group")]
    marks = [n for n, flag in enumerate(flags) if _ORDER_MATTERS.search(flag)]
    if marks:  # what they enclose is one setting
        flags[marks[0] : marks[-1] + 1] = [" ".join(flags[marks[0] : marks[-1] + 1])]
    settings = []
    for flag in flags:
        word, *rest = shlex.split(flag)
        library = re.fullmatch(r"-l(?::lib(.*)\.so[.\d]*|([^:].*))", word)
        if word.startswith("-L"):
            settings.append(Setting("library-dirs", word[2:]))
        elif run_path := _RUN_PATH.fullmatch(",".join([word, *rest])):
            settings += [Setting("run-path", path) for path in run_path[1].split(":")]
        elif library:
            settings.append(Setting("libraries", library[1] or library[2]))
        elif not _NO_EFFECT.fullmatch(word) and not _NO_EFFECT_ON_LINK.fullmatch(word):
            settings.append(Setting("link-flags", flag))
    return list(dict.fromkeys(settings))


def flag_for(setting: Setting, language: str) -> list[str]:
    """The words that give one compiler a setting that no key of its own can hold."""
    kind, value = setting
    words = {name: f"{option}{value}" for option, name in _KINDS.items()} | {
        "standard": f"-std={value}",
        "openmp": "-Xcompiler=-fopenmp" if language == "cuda" else "-fopenmp",
        "run-path": f"-Wl,-rpath,{value}",
    }
    return [words[kind]] if kind in words else shlex.split(value)
