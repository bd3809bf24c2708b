"""The right torch, toolkit and compiler, on machines that hold several."""

import re
import shutil
import sys
from fnmatch import fnmatchcase

import pytest
from command_line import cudabackend
from hypothesis import given
from hypothesis import strategies as st
from support import (
    CHECKOUT,
    TOOLKIT,
    TORCH,
    conda_prefix,
    fake_torch,
    run,
    run_paths,
    script,
    write,
)
from test_toolchains import relocated

from cudabackend.compilers.nvcc.identity import host_named_in
from cudabackend.frameworks.paddle import find_paddle
from cudabackend.messages import BuildError
from cudabackend.system.elf import read_library
from cudabackend.toolchains import gpus

GXX = shutil.which("g++")
CLANG = shutil.which("clang++-15")  # it comes with hipcc
ANSWER = "import plain; print(plain.answer())"


def shared_library(path, soname=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    source = write(path.parent / "empty.c", "int only_here(void) { return 1; }")
    run("gcc", "-shared", "-fPIC", source, f"-Wl,-soname,{soname or path.name}", "-o", path)
    return path


def left_behind(site, folder, distribution, header):
    """A wheel for CUDA 12, as pip leaves it."""
    write(site / f"nvidia/{folder}/include/{header}", "#error this is for CUDA 12")
    write(site / f"{distribution}-12.8.90.dist-info/RECORD", "")
    return site / "nvidia" / folder


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Holds torch, with its own CUDA wheels."""
    site = fake_torch(tmp_path / "site-packages", TORCH.version, "13.0")
    (site / "nvidia").mkdir()
    (site / "nvidia/cu13").symlink_to(TORCH.root.parent / "nvidia/cu13")
    monkeypatch.syspath_prepend(site)
    return site


def words_of(plan):
    return " ".join([*(w for s in plan.compiles for w in s.flags), *plan.links[-1].flags])


def test_only_wheels_of_the_frameworks_cuda_are_used(cuda, site, tmp_path):
    cuda.change(framework="torch")
    old = left_behind(site, "cuda_runtime", "nvidia_cuda_runtime_cu12", "cuda_runtime.h")
    shared_library(old / "lib/libcudart.so.12")
    left_behind(site, "nccl", "nvidia_nccl_cu12", "only_in_12.h")
    words = words_of(cuda.plan())
    assert "cu13/include" in words and "libcudart.so.13" in words and "cuda_runtime" not in words
    cuda.change("dependencies", "nccl", header="only_in_12.h", python_package="nvidia.nccl")
    cuda.change(use=["nccl"])
    with pytest.raises(
        BuildError, match=r"nccl/include .a wheel, which has it, but not for CUDA 13"
    ):
        cuda.plan()

    # The other way round: the toolkit here is passed off as CUDA 12.
    write(site / "torch/version.py", "__version__ = '2.9.1'\ncuda = '12.8'")
    body = f'case "$1" in --version) echo "release 12.8, V12.8.93";; *) exec {TOOLKIT.compiler} "$@";; esac'
    script(tmp_path / "12/bin/nvcc", body)
    words = words_of(cuda.plan(CUDA_HOME=tmp_path / "12"))
    assert f"{old}/include" in words and "libcudart.so.12" in words and "cu13" not in words


def test_a_library_that_needs_another_cuda_is_refused(cuda, tmp_path):
    cuda.change(framework="torch")
    shared_library(tmp_path / "old/libcublas.so", "libcublas.so.12")
    cuda.write("csrc/uses.c", "int only_here(void); int uses(void) { return only_here(); }")
    cuda.change(library_dirs=[str(tmp_path / "old")], libraries=["cublas"])
    assert (
        f"needs libcublas.so.12, but torch {TORCH.version} was built with CUDA 13" in cuda.error()
    )


@pytest.mark.slow
def test_a_libstdcxx_that_is_too_old_for_what_was_built(plain):
    compiler = conda_prefix("gcc-15", "gxx=15") / "bin/g++"
    plain.change(framework="torch")
    plain.write(
        "csrc/zone.cpp", "#include <chrono>\nauto zone() { return std::chrono::current_zone(); }"
    )
    assert "lacks GLIBCXX_3.4.31" in plain.build(CXX=compiler).output
    assert "lacks GLIBCXX_3.4.3" in cudabackend("doctor", cwd=plain.root, CXX=compiler)
    newer = {"CXX": compiler, "LD_LIBRARY_PATH": compiler.parent.parent / "lib"}
    shutil.rmtree(plain / "build")
    built = plain.build(**newer)
    assert "lacks" not in built.output and built.call(ANSWER, **newer) == "42"


def test_cudnn_home_and_cuda_inc_path(cuda, site, tmp_path, capsys):
    cuda.change(framework="torch", libraries=["cudnn"])
    shared_library(site / "nvidia/cudnn/lib/libcudnn.so.9")
    shared_library(tmp_path / "cudnn/lib64/libcudnn.so.8")
    write(tmp_path / "cudnn/include/cudnn.h", "")
    write(tmp_path / "more/extra.h", "")
    assert "libcudnn.so.9" in words_of(cuda.plan())
    words = words_of(cuda.plan(CUDNN_HOME=tmp_path / "cudnn", CUDA_INC_PATH=tmp_path / "more"))
    for part in (f"-I{tmp_path}/cudnn/include", f"-I{tmp_path}/more", "libcudnn.so.8"):
        assert part in words
    write(tmp_path / "more/cuda_runtime_api.h", "#define CUDART_VERSION  11080")
    assert "/more" not in words_of(cuda.plan(CUDA_INC_PATH=tmp_path / "more"))
    assert "CUDA_INC_PATH is ignored" in capsys.readouterr().out


def test_the_toml_in_the_hint_for_a_missing_header_mends_the_build(plain):
    plain.write("csrc/uses.cpp", "#include <nccl.h>\nint v() { int n; return ncclGetVersion(&n); }")
    plain.change_extension(gpu=True)
    hint = plain.error().partition("hint: ")[2]
    assert 'use = ["nccl"]' in hint
    plain.change_extension(use=["nccl"])
    table = [line for line in hint.splitlines() if line.startswith("  ")]
    plain.write("pyproject.toml", "\n".join([(plain / "pyproject.toml").read_text(), *table]))
    assert "libnccl.so.2" in read_library(plain.build().library()).needed


def test_the_host_compiler_that_nvcc_is_told_of_is_used_and_checked(cuda, tmp_path):
    future = script(tmp_path / "new/g++", f'exec {GXX} -w -U__GNUC__ -D__GNUC__=99 "$@"')

    def hosts(**variables):
        plan = cuda.plan(**variables)
        by_language = {step.language: step for step in plan.compiles}
        return host_named_in(by_language["cuda"].flags), by_language["c++"].compiler[0]

    assert hosts(CXX=future, NVCC_CCBIN=GXX) == (GXX, str(future))
    assert hosts(CXX=future, NVCC_PREPEND_FLAGS=f"-ccbin {GXX}") == (GXX, str(future))
    assert hosts(NVCC_CCBIN=CLANG) == (CLANG, CLANG)
    assert hosts(NVCC_CCBIN=CLANG, NVCC_APPEND_FLAGS=f"-ccbin={GXX}") == (GXX, GXX)
    with pytest.raises(BuildError, match=r"from NVCC_CCBIN\) is too new"):
        cuda.plan(CXX=GXX, NVCC_CCBIN=future.parent)
    with pytest.raises(BuildError, match=r"NVCC_CCBIN names 'g..-0', where no compiler was found"):
        cuda.plan(NVCC_CCBIN="g++-0")
    cuda.change(nvcc_flags=["--compiler-bindir", CLANG], rdc=True)
    assert host_named_in(cuda.plan(CXX=future).links[0].flags) == CLANG
    cuda.change(nvcc_flags=[f"-ccbin={future}"])
    with pytest.raises(BuildError, match="is too new"):
        cuda.plan()


def test_a_project_without_cuda_ignores_nvccs_variables(plain):
    assert plain.plan(NVCC_CCBIN="g++-0").compiles


@given(
    st.lists(st.sampled_from(["-O3", "-I", "x", "-DA=1", ""])), st.sampled_from([" ", "=", None])
)
def test_the_last_ccbin_counts_in_any_spelling(others, between):
    last = [f"-ccbin{between}/a b=c/g++"] if between else ["--compiler-bindir", "/a b=c/g++"]
    assert host_named_in(others) == ""
    assert host_named_in(["-ccbin=first", *others, *last, *others]) == "/a b=c/g++"


def test_a_missing_tmpdir_is_named_and_passed_over(cuda, tmp_path):
    built = cuda.build(TMPDIR=tmp_path / "gone")
    assert f"TMPDIR is ignored, as {tmp_path}/gone is not a folder" in built.output


@pytest.mark.slow
def test_nvcc_newer_than_its_headers(cuda, tmp_path):
    home = relocated(tmp_path / "nvidia/cu13")
    header = next(home.rglob("cuda_runtime_api.h"))
    text = header.read_text()
    header.unlink()
    header.write_text(text.replace("CUDART_VERSION  13000", "CUDART_VERSION  13990"))
    cuda.write("csrc/kernel.cu", "#include <cuda/std/type_traits>")
    command = "pip install 'cuda-toolkit[nvcc,cudart,cccl,crt,nvvm]==13.99.*'"
    output = cuda.error(CUDA_HOME=home)
    assert command in output and "hint: nvcc and the CUDA headers" in output
    assert command in cudabackend("doctor", cwd=cuda.root, status=1, CUDA_HOME=home)


@pytest.mark.slow
def test_pybind11_with_python_abi(plain):
    plain.change(framework="torch")
    plain.change_extension(python_abi="3.10", cxx_flags=["-fmax-errors=20"])
    plain.write("csrc/answer.cpp", "#include <pybind11/pybind11.h>\nPYBIND11_MODULE(x, m) {}")
    output = plain.build(fails="with a traceback").output  # gcc names PyTracebackObject
    assert "hint: pybind11 cannot be used with python-abi" in output


def test_versions_of_symbols_are_read_as_readelf_reads_them():
    path = run(GXX, "-print-file-name=libstdc++.so.6").stdout.strip()
    listing = run("readelf", "--version-info", "--wide", path).stdout
    defined, _, needed = listing.partition("Version definition")[2].partition("Version needs")

    def names(text):
        return {part.split()[0] for part in text.split("Name: ")[1:]}

    library = read_library(path)
    assert library.defined_versions() == names(defined)
    assert set().union(*library.needed_versions().values()) == names(needed)


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, "gfx1031 gfx90a gfx942"),
        ({"HIP_VISIBLE_DEVICES": "2"}, "gfx942"),
        ({"CUDA_VISIBLE_DEVICES": "0,-1,1"}, "gfx90a"),
        ({"ROCR_VISIBLE_DEVICES": "2,1", "HIP_VISIBLE_DEVICES": "1"}, "gfx1031"),
        ({"ROCR_VISIBLE_DEVICES": "GPU-4a", "HIP_VISIBLE_DEVICES": "0"}, "gfx1031 gfx90a gfx942"),
        ({"HIP_VISIBLE_DEVICES": "7"}, "gfx1031 gfx90a gfx942"),
        ({"HIP_VISIBLE_DEVICES": "-1"}, ""),
        ({"HSA_OVERRIDE_GFX_VERSION": "10.3.0"}, "gfx1030"),
        ({"HSA_OVERRIDE_GFX_VERSION_2": "10.3.0"}, "gfx1030 gfx90a gfx942"),
        ({"HSA_OVERRIDE_GFX_VERSION": "nonsense"}, "gfx1031 gfx90a gfx942"),
    ],
)
def test_which_amd_gpus_are_meant(tmp_path, monkeypatch, variables, expected):
    monkeypatch.setattr(gpus, "_TOPOLOGY", str(tmp_path))
    for node, number in {0: 0, 1: 90010, 2: 100301, 10: 90402}.items():
        write(tmp_path / f"{node}/properties", f"simd_count 1\ngfx_target_version {number}\n")
    assert gpus.amd_gpus(variables) == expected.split()


def test_paddles_own_architectures_are_the_default(cuda, tmp_path, monkeypatch):
    real = find_paddle([TORCH.root.parent]).root
    text = (real / "version/__init__.py").read_text()
    assert "compiled_cuda_archs     = []" in text
    text = text.replace("archs     = []", "archs     = [61,80,90]") + "cuda_version = '13.0'\n"
    write(tmp_path / "site/paddle/version/__init__.py", text)
    (tmp_path / "site/paddle/include").symlink_to(real / "include")
    monkeypatch.syspath_prepend(tmp_path / "site")
    cuda.change(framework="paddle")
    assert cuda.plan(TORCH_CUDA_ARCH_LIST="", CUDA_VISIBLE_DEVICES="").archs == ["8.0", "9.0+PTX"]


def test_a_torch_that_keeps_its_headers_in_the_prefix(plain, tmp_path, monkeypatch):
    """The layout of conda-forge's, which the slower suite has for real."""
    site = tmp_path / "prefix/lib/python3/site-packages"
    write(site / "torch/version.py", "__version__ = '2.14.1'")
    (site / "torch/lib").mkdir()
    (site / "torch/lib/libc10.so").symlink_to(write(tmp_path / "prefix/lib/libc10.so", ""))
    monkeypatch.syspath_prepend(site)
    plain.change(framework="torch")
    with pytest.raises(BuildError, match=r"has no headers.*libtorch-dev"):
        plain.plan()
    (tmp_path / "prefix/include/ATen").mkdir(parents=True)
    assert f"-I{tmp_path}/prefix/include/torch/csrc/api/include" in plain.command("answer.cpp")


@pytest.mark.slow
@pytest.mark.parametrize("is_activated", [False, True])
def test_conda_forges_torch(fixture, tmp_path, is_activated):
    prefix = conda_prefix("conda-torch", "pytorch=2.14.1=cpu*", "pip").resolve()
    run(sys.executable, "-m", "pip", "wheel", "-q", "-w", tmp_path / "wheels", CHECKOUT)
    python = [*(["micromamba", "run", "-p", prefix] * is_activated), prefix / "bin/python"]
    project = fixture("fallback")
    project.write(
        "csrc/module.cpp",
        "#include <torch/extension.h>\n"
        'PYBIND11_MODULE(fallback, m) { m.def("twice", [](torch::Tensor x) { return x * 2; }); }',
    )
    install = ("-m", "pip", "install", "-v", "--no-deps", "-f", tmp_path / "wheels", project.root)
    try:
        assert "1 compiled with trimmed headers" in run(*python, *install).stdout
        code = "import fallback, torch; print(fallback.twice(torch.ones(1)).item())"
        assert run(*python, "-W", "ignore", "-c", code, cwd="/").stdout.strip() == "2.0"
        (library,) = prefix.glob("lib/python3.??/site-packages/fallback*.so")
        assert run_paths(library) == ["$ORIGIN/../..", "$ORIGIN/torch/lib"]
    finally:
        run(*python, "-m", "pip", "uninstall", "-y", "fallback")


def test_the_documented_repair_leaves_out_torchs_libraries_and_no_others():
    patterns = re.findall(r"--exclude '(.*?)'", (CHECKOUT / "docs/releasing.md").read_text())
    torch_cuda = read_library(TORCH.root / "lib/libtorch_cuda.so")
    theirs = [
        name for name in torch_cuda.needed if re.match("libcu|libn[vc]|libc10|libtorch", name)
    ]
    theirs += ["libcuda.so.1", "libnvidia-ml.so.1", "libcusolver.so.12", "libnvJitLink.so.13"]
    others = ["libcurl.so.4", "libcups.so.2", "libcurses.so.5", "libnvme.so.1", "libnvtt.so.2"]
    excluded = [name for name in theirs + others if any(fnmatchcase(name, p) for p in patterns)]
    assert excluded == theirs
