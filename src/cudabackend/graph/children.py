"""Runs ninja, CMake or a generator so that it never outlives the build."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from .. import system
from ..compilers.advice import advice_for
from ..console import console
from ..messages import BuildError, say

_STATUS_SECONDS = 0.1


def run_to_end(
    command: Sequence[str],
    cwd: Path,
    environment: Mapping[str, str],
    status: Callable[[], str] = str,
) -> bool:
    """Shows and logs the program's output with `status` under it, and says if it succeeded."""
    program = system.find_program(command[0], environment, str(cwd))
    if not program:
        raise BuildError(f"{command[0]} cannot be run: it was not found, or is not executable")
    output: list[str] = []
    unfinished = {1: b"", 2: b""}

    def show_whole_lines(stream: int, data: bytes) -> None:
        lines, newline, unfinished[stream] = (unfinished[stream] + data).rpartition(b"\n")
        if newline:
            output.append(lines.decode(errors="backslashreplace"))
            console.write(output[-1])

    def show_status() -> float:
        console.status(status())
        return _STATUS_SECONDS

    try:
        show_status()
        tied = system.ending_with_us([program, *command[1:]])
        exit_status = system.run(tied, environment, str(cwd), show_whole_lines, show_status)
    finally:
        console.status("")
    for stream in [stream for stream, rest in unfinished.items() if rest]:
        show_whole_lines(stream, b"\n")
    if exit_status and (advice := advice_for("\n".join(output))):
        say(f"hint: {advice}", "cyan")
    return not exit_status
