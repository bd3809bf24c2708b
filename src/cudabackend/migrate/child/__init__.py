"""Runs in a process of its own: executes setup.py up to its call of setup(), and reports."""

from __future__ import annotations

import os
import pickle
import runpy
import sys
import traceback
import warnings
from typing import Any, NoReturn

from ..recording import Recording, Request
from .mirror import Mirror
from .watching import Watcher


def main(request_file: str) -> NoReturn:
    with open(request_file, "rb") as file:
        request: Request = pickle.load(file)
    recording = Recording(request.root, request.gpu)
    watcher = Watcher(recording)
    script = os.path.join(request.root, "setup.py")

    def finish(failure: str = "") -> NoReturn:
        recording.failure = failure
        with open(request.answer_file, "wb") as answer:
            pickle.dump(recording, answer)
        sys.stdout.flush()
        sys.stderr.flush()
        # What follows setup() expects a finished build, and may catch any exception.
        os._exit(0)

    def setup(**keywords: Any) -> NoReturn:
        # setuptools' advice is of no use to a project that leaves it.
        warnings.simplefilter("ignore")
        try:
            describe(keywords, recording, watcher)
        except (Exception, SystemExit) as error:
            finish(f"setuptools rejects the arguments of setup(): {error}")
        finish()

    try:
        from .distribution import describe
        from .pretending import capture_setup, pretend
    except ImportError as error:
        finish(f"setup.py cannot be run: {error}; install setuptools for {sys.executable}")
    try:
        mirror = Mirror(request.mirror, request.root)
    except OSError as error:
        finish(f"the project cannot be copied: {error}")
    capture_setup(setup)
    pretend(recording, watcher)
    os.chdir(request.root)
    sys.path[0] = request.root
    sys.argv = [script, "bdist_wheel"]
    os.environ["PWD"] = request.root
    mirror.start()
    watcher.start()
    try:
        runpy.run_path(script, run_name="__main__")
    except SystemExit as stop:
        why = f": {stop.code}" if isinstance(stop.code, str) else ""
        finish(f"{_place(stop, request.root)} exits before calling setup(){why}")
    except Exception as error:
        finish(_failure(error, request.root))
    finish("setup.py ends without calling setup()")


def _place(error: BaseException, root: str) -> str:
    """The project's own line that was running last."""
    places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError):
        places.append((error.filename or "", error.lineno))
    own = [f"{os.path.relpath(file, root)}:{n}" for file, n in places if file.startswith(root)]
    return own[-1] if own else "setup.py"


def _failure(error: Exception, root: str) -> str:
    text = error.msg if isinstance(error, SyntaxError) else str(error)
    failure = f"{_place(error, root)} failed with {type(error).__name__}: {text}"
    if isinstance(error, ModuleNotFoundError):
        # setuptools no longer has this module, which many older setup.py files import.
        what = "'setuptools<81'" if error.name == "pkg_resources" else "what setup.py imports"
        failure += f"\nInstall {what} for {sys.executable}."
    return failure
