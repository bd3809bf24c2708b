"""Asks git about the checkout that a folder is in."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from ..messages import BuildError, warn

# git sets these for its hooks. They would send every question to that one repository.
_ONE_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")
_warn_once = cache(warn)


def has_repository(folder: str | Path) -> bool:
    return os.path.exists(f"{folder}/.git")


def top_of_checkout(folder: str | Path) -> Path | None:
    return next(filter(has_repository, (Path(folder), *Path(folder).parents)), None)


def ask_git(folder: str | Path, *arguments: str, question: str = "") -> str | None:
    """git's answer, which is empty for a plain no. If it refuses: None, and a warning."""
    try:
        result = subprocess.run(
            ["git", *arguments],
            cwd=folder,
            env={name: value for name, value in os.environ.items() if name not in _ONE_REPOSITORY},
            input=os.fsencode(question),
            capture_output=True,
            check=False,
        )
        reason = " ".join(os.fsdecode(result.stderr).split())
        if result.returncode == 0 and reason:  # such as an ignore file that it cannot read
            _warn_once(f"git says: {reason}")
        if result.returncode == 0 or (result.returncode == 1 and not reason):
            return os.fsdecode(result.stdout)
    except OSError as error:
        reason = f"it cannot be run ({error.strerror}); install it"
    _warn_once(
        "git refuses to answer, so files are chosen by the ignore patterns "
        f"alone, and a tracked file that matches one is left out. The reason: {reason}"
    )
    return None


def commit_of(root: Path) -> str:
    if not top_of_checkout(root):
        return "unknown"
    # An untracked project may merely have been unpacked inside some other repository.
    tracked = ask_git(root, "ls-files", "pyproject.toml")
    commit = tracked and ask_git(root, "rev-parse", "--quiet", "--verify", "HEAD")
    if commit is None:
        raise BuildError(
            "{git.sha} and {git.commit} cannot be filled while git refuses; "
            "the warning above has the remedy"
        )
    return commit.strip() or "unknown"


def require_submodules(root: Path, folders: Iterable[str]) -> None:
    for folder in folders:
        path = root / folder
        if not path.is_dir() or not any(entry.name != ".git" for entry in path.iterdir()):
            raise BuildError(
                f"the submodule {folder} is empty; run: "
                f"git submodule update --init --recursive -- {folder}"
            )
