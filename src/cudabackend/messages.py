"""What the user is told: errors, notes and warnings."""

from __future__ import annotations

from collections.abc import Iterable

from .console import console


class BuildError(Exception):
    """A problem that the user can mend. The message says how."""


class ConfigError(BuildError):
    def __init__(self, problems: Iterable[str]) -> None:
        self.problems = problems = list(dict.fromkeys(problems))
        if len(problems) == 1:
            super().__init__(problems[0])
        else:
            super().__init__(f"{len(problems)} problems in the configuration:{bullets(problems)}")


EXPECTED_ERRORS = (BuildError, OSError, KeyboardInterrupt)


def bullets(items: Iterable[str]) -> str:
    return "".join(f"\n  - {item}" for item in items)


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    from difflib import get_close_matches

    choices = sorted(choices)
    by_spelling = {choice.lower(): choice for choice in choices}
    if close := get_close_matches(word.lower().replace("_", "-"), by_spelling, n=1):
        return f"did you mean '{by_spelling[close[0]]}'?"
    return f"the choices are {', '.join(choices)}" if choices else "none is declared"


def amount(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def size(number: float) -> str:
    for unit in ("B", "KiB", "MiB"):
        if number < 1000:
            return f"{number:.{1 if number < 10 and unit != 'B' else 0}f} {unit}"
        number /= 1024
    return f"{number:.1f} GiB"


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.{1 if seconds < 10 else 0}f} s"
    return "{} min {:02} s".format(*divmod(round(seconds), 60))


def say(message: str, style: str = "") -> None:
    console.write(f"cudabackend: {message}", style)


def warn(message: str) -> None:
    say(f"warning: {message}", "yellow")


def last_words(error: BaseException) -> str:
    """How a build that ends in one of `EXPECTED_ERRORS` signs off."""
    is_interrupt = isinstance(error, KeyboardInterrupt)
    return f"cudabackend: {'interrupted' if is_interrupt else f'error: {error}'}"
