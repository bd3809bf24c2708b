"""The plan as build.ninja. Whatever the user wrote stays text, for ninja and for the shell."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path

from ..messages import BuildError
from ..plan.steps import Compile, Link
from .job import Job

_RULES = {"c": "cc", "c++": "cxx", "cuda": "nvcc", "hip": "hipcc"}
# As a generator, a step accepts an object that the build took from the cache before ninja started.
_COMPILE_RULE = """\
rule {rule}
  command = exec sh step {language} $arguments
  description = compiling $source
  depfile = $out.d
  generator = 1
"""
# A library is written under another name first: a running process may have the old one loaded.
_LINK_RULES = """\
rule link
  command = cd $root && $linker @$response $flags -o $target.tmp $
      && mv -f $target.tmp $target # $stamp
  description = linking $name
  rspfile = $out.rsp
  rspfile_content = $objects
rule device_link
  command = cd objects && NVCC_PREPEND_FLAGS= NVCC_APPEND_FLAGS= $
      $linker $objects $flags -o $name # $stamp
  description = linking device code into $name
"""


def _text(text: str) -> str:
    if "\n" in text or "\r" in text:
        raise BuildError(
            f"{text!r} holds a line break, which no build command can; rename or remove it"
        )
    return text.replace("$", "$$")


def _path(path: str | Path) -> str:
    return _text(str(path)).replace(" ", "$ ").replace(":", "$:").replace("|", "${bar}")


def _words(words: Iterable[str | Path]) -> str:
    return _text(shlex.join(map(str, words)))


def _for_response_file(path: str | Path) -> str:
    return '"' + str(path).replace("\\", "\\\\").replace('"', '\\"') + '"'


def ninja_file(
    root: Path,
    build_dir: Path,
    compiles: Sequence[tuple[Compile, Job]],
    links: Sequence[tuple[Link, str]],
) -> str:
    """ninja starts ready steps in this order. A link's stamp changes when it must run again."""

    def local(path: Path) -> str:
        return os.path.relpath(path, build_dir)

    lines = ["ninja_required_version = 1.10", "bar = |", f"root = {_words([root])}"]
    lines += [
        _COMPILE_RULE.format(rule=rule, language=language) for language, rule in _RULES.items()
    ]
    lines.append(_LINK_RULES)
    for step, job in compiles:
        mode = ["trim" if job.trim else "plain", job.toolchain, str(len(job.compiler))]
        lines += [
            f"build {_path(local(step.output))}: "
            f"{_RULES[step.language]} {_path(root / step.input)}",
            f"  arguments = {_words([*mode, *step.command[:-1], local(step.output)])}",
            f"  source = {_text(step.source)}",
        ]
    for link, stamp in links:
        if link.on_device:
            objects = _words(path.name for path in link.objects)
        else:
            objects = _text(" ".join(map(_for_response_file, link.objects)))
        inputs = " ".join(_path(local(path)) for path in link.objects)
        lines += [
            f"build {_path(local(link.output))}: "
            f"{'device_link' if link.on_device else 'link'} {inputs}",
            f"  linker = {_words(link.linker)}",
            f"  objects = {objects}",
            f"  flags = {_words(link.flags)}",
            f"  name = {_words([link.output.name])}",
            f"  target = {_words([link.output])}",
            f"  response = {_words([f'{link.output}.rsp'])}",
            f"  stamp = {stamp}",
        ]
    return "\n".join([*lines, ""])
