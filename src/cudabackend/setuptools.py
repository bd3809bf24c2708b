"""`BuildExtension`, in place of torch's: torch writes the commands, and our graph runs them."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

from setuptools.errors import CompileError, LinkError
from torch.utils import cpp_extension

from .graph.folder import locked_build_folder
from .graph.foreign import as_compile, commands_in, engine_in, write_for_ninja
from .messages import BuildError
from .plan.steps import Compile
from .toolchains.visual_studio import with_msvc

_PLATFORMS = ("linux", "win32")


class BuildExtension(cpp_extension.BuildExtension):  # type: ignore[misc]
    """Compiles all extensions side by side, trimmed, cached and within the memory that is free."""

    parallel: int | None
    build_temp: str

    def initialize_options(self) -> None:
        self._is_recording = self._is_batching = self._is_alone = False
        self._sources: set[str] = set()  # of the extensions so far
        self._compiles: dict[Path, Compile] = {}
        self._afterwards: list[Callable[[], object]] = []  # links, in their order
        super().initialize_options()

    def finalize_options(self) -> None:
        super().finalize_options()
        self.force = True  # timestamps must not decide what is up to date
        self._is_served = sys.platform in _PLATFORMS and not any(
            str(source).endswith(".sycl") for one in self.extensions or () for source in one.sources
        )
        self._jobs = 0 if self.parallel is True else int(self.parallel or 0)
        if self._is_served:
            self.parallel = None

    def __setattr__(self, name: str, value: Any) -> None:
        # As soon as the compiler is made, so that a project's own wrappers go around ours.
        if name == "compiler" and hasattr(value, "spawn") and "spawn" not in vars(value):
            for method in (one for one in ("spawn", "call") if hasattr(value, one)):
                setattr(value, method, partial(self._start, getattr(value, method)))
        super().__setattr__(name, value)

    def _start(self, start: Callable[..., Any], command: Sequence[str], **options: Any) -> None:
        if self._is_recording:
            self._record([*map(str, command)], Path.cwd(), partial(start, command, **options))
        else:
            start(command, **options)

    def _record(self, command: list[str], root: Path, start: Callable[[], object]) -> None:
        if not (step := as_compile(command, root)):
            self._afterwards.append(start)
            if self._is_alone:
                self._run_recorded()
            return
        if self._compiles.get(step.output, step) != step:  # another extension has that object
            self._run_recorded()
        self._compiles[step.output], self._root = step, root

    def _record_ninja_file(self, base: Path, build_directory: str, *_: Any, **__: Any) -> None:
        for command, _output in commands_in(Path(build_directory, "build.ninja"), base, os.environ):
            self._record(command, base, partial(subprocess.check_call, command, cwd=base))

    def build_extensions(self) -> None:
        # A project's own code around a build or a link may expect the library when that returns.
        is_wrapped = any(
            name.startswith("link") and callable(value)
            for name, value in vars(self.compiler).items()
        )
        self._is_batching = (
            not is_wrapped and type(self).build_extension is BuildExtension.build_extension
        )
        try:
            super().build_extensions()
        finally:
            self._is_batching = False
        self._run_recorded()

    def build_extension(self, extension: Any) -> None:
        if not self._is_served:
            super().build_extension(extension)
            return
        if extension.optional and self._compiles:
            try:
                self._run_recorded()
            except (CompileError, LinkError) as error:  # not this extension's, so not forgiven
                raise SystemExit(f"error: {error}") from None
        self._is_alone = extension.optional or not self._is_batching
        with self._recording(extension):
            super().build_extension(extension)

    @contextmanager
    def _recording(self, extension: Any) -> Iterator[None]:
        usual, sources = self.build_temp, set(map(os.path.abspath, extension.sources))
        os.makedirs(usual, exist_ok=True)
        self._folder = Path(usual, "cudabackend-build").absolute()
        record = partial(self._record_ninja_file, self._folder.parent)
        if sources & self._sources:  # its objects must not take the place of another's
            self.build_temp = os.path.join(usual, f"for-{extension.name}")
        self._sources |= sources
        self._is_recording = True
        try:
            with mock.patch.multiple(
                cpp_extension, create=True, _run_ninja_build=record, _maybe_write=write_for_ninja
            ):
                yield
        finally:
            self.build_temp, self._is_recording = usual, False

    def _run_recorded(self) -> None:
        compiles, afterwards = list(self._compiles.values()), self._afterwards
        self._compiles, self._afterwards = {}, []
        was_recording, self._is_recording = self._is_recording, False
        try:
            if compiles:
                with locked_build_folder(self._folder):
                    environment = with_msvc(os.environ, cl=getattr(self.compiler, "cc", ""))
                    engine = engine_in(self._root, self._folder, environment, self._jobs)
                    engine.run(compiles, [])
        except BuildError as error:
            raise CompileError(str(error)) from None
        try:
            for start in afterwards:
                start()
        except Exception as error:  # its class differs between versions of setuptools
            raise LinkError(str(error)) from None
        self._is_recording = was_recording
