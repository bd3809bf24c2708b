"""The PEP 517 and PEP 660 hooks, and the one place where an error becomes a message."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from .console import console
from .messages import EXPECTED_ERRORS, last_words

TYPE_CHECKING = False  # every compile step imports this module, so it stays light
if TYPE_CHECKING:
    from .pipeline import Pipeline

ConfigSettings = Mapping[str, str | list[str]] | None


@contextmanager
def error_boundary() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:  # as in `| head`; Python would complain again as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise SystemExit(141) from None
    except EXPECTED_ERRORS as error:
        console.write(last_words(error), "red", error=True)
        raise SystemExit(130 if isinstance(error, KeyboardInterrupt) else 1) from None


@contextmanager
def pipeline(
    config_settings: ConfigSettings, root: str = ".", editable: bool = False
) -> Iterator[Pipeline]:
    from .pipeline import Pipeline

    with error_boundary():
        yield Pipeline(root, config_settings or {}, dict(os.environ), editable)


def get_requires_for_build_sdist(config_settings: ConfigSettings = None) -> list[str]:
    with pipeline(config_settings) as project:
        return project.sdist_requirements()


def get_requires_for_build_wheel(config_settings: ConfigSettings = None) -> list[str]:
    with pipeline(config_settings) as project:
        return project.wheel_requirements()


def get_requires_for_build_editable(config_settings: ConfigSettings = None) -> list[str]:
    with pipeline(config_settings, editable=True) as project:
        return project.wheel_requirements()


def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: ConfigSettings = None
) -> str:
    with pipeline(config_settings) as project:
        return project.write_metadata(metadata_directory)


def prepare_metadata_for_build_editable(
    metadata_directory: str, config_settings: ConfigSettings = None
) -> str:
    with pipeline(config_settings, editable=True) as project:
        return project.write_metadata(metadata_directory)


def build_sdist(sdist_directory: str, config_settings: ConfigSettings = None) -> str:
    with pipeline(config_settings) as project:
        return project.build_sdist(sdist_directory)


def build_wheel(
    wheel_directory: str,
    config_settings: ConfigSettings = None,
    metadata_directory: str | None = None,
) -> str:
    with pipeline(config_settings) as project:
        return project.build_wheel(wheel_directory)


def build_editable(
    wheel_directory: str,
    config_settings: ConfigSettings = None,
    metadata_directory: str | None = None,
) -> str:
    with pipeline(config_settings, editable=True) as project:
        return project.build_wheel(wheel_directory)


def update_editable() -> None:
    """Called by an editable install on import, which describes itself on the standard input."""
    import json

    install = json.load(sys.stdin)
    with pipeline(install["settings"], install["root"], editable=True) as project:
        project.update_editable(install)


def rebuild_editable(root: str, config_settings: str) -> None:
    """Called on import by the editable installs of earlier versions, which link to the sources."""
    from .dist.editable import outdated_error

    with error_boundary():
        raise outdated_error(root)
