"""jit, BuildExtension and `run` on Windows, with modules that need none of torch's C++ API."""

import os
import sys

from cudabackend.toolchains.host import find_host_compiler

MODULE = (
    '#include "value_module.h"\n#include "number.h"\nVALUE_MODULE(TORCH_EXTENSION_NAME, NUMBER)'
)


def developer_prompt():
    variables = find_host_compiler(os.environ).variables
    return {**variables, "PATH": f"{variables['PATH']};{sys.prefix};{sys.prefix}/Scripts"}


def test_jit_loads_new_code_in_one_process(fixture):
    project = fixture("stable")
    project.write("csrc/module.cpp", MODULE)
    project.write(
        "use.py",
        """
        from cudabackend.jit import load, load_inline
        for number in (1, 2, 2):
            with open("csrc/number.h", "w") as file:
                file.write(f"#define NUMBER {number}")
            print(load("counted", ["csrc/module.cpp"]).value())
        text = 'extern "C" __declspec(dllexport) int seven() { return 7; }'
        path = load_inline("inlined", text, is_python_module=False, no_implicit_headers=True)
        import ctypes
        print(ctypes.CDLL(path).seven())
        """,
    )
    output = project.python("-W", "ignore", "use.py", TORCH_EXTENSIONS_DIR=project.root / "jit")
    assert output.split() == ["1", "2", "2", "7"]


def test_build_extension_sees_a_header_edit(fixture):
    project = fixture("stable")
    (project.root / "pyproject.toml").unlink()
    project.write("csrc/module.cpp", MODULE)
    project.write(
        "setup.py",
        """
        from setuptools import setup
        from torch.utils.cpp_extension import CppExtension
        from cudabackend.setuptools import BuildExtension
        setup(name="counted", packages=[], cmdclass={"build_ext": BuildExtension},
              ext_modules=[CppExtension("counted", ["csrc/module.cpp"])])
        """,
    )
    prompt = {**developer_prompt(), "DISTUTILS_USE_SDK": 1}  # setuptools finds no stand-in
    prompt["PYTHONIOENCODING"] = "utf-8"  # or it cannot log its commands
    for number in (1, 2):
        project.write("csrc/number.h", f"#define NUMBER {number}")
        output = project.python("setup.py", "build_ext", "-b", project.site, **prompt)
        assert "objects: 1 compiled" in output
        assert project.call("import torch, counted; print(counted.value())") == str(number)


def test_run_caches_the_compiles_of_cmake(fixture):
    project = fixture("thin")
    project.write(
        "CMakeLists.txt",
        """
        cmake_minimum_required(VERSION 3.18)
        project(engine CXX)
        set(CMAKE_DEPFILE_FLAGS_CXX /showIncludes)  # as for MSVC, also with its stand-in
        set(CMAKE_CXX_DEPFILE_FORMAT msvc)
        add_library(engine STATIC third_party/engine/engine.cpp)
        target_compile_definitions(engine PRIVATE BASE=1)
        """,
    )
    prompt = developer_prompt()
    configure = ["run", "cmake", "-B", "out", "-GNinja"]
    project.command(*configure, "-DCMAKE_BUILD_TYPE=Release", **prompt)
    build = ["run", "cmake", "--build", "out", "--clean-first"]
    assert "1 compiled" in project.command(*build, **prompt)
    assert "1 from the cache" in project.command(*build, **prompt)
    # ninja has learnt the headers from the cached compile.
    assert "engine.h" in project.command("run", "ninja", "-C", "out", "-t", "deps", **prompt)
