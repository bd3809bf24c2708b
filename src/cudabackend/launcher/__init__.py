"""`cudabackend-cc [OPTIONS] COMPILER ARGS...`: one compile, cached, trimmed and admitted by memory.

It works from its command line and environment alone. A small compile should hardly notice it, so
what it always needs imports no large module, not even `re` or `typing`; the rest is imported late.
"""

from __future__ import annotations

import os
import sys
import time

from .. import system
from ..compilers.invocation import Failed, NotACompile, read_invocation
from .compiling import Compilation
from .events import Events
from .job import Job, Result, Workplace
from .runner import Runner
from .settings import NESTED, USAGE, Settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..compilers.invocation import Invocation, Messages


def start_command() -> list[str]:
    """Starts the launcher with this Python, whatever is on PATH, and without reading the site."""
    return [sys.executable, "-I", "-S", os.path.join(os.path.dirname(__file__), "__main__.py")]


def main() -> int:
    try:
        settings, command = Settings.read(sys.argv[1:], os.environ)
        if not command or command[0] in ("-h", "--help"):
            print(USAGE, file=sys.stdout if command else sys.stderr)
            return 0 if command else 2
        if settings.directory:
            os.chdir(settings.directory)
        return _launch(settings, command)
    except (OSError, ValueError) as error:
        print(f"cudabackend-cc: error: {error}", file=sys.stderr)
        return 127 if isinstance(error, FileNotFoundError) else 1
    except KeyboardInterrupt:
        return 130


def _launch(settings: Settings, command: list[str]) -> int:
    started = time.time()
    command = list(map(settings.without_stand_ins, command))
    os.environ.update(settings.variables)
    os.environ["PATH"] = settings.without_stand_ins(os.environ.get("PATH", os.defpath))
    if NESTED in os.environ:  # an inner launcher could wait for memory that the outer one holds
        system.become(command)
    workplace = Workplace(settings, os.getcwd(), {**os.environ, NESTED: "1"})
    try:
        invocation = read_invocation(command, workplace.prober, settings.verbatim)
    except NotACompile:
        system.become([*settings.launcher, *command])
    events = Events(settings.events, invocation.output)
    events.note(started=started, source=invocation.source)
    runner = Runner(workplace, events)
    try:
        job = Job.of(invocation, workplace)
        result = Compilation(job, runner).run() if job else _untouched(invocation, command, runner)
    except Failed as failure:
        _show(failure.messages)
        events.note(finished=time.time(), how="failed")
        return failure.status if failure.status > 0 else 128 - failure.status
    events.note(finished=time.time(), **result.outcome, why_not_cached=result.why_not_cached)
    _show(result.messages)
    return 0


def _untouched(invocation: Invocation, command: list[str], runner: Runner) -> Result:
    """A compile that is not fully understood still waits its turn for memory."""
    result = runner.admitted(
        lambda: Result(invocation.compile_untouched(runner, command), [], "compiled"), None
    )
    unknown = invocation.unknown or f"the compiler {invocation.program}"
    result.why_not_cached = f"it is not known what {unknown} depends on"
    return result


def _show(messages: Messages) -> None:
    for stream, data in messages:
        (sys.stdout if stream == 1 else sys.stderr).buffer.write(data)
