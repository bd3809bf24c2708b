"""Advice after a compiler's or linker's message, and symbols that nothing defines."""

import platform
import shutil

import pytest
from support import TORCH, run, script

from cudabackend.system.elf import read_library

ANSWER = "import plain; print(plain.answer())"
USES_HELPER = 'extern "C" { long helper(); long answer() { return helper(); } }'
HELPER = 'extern "C" long helper() { return 7; }'


def hint(output, message):
    """The one line of advice, which must follow the real message."""
    (line,) = [line for line in output.splitlines() if line.startswith("cudabackend: hint: ")]
    assert message in output.partition(line)[0]
    return line


def shared_library(project, name, text, *flags):
    source, path = (
        project.write("../outside/source.cpp", text),
        project / f"../outside/lib{name}.so",
    )
    run("g++", "-shared", "-fPIC", source, "-o", path, f"-Wl,-soname,{path.name}", *flags)
    return path.resolve()


@pytest.mark.parametrize(
    ("header", "advice"), [("cuda_runtime.h", "gpu = true"), ("cusparse.h", "nvidia-cusparse;")]
)
def test_a_missing_cuda_header(plain, header, advice):
    plain.write("csrc/answer.cpp", f"#include <{header}>")
    assert advice in hint(plain.error(CXXFLAGS="-nostdinc"), f"{header}: No such file")


def test_an_ordinary_error_gets_no_advice(plain):
    plain.write("csrc/answer.cpp", "#include <mine.h>")
    assert "hint" not in plain.error()


def test_a_gcc_that_nvcc_does_not_support(cuda):
    cuda.change(nvcc_flags=["-Xcompiler=-U__GNUC__,-D__GNUC__=99"])
    assert "set CXX" in hint(cuda.error(), "unsupported GNU version")


@pytest.mark.parametrize("victim", ["cc1plus*answer", "collect2"])
def test_a_kill_for_memory(plain, tmp_path, victim):
    killer = script(tmp_path / "killer", f'case "$*" in */{victim}*) kill -9 $$;; esac\nexec "$@"')
    compiler = script(tmp_path / "g++", f'exec {shutil.which("g++")} -wrapper {killer} "$@"')
    assert "more memory" in hint(plain.error(CXX=compiler), "Killed signal")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the code models are x86's")
def test_a_relocation_overflow_and_its_remedy(plain):
    for name in "abc":
        plain.write(
            f"csrc/{name}.cpp", f"static char big[1200000000]; char* {name}() {{ return big; }}"
        )
    assert "-mcmodel=medium" in hint(plain.error(), "relocation truncated to fit")
    plain.change(cxx_flags=["-mcmodel=medium"])
    assert plain.build().call(ANSWER) == "42"


def test_a_missing_library(plain):
    plain.change(libraries=["nowhere"])
    assert "library-dirs" in hint(plain.error(), "-lnowhere")


def test_an_undefined_symbol_is_demangled_and_fails_every_time(plain):
    plain.write(
        "csrc/answer.cpp",
        """
        namespace ops { long twice(int); long twice(long x) { return 2 * x; } }
        extern "C" long PyNo_SuchFunction();
        extern "C" long answer() { return ops::twice(21) + PyNo_SuchFunction(); }
        """,
    )
    for _ in range(2):
        message = plain.error()
        assert "plain._core could not be loaded: it uses 2 symbols that nothing defines" in message
        assert "ops::twice(int), in csrc/answer.cpp; ops::twice(long) is defined" in message


def test_symbols_that_the_loader_needs_not_or_finds_are_accepted(plain):
    inner = shared_library(plain, "inner", HELPER, "-Wl,--hash-style=sysv")
    outer = shared_library(plain, "outer", "", "-Wl,--no-as-needed", inner, "-Wl,-rpath,$ORIGIN")
    plain.write(
        "csrc/answer.cpp",
        """
        #include <string>
        extern "C" { long helper(); __attribute__((weak)) long optional(); }
        extern "C" long answer() { return optional ? 0 : std::stol(std::to_string(helper())); }
        """,
    )
    plain.change(link_flags=["-Wl,--no-as-needed", str(outer), "-Wl,-u,never_used"])
    built = plain.build()
    assert "warning" not in built.output
    assert built.call(ANSWER, LD_LIBRARY_PATH=outer.parent) == "7"


def test_the_drivers_symbols_are_accepted_and_hide_no_others(plain):
    driver = shared_library(plain, "cuda", 'extern "C" int cuInit(int) { return 0; }')
    plain.change(link_flags=[str(driver)])
    plain.write("csrc/driver.cpp", 'extern "C" int cuInit(int); int start() { return cuInit(0); }')
    assert "warning" not in plain.build().output
    plain.write("csrc/answer.cpp", USES_HELPER)
    assert "1 symbol that nothing defines:\n  - helper" in plain.error()


def test_what_torch_loads_is_accepted_and_what_it_lacks_is_not(plain):
    plain.change(framework="torch")
    text = """
        namespace at { int get_num_threads(), get_no_threads(); }
        extern "C" int cudaGetLastError(), ncclGetVersion();
        extern "C" long answer() { return %s >= 0; }
    """
    plain.write("csrc/answer.cpp", text % "at::get_num_threads() + cudaGetLastError()")
    built = plain.build()
    assert "warning" not in built.output and built.call(ANSWER) == "1"
    plain.write("csrc/answer.cpp", text % "ncclGetVersion()")
    assert "one that torch loads does, so add that to 'libraries'" in plain.build().output
    plain.write("csrc/answer.cpp", text % "at::get_no_threads()")
    assert "1 symbol that nothing defines:\n  - at::get_no_threads()" in plain.error()


def test_a_sibling_that_is_loaded_globally(plain):
    plain.write("csrc/answer.cpp", USES_HELPER)
    plain.write("helper.cpp", HELPER)
    plain.change("extensions", "plain._helper", sources=["helper.cpp"], python_abi="none")
    assert "must be loaded with RTLD_GLOBAL first" in plain.build().output
    assert "an extension that was left out may" in plain.build({"only": "*_core"}).output
    plain.write(
        "plain/__init__.py",
        "import ctypes\nctypes.CDLL(__path__[0] + '/_helper.so', ctypes.RTLD_GLOBAL)\nfrom ._core import answer",
    )
    built = plain.build()
    assert "warning" not in built.output and built.call(ANSWER) == "7"


def test_a_project_that_loads_an_outside_library_itself_is_only_warned(plain):
    helper = shared_library(plain, "helper", HELPER)
    plain.write("csrc/answer.cpp", USES_HELPER)
    plain.write(
        "plain/__init__.py",
        f"import ctypes\nctypes.CDLL('{helper}', ctypes.RTLD_GLOBAL)\nfrom ._core import answer",
    )
    built = plain.build()
    assert "warning: plain._core uses 1 symbol" in built.output and built.call(ANSWER) == "7"


@pytest.mark.parametrize(
    "flag", ["-Wl,--unresolved-symbols=ignore-all", "-Wl,--ignore-unresolved-symbol=helper"]
)
def test_the_linkers_own_flags_are_the_way_out(plain, flag):
    plain.write("csrc/answer.cpp", USES_HELPER)
    built = plain.build(LDFLAGS=flag)
    assert built.call(ANSWER, LD_PRELOAD=shared_library(plain, "helper", HELPER)) == "7"


def test_libraries_are_read_as_nm_reads_them(tmp_path):
    path = TORCH.root / "lib/libc10.so"
    rows = [line.split()[-2:] for line in run("nm", "-D", path).stdout.splitlines()]
    kinds = {name.partition("@")[0].encode(): kind for kind, name in rows}
    library = read_library(path)
    assert library.required() == {name for name, kind in kinds.items() if kind == "U"}
    assert all(library.defines(name) == (kind not in "Uwv") for name, kind in kinds.items())
    for length in (0, 30, 5000):
        (tmp_path / "cut.so").write_bytes(path.read_bytes()[:length])
        assert read_library(tmp_path / "cut.so") is None
