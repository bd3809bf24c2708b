"""Shows setup.py the machine of a scenario, and notes which of its facts setup.py asks for."""

from __future__ import annotations

import os
import platform
import sys
from collections import namedtuple
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from types import SimpleNamespace
from typing import Any

from ...compilers.nvcc import archs
from ..model import Scenario
from .watcher import Watcher

ROCM_VERSION = "7.0.0"
_Version = namedtuple("_Version", "major minor micro releaselevel serial")


def show_machine(watcher: Watcher, scenario: Scenario) -> None:
    machine = _Machine(watcher, scenario)
    machine.python()
    patches = {
        "torch": machine.torch,
        "torch.utils.cpp_extension": machine.torch_builder,
        "paddle": machine.paddle,
    }
    for name in [name for name in patches if name in sys.modules]:
        patches.pop(name)(sys.modules[name])
    sys.meta_path.insert(0, _AfterImport(patches))


class _AfterImport:
    """Patches a module once it has run, so that a setup.py without torch never waits for it."""

    def __init__(self, patches: dict[str, Callable[[Any], None]]) -> None:
        self._patches = patches

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in self._patches else None
        loader: Any = spec and spec.loader
        if loader:
            execute = loader.exec_module
            loader.exec_module = lambda module: execute(module) or self._patches[name](module)
        return spec


class _NotCompiled:
    """Stands for a module of `load()` and for its answers, which pass every test for a minimum."""

    def __getattr__(self, name: str) -> _NotCompiled:
        return self

    def __call__(self, *arguments: Any, **keywords: Any) -> _NotCompiled:
        return self

    def __ge__(self, other: object) -> bool:
        return True

    def __le__(self, other: object) -> bool:
        return False

    __gt__, __lt__ = __ge__, __le__


class _Machine:
    def __init__(self, watcher: Watcher, scenario: Scenario) -> None:
        self._watcher, self._scenario = watcher, scenario
        self._gpu = scenario["gpu"]
        self._cuda = scenario["cuda"] if self._gpu == "cuda" else None
        self._is_windows = scenario["platform"] == "win32"

    def _show(self, module: Any, fact: str, **values: Any) -> None:
        """Only to the project: a library would go on to use what is not there."""

        def shown(name: str) -> property:
            return property(
                lambda _: values[name] if self._watcher.asks(fact) else vars(module)[name],
                lambda _, value: vars(module).update({name: value}),
            )

        members = {name: shown(name) for name in values if name in vars(module)}
        module.__class__ = type("module", (type(module),), members)

    def _answer(self, module: Any, fact: str, **answers: Any) -> None:
        def function(real: Any, answer: Any) -> Callable[..., Any]:
            return lambda *given, **keys: (
                answer if self._watcher.asks(fact) else real(*given, **keys)
            )

        for name, answer in answers.items():
            setattr(module, name, function(getattr(module, name, None), answer))

    def python(self) -> None:
        scenario, is_windows = self._scenario, self._is_windows
        major, minor = map(int, scenario["python"].split("."))
        self._show(
            sys, "python", version_info=_Version(major, minor, sys.version_info[2], "final", 0)
        )
        self._show(sys, "platform", platform=scenario["platform"])
        self._show(os, "platform", name="nt" if is_windows else "posix")
        self._answer(platform, "platform", system="Windows" if is_windows else "Linux")
        self._answer(
            platform, "machine", machine=scenario["machine"], processor=scenario["machine"]
        )
        compiler = import_module("distutils.unixccompiler").UnixCCompiler
        real = compiler.__getattribute__
        compiler.__getattribute__ = lambda one, name: (
            "msvc"
            if name == "compiler_type" and self._watcher.asks("platform") and is_windows
            else real(one, name)
        )

    def torch(self, torch: Any) -> None:
        version = torch.__version__
        if not version.startswith(f"{self._scenario['torch']}."):
            version = type(version)(f"{self._scenario['torch']}.0")
        torch.version.cuda = self._cuda
        torch.version.hip = ROCM_VERSION if self._gpu == "rocm" else None
        torch.cuda._is_compiled = lambda: self._gpu != "none"
        self._show(torch, "torch", __version__=version)
        self._show(torch.version, "torch", __version__=str(version))
        self._show(torch.version, "cuda", cuda=torch.version.cuda)
        self._show(torch.version, "rocm", hip=torch.version.hip)
        self._answer(torch.backends.cuda, "gpu", is_built=self._gpu != "none")
        self._answer(torch.backends.cudnn, "gpu", is_available=bool(self._cuda), version=99999)
        self._show_devices(torch.cuda)

    def torch_builder(self, builder: Any) -> None:
        builder.CUDA_HOME, home = os.environ.get("CUDA_HOME"), os.environ.get("ROCM_HOME")
        builder._find_cuda_home = lambda: builder.CUDA_HOME
        builder._check_cuda_version = lambda *_: None
        vars(builder).update(ROCM_HOME=home, HIP_HOME=home, IS_HIP_EXTENSION=bool(home))
        self._show(builder, "rocm", ROCM_HOME=home, HIP_HOME=home, IS_HIP_EXTENSION=bool(home))
        self._show(builder, "platform", IS_WINDOWS=self._is_windows)
        if home:  # our build translates the same sources, so they keep their names
            hipify: Any = import_module("torch.utils.hipify.hipify_python")
            hipify.hipify = lambda *_, **__: {}

        def load(*arguments: Any, **keywords: Any) -> _NotCompiled:
            self._watcher.note("load() was not compiled; whatever it tests was taken to be there")
            return _NotCompiled()

        builder.load = builder.load_inline = load
        own = {name: one for name, one in vars(builder).items() if callable(one)}
        self._watcher.unpatched += [
            (builder, name, one) for name, one in own.items() if name != "_get_cuda_arch_flags"
        ]
        # torch's builder asks the GPU only if no architecture is named.
        flags, requested = builder._get_cuda_arch_flags, "TORCH_CUDA_ARCH_LIST"
        builder._get_cuda_arch_flags = lambda *given: (
            os.environ.setdefault(requested, "8.0+PTX") and flags(*given)
        )

    def paddle(self, paddle: Any) -> None:
        for module in (paddle, paddle.device):
            self._answer(module, "gpu", is_compiled_with_cuda=bool(self._cuda))
        self._answer(paddle.version, "cuda", cuda=self._cuda or "False")
        self._show_devices(paddle.device.cuda)
        builder: Any = import_module("paddle.utils.cpp_extension.cpp_extension")
        builder.CUDA_HOME, builder.CCACHE_HOME = os.environ.get("CUDA_HOME"), None

    def _show_devices(self, devices: Any) -> None:
        is_there = self._gpu != "none" and "headless" not in self._scenario
        self._answer(devices, "gpu", is_available=is_there, device_count=int(is_there))
        if is_there:
            major, minor, *_ = archs.read((self._scenario["archs"] or "8.0").split(";"))[-1]
            device = SimpleNamespace(name="GPU", major=major, minor=minor, gcnArchName="gfx942")
            self._answer(devices, "gpu", current_device=0, get_device_name="GPU")
            self._answer(devices, "archs", get_device_capability=(major, minor))
            self._answer(devices, "archs", get_device_properties=device)
            self._answer(devices, "archs", get_arch_list=[f"sm_{major}{minor}"])
