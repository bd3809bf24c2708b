"""Build settings and options from `-C` and the environment, over those in the table."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

from ..messages import did_you_mean
from . import values
from .model import Config, Option, Settings
from .reading import keys_of, typed

Given = Mapping[str, str | list[str]]
OptionValue = bool | int | str


def variable_for(name: str) -> str:
    return "CUDABACKEND_" + name.upper().replace("-", "_").replace(".", "_")


def setting_variables(config: Config) -> dict[str, list[str]]:
    """For each setting and option, the variables that set it, strongest first."""
    usual = {name: key.metadata["variables"] for name, key in keys_of(Settings).items()}
    usual |= {f"options.{name}": [option.env] for name, option in config.options.items()}
    return {name: [variable_for(name), *filter(None, others)] for name, others in usual.items()}


def apply_settings(
    config: Config, given: Given, environment: Mapping[str, str], problems: list[str]
) -> tuple[Config, dict[str, OptionValue], dict[str, str]]:
    """The table with its settings replaced, the options' values, and where each came from."""
    variables = setting_variables(config)
    for name in given.keys() - variables.keys():
        problems.append(f"-C {name} is not a known setting; {did_you_mean(name, variables)}")
    origins = {}

    def choose(name: str, parse: Callable[[Any], Any], default: Any) -> Any:
        sources = [(f"-C {name}", given.get(name, ""))]
        sources += [(variable, environment.get(variable, "")) for variable in variables[name]]
        for origin, value in sources:
            # Frontends pass a repeated -C as a list. For a single value, the last one counts.
            if isinstance(value, list) and not isinstance(default, tuple):
                value = value[-1]
            if str(value).strip() or (name in given and isinstance(default, str)):
                try:
                    chosen = parse(value)
                except ValueError as error:
                    problems.append(f"{origin} {error}")
                    break
                origins[name] = origin
                return chosen
        return default

    changes = {}
    for name, key in keys_of(Settings).items():
        single = typed(key.type)
        assert single
        changes[key.name] = choose(name, single.parse, getattr(config, key.name))
    options = {
        name: choose(f"options.{name}", _option_parser(option), option.default)
        for name, option in config.options.items()
    }
    return dataclasses.replace(config, **changes), options, origins


def _option_parser(option: Option) -> Callable[[Any], OptionValue]:
    if isinstance(option.default, bool):
        return values.switch
    return _integer if isinstance(option.default, int) else values.text


def _integer(value: str) -> int:
    try:
        return int(value)
    except ValueError:
        raise ValueError(f"must be a whole number, not {value!r}") from None
