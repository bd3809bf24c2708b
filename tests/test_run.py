"""`cudabackend run`, around builds that know nothing of it."""

import os
import signal
import subprocess
import sys
import sysconfig

import pytest
from support import KERNEL, TOOLKIT, run, run_paths, targets_in, wait_for, write

RUN = (sys.executable, "-m", "cudabackend", "run")
MODULE = """
#include <Python.h>
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "m"};
PyMODINIT_FUNC PyInit_m(void) { return PyModule_Create(&module); }
"""
TORCH_SETUP = """
from setuptools import setup
from torch.utils.cpp_extension import CUDA_HOME, BuildExtension, CUDAExtension
extension = CUDAExtension("m", ["m.cpp", "k.cu"], runtime_library_dirs=[f"{CUDA_HOME}/lib64"])
setup(name="m", version="1", ext_modules=[extension], cmdclass={"build_ext": BuildExtension.with_options(use_ninja=%s)})
"""


@pytest.fixture(autouse=True)
def environment(monkeypatch, tmp_path):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setenv("CUDA_HOME", str(TOOLKIT.root))
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=":")


@pytest.mark.parametrize("use_ninja", [True, False])
def test_torchs_builder(tmp_path, use_ninja):
    write(tmp_path / "p/m.cpp", MODULE)
    write(tmp_path / "p/k.cu", KERNEL)
    write(tmp_path / "p/setup.py", TORCH_SETUP % use_ninja)
    output = run(*RUN, sys.executable, "setup.py", "build_ext", "-i", cwd=tmp_path / "p").stdout
    assert output.endswith("cudabackend: 2 compiles: 2 compiled\n")
    (library,) = tmp_path.glob("p/m*.so")
    assert targets_in(library) == {"sm_80"} and f"{TOOLKIT.root}/lib64" in run_paths(library)
    assert str(tmp_path / "cache").encode() not in library.read_bytes()
    assert ".debug_info" in run("readelf", "-S", library).stdout  # Python's own flags have -g
    assert not list(tmp_path.glob("tmp/cudabackend*"))


@pytest.mark.parametrize(
    "frontend",
    [
        ("pip", "wheel", "--no-build-isolation", "."),
        pytest.param(("pip", "wheel", "."), marks=pytest.mark.slow),
        pytest.param(
            ("uv", "build", "--wheel", "--python", sys.executable), marks=pytest.mark.slow
        ),
    ],
    ids=["pip", "isolated pip", "uv"],
)
def test_frontends(tmp_path, frontend):
    write(tmp_path / "p/m.c", MODULE)
    write(
        tmp_path / "p/setup.py",
        "from setuptools import *\nsetup(name='m', ext_modules=[Extension('m', ['m.c'])])",
    )
    assert "1 compile: 1 compiled" in run(*RUN, *frontend, cwd=tmp_path / "p").stdout


def test_cmake_whose_folder_still_builds_afterwards(tmp_path):
    write(tmp_path / "a.cpp", "int a() { return 1; }")
    write(tmp_path / "k.cu", KERNEL)
    write(
        tmp_path / "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.24)\nproject(p CXX CUDA)\nadd_library(l SHARED a.cpp k.cu)",
    )
    run(*RUN, "cmake", "-GNinja", "-Bb", "-DCMAKE_CUDA_ARCHITECTURES=80-real", cwd=tmp_path)
    assert "2 compiles: 2 compiled" in run(*RUN, "cmake", "--build", "b", cwd=tmp_path).stdout
    again = run(*RUN, "cmake", "--build", "b", "--clean-first", cwd=tmp_path)
    assert "2 compiles: 2 from the cache" in again.stdout
    write(tmp_path / "k.cu", "__global__ void edited() {}")
    run("cmake", "--build", "b", cwd=tmp_path)
    assert b"edited" in (tmp_path / "b/libl.so").read_bytes()


def test_a_compiler_named_by_its_full_path_and_a_build_of_our_own(tmp_path, plain):
    write(tmp_path / "a.c", "int a;")
    assert "1 compiled" in run(*RUN, "make", "a.o", cwd=tmp_path, CC="/usr/bin/gcc -O1").stdout
    ours = run(*RUN, *RUN[:-1], "build", cwd=plain.root, CUDABACKEND_MEMORY="100M")
    assert ours.stdout.endswith("2 compiles: 2 compiled\n")


def test_nvcc_from_the_path(tmp_path):
    write(tmp_path / "k.cu", KERNEL)
    for how in ("compiled", "from the cache"):
        assert f"1 compile: 1 {how}" in run(*RUN, "nvcc", "-c", "k.cu", cwd=tmp_path).stdout


def test_status_signals_and_a_command_that_compiles_nothing(tmp_path):
    result = run(*RUN, "sh", "-c", "exit 7", "--help", check=False)
    assert result.returncode == 7 and "no compile came through" in result.stdout
    assert run(*RUN, "no-such-program", check=False).returncode == 127
    waiting = f"trap 'exit 9' TERM; touch {tmp_path}/ready; while :; do sleep 0.05; done"
    with subprocess.Popen([*RUN, "sh", "-c", waiting]) as process:
        wait_for((tmp_path / "ready").exists)
        process.send_signal(signal.SIGTERM)
    assert process.returncode == 9 and os.listdir(tmp_path / "tmp") == []
