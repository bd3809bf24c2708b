"""Uses torch's own code to choose flags, so that they are right for every version of it."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from types import FunctionType, ModuleType
from typing import Any


def borrowed(module: ModuleType, replaced: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of the module's names, whose functions see the copy. Other threads notice nothing."""
    names = dict(vars(module))
    for name, value in vars(module).items():
        if isinstance(value, FunctionType) and value.__globals__ is vars(module):
            names[name] = FunctionType(
                value.__code__, names, name, value.__defaults__, value.__closure__
            )
            names[name].__kwdefaults__ = value.__kwdefaults__
    names.update(replaced)
    return names


def called_with(function: Callable[..., Any], values: Mapping[str, Any]) -> Any:
    """Passes those of the values that this version of the function takes."""
    taken = inspect.signature(function).parameters
    return function(**{name: value for name, value in values.items() if name in taken})
