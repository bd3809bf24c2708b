"""Written by cudabackend: registers the Paddle ops of the library beside it, as functions."""

import importlib
import importlib.machinery
import importlib.util
import linecache
import os
import sys

from .rebuild_command import rebuild_command

BUILT: dict[str, str] = {}


def _check_version() -> None:
    version = importlib.import_module("paddle.version").full_version
    if BUILT["paddle"] and version.split(".")[:2] != BUILT["paddle"].split(".")[:2]:
        raise ImportError(
            f"{BUILT['project']} was built against Paddle {BUILT['paddle']}, but this is Paddle "
            f"{version}. With cudabackend installed, build it again:"
            f"\n  {rebuild_command(BUILT['project'])}"
        )


def _define_ops(path: str) -> None:
    """Paddle writes each function itself, as it does for its own builder."""
    builder = importlib.import_module("paddle.utils.cpp_extension.extension_utils")
    for op in builder.load_op_meta_info_and_register_op(path):
        source, name = builder._custom_api_content(op), f"<{__name__}.{op}>"
        # paddle.jit.to_static reads the source of the functions that it meets.
        linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
        exec(compile(source, name, "exec"), globals())


def _adopt_bindings(path: str) -> None:
    """The library may also be a Python module of this name."""
    loader = importlib.machinery.ExtensionFileLoader(__name__, path)
    ours = sys.modules.pop(__name__)
    try:
        module = importlib.util.module_from_spec(
            importlib.machinery.ModuleSpec(__name__, loader, origin=path)
        )
        loader.exec_module(module)
        globals().update(item for item in vars(module).items() if not item[0].startswith("__"))
    except ImportError as error:
        if "PyInit_" not in str(error):
            raise
    finally:
        sys.modules[__name__] = ours


if BUILT:
    _check_version()
    _path = os.path.join(os.path.dirname(os.path.abspath(__file__)), BUILT["library"])
    _define_ops(_path)
    _adopt_bindings(_path)
