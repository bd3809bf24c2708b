"""Architectures share a front-end run only where the file cannot tell, and the SASS never changes."""

import re

import pytest
from support import TOOLKIT, script

from cudabackend.compare.sass import kernels_in

# A source, and the architectures whose front ends must run for 8.0, 8.6, 8.9 and 9.0.
BOUNDED = """
template <int a, int b> struct Traits { static constexpr int threads = a * b; };
template <int n> __global__ __launch_bounds__(n > 1 ? Traits<n,
    1>::threads : 1, 2) void k(int* x) { *x = n; }
void launch(int* x) { k<256><<<1, 1>>>(x); k<THREADS><<<1, 1>>>(x); }
"""
SOURCES = {
    "cannot tell": (
        "#include <cuda_fp16.h>\n__global__ void k(__half* x) { x[0] = hexp(x[1]) * __half(sinf(x[2])); }",
        "80 90",
    ),
    "macro": (
        "__global__ void k(int* x) {\n#if __CUDA_ARCH__ >= 860\n*x = 1;\n#endif\n}",
        "80 86 90",
    ),
    "derived constant": (
        "#include <c10/macros/Macros.h>\n__global__ void k(int* x) { *x = CUDA_MAX_THREADS_PER_SM; }",
        "80 86 90",
    ),
    "unused constant": (
        "#include <c10/macros/Macros.h>\n__global__ void k(int* x) { *x = 1; }",
        "80 90",
    ),
    "launch bounds": (
        "#include <c10/macros/Macros.h>\n__global__ C10_LAUNCH_BOUNDS_2(1024, 2) void k(int* x) { *x = 1; }",
        "80 86 90",
    ),
    "large blocks": (BOUNDED.replace("THREADS", "128"), "80 90"),
    "small blocks": (BOUNDED.replace("THREADS", "64"), "80 86 89 90"),
    "CUB's tuning": (
        "#include <cub/device/device_reduce.cuh>\nvoid sum(void* t, size_t& n, int* x) { cub::DeviceReduce::Sum(t, n, x, x, 9); }",
        "80 86 89 90",
    ),
    "fp8": (
        "#include <cuda_fp8.h>\n__global__ void k(__nv_fp8_e4m3* x, float y) { *x = __nv_fp8_e4m3(y); }",
        "80 89 90",
    ),
}


def front_ends(project, tmp_path, settings):
    script(tmp_path / "cuda/bin/nvcc", f'echo "$@" > {tmp_path}/last; exec {TOOLKIT.compiler} "$@"')
    built = project.build(settings, CUDA_HOME=tmp_path / "cuda")
    return built, " ".join(
        sorted(set(re.findall(r"arch=compute_(\d+)", (tmp_path / "last").read_text())))
    )


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * ("CUB" in name)) for name in SOURCES]
)
def test_sharing_gives_the_sass_of_separate_compiles(cuda, tmp_path, name):
    source, expected = SOURCES[name]
    cuda.write("csrc/kernel.cu", source)
    cuda.change(framework="torch", half_operators=True)
    shared, ran = front_ends(cuda, tmp_path, {"cuda-archs": "8.0 8.6 8.9 9.0"})
    assert ran == expected
    separate, ran = front_ends(
        cuda, tmp_path, {"cuda-archs": "8.0 8.6 8.9 9.0", "trim-headers": "false"}
    )
    assert ran == "80 86 89 90"
    kernels = kernels_in(shared.library())
    assert {arch for arch, _ in kernels} == {"sm_80", "sm_86", "sm_89", "sm_90"}
    assert kernels == kernels_in(separate.library())


def test_an_architecture_whose_ptx_is_asked_for_keeps_its_own_run(cuda, tmp_path):
    assert front_ends(cuda, tmp_path, {"cuda-archs": "8.0 8.6 8.9+PTX"})[1] == "80 89"
