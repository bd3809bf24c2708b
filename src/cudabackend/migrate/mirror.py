"""A copy of the project for setup.py to run in, with no link that leads to a real file.

The copy has the project's own path under a folder that stands for `/`. Large files and whatever is
around the project are copied only when setup.py, or a command that it runs, asks for them.
"""

from __future__ import annotations

import codecs
import os
import re
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .. import files
from ..config.globs import is_generated
from ..toolchains.git import ask_git

_LARGE = 16 * 2**20
_EARLIER_BUILDS = ("build/lib*", "build/temp*", "build/bdist*", "*.egg-info", "*/*.egg-info")
_CHANGES = "os.chmod os.link os.mkdir os.remove os.rename os.rmdir os.truncate os.utime".split()


class Mirror:
    def __init__(self, top: str, project: str) -> None:
        self.top, self.project = top, project
        self._known: dict[str, str] = {}  # where each path leads; what is deleted stays deleted
        self._hollow: dict[str, int] = {}  # files that have only their size and this time so far
        self._untouched: dict[str, int] = {}  # when each file of the fresh copy last changed
        self._is_busy = False
        os.makedirs(top)

    def renew(self) -> None:
        """Undoes what the last run did, which is far less work than a new copy."""
        kept = self._stamps()
        for path in sorted(kept, reverse=True):
            if kept[path] != self._untouched.get(path):
                files.remove_tree(path) if not kept.pop(path) else files.remove(path)
        if kept and kept == self._untouched:
            return
        for path in [path for path in kept if path.endswith("/.git")]:
            files.remove_tree(path)
        self._known = {self.top: self.top}
        self._fetch(self.project, is_deep=True)
        for folder in Path(self.project.removeprefix(self.top)).parents:
            self._reach(os.path.normpath(f"{self.top}/{folder}/.git"))
        for pattern in _EARLIER_BUILDS:  # setuptools would put their files into the wheel
            for folder in Path(self.project).glob(pattern):
                files.remove_tree(folder)
        for name in ("pyproject.toml", "setup.cfg"):  # setuptools cannot read past this mark
            self._fill(copy := self._reach(f"{self.project}/{name}"))
            if (content := files.read(copy)).startswith(codecs.BOM_UTF8):
                files.write(copy, content.removeprefix(codecs.BOM_UTF8))
        self._untouched = self._stamps()

    def changed_files(self) -> list[str]:
        stamps = self._stamps()
        return [p for p in stamps if stamps[p] and stamps[p] != self._untouched.get(p)]

    def _stamps(self) -> dict[str, int]:
        """0 for a folder."""
        stamps, pending = {}, [self.top]
        while pending:
            for entry in os.scandir(pending.pop()):
                is_folder = entry.is_dir(follow_symlinks=False)
                stamps[entry.path] = 0 if is_folder else os.lstat(entry).st_ctime_ns
                pending += [entry.path] * is_folder
        return stamps

    def start(self) -> None:
        sys.addaudithook(self._audit)
        # These have no audit event. Imports go through `posix`, and Python 3.10's paths round `os`.
        for owner, name in (os, "stat"), (os, "lstat"), (os, "access"), (Path, "stat"):
            setattr(owner, name, self._audited(getattr(owner, name)))
        vars(sys.modules[os.name])["stat"] = os.stat

    def _audited(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def audited(path: Any, *arguments: Any, **keywords: Any) -> Any:
            self._audit("stat", (path,))
            return function(path, *arguments, **keywords)

        for group in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            group.update([audited] if function in group else [])
        return audited

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self._is_busy:
            return
        self._is_busy = True
        try:
            if event in ("stat", "os.chdir"):
                self._reach(_absolute(arguments[0]))
            elif event == "open":
                self._fill(self._reach(_absolute(arguments[0])))
            elif event in ("os.listdir", "os.scandir", "shutil.rmtree"):
                self._fetch(_absolute(arguments[0] or "."), is_deep=event == "shutil.rmtree")
            elif event in _CHANGES:
                for path in map(_absolute, arguments[:2]):
                    for copy in self._fetch(path, is_deep=event == "os.rename"):
                        self._fill(copy)
            elif event == "os.system":
                self._prepare_for([arguments[0]], ".")
            elif event == "subprocess.Popen":
                self._prepare_for(arguments[1], arguments[2] or ".")
        finally:
            self._is_busy = False

    def _prepare_for(self, command: list[Any], folder: Any) -> None:
        """Another program cannot be watched, so it gets what its command line names."""
        texts = list(map(os.fsdecode, command))
        words = re.findall(r"""[^\s;&|<>()=,"'`]+""", " ".join(texts))
        for word in {".", *texts, *words}:
            named = re.sub(r"[^/]*[*?[].*", "", word)  # of a glob, the folder
            path = os.path.normpath(os.path.join(_absolute(folder), named))
            self._fill(self._reach(path))
            for copy in self._fetch(path, is_deep=not Path(self.project).is_relative_to(path)):
                self._fill(copy, up_to=_LARGE)

    def _fetch(self, path: str, is_deep: bool) -> list[str]:
        """It and what it holds. Links are not followed further."""
        copies, pending = [self._reach(path)], [self._reach(path)]
        while pending:
            real = (folder := pending.pop()).removeprefix(self.top) or "/"
            if folder in self._known and os.path.isdir(real) and os.access(real, os.R_OK):
                for entry in os.scandir(real):
                    is_folder = entry.is_dir(follow_symlinks=False)
                    if not (is_folder and is_generated(entry.path)):
                        copies.append(self._reach(f"{folder}/{entry.name}"))
                        pending += copies[-1:] * (is_deep and is_folder and entry.name != ".git")
        return copies

    def _reach(self, path: str) -> str:
        """Makes each step of a path in the mirror exist if the real one does, and resolves it."""
        if path not in self._known and path.startswith(f"{self.top}/"):
            folder, name = os.path.split(path)
            copy = f"{self._reach(folder)}/{name}"
            self._known[path] = self._make(copy) if copy == path else self._reach(copy)
        return self._known.get(path, path)

    def _make(self, copy: str) -> str:
        real = copy.removeprefix(self.top)
        if os.path.islink(copy):  # from before the last run
            return self._reach(os.path.realpath(copy))
        is_wanted = os.path.isdir(os.path.dirname(copy)) and not os.path.lexists(copy)
        if (
            not is_wanted
            or "/.git/" in real
            or not (os.access(real, os.R_OK) or os.path.isdir(real))
        ):
            return copy
        if real.endswith("/.git"):
            _copy_repository(os.path.dirname(real), copy)
        elif os.path.islink(real):
            os.symlink(target := self.top + os.path.realpath(real).rstrip("/"), copy)
            self._fill(self._reach(target), up_to=_LARGE)
            return target
        elif os.path.isdir(real):
            os.mkdir(copy)
        elif os.path.isfile(real):
            status = os.stat(real)
            if status.st_size <= _LARGE and copy.startswith(f"{self.project}/"):
                shutil.copyfile(real, copy)
            else:
                with open(copy, "wb") as file:
                    file.truncate(status.st_size)
                self._hollow[copy] = status.st_mtime_ns
            os.chmod(copy, status.st_mode | 0o200)
            os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
        return copy

    def _fill(self, copy: str, up_to: float = float("inf")) -> None:
        if copy in self._hollow and os.path.isfile(copy) and os.path.getsize(copy) <= up_to:
            moment = self._hollow.pop(copy)
            if os.stat(copy).st_mtime_ns == moment:  # else a command has written it
                shutil.copyfile(copy.removeprefix(self.top), copy)
                os.utime(copy, ns=(moment, moment))


def _absolute(path: Any) -> str:
    is_path = isinstance(path, str | bytes | os.PathLike)  # and not a descriptor or a mode
    return os.path.abspath(os.fsdecode(path)) if is_path else ""


def _copy_repository(checkout: str, copy: str) -> None:
    """One of its own, which borrows the real one's objects as `git clone --shared` does."""
    answer = ask_git(checkout, "rev-parse", "--git-common-dir", "--git-dir")
    if not answer:
        return
    shared, own = (os.path.join(checkout, line) for line in answer.splitlines())
    large = shutil.ignore_patterns("objects", "modules", "worktrees", "lfs", "annex", "*.ipc")

    def left_out(folder: str, names: list[str]) -> set[str]:
        return large(folder, names) if folder in (shared, own) else set()

    for folder in dict.fromkeys((shared, own)):  # a worktree has its own HEAD and index
        shutil.copytree(
            folder, copy, ignore=left_out, dirs_exist_ok=True, ignore_dangling_symlinks=True
        )
    files.remove(f"{copy}/commondir")
    files.write(f"{copy}/objects/info/alternates", os.fsencode(f"{shared}/objects\n"))
    settings = re.sub(rb"(?m)^\s*(?:worktree|bare) *=.*", b"", files.read(f"{copy}/config"))
    files.write(f"{copy}/config", settings)
