"""`cudabackend run`: any build or script, with its compiles going through the launcher."""

from __future__ import annotations

import os
import tempfile
from argparse import Namespace
from collections import Counter

from .. import system
from ..cache.store import users_cache
from ..console import console
from ..graph.foreign import settings_from
from ..launcher.events import OUTCOMES, Events
from ..launcher.settings import variable_for
from ..launcher.shims import intercepting
from ..messages import BuildError, amount


def run(arguments: Namespace) -> int:
    command = arguments.words[arguments.words[:1] == ["--"] :]
    if not command:
        raise BuildError("name a command, such as: cudabackend run pip install .")
    environment = dict(os.environ)
    settings = settings_from(environment)
    with tempfile.TemporaryDirectory(prefix="cudabackend-") as scratch:
        cache = users_cache(
            os.path.abspath(settings.cache_dir) if settings.cache_dir else "", environment
        )
        try:
            cache.create()
            environment |= intercepting(os.path.join(cache.folder, "compilers"), environment)
        except OSError:
            environment |= intercepting(scratch, environment)
        events = environment[variable_for("events")] = os.path.join(scratch, "events")
        environment[variable_for("cache-dir")] = os.path.dirname(cache.folder)
        # More compiles than cores only cost memory, whatever the build's own limit is.
        environment[variable_for("cores")] = str(settings.jobs or system.usable_cores())
        if not system.find_program(command[0], environment):
            console.write(f"cudabackend: error: {command[0]} was not found", "red", error=True)
            return 127
        status = system.run_in_foreground(command, environment)
        counts = Counter(note.get("how") for note in Events(events).read().values())
    console.write(f"cudabackend: {_summary(counts)}", error=True)
    return status


def _summary(counts: Counter[str | None]) -> str:
    if not counts:
        return "no compile came through: none was needed, or compilers were called by full paths"
    parts = (f"{count} {OUTCOMES[how or 'stopped']}" for how, count in counts.most_common())
    return f"{amount(counts.total(), 'compile')}: {', '.join(parts)}"
