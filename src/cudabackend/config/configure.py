"""Runs the project's own `configure(table, facts)`."""

from __future__ import annotations

import copy
import runpy
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..messages import BuildError, did_you_mean


class FactsView:
    """`facts.cuda` or `facts["options.fused"]`, and any placeholder by its name."""

    def __init__(self, values: dict[str, Callable[[str], Any]], prefix: str = "") -> None:
        self._values = values
        self._prefix = prefix

    def __getitem__(self, name: str) -> Any:
        name = self._prefix + name
        if name in self._values:
            return self._values[name](name)
        if any(known.startswith(f"{name}.") for known in self._values):
            return FactsView(self._values, f"{name}.")
        raise BuildError(
            f"configure asked for the unknown fact '{name}'; {did_you_mean(name, self._values)}"
        )

    __getattr__ = __getitem__


def configured(table: dict[str, Any], script: Path, facts: FactsView) -> dict[str, Any]:
    if not script.is_file():
        raise BuildError(f"tool.cudabackend.configure names {script}, which does not exist")
    table = copy.deepcopy(table)
    try:
        function = runpy.run_path(str(script)).get("configure")
        if not callable(function):
            raise BuildError(f"{script} must define configure(table, facts)")
        result = function(table, facts)
    except BuildError:
        raise
    except Exception as error:
        lines = [
            frame.lineno
            for frame in traceback.extract_tb(error.__traceback__)
            if frame.filename == str(script)
        ]
        where = f"{script}, line {lines[-1]}" if lines else script
        raise BuildError(f"{where}: {type(error).__name__}: {error}") from None
    return result if isinstance(result, dict) else table
