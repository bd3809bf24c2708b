"""Records compiles and links in place of running them, and skips what would fetch or build."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
from typing import Any

from ... import files
from ...compilers import comparable
from .watcher import Watcher, stack

_RECORDED = b"recorded by cudabackend migrate: "  # how each output starts; its number follows
_WORD = re.compile(r"""(?:\\.|'[^']*'|"(?:\\.|[^"\\])*"|\S)+""")
_PLAIN = re.compile(r"""[^'"\\]*""")
_READING_GIT = (
    "describe|diff|diff-index|log|ls-files|rev-list|rev-parse|show|status|config --get"
    r"|symbolic-ref(?: --?\w+)* HEAD|(?:branch|tag) --(?:show-current|points-at|contains|list)"
    "|submodule status"
)
_FETCHES_OR_BUILDS = re.compile(
    r"(?:^|[;&|(\n]\s*|\bsh -c '?|\bbash -c '?)(?:\S*/)?(?:"
    r"(?:pip[\d.]*|uv|conda|apt|apt-get|sudo|curl|wget|cmake|make|ninja|meson|bazel|cargo)\s"
    r"(?!--version)"
    r"|python[\d.]*\s+(?:-m\s*pip|\S*setup\.py)\s"
    rf"|git\s(?!(?:-C\s+\S+\s+)?(?:{_READING_GIT}|--version)\s))"
)


def number_in(content: bytes) -> int:
    """Which recorded command made this file, counting from 1; 0 if none did."""
    return int(content[len(_RECORDED) :]) if content.startswith(_RECORDED) else 0


def record_commands(watcher: Watcher, is_failing: bool) -> None:
    popen: Any = subprocess.Popen
    start, system = popen.__init__, os.system
    recording, top = watcher.recording, watcher.mirror.top

    def record(words: list[str], folder: str, is_build: bool) -> bool:
        if not (command := comparable.read(words)):
            return False
        inputs = [os.path.normpath(os.path.join(folder, name)) for name in command.inputs]
        is_build |= any(frame.f_code.co_name == "build_extension" for frame in stack())
        parts = [number_in(files.read(path)) for path in inputs]
        # A test of the compiler really runs: its source is a temporary file, or was just written.
        if not any(parts) and not any(
            is_build + path.startswith(top) + (path not in recording.origins) >= 2
            for path in inputs
        ):
            return False
        recording.commands.append(entry := (folder, command, parts))
        number = next(n for n, one in enumerate(recording.commands, 1) if one is entry)  # threads
        if not is_failing:
            files.write(os.path.join(folder, command.output), _RECORDED + b"%d" % number)
        return True

    def stand_in(command: Any, folder: str) -> str:
        """The program to run in its place, if any."""
        is_text = isinstance(command, str | bytes | os.PathLike)
        text = os.fsdecode(command) if is_text else shlex.join(map(os.fsdecode, command))
        if re.search(r"\bnvcc\W* (?:-V|--version)", text):
            recording.asked["cuda"] = None
        is_ninja = re.fullmatch(r"(?:\S*/)?ninja(?: -v| -j ?\d+)*", text)
        if is_ninja and os.path.exists(f"{folder}/build.ninja"):
            listed = subprocess.check_output(["ninja", "-t", "commands"], cwd=folder, text=True)
            others = [c for c in listed.splitlines() if not record(_words(c), folder, True)]
            for line in others[:1]:
                recording.failure = f"ninja runs `{line[:40]}...`, which is no compile that we know"
        elif not record(_words(text), folder, False):
            if text == "ninja -t commands" or not _FETCHES_OR_BUILDS.search(f"{text.strip()} "):
                return ""
            shown = re.sub(r"^\S*/", "", text.replace(f"{watcher.mirror.project}/", ""))
            if not shown.startswith("git submodule"):  # the key `submodules` stands for that
                recording.skipped.append(watcher.at_line(f"runs `{shown}`"))
            return "true"
        return "false" if is_failing else "true"

    def watched_start(process: Any, args: Any, *rest: Any, **options: Any) -> None:
        program = stand_in(args, os.path.abspath(options.get("cwd") or "."))
        start(process, [program] if program else args, *rest, **options)

    def watched_system(command: Any) -> int:
        return system(stand_in(command, os.getcwd()) or command)

    popen.__init__, os.system = watched_start, watched_system


def _words(text: str) -> list[str]:
    try:  # shlex is too slow for a thousand long commands, so it gets only the quoted words
        return [w if _PLAIN.fullmatch(w) else "".join(shlex.split(w)) for w in _WORD.findall(text)]
    except ValueError:  # a script for a shell
        return []
