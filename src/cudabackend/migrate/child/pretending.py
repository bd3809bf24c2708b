"""Shows setup.py a machine with CUDA, ROCm or neither, whatever this one has.

The frameworks' `CppExtension` and `CUDAExtension` give way to ones that add nothing, so an
extension holds only what the project asked for.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace
from typing import Any

from ..recording import CAPABILITY, Recording
from .watching import Watcher

setuptools: Any = import_module("setuptools")


def capture_setup(setup: Callable[..., None]) -> None:
    distutils: Any = import_module("distutils.core")
    setuptools.setup = distutils.setup = setup


def pretend(recording: Recording, watcher: Watcher) -> None:
    machine = _Machine(recording, watcher)
    patches = {
        "torch": machine.torch,
        "torch.utils.cpp_extension": machine.torch_builder,
        "paddle": machine.paddle,
        "paddle.utils.cpp_extension.cpp_extension": machine.paddle_builder,
    }
    sys.meta_path.insert(0, _AfterImport(patches))
    _stamp_lines(watcher)


def _stamp_lines(watcher: Watcher) -> None:
    extension: Any = import_module("distutils.extension").Extension

    def stamped(cls: type, *arguments: Any, **keywords: Any) -> Any:
        made: Any = object.__new__(cls)
        made.migrate_line = watcher.line_in_setup()
        return made

    extension.__new__ = setuptools.Extension.__new__ = stamped


class _AfterImport:
    """Patches a module once it has run, so that a setup.py without torch never waits for it."""

    def __init__(self, patches: dict[str, Callable[[Any], None]]) -> None:
        self._patches = patches

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self._patches:
            return None
        specs = (finder.find_spec(name, path) for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, specs), None)
        loader: Any = spec and spec.loader
        if loader:
            execute = loader.exec_module

            def execute_and_patch(module: ModuleType) -> None:
                execute(module)
                self._patches[name](module)

            loader.exec_module = execute_and_patch
        return spec


class _Machine:
    def __init__(self, recording: Recording, watcher: Watcher) -> None:
        self._gpu = gpu = recording.gpu
        self._cuda = gpu if gpu and gpu.kind == "cuda" else None
        self._rocm = gpu if gpu and gpu.kind == "rocm" else None
        self._recording = recording
        self._watcher = watcher

    def torch(self, torch: Any) -> None:
        self._recording.framework_folders["torch"] = os.path.dirname(torch.__file__)
        torch.version.cuda = self._cuda and (torch.version.cuda or self._cuda.version)
        torch.version.hip = self._rocm and self._rocm.version
        self._answer(torch.cuda, is_available=bool(self._gpu), _is_compiled=bool(self._gpu))
        self._answer(torch.backends.cuda, is_built=bool(self._gpu))
        self._show_devices(torch.cuda)

    def torch_builder(self, builder: Any) -> None:
        builder.CUDA_HOME = self._cuda and self._cuda.home
        builder._find_cuda_home = lambda: builder.CUDA_HOME
        builder._get_cuda_arch_flags = lambda *flags: []  # it would ask the device
        builder.ROCM_HOME = builder.HIP_HOME = self._rocm and self._rocm.home
        builder.IS_HIP_EXTENSION = bool(self._rocm)
        builder.CppExtension = _extension_maker("torch", for_gpu=False)
        builder.CUDAExtension = _extension_maker("torch", for_gpu=True)

    def paddle(self, paddle: Any) -> None:
        self._recording.framework_folders["paddle"] = os.path.dirname(paddle.__file__)
        for module in (paddle, paddle.device):
            self._answer(
                module, is_compiled_with_cuda=bool(self._cuda), is_compiled_with_rocm=False
            )
        self._answer(paddle.version, cuda=self._cuda.version if self._cuda else "False")
        self._show_devices(paddle.device.cuda)

    def paddle_builder(self, builder: Any) -> None:
        def maker(for_gpu: bool) -> Callable[..., Any]:
            make = _extension_maker("paddle", for_gpu)
            # Paddle's setup() renames the extension after the project.
            return lambda sources, *rest, name="", **keys: make(name, sources, *rest, **keys)

        builder.CppExtension, builder.CUDAExtension = maker(False), maker(True)

    def _answer(self, module: Any, **answers: Any) -> None:
        """Only for the project: the framework itself would go on to use the missing device."""
        for name, answer in answers.items():
            setattr(module, name, self._for_project(getattr(module, name, None), answer))

    def _for_project(self, real: Any, answer: Any, note: str = "") -> Callable[..., Any]:
        def function(*arguments: Any, **keywords: Any) -> Any:
            if not self._watcher.is_direct(__name__):
                return real(*arguments, **keywords)
            if note:
                self._watcher.note(note)
            return answer

        return function

    def _show_devices(self, devices: Any) -> None:
        self._answer(devices, device_count=int(bool(self._gpu)))
        if not self._gpu:
            return
        major, minor = CAPABILITY
        self._answer(devices, current_device=0)
        answers = {
            "get_device_capability": CAPABILITY,
            "get_device_properties": SimpleNamespace(name="NVIDIA", major=major, minor=minor),
            "get_device_name": "NVIDIA",
            "get_arch_list": [f"sm_{major}{minor}"],
        }
        note = f"depends on the kind of GPU, and was shown one of capability {major}.{minor}"
        for name, answer in answers.items():
            setattr(devices, name, self._for_project(getattr(devices, name, None), answer, note))


def _extension_maker(framework: str, for_gpu: bool) -> Callable[..., Any]:
    def make(name: str, sources: Any, *arguments: Any, **keywords: Any) -> Any:
        linked = list(keywords.pop("dlink_libraries", ()))
        device_link = bool(keywords.pop("dlink", False) or linked)
        keywords["libraries"] = [*(keywords.get("libraries") or ()), *linked]
        extension = setuptools.Extension(
            name, list(map(os.fspath, sources)), *arguments, **keywords
        )
        extension.migrate_framework = framework
        extension.migrate_for_gpu = for_gpu
        extension.migrate_device_link = device_link
        return extension

    return make
