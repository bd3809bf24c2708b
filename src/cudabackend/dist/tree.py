"""Walks the project, leaving out what git ignores and what is never anybody's source."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from pathspec import GitIgnoreSpec

from .. import files
from ..config.globs import is_generated
from ..messages import BuildError, warn

# Hidden files hold secrets more often than sources. The rest is output.
_NEVER = GitIgnoreSpec.from_lines(
    ".* __pycache__/ *.py[cod] *.so *.so.[0-9]* *.o *.egg-info/ *.dist-info/ node_modules/ *~ "
    "*.env "
    "/build/ /dist/ /wheelhouse/ /*.whl /*.tar.gz /compile_commands.json".split()
)


def patterns(lines: Sequence[str], key: str) -> GitIgnoreSpec:
    try:
        return GitIgnoreSpec.from_lines(lines)
    except ValueError as error:
        raise BuildError(f"{key} has a bad pattern: {error}") from None


def _ignore_file(path: Path) -> GitIgnoreSpec | None:
    """Like git, passes over lines that are no valid pattern."""
    lines = []
    for line in files.read_text(path).splitlines():
        try:
            GitIgnoreSpec.from_lines([line])
        except ValueError:
            continue
        lines.append(line)
    return GitIgnoreSpec.from_lines(lines) if lines else None


class Tree:
    def __init__(self, root: Path, left_out: Sequence[Path] = ()) -> None:
        self.root = root
        self._real_root = root.resolve()
        self._left_out = {str(path) for path in left_out}
        self._ignores: dict[str, list[tuple[str, GitIgnoreSpec]]] = {}
        self._outer = self._ignores_of_repository()

    def _ignores_of_repository(self) -> list[tuple[str, GitIgnoreSpec]]:
        """The rules of a repository around the project, unless they ignore the project itself."""
        folders = [self.root, *self.root.parents]
        top = next((n for n, folder in enumerate(folders) if (folder / ".git").exists()), None)
        if top is None or (self.root / "PKG-INFO").exists():
            return []
        sources = [(folder, folder / ".gitignore") for folder in folders[1 : top + 1]]
        sources.append((folders[top], folders[top] / ".git/info/exclude"))
        rules = [
            (os.path.relpath(self.root, folder), spec)
            for folder, path in sources
            if (spec := _ignore_file(path))
        ]
        rules = [("" if prefix == "." else f"{prefix}/", spec) for prefix, spec in rules]
        is_ignored = any(spec.match_file(f"{prefix}pyproject.toml") for prefix, spec in rules)
        return [] if is_ignored else rules

    def _is_ignored(self, path: str) -> bool:
        """The nearest .gitignore with an opinion decides."""
        folder = os.path.dirname(path.rstrip("/"))
        for prefix, spec in self._rules_in(folder):
            if (verdict := spec.check_file(path[len(prefix) :]).include) is not None:
                return verdict
        return any(spec.match_file(prefix + path) for prefix, spec in self._outer)

    def _rules_in(self, folder: str) -> list[tuple[str, GitIgnoreSpec]]:
        if folder not in self._ignores:
            own = _ignore_file(self.root / folder / ".gitignore")
            above = self._rules_in(os.path.dirname(folder)) if folder else []
            self._ignores[folder] = (
                [(f"{folder}/" if folder else "", own), *above] if own else above
            )
        return self._ignores[folder]

    def walk(
        self, folder: str = "", gitignore: bool = True, defaults: bool = True
    ) -> Iterator[str]:
        """The files under a folder, from the root. The folder itself is taken as named."""
        folder = "" if folder == "." else folder
        named = (self.root / folder).resolve()
        yield from self._walk(folder, gitignore, defaults, named, frozenset([str(named)]))

    def _walk(
        self, folder: str, gitignore: bool, defaults: bool, named: Path, above: frozenset[str]
    ) -> Iterator[str]:
        for entry in sorted(os.scandir(self.root / folder), key=lambda entry: entry.name):
            path = os.path.join(folder, entry.name)
            tested = f"{path}/" if entry.is_dir() else path
            # Below the top, only its own name counts: the folders above it have been accepted.
            alone = f"x/{tested.removeprefix(f'{folder}/')}" if folder else tested
            if entry.name == ".git" or entry.path in self._left_out:
                continue
            if defaults and _NEVER.match_file(alone):
                continue
            if gitignore and self._is_ignored(tested):
                continue
            real = Path(entry.path).resolve() if entry.is_symlink() or entry.is_dir() else None
            if real and entry.is_symlink() and defaults and not self._may_follow(path, real, named):
                continue
            if entry.is_file():
                yield path
            elif entry.is_dir() and not is_generated(entry.path) and str(real) not in above:
                yield from self._walk(path, gitignore, defaults, named, above | {str(real)})

    def _may_follow(self, path: str, target: Path, named: Path) -> bool:
        base = next(
            (base for base in (self._real_root, named) if target.is_relative_to(base)), None
        )
        if base is None:
            warn(
                f"{path} is left out, as it links outside the project; to ship it, "
                "name it in an include pattern"
            )
        return base is not None and not any(
            part.startswith(".") for part in target.relative_to(base).parts
        )

    def matching(self, lines: Sequence[str], key: str) -> list[str]:
        """Files that the project asks for by pattern, whatever else would leave them out."""
        spec = patterns(lines, key)
        everything = self.walk(gitignore=False, defaults=False) if lines else ()
        return [path for path in everything if spec.match_file(path) and "__pycache__" not in path]
