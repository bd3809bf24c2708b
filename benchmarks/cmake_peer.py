"""Builds a subject with scikit-build-core: CMake, ninja and one precompiled header for its C++.

CMake has no precompiled headers for nvcc. The commands are those that we plan, with full headers.
"""

import json
import os
import sys

from harness import TOOLKIT, measure

from cudabackend.pipeline import Pipeline

_PYPROJECT = """[project]
name = "peer"
version = "1.0"

[tool.scikit-build]
wheel.packages = []
cmake.build-type = ""
"""


def _listed(words):
    return " ".join(json.dumps(str(word)) for word in words)


def _cmake_lists(plan):
    lines = ["cmake_minimum_required(VERSION 3.24)", "project(peer CXX CUDA)"]
    lines += ["set(CMAKE_CUDA_RUNTIME_LIBRARY None)"]
    steps = {step.output: step for step in plan.compiles}
    for number, link in enumerate(plan.links):
        target, compiles = f"library{number}", [steps[path] for path in link.objects]
        lines += [
            f"add_library({target} MODULE {_listed(step.source for step in compiles)})",
            f'set_target_properties({target} PROPERTIES CUDA_ARCHITECTURES OFF DEFINE_SYMBOL "")',
            f"target_link_libraries({target} PRIVATE {json.dumps(' '.join(link.flags))})",
            f"install(TARGETS {target} DESTINATION .)",
        ]
        for language, step in {step.language: step for step in compiles}.items():
            flags = [f"-I{os.path.abspath(f[2:])}" if f[:2] == "-I" else f for f in step.flags]
            # gcc would take the header for one extension only. A subject that needs this fails.
            flags = [flag for flag in flags if not flag.startswith("-DTORCH_EXTENSION_NAME=")]
            flags += ["-Werror=invalid-pch"] if language == "c++" else []
            when = f"$<COMPILE_LANGUAGE:{'CUDA' if language == 'cuda' else 'CXX'}>"
            options = json.dumps(f"$<{when}:SHELL:{' '.join(flags).replace(',', '$<COMMA>')}>")
            lines.append(f"target_compile_options({target} PRIVATE {options})")
        header = 'PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:<torch/torch.h$<ANGLE-R>>"'
        reused = "REUSE_FROM library0" if number else header
        lines.append(f"target_precompile_headers({target} {reused})")
    return "\n".join(lines)


def build(subject):
    root = subject.unpack("cmake")
    os.chdir(root)
    plan = Pipeline(str(root), {"cuda-archs": subject.archs}, os.environ).preview()
    (root / "CMakeLists.txt").write_text(_cmake_lists(plan))
    (root / "pyproject.toml").write_text(_PYPROJECT)
    program = "from scikit_build_core.build import build_wheel; build_wheel('dist')"
    variables = {**subject.peer_variables, "CUDACXX": TOOLKIT.compiler}
    return measure([sys.executable, "-c", program], root, variables)
