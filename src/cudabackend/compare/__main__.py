"""Compiles every source with and without header trimming, and compares the code."""

from __future__ import annotations

import argparse
import dataclasses
import sys
from collections.abc import Mapping
from typing import Any

from .. import files
from ..execute.build import execute
from ..execute.history import Step, load_history
from ..hooks import pipeline
from ..messages import duration, say
from ..plan.steps import Compile
from .host import differences
from .sass import kernels_in

# Unoptimised, the host code shows each overload that was chosen, and inlining adds no noise.
# -fnon-call-exceptions stops gcc from dropping clean-up code by the order of instantiation.
_HOST_FLAGS = (
    "-O0",
    "-g0",
    "-fno-lto",
    "-fnon-call-exceptions",
    "-ffunction-sections",
    "-fdata-sections",
    "-fmerge-constants",
)


def _variant(step: Compile, trim: bool) -> Compile:
    added = (
        [f"-Xcompiler={flag}" for flag in _HOST_FLAGS] if step.language == "cuda" else _HOST_FLAGS
    )
    output = step.output.with_name(f"{'trimmed' if trim else 'full'}-{step.output.name}")
    return dataclasses.replace(step, flags=(*step.flags, *added), output=output, trim=trim)


def _differing(first: Mapping[Any, object], second: Mapping[Any, object]) -> list[str]:
    return sorted(
        str(key) for key in first.keys() | second.keys() if first.get(key) != second.get(key)
    )


def _compare(trimmed: Compile, full: Compile, ran: Mapping[str, Step]) -> bool:
    pieces, differing = differences(trimmed.output, full.output)
    pair = (trimmed, full)
    kernels = [kernels_in(step.output) if step.language == "cuda" else {} for step in pair]
    differing += _differing(*kernels)
    if differing:
        say(f"{trimmed.source}: DIFFERENT in {len(differing)} places: {' '.join(differing[:10])}")
        return False
    ours, whole = (ran[step.output.name] for step in pair)
    compared = f"{len(kernels[0])} kernels, {pieces} host functions and variables; {ours.how}"
    times = f"{duration(ours.seconds)} against {duration(whole.seconds)}"
    say(f"{trimmed.source}: same ({compared}), in {times}")
    return True


def main() -> int:
    parser = argparse.ArgumentParser("python -m cudabackend.compare", description=__doc__)
    parser.add_argument("project", nargs="?", default=".", help="the folder with pyproject.toml")
    parser.add_argument(
        "-C", action="append", default=[], metavar="NAME=VALUE", help="a build setting"
    )
    arguments = parser.parse_args()
    settings = {
        "trim-headers": ["true"],
        "cache": ["false"],
        "build-dir": ["build/cudabackend-compare"],
    }
    for name, _, value in (setting.partition("=") for setting in arguments.C):
        settings.setdefault(name, []).append(value)
    with pipeline(settings, arguments.project) as project, project.planned() as (plan, _, lock):
        pairs = [
            (_variant(step, True), _variant(step, False)) for step in plan.compiles if step.trim
        ]
        if not pairs:
            say("no source of this project is trimmed")
            return 0
        compiles = tuple(step for pair in pairs for step in pair)
        for step in compiles:
            files.remove(step.output)  # so that each is timed
        execute(dataclasses.replace(plan, compiles=compiles, links=()), project.facts, lock)
        history = load_history(project.facts.build_dir)
        assert history
        ran = {step.output: step for step in history.steps}
        verdicts = [_compare(*pair, ran) for pair in pairs]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
