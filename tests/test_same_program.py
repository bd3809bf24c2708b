"""Through the launcher and against the plain compiler: the same kernels, code and diagnostics."""

import re
import shutil
import sys

import pytest
from launching import NVCC, SM_90, TORCH_FLAGS, compared, launch
from support import TOOLKIT, run, script, write

slow = pytest.mark.slow

DEVICE_CODE = """
#include <cub/block/block_reduce.cuh>
#include <cuda_fp16.h>
#include <cassert>
#include <functional>
#include <string>

__constant__ float table[4];
template <class T> __global__ void sum(T* data) {
  __shared__ typename cub::BlockReduce<float, 64>::TempStorage shared;
  assert(data);
  data[0] = cub::BlockReduce<float, 64>(shared).Sum(sqrt(float(data[threadIdx.x])) * table[1]);
}
template <class T> struct Launcher { void operator()(T* data) { sum<<<1, 64>>>(data); } };
template <class T> void launch(T* data) { Launcher<T>{}(data); }
template <class F> __global__ void apply(F f) { f(); }
void with_type(bool wide, auto&& f) { if (wide) f(double{}); else f(int{}); }
struct Place { int c; __host__ __device__ int column() const { return c; } };

void indirect(__half* data) { launch(data); }
std::function<void(float*)> by_address() { return launch<float>; }
void with_lambda(int* out, Place at) { apply<<<1, 1>>>([=] __device__() { *out = at.column(); }); }
void by_auto(void* p) { with_type(p, [&](auto t) { launch(static_cast<decltype(t)*>(p)); }); }
static std::string idle(int n) { return std::to_string(n); }
std::string uses_idle() { return idle(1); }
"""
# Each stays trimmed: a file, its flags, and the least number of kernels that it has.
TRIMMED = {
    "launches": ("k.cu", DEVICE_CODE, ["-std=c++20", "--extended-lambda"], 5),
    "thrust::fill": (
        "k.cu",
        "#include <thrust/execution_policy.h>\n#include <thrust/fill.h>\n"
        "void ones(float* p, long n) { thrust::fill(thrust::device, p, p + n, 1.0f); }",
        [],
        2,
    ),
    "pragma before a placeholder": (
        "k.cu",
        "#include <c10/util/complex.h>\n__global__ void k(c10::complex<float>* p) { p[0] = std::exp(p[1]); }",
        TORCH_FLAGS,
        1,
    ),
    "name in a pragma": (
        "m.cpp",
        "#include <omp.h>\nvoid twice(float* x, int n) {\n#pragma omp parallel for num_threads(omp_get_max_threads())\n"
        "for (int i = 0; i < n; i++) x[i] *= 2; }",
        ["-fopenmp", "-O2"],
        0,
    ),
    "comment that allows a fall through": (
        "m.cpp",
        "int tail(int n, int h) { switch (n) {\ncase 2: h += 2;  // fallthrough\ncase 1: h *= 3; } return h; }",
        ["-Wextra"],
        0,
    ),
}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[slow] * ("placeholder" in name)) for name in TRIMMED]
)
def test_it_stays_trimmed_and_is_the_same(tmp_path, name):
    file, text, flags, kernels = TRIMMED[name]
    verdict = compared(tmp_path, file, text, *flags)
    assert (verdict.differences, verdict.how) == ([], "trimmed"), verdict
    assert verdict.kernels >= kernels and verdict.functions > 1


def test_vector_maths_is_kept(tmp_path):
    text = "#include <cmath>\nvoid f(float* __restrict a, float* __restrict b, long n) { for (long i = 0; i < n; i++) a[i] = std::exp(b[i]); }"
    verdict = compared(tmp_path, "m.cpp", text, "-O3", "-ffast-math")
    assert (verdict.differences, verdict.how) == ([], "trimmed")
    assert b"_ZGV" in (tmp_path / "ours.o").read_bytes()


@pytest.mark.parametrize("flag", ["-finput-charset=ISO-8859-1", "-fexec-charset=IBM1047"])
def test_a_flag_that_would_act_twice_means_a_whole_compile(tmp_path, flag):
    text = b'const char* word() { return "caf\xe9"; }' if "input" in flag else b'auto s = "a";'
    verdict = compared(tmp_path, "m.cpp", text, flag)
    assert (verdict.differences, verdict.how) == ([], "compiled")


@pytest.mark.parametrize(
    ("name", "text", "flags", "error"),
    [
        ("m.cpp", "int f(int x, int* n) {\n  if (x)\n    x = 0;\n    ++*n;\n  return x;\n}", ["-Wall", "-Werror"], "misleading-indentation"),
        ("k.cu", "int pick(int n) { int idle = 3; return n; }", ["-Werror", "all-warnings"], "#177-D"),
        ("m.cpp", "#include <limit.h>", ["-isystem", "library", "-DLIMIT=9"], "too high"),
    ],
)  # fmt: skip
def test_what_fails_for_the_plain_compiler_fails(tmp_path, name, text, flags, error):
    write(tmp_path / "library/limit.h", 'namespace l { static_assert(LIMIT < 5, "too high"); }')
    write(tmp_path / name, text)
    compiler = NVCC if name == "k.cu" else ["g++"]
    result = launch(tmp_path, "--trim-always=true", *compiler, *flags, "-c", name, check=False)
    assert result.returncode and error in result.stdout


def test_no_warning_is_invented(tmp_path):
    write(
        tmp_path / "k.cu",
        "__global__ void k() {}\nstatic void launch() { k<<<1, 1>>>(); }\nvoid run() { launch(); }",
    )
    result = launch(tmp_path, "--trim-always=true", *NVCC, "-c", "k.cu")
    assert (result.stdout, result.how) == ("", "trimmed")


def test_a_kernel_that_trimming_loses_brings_the_full_headers(tmp_path):
    """The trimmer is told that no body can launch anything, so only the exact check is left."""
    write(tmp_path / "site-packages/l/l.h", "template <class T> __global__ void k(T* p) { *p = 1; }\ninline void go(int* p) { k<<<1, 1>>>(p); }")  # fmt: skip
    write(tmp_path / "k.cu", "#include <l.h>\nvoid f(int* p) { go(p); }")
    blind = (
        "import sys, cudabackend.trim.instantiators as i, cudabackend.launcher as l\n"
        "i.Instantiators._follow_kernels = lambda _: None\nsys.exit(l.main())"
    )
    events = tmp_path / "events"
    command = [*NVCC, f"-I{tmp_path}/site-packages/l", "-c", "k.cu"]
    run(
        sys.executable,
        "-c",
        blind,
        "--trim-always=true",
        f"--events={events}",
        *command,
        cwd=tmp_path,
    )
    assert b"a kernel that seemed unused" in events.read_bytes()
    assert b".text._Z1kIiEvPT_" in (tmp_path / "k.o").read_bytes()


def test_a_body_that_seemed_never_to_run_brings_the_full_headers_if_it_does(tmp_path):
    write(
        tmp_path / "site-packages/l/l.h",
        "struct A { virtual void f() = 0; int operator()() { return 5; } }; inline A* make() { static A* volatile a; return a; }",
    )
    command = ["--trim-always=true", "g++", f"-I{tmp_path}/site-packages/l", "-c", "use.cpp"]
    write(tmp_path / "use.cpp", "#include <l.h>\nvoid* get() { return make(); }")
    assert launch(tmp_path, *command).how == "trimmed"
    write(tmp_path / "use.cpp", "#include <l.h>\nint get() { return (*make())(); }")
    assert launch(tmp_path, *command).how == "full headers"
    assert b"tripwire" not in (tmp_path / "use.o").read_bytes()


def test_files_that_cannot_gain_are_not_trimmed(tmp_path):
    write(
        tmp_path / "m.cpp", "#include <vector>\n#include <c10/macros/Macros.h>\nstd::vector<int> v;"
    )
    assert launch(tmp_path, "g++", *TORCH_FLAGS, "-c", "m.cpp").how == "compiled"


def compare(project, **variables):
    command = (sys.executable, "-m", "cudabackend", "compare", project.root)
    return run(*command, check=False, CUDABACKEND_TRIM_ALWAYS="true", **variables)


def test_the_compare_command_passes_and_can_fail(cuda, tmp_path):
    cuda.write(
        "csrc/kernel.cu",
        "#ifndef VALUE\n#define VALUE 1\n#endif\n__global__ void k(int* p) { *p = VALUE; }\nint host() { return VALUE; }",
    )
    result = compare(cuda)
    assert re.search(r"kernel.cu: same \(1 kernel, \d+ host .*; trimmed\)", result.stdout)
    assert result.returncode == 0
    # An nvcc that gives the plain compile another macro, as a fault in trimming might.
    body = f'case "$*" in *plain.o*) set -- -DVALUE=2 "$@";; esac; exec {TOOLKIT.compiler} "$@"'
    result = compare(cuda, CUDA_HOME=script(tmp_path / "odd/bin/nvcc", body).parents[1])
    assert result.returncode == 1 and "kernel _Z1kPi for sm_80" in result.stdout


@pytest.mark.parametrize(
    ("change", "found"), [("-fno-fast-math", "use of _ZGV"), ("-DSTEP=2", ".text._Z1f")]
)
def test_the_oracle_sees_a_change_in_host_code(tmp_path, monkeypatch, change, found):
    script(
        tmp_path / "bin/g++",
        f'case "$*" in *plain.o*) set -- "$@" {change};; esac; exec {shutil.which("g++")} "$@"',
    )
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    text = "#include <cmath>\n#ifndef STEP\n#define STEP 3\n#endif\nvoid f(float* a, long n) { for (long i = 0; i < n; i++) a[i] = std::exp(a[i]) + STEP; }"
    verdict = compared(tmp_path, "m.cpp", text, "-O3", "-ffast-math")
    assert any(found in difference for difference in verdict.differences), verdict


@slow
def test_several_architectures_and_relocatable_code(tmp_path):
    verdict = compared(
        tmp_path, "k.cu", DEVICE_CODE, "-std=c++20", "--extended-lambda", SM_90, "-rdc=true"
    )
    assert (verdict.differences, verdict.how) == ([], "trimmed") and verdict.kernels >= 10
