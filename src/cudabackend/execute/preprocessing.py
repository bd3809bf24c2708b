"""Splits a compile in two, so that the text in between can be trimmed and recognised.

A C++ source is preprocessed once. nvcc preprocesses once for the host and once for each
architecture; those texts become the branches of one new source, which the real nvcc compiles.
"""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Sequence
from typing import NamedTuple

from .. import files
from . import depfile
from .job import Failed, Job
from .runner import Runner

_WITH_VALUE = (
    "-I -D -U -x -include -imacros -isystem -iquote -idirafter --x "
    "--include-path --define-macro --undefine-macro --pre-include --system-include"
).split()
_PREPROCESSOR_ONLY = re.compile(
    r"-[IDU].|-Wp,|-i(?:system|quote|nclude)|-x="
    r"|--(?:include-path|(?:un)?define-macro|pre-include|system-include|x)="
)
_USERS_TEXT = re.compile(r"(-[DI]|-Xcompiler=(?=-fmacro-prefix-map))(.+)", re.DOTALL)
# nvcc splits its arguments at commas and hands them to a shell.
_AWKWARD = re.compile(r"""[$`\\"',]|[^\x20-\x7e]""")
_STAND_IN = re.compile(r"CUDABACKENDTEXT(\d+)X")
_ARCH_MACRO = re.compile(r"-D(__CUDA_ARCH(?!_LIST)\w*)(?:=(\d+))?")
_HIP_TARGETS = re.compile(r"--?(?:offload-arch|amdgpu-target)=(.*)")


class Pass(NamedTuple):
    text: str  # one character for each byte, whatever the source's encoding
    arch_macros: dict[str, str]  # empty for the host


class Preprocessed(NamedTuple):
    passes: list[Pass]  # the host's is last
    macros: list[str]  # names that a second preprocessing could expand again
    inputs: list[str]
    output: str

    @property
    def size(self) -> int:
        return sum(len(one.text) for one in self.passes)


def without_preprocessor_flags(flags: Sequence[str]) -> list[str]:
    kept = []
    words = iter(flags)
    for word in words:
        if word in _WITH_VALUE:
            next(words, None)
        elif not _PREPROCESSOR_ONLY.match(word):
            kept.append(word)
    return kept


def is_awkward_for_nvcc(word: str) -> bool:
    holds_users_text = word.startswith(("-D", "-I")) or not word.startswith("-")
    return holds_users_text and bool(_AWKWARD.search(word))


def preprocess_host(
    compiler: Sequence[str], flags: Sequence[str], source: str, runner: Runner
) -> Preprocessed:
    return _run([[*compiler, *flags, "-E", source]], runner)


def preprocess_cuda(
    nvcc: Sequence[str], flags: Sequence[str], source: str, runner: Runner
) -> Preprocessed:
    """Runs nvcc's own preprocessing commands, with no shell between them and the user's text."""
    originals: list[str] = []

    def stand_in(text: str, ending: str = "") -> str:
        originals.append(text)
        return f"CUDABACKENDTEXT{len(originals) - 1}X{ending}"

    def restore(word: str) -> str:
        return _STAND_IN.sub(lambda found: originals[int(found[1])], word)

    safe = [
        found[1] + stand_in(found[2]) if (found := _USERS_TEXT.fullmatch(flag)) else flag
        for flag in flags
    ]
    source = stand_in(*os.path.splitext(source))
    try:
        listing = runner.run([*nvcc, *safe, "--dryrun", "-c", source, "-o", "unit.o"])
    except Failed as failure:
        raise Failed(restore(str(failure))) from None
    listed = (
        shlex.split(line[3:])
        for line in listing.splitlines()
        if line.startswith("#$ ") and " -E " in line and line.rstrip('" ').endswith(".ii")
    )
    commands = [list(map(restore, words[:-2])) for words in listed if words[-2] == "-o"]
    commands.sort(key=lambda command: not any(map(_ARCH_MACRO.fullmatch, command)))
    return _run(commands, runner)


def hip_device_inputs(job: Job, runner: Runner) -> list[str]:
    """What each device pass reads. hipcc's own dependency file tells only of the host pass."""
    targets = [found for flag in job.flags if (found := _HIP_TARGETS.fullmatch(flag))]
    others = [flag for flag in job.flags if not _HIP_TARGETS.fullmatch(flag)]
    commands = [
        [*job.compiler, *others, f"--offload-arch={arch}", "--cuda-device-only", "-E", job.source]
        for found in targets
        for arch in found[1].split(",")
    ]
    return _run(commands, runner).inputs


def _run(commands: list[list[str]], runner: Runner) -> Preprocessed:
    text_file, dependencies = f"{runner.scratch}/pass.ii", f"{runner.scratch}/pass.d"
    passes, inputs, outputs = [], [], []
    for command in commands:
        written = ["-MD", "-MT", "unit", "-MF", dependencies, "-o", text_file]
        outputs.append(runner.run([*command, *written]))
        found = filter(None, map(_ARCH_MACRO.fullmatch, command))
        macros = {one[1]: one[2] or "1" for one in found}
        passes.append(Pass(files.read(text_file).decode("latin-1"), macros))
        inputs += depfile.parse(os.fsdecode(files.read(dependencies)))
    output = "".join(dict.fromkeys(outputs))
    return Preprocessed(passes, _macros_of(commands), list(dict.fromkeys(inputs)), output)


def _macros_of(commands: list[list[str]]) -> list[str]:
    words = "\0".join(word for command in commands for word in command)
    defined = set(re.findall(r"\0-D\0?(?!__CUDA_ARCH)(\w+)", words))
    return ["linux", "unix", *sorted(defined)]


def cuda_files(name: str, passes: Sequence[Pass], macros: Sequence[str]) -> dict[str, str]:
    """A CUDA source that gives each of nvcc's passes its own text back, and those texts."""
    names = sorted({name for one in passes for name in one.arch_macros})
    lines = [f"#undef {macro}" for macro in macros]
    texts = {}
    for index, (text, values) in enumerate(passes):
        tests = [f"{n} == {values[n]}" if n in values else f"!defined({n})" for n in names]
        lines += [
            f"#{'elif' if index else 'if'} {' && '.join(tests) or 1}",
            f'#include "{index}.h"',
        ]
        texts[f"{index}.h"] = text
    lines += ["#else", "#error no text was prepared for this pass", "#endif", ""]
    return {name: "\n".join(lines), **texts}
