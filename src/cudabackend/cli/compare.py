"""`cudabackend compare`: checks that the speed-ups change nothing in this project's code."""

from __future__ import annotations

import dataclasses
import sys
import tempfile
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ..build import engine_for
from ..compare import Comparison, Verdict
from ..compilers.reproducible import reproducible_flags
from ..messages import BuildError, amount, bullets, duration, say
from ..plan.steps import Compile
from .locating import find_root, open_project
from .output import messages_aside, print_json

_LISTED = 10


def run(arguments: Namespace) -> int:
    if sys.platform != "linux":
        raise BuildError("only on Linux are headers trimmed, so there is nothing to compare here")
    root, verdicts = find_root(arguments.project), []
    with messages_aside(arguments.json):
        project = open_project(root, arguments, as_installed=False)
        facts = project.facts
        with project.planned() as (plan, _):
            engine = engine_for(facts, any(library.on_gpu for library in plan.libraries))

            def compare(step: Compile) -> Verdict:
                seeds = reproducible_flags(step.language, (), step.input, {}, engine.can_seed_names)
                with tempfile.TemporaryDirectory(dir=facts.build_dir / "scratch") as scratch:
                    comparison = Comparison(root, Path(scratch), facts.environment, engine.options)
                    try:
                        return comparison.of([*step.command[:-2], *seeds], step.language)
                    except BuildError as error:
                        raise BuildError(f"{step.source}: {error}") from None

            steps = [step for step in plan.compiles if step.trim]
            with ThreadPoolExecutor(facts.jobs) as pool:
                for step, verdict in zip(steps, pool.map(compare, steps), strict=True):
                    say(f"{step.source}: {_described(verdict)}")
                    verdicts.append({"source": step.source, **dataclasses.asdict(verdict)})
        if not steps:
            say("no source of this project is trimmed")
    if arguments.json:
        print_json({"sources": verdicts})
    return int(any(verdict["differences"] for verdict in verdicts))


def _described(verdict: Verdict) -> str:
    if found := sorted(verdict.differences):
        return f"DIFFERENT in {amount(len(found), 'place')}:{bullets(found[:_LISTED])}"
    host = f"{verdict.functions} host functions and variables"
    if verdict.inlined_otherwise:
        host += f", {verdict.inlined_otherwise} of them inlined in another order"
    times = " against ".join(map(duration, verdict.seconds))
    return f"same ({amount(verdict.kernels, 'kernel')}, {host}; {verdict.how}), in {times}"
