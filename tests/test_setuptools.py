"""Our `BuildExtension` in a setup.py, beside torch's."""

import sys
import sysconfig

import pytest
from support import TOOLKIT, run, write

from cudabackend.compare.sass import kernels_in

SHARED = """
#include <Python.h>
#define TEXT_(x) #x
#define TEXT(x) TEXT_(x)
#define INIT_(x) PyInit_##x
#define INIT(x) INIT_(x)
static PyModuleDef module = {PyModuleDef_HEAD_INIT, TEXT(TORCH_EXTENSION_NAME), VALUE};
PyMODINIT_FUNC INIT(TORCH_EXTENSION_NAME)(void) { return PyModule_Create(&module); }
"""
SETUP = """
import os
from setuptools import Extension, setup
from torch.utils.cpp_extension import CppExtension, CUDAExtension
from {builder} import BuildExtension

class Checking(BuildExtension):
    def build_extension(self, extension):
        super().build_extension(extension)
        assert os.path.exists(self.get_ext_fullpath(extension.name))

class Wrapping(BuildExtension):
    def build_extensions(self):
        link = self.compiler.link_shared_object
        self.compiler.link_shared_object = lambda objects, path, **k: (link(objects, path, **k), os.stat(path))
        super().build_extensions()

value = lambda text: dict(define_macros=[("VALUE", f'"{{text}}"')])
setup(name="p", version="1", cmdclass={{"build_ext": {command}}}, ext_modules=[
    CppExtension("one", ["shared.cpp"], **value("a b")), Extension("two", ["shared.cpp"], **value("c")), {more}
])
"""
DOCS = "import torch, one, two; print(one.__doc__, two.__doc__)"


def build(folder, command="BuildExtension", more="", builder="cudabackend.setuptools", check=True):
    write(folder / "shared.cpp", SHARED)
    write(folder / "setup.py", SETUP.format(builder=builder, command=command, more=more))
    variables = {
        "CUDA_HOME": TOOLKIT.root,
        "PATH": f"{sysconfig.get_path('scripts')}:/usr/bin:/bin",
    }
    return run(
        sys.executable, "setup.py", "build_ext", "--inplace", cwd=folder, check=check, **variables
    )


def test_one_graph_with_a_device_link_gives_torchs_code(tmp_path):
    more = 'CUDAExtension("three", ["k.cu", "f.cu"], extra_compile_args={"nvcc": ["-rdc=true"], "nvcc_dlink": ["-dlink"]})'
    kernels = []
    for builder in ("torch.utils.cpp_extension", "cudabackend.setuptools"):
        folder = tmp_path / builder
        write(folder / "k.cu", "__device__ int f();\n__global__ void k(int* p) { *p = f(); }")
        write(folder / "f.cu", "__device__ int f() { return 3; }")
        output = build(folder, more=more, builder=builder).stdout
        kernels.append(kernels_in(next(folder.glob("three*.so"))))
    assert "[4/4] compiling" in output and kernels[0] == kernels[1] != {}
    assert run(sys.executable, "-c", DOCS, cwd=folder).stdout.endswith("a b c\n")


def test_a_subclass_with_no_ninja_finds_each_library_and_a_second_build_compiles_nothing(tmp_path):
    command = "Checking.with_options(use_ninja=False, no_python_abi_suffix=True)"
    assert build(tmp_path, command).stdout.count("objects: 1 compiled") == 2
    assert (tmp_path / "one.so").exists()
    assert build(tmp_path, command).stdout.count("objects: 1 up to date") == 2


def test_a_wrapper_around_the_link_finds_its_result(tmp_path):
    assert build(tmp_path, "Wrapping").stdout.count("objects: 1 compiled") == 2
    assert len(list(tmp_path.glob("build/temp*"))) == 1


@pytest.mark.parametrize("optional", [True, False])
def test_a_failed_compile(tmp_path, optional):
    write(tmp_path / "bad.cpp", "int f() { return undeclared; }")
    result = build(
        tmp_path, more=f'Extension("bad", ["bad.cpp"], optional={optional})', check=False
    )
    assert "undeclared" in result.stdout and "Traceback" not in result.stdout
    assert (result.returncode == 0) == optional == bool(list(tmp_path.glob("one*.so")))
