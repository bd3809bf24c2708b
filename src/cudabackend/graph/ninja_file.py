"""The steps as build.ninja. Whatever the user wrote stays text, for ninja and for the shell."""

from __future__ import annotations

import os
import sys
from collections.abc import Collection, Iterable, Sequence

from .. import files, system
from ..messages import BuildError
from ..plan.steps import Compile
from .steps import Steps

REQUIRED = "required"  # the target without the optional libraries
_RULES = {"c": "cc", "c++": "cxx", "cuda": "nvcc", "hip": "hipcc"}
# ninja judges nothing: with `generator` and order-only inputs, it makes only what is missing.
_COMPILE_RULE = """\
rule {rule}
  command = $launcher $arguments
  description = compiling $source
  generator = 1
"""
# ninja first brings its own file up to date. That is where a run by hand removes stale outputs.
_OTHER_RULES = """\
rule link
  command = $step link $target
  description = linking $name
  generator = 1
rule device_link
  command = $step link $target
  description = linking device code into $name
  generator = 1
rule judge
  command = $step judge
  description = checking what has changed
  generator = 1
  restat = 1
build always: phony
build build.ninja: judge always
"""


def _text(text: str) -> str:
    if "\n" in text or "\r" in text:
        raise BuildError(
            f"{text!r} holds a line break, which no build command can; rename or remove it"
        )
    return text.replace("$", "$$")


def _words(words: Iterable[str]) -> str:
    return _text(system.quoted(words))


def ninja_file(
    steps: Steps, compiles: Sequence[Compile], launcher: list[str], optional: Collection[str]
) -> str:
    """ninja starts ready steps in the order of `compiles`."""

    def local(path: str) -> str:
        return os.path.relpath(path, steps.folder)

    def paths(listed: Iterable[str]) -> str:
        texts = (_text(local(path)) for path in listed)
        return " ".join(
            t.replace(" ", "$ ").replace(":", "$:").replace("|", "${bar}") for t in texts
        )

    script = os.path.join(os.path.dirname(__file__), "__main__.py")
    lines = [
        "ninja_required_version = 1.10",
        "bar = |",
        f"launcher = {system.COMMAND_START}{_words(launcher)}",
        f"step = {system.COMMAND_START}{_words([sys.executable, '-I', '-S', script])}",
        *(_COMPILE_RULE.format(rule=rule) for rule in _RULES.values()),
        _OTHER_RULES,
    ]
    for step in compiles:
        words = steps.compiles[str(step.output)]
        if len(system.quoted([*launcher, *words])) > system.LONGEST_COMMAND:
            path = os.path.join(steps.folder, "commands", step.output.name)
            files.write_if_changed(path, os.fsencode("\0".join(words)))
            words = [f"--command-file={path}"]
        lines += [
            f"build {paths([str(step.output)])}: {_RULES[step.language]}",
            f"  arguments = {_words(words)}",
            f"  source = {_text(step.source)}",
        ]
    for output, (objects, _, _, on_device) in steps.links.items():
        rule = "device_link" if on_device else "link"
        lines += [
            f"build {paths([output])}: {rule} || {paths(objects)}",
            f"  target = {_words([local(output)])}",
            f"  name = {_text(os.path.basename(output))}",
        ]
    used = {path for link in steps.links.values() for path in link[0]}
    ends = [output for output in (*steps.compiles, *steps.links) if output not in used]
    lines += [
        f"build {REQUIRED}: phony || {paths(end for end in ends if end not in optional)}",
        f"default {REQUIRED} {paths(end for end in ends if end in optional)}",
    ]
    return "\n".join([*lines, ""])
