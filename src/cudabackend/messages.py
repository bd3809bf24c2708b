"""What the user is told: errors, notes and warnings."""

from __future__ import annotations

from collections.abc import Iterable


class BuildError(Exception):
    """A problem that the user can mend. The message says how."""


class ConfigError(BuildError):
    def __init__(self, problems: Iterable[str]) -> None:
        problems = list(dict.fromkeys(problems))
        if len(problems) == 1:
            super().__init__(problems[0])
        else:
            super().__init__(f"{len(problems)} problems in the configuration:{bullets(problems)}")


def bullets(items: Iterable[str]) -> str:
    return "".join(f"\n  - {item}" for item in items)


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    from difflib import get_close_matches

    choices = sorted(choices)
    by_spelling = {choice.lower(): choice for choice in choices}
    if close := get_close_matches(word.lower().replace("_", "-"), by_spelling, n=1):
        return f"did you mean '{by_spelling[close[0]]}'?"
    return f"the choices are {', '.join(choices)}" if choices else "none is declared"


def say(message: str) -> None:
    # A path can hold bytes that no encoding prints.
    print(f"cudabackend: {message}".encode(errors="backslashreplace").decode(), flush=True)


def warn(message: str) -> None:
    say(f"warning: {message}")
