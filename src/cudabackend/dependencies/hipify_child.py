"""Run as a script, with hipify's folder and files to translate in place.

It has a process to itself because hipify prints, and keeps its results in a global.
"""

import importlib
import os
import sys
import types

if __name__ == "__main__":
    # As a package of its own, so that torch is not imported.
    package = sys.modules["hipify"] = types.ModuleType("hipify")
    package.__path__ = [sys.argv[1]]
    hipify = importlib.import_module("hipify.hipify_python")
    for path in sys.argv[2:]:
        results = hipify.hipify(
            project_directory=os.path.dirname(path),
            output_directory=os.path.dirname(path),
            extra_files=[path],
            is_pytorch_extension=True,
            hipify_extra_files_only=True,
            hip_clang_launch=True,  # clang reads <<< >>> itself, and hipify mangles some
        )
        with open(results[path].hipified_path or path, encoding="utf-8") as file:
            text = file.read().removeprefix(hipify.HIPIFY_C_BREADCRUMB)
        with open(path, "w", encoding="utf-8") as file:
            file.write(text)
        results.clear()
