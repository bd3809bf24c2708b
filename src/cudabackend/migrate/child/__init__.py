"""Runs in a forked process: setup.py's own wheel build, in the copy of the project."""

from __future__ import annotations

import os
import pickle
import runpy
import sys
import sysconfig
import traceback
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from ...compilers.comparable import PYTHON_FLAGS
from ..mirror import Mirror
from ..model import Recording, Scenario
from .commands import record_commands
from .machine import show_machine
from .watcher import Watcher


def record(
    mirror: Mirror, scenario: Scenario, words: list[str], variables: Mapping[str, str], out: Path
) -> None:
    """Leaves the wheel, the recording and setup.py's output in `out`."""
    with open(out / "output", "wb") as output:
        for descriptor in (1, 2):
            os.dup2(output.fileno(), descriptor)
    sys.stdout = sys.stderr = open(1, "w", buffering=1, closefd=False)  # noqa: SIM115
    os.environ.clear()
    os.environ.update(variables, PWD=mirror.project)
    os.chdir(mirror.project)
    sys.path[0], sys.dont_write_bytecode = mirror.project, True
    recording = Recording()
    watcher = Watcher(recording, mirror, scenario)
    _prepare_setuptools(watcher)
    show_machine(watcher, scenario)
    record_commands(watcher, is_failing="failing" in scenario)
    script = f"{mirror.project}/setup.py"
    mirror.start()
    watcher.start([script, "bdist_wheel", "--dist-dir", str(out), *words])
    try:
        runpy.run_path(script, run_name="__main__")
    except BaseException as error:
        if not isinstance(error, SystemExit) or error.code:
            recording.failure = _failure(error, mirror.project)
    for module, name, function in watcher.unpatched:
        if vars(module).get(name) is not function:
            watcher.note(
                f"setup.py replaces {name} in torch's builder; its real commands were used"
            )
    (out / "recording").write_bytes(pickle.dumps(recording))
    os._exit(0)  # threads that setup.py has left must not keep us waiting


def _prepare_setuptools(watcher: Watcher) -> None:
    # How this Python was built is no part of the project.
    programs = {"CC": "gcc", "CXX": "g++", "LDSHARED": "gcc -shared", "LDCXXSHARED": "g++ -shared"}
    for module in (sysconfig, import_module("distutils.sysconfig")):
        module.get_config_vars().update(
            programs, CFLAGS=PYTHON_FLAGS, OPT=PYTHON_FLAGS, Py_ENABLE_SHARED=0
        )
    distribution: Any = import_module("setuptools").Distribution
    distribution.fetch_build_eggs = lambda *_: []  # as under pip
    run_commands = distribution.run_commands

    def run_and_note(self: Any) -> None:
        extensions = self.ext_modules or ()
        watcher.recording.optional += [one.name for one in extensions if one.optional]
        builder = sys.modules.get("torch.utils.cpp_extension")
        has_cuda = any(str(source).endswith(".cu") for one in extensions for source in one.sources)
        if (
            builder
            and has_cuda
            and self.get_command_class("build_ext").__module__.startswith("setuptools")
        ):
            watcher.note("only torch's BuildExtension can compile these sources, so it was used")
            self.cmdclass["build_ext"] = builder.BuildExtension
        run_commands(self)
        for name, command in self.cmdclass.items():
            is_own = getattr(command, "__module__", "") == "__main__"
            if is_own and not (self.have_run.get(name) or name.startswith("build")):
                watcher.note(f"the command {name} is no part of a wheel build, and is left behind")

    distribution.run_commands = run_and_note


def _failure(error: BaseException, root: str) -> str:
    places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError):
        places.append((error.filename or "", error.lineno))
    own = [f"{os.path.relpath(file, root)}:{n}" for file, n in places if file.startswith(root)]
    failure = f"{own[-1] if own else 'setup.py'} stops with {type(error).__name__}: {error}"
    if isinstance(error, ModuleNotFoundError):
        # setuptools no longer has this module, which many older setup.py files import.
        what = "'setuptools<81'" if error.name == "pkg_resources" else "what setup.py imports"
        failure += f"\nInstall {what} for {sys.executable}."
    return failure
