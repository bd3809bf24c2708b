"""How the user's flags meet ours, and the compile database."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import run

from cudabackend.compilers.gnu.planning import Gnu
from cudabackend.compilers.nvcc.planning import Nvcc
from cudabackend.plan.database import write_databases

ANSWER = "import plain; print(plain.answer())"


def archive(project, name, text):
    source = project.write(f"vendor/{name}.c", text)
    run("gcc", "-c", "-fPIC", source, "-o", source.with_suffix(".o"))
    run("ar", "rc", source.with_name(f"lib{name}.a"), source.with_suffix(".o"))


@pytest.mark.parametrize(
    "flags",
    [
        ["vendor/first.o", "vendor/libthird.a"],
        ["-Wl,--whole-archive", "vendor/libfirst.a", "-Wl,--no-whole-archive", "vendor/libthird.a"],
        ["-Wl,--whole-archive,vendor/libfirst.a,vendor/third.o,--no-whole-archive"],
        ["vendor/libthird.a", "vendor/libfirst.a"],
    ],
)
def test_files_in_link_flags_are_linked_once_and_with_the_libraries(plain, flags):
    archive(plain, "first", "int second(void); int first(void) { return second() + 1; }")
    archive(plain, "second", "int third(void); int second(void) { return third() + 1; }")
    archive(plain, "third", "int third(void) { return 1; }")
    plain.write("csrc/answer.cpp", 'extern "C" { int first(); long answer() { return first(); } }')
    plain.change_extension(link_flags=flags, libraries=["second"], library_dirs=["vendor"])
    assert plain.build().call(ANSWER) == "3"


def test_debug_wins_over_the_projects_flags(cuda):
    cuda.write("csrc/check.cpp", "#ifdef __OPTIMIZE__\n#error optimised\n#endif")
    cuda.write("csrc/check.cu", "#ifdef __OPTIMIZE__\n#error optimised\n#endif")
    nvcc_flags = "-O3 --ptxas-options=-v,-O2 -Xptxas --opt-level=3 -Xcompiler -O2,-DKEPT -dlto"
    cuda.change_extension(
        cxx_flags=["-O3", "-g0"],
        nvcc_flags=[*nvcc_flags.split(), "--optimize", "2", "-Xcicc", "-O3"],
        link_flags=["-s"],
    )
    assert "-Xcompiler=-DKEPT" in cuda.command("check.cu", {"debug": "1"})
    assert "-dlto" in cuda.command("check.cu")
    built = cuda.build({"debug": "1"}, CXXFLAGS="-O2")
    assert ".debug_info" in run("readelf", "-S", built.library()).stdout


WORDS = "-O3 -DA=-O3 -Xptxas=-O2,-v -Xptxas=-v -Xcompiler=-Wall,-O1 --use_fast_math -lineinfo"


@given(st.lists(st.sampled_from(WORDS.split())))
def test_a_debug_build_keeps_all_other_flags_in_order(flags):
    left = {"-Xptxas=-O2,-v": "-Xptxas=-v", "-Xcompiler=-Wall,-O1": "-Xcompiler=-Wall"}
    expected = [left.get(flag, flag) for flag in flags if flag not in ("-O3", "-lineinfo")]
    assert Nvcc("nvcc", Gnu(["c++"], ["cc"]), None).without_optimisation(flags) == expected


def with_databases(project):
    pipeline = project.pipeline()
    with pipeline.planned() as (plan, _):
        write_databases(plan, pipeline.facts)
    return project


def clangd(project, source):
    # Its trials of each refactoring at each token say nothing about the flags.
    return run("clangd-19", f"--check={project / source}", "--check-locations=0", check=False)


def test_clangd_reads_the_sources_with_no_set_up(cuda):
    cuda.write(
        "csrc/kernel.cu",
        """
        #include "answer.h"
        __global__ void kernel(float* out) { atomicAdd(out, expf(threadIdx.x * SCALE)); }
        void launch() { kernel<<<1, 1>>>(nullptr); }
        """,
    )
    cuda.change_extension(
        nvcc_flags=["--use_fast_math", "-Xptxas", "-v", "--define-macro", "SCALE=2"],
        cxx_flags=["-Wno-maybe-uninitialized", "-Werror", "-fno-gnu-unique"],
    )
    for source in ("csrc/kernel.cu", "csrc/answer.cpp", "csrc/module.c"):
        result = clangd(with_databases(cuda), source)
        assert result.returncode == 0 and "Loaded compilation database" in result.stdout, result
    cuda.write("csrc/kernel.cu", "__global__ void kernel() { undeclared(); }")
    assert "undeclared identifier" in clangd(cuda, "csrc/kernel.cu").stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("myops", "csrc/kernels/scale_add.cu"),
        ("myops", "csrc/module.cpp"),
        ("hip", "csrc/fill.hip"),
    ],
)
def test_clangd_reads_torch_and_hip(fixture, name, source):
    result = clangd(with_databases(fixture(name)), source)
    assert result.returncode == 0, result.stdout


def test_the_database_of_another_tool_is_left_alone(plain):
    path = with_databases(plain) / "build/compile_commands.json"
    plain.change_extension(defines=["LATER"])
    assert "-DLATER" in (with_databases(plain) / path).read_text()
    path.write_text(theirs := json.dumps([{"output": "CMakeFiles/a.dir/a.o"}]))
    assert (with_databases(plain) / path).read_text() == theirs
