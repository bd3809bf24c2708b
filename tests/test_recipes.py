"""The patterns of real setup.py files, each built, installed and called."""

import dataclasses
import re
import sys
import sysconfig

import pytest
from support import TORCH, Project, fake_torch, run, run_paths, targets_in

from cudabackend.compare.sass import kernels_in
from cudabackend.dist.wheel import wheel_tag


def value(built, module):
    return int(built.call(f"import {module}; print({module}.value())"))


def test_many_optional_extensions(fixture):
    project = fixture("optional")
    built = project.build({"options.adam": "1"}, OPTIONAL_NORM="yes")
    assert [value(built, name) for name in ("flatten", "fused_adam", "fused_norm")] == [
        101,
        102,
        103,
    ]
    assert "built fused_adam" in built.output
    assert (
        "skipped fused_future: \"options.future and cuda >= '99.0'\" is false (options.future is true, cuda is 13."
        in built.output
    )
    fewer = project.build({"options.norm": "off"}, OPTIONAL_NORM="yes")
    assert [name.partition(".")[0] for name in fewer.names if name.endswith(".so")] == ["flatten"]
    assert [
        library.name for library in project.plan({"only": "fused_*"}, OPTIONAL_NORM=1).libraries
    ] == ["fused_norm"]
    assert "did you mean 'options.adam'" in project.error({"options.adan": "1"})


def test_outside_libraries(fixture, tmp_path):
    project = fixture("outside")
    built = project.build()
    major, minor = map(int, TORCH.version.split(".")[:2])
    mpi, torch = divmod(value(built, "outside_mpi"), 10000)
    assert mpi >= 3 and torch == major * 100 + minor
    # Loaded with no torch, which would have brought NCCL and cuDNN along.
    for library in built.install().glob("outside_*.so"):
        assert all(path.startswith("$ORIGIN/") for path in run_paths(library))
        assert "not found" not in run("ldd", library, LD_LIBRARY_PATH="").stdout
    assert value(built, "outside_nccl") > 20000
    assert value(built, "outside_cudnn") > 90000
    assert "found.nccl is false" in project.plan(NCCL_HOME=tmp_path).skipped["outside_nccl"]
    home = project.pipeline().facts.location("mpi").root
    assert f"-I{home}/include" in project.command("mpi.cpp", MPI_HOME=home)
    message = project.error(MPI_HOME=tmp_path)
    assert (
        f"'mpi' was not found. Looked for mpi.h in:\n  - {tmp_path}/include (MPI_HOME)" in message
    )


def test_a_library_is_found_through_pkg_config(plain, tmp_path):
    plain.write("../opt/include/seven/seven.h", "int seven(void);")
    run(
        "gcc",
        "-c",
        "-fPIC",
        plain.write("../opt/seven.c", "int seven(void) { return 7; }"),
        "-o",
        tmp_path / "opt/seven.o",
    )
    run("ar", "rc", tmp_path / "opt/libseven.a", tmp_path / "opt/seven.o")
    plain.write(
        "../opt/seven.pc",
        f"Name: seven\nDescription: 7\nVersion: 7\nCflags: -I{tmp_path}/opt/include/seven -DTIMES=3\nLibs: -L{tmp_path}/opt -lseven",
    )
    plain.write(
        "csrc/answer.cpp",
        'extern "C" {\n#include <seven.h>\nlong answer() { return TIMES * seven(); } }',
    )
    plain.change(
        use=["seven"], dependencies={"seven": {"header": "seven.h", "pkg-config": "seven"}}
    )
    assert "pkg-config seven" in plain.error()
    assert (
        plain.build(PKG_CONFIG_PATH=tmp_path / "opt").call("import plain; print(plain.answer())")
        == "21"
    )


def test_a_cmake_library_under_a_thin_module(fixture):
    project = fixture("thin")
    commit = project.commit()
    built = project.build()
    assert (
        built.call("import thin; print(thin.value(), thin.__version__)")
        == f"42 1.2.0+g{commit[:7]}"
    )
    assert {"thin/lib/libengine.so", "thin/include/engine.h"} <= set(built.names)
    assert built.read("thin/share/build-type.txt") == "Release"
    assert "$ORIGIN/lib" in run_paths(built.library("_C*.so"))
    assert run("git", "status", "--porcelain", cwd=project.root).stdout == ""
    again = project.build(THIN_VERSION="3.0")
    assert "configuring" not in again.output and again.compiled == []
    assert '__version__ = "3.0"' in again.read("version.py")
    changed = project.build({"options.base": "5"})
    assert "configuring engine" in changed.output
    assert changed.call("import thin; print(thin.value())") == "7"
    from_sdist = Project(project.sdist().unpack()).build()
    assert from_sdist.path.name == built.path.name
    assert commit in from_sdist.read("version.py")


def test_a_changed_default_in_a_cmake_script_takes_effect(fixture):
    project = fixture("thin")
    lists = project / "third_party/engine/CMakeLists.txt"
    lists.write_text(lists.read_text().replace("add_library", "include(base.cmake)\nadd_library"))
    project.change("dependencies", "engine", args=None)
    for base in (1, 2):
        project.write("third_party/engine/base.cmake", f'set(BASE {base} CACHE STRING "")')
        assert project.build().call("import thin; print(thin.value())") == str(base + 2)


def test_cmake_gets_our_toolchain_and_job_limit(fixture, tmp_path):
    project = fixture("thin")
    project.write("third_party/engine/kernel.cu", "")
    lists = project / "third_party/engine/CMakeLists.txt"
    lists.write_text(
        lists.read_text()
        + 'message(FATAL_ERROR "${CMAKE_CUDA_ARCHITECTURES} ${Python_EXECUTABLE}")'
    )
    message = project.error({"cuda-archs": "8.0 9.0a"})
    assert "80-real;90a-real" in message and sys.executable in message
    assert "CMake could not configure 'engine'" in message
    lock = tmp_path / "one-at-a-time"
    steps = "".join(
        f'add_custom_target(step{n} ALL sh -c "mkdir {lock} && sleep 0.2 && rmdir {lock}" VERBATIM)\n'
        for n in range(3)
    )
    lists.write_text(lists.read_text().rpartition("message(")[0] + steps)
    assert project.build({"jobs": "1"}).path


def test_an_empty_submodule_gives_the_git_command(fixture):
    project = fixture("thin")
    for path in (project / "third_party/engine").iterdir():
        path.unlink()
    assert "git submodule update --init --recursive -- third_party/engine" in project.error()


def test_kernel_families(fixture):
    project = fixture("families")
    built = project.build()
    assert value(built, "families") == 192
    assert targets_in(built.library()) == {"sm_80", "sm_90a"}
    narrow = project.build(FAMILIES_WIDE=0)
    assert value(narrow, "families") == 64
    assert "generating" not in narrow.output
    project.write("widths.txt", "32 64")
    assert value(project.build(), "families") == 96
    assert value(Project(project.sdist().unpack()).build(), "families") == 96
    project.write("generate.py", "import sys; sys.exit('no widths today')")
    message = project.error()
    assert "no widths today" in message and "the generator for 'kernels' failed" in message


def test_separate_device_compilation(fixture):
    built = fixture("separate").build()
    assert {"sm_80", "sm_90"} <= targets_in(built.library())
    # Only the device link can put the functions of other files beside the kernel that calls them.
    assert ("sm_80", "_Z7computei") in (kernels := kernels_in(built.library()))
    assert {("sm_80", "_Z5twicei"), ("sm_80", "_Z6offseti")} <= kernels.keys()
    assert built.call("import separate; print(separate.__name__)") == "separate"


@pytest.mark.gpu
def test_separately_compiled_kernels_run(fixture):
    assert value(fixture("separate").build(), "separate") == 42


def test_one_wheel_for_many_versions(fixture, tmp_path):
    project = fixture("stable")
    built = project.build()
    assert re.fullmatch(r"stable-0.1.0-cp310-abi3-linux_\w+.whl", built.path.name)
    library = built.library("_C.abi3.so")
    assert "libtorch_python" not in run("readelf", "-d", library).stdout
    assert "-DTORCH_TARGET_VERSION=0x020a000000000000" in project.command("ops.cpp")
    assert (
        built.call(
            "import stable, torch; print(stable.count(torch.ones(2, 3)), hex(stable._C.value()))"
        )
        == "6 0x30a0000"
    )
    code = "import stable._check, stable._C"
    newer = fake_torch(tmp_path / "site", "2.99.0")
    (newer / "torch/__init__.py").write_text(
        "from . import version\n__version__ = '2.99.0'\nclass ops:\n class stable: count = 0"
    )
    assert built.call(f"{code}; print('loaded')", PYTHONPATH=newer) == "loaded"


def test_a_free_threaded_python_has_no_abi3(fixture):
    pipeline = fixture("stable").pipeline()
    pipeline.facts.python = dataclasses.replace(pipeline.facts.python, free_threaded=True)
    with pipeline.planned() as (plan, _):
        assert plan.libraries[0].wheel_path == "stable/_C" + sysconfig.get_config_var("EXT_SUFFIX")
        assert not any("Py_LIMITED_API" in flag for flag in plan.compiles[0].flags)
        assert "abi3" not in wheel_tag([plan.libraries[0].python_abi], [])


def test_a_library_with_no_python_abi(plain):
    plain.change_extension(sources=["csrc/answer.cpp"], python_abi="none")
    plain.write(
        "plain/__init__.py", "import ctypes\nanswer = ctypes.CDLL(__path__[0] + '/_core.so').answer"
    )
    built = plain.build()
    assert "-py3-none-linux_" in built.path.name
    assert built.call("import plain; print(plain.answer())") == "42"
    assert not any("python3" in flag for flag in plain.command("answer.cpp"))


def test_cpu_fallback(fixture):
    project = fixture("fallback")
    assert value(project.build(), "fallback") >= 13000
    without = project.build({"gpu": "none"}, CUDA_HOME="/nowhere")
    assert value(without, "fallback") == 0
    assert targets_in(without.library()) == set()
