"""Reads a project: its pyproject.toml, checked as a whole, with the settings of this build."""

from __future__ import annotations

import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pyproject_metadata import StandardMetadata
from pyproject_metadata.errors import ConfigurationError, ExceptionGroup

from ..messages import BuildError, ConfigError, did_you_mean
from .checks import problems_in
from .model import Config
from .reading import read_table
from .settings import Given, OptionValue, apply_settings

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

MAX_PYPROJECT_BYTES = 4 * 2**20
_PROJECT_KEYS = (
    "authors classifiers dependencies description dynamic entry-points gui-scripts import-names "
    "import-namespaces keywords license license-files maintainers name optional-dependencies "
    "readme requires-python scripts urls version"
).split()


@dataclass(frozen=True)
class Project:
    root: Path
    document: dict[str, Any]
    metadata: StandardMetadata
    config: Config
    options: dict[str, OptionValue]
    origins: dict[str, str]  # for settings that came from -C or a variable, which
    environment: Mapping[str, str]


def underscored(name: str) -> str:
    """A project's name as it stands in the names of files and modules."""
    return re.sub(r"[-_.]+", "_", name)


def read_document(root: Path) -> dict[str, Any]:
    path = root / "pyproject.toml"
    if path.stat().st_size > MAX_PYPROJECT_BYTES:
        raise BuildError(f"{path} is larger than {MAX_PYPROJECT_BYTES >> 20} MiB")
    try:
        document = tomllib.loads(path.read_bytes().decode("utf-8-sig"))
        repr(document)  # fails on what no message could show: huge numbers, very deep tables
        return document
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BuildError(f"{path} is not UTF-8 (line {line}); save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise BuildError(f"{path} is not valid TOML: {error}") from None
    except ValueError:
        raise BuildError(f"{path} holds a number with thousands of digits; shorten it") from None
    except RecursionError:
        raise BuildError(f"{path} nests too deeply") from None


def table_in(document: dict[str, Any]) -> dict[str, Any]:
    tools = document.get("tool", {})
    table = tools.get("cudabackend", {}) if isinstance(tools, dict) else None
    if not isinstance(table, dict):
        raise BuildError("tool.cudabackend must be a table")
    for name in tools if "cudabackend" not in tools else ():
        if "did you mean" in did_you_mean(name, ["cudabackend"]):
            raise BuildError(f"there is a [tool.{name}] table; did you mean 'tool.cudabackend'?")
    return table


def load_project(
    root: Path,
    document: dict[str, Any],
    table: dict[str, Any],
    given: Given,
    environment: Mapping[str, str],
    provisional: bool = False,
) -> Project:
    """A provisional project serves `configure`, which may yet mend what is wrong in the table."""
    problems: list[str] = []
    config = read_table(Config, table, "tool.cudabackend", problems)
    config, options, origins = apply_settings(config, given, environment, problems)
    declared = document.get("project")
    if not isinstance(declared, dict):
        raise ConfigError(
            [*problems, "pyproject.toml needs a [project] table with a name and a version"]
        )
    problems += problems_in(config, declared)
    if provisional:
        problems = []
    for name in declared.keys() - _PROJECT_KEYS:
        problems.append(f"project.{name} is not a known key; {did_you_mean(name, _PROJECT_KEYS)}")
    if isinstance(dynamic := declared.get("dynamic"), list):
        # Dependencies may be both stated and dynamic (PEP 808): the build only adds to them.
        declared = {**declared, "dynamic": [name for name in dynamic if name != "dependencies"]}
    try:
        metadata = StandardMetadata.from_pyproject(
            {"project": declared}, root, allow_extra_keys=True, all_errors=True
        )
    except ExceptionGroup as group:
        raise ConfigError([*problems, *map(str, group.exceptions)]) from None
    except (ConfigurationError, ValueError) as error:
        raise ConfigError(
            [*problems, f"[project] or a file that it names cannot be read: {error}"]
        ) from None
    if problems:
        raise ConfigError(problems)
    return Project(root, document, metadata, config, options, origins, environment)
