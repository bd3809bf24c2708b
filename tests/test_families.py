"""Architectures share a front-end run only where the file cannot tell, and the code never changes."""

import random
import re

import pytest
from launching import TORCH_FLAGS, launch
from support import TOOLKIT, run, script, write

from cudabackend.compare.sass import cuobjdump, kernels_in
from cudabackend.compilers.nvcc import families

ARCHS = [f"-gencode=arch=compute_{n},code=sm_{n}" for n in (80, 86, 89, 90)]
# A source, and the architectures whose front ends must run.
SOURCES = {
    "cannot tell": ("__global__ void k(float* x) { x[0] = expf(x[1]) * sinf(x[2]); }", "80 90"),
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
        "template <int n> __global__ __launch_bounds__(n) void k(int* x) { *x = n; }\n"
        "void launch(int* x) { k<128><<<1, 1>>>(x); }",
        "80 86 89 90",
    ),
    "register limit": ("__global__ __maxnreg__(32) void k(int* x) { *x = 1; }", "80 86 89 90"),
    "CUB's tuning": (
        "#include <cub/device/device_reduce.cuh>\nvoid sum(void* t, size_t& n, int* x) { cub::DeviceReduce::Sum(t, n, x, x, 9); }",
        "80 86 89 90",
    ),
    "fp8": (
        "#include <cuda_fp8.h>\n__global__ void k(__nv_fp8_e4m3* x, float y) { *x = __nv_fp8_e4m3(y); }",
        "80 89 90",
    ),
}
QUICK = ("cannot tell", "macro", "launch bounds")


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name not in QUICK)) for name in SOURCES]
)
def test_sharing_gives_the_code_of_separate_compiles(tmp_path, name):
    source, expected = SOURCES[name]
    write(tmp_path / "k.cu", source)
    logger = script(tmp_path / "log", f'echo "$@" >> {tmp_path}/steps; exec "$@"')
    command = [TOOLKIT.compiler, *TORCH_FLAGS, *ARCHS, "-c", "k.cu"]
    launch(tmp_path, "--trim-always=true", f"--launcher={logger}", *command, "-o", "shared.o")
    ran = re.findall(r"cicc .*-arch compute_(\d+)", (tmp_path / "steps").read_text())
    assert " ".join(sorted(ran)) == expected
    run(*command, "-o", "separate.o", cwd=tmp_path)
    shared, separate = tmp_path / "shared.o", tmp_path / "separate.o"
    assert kernels_in(shared) == kernels_in(separate) != {}
    # What `cudaFuncAttributes.ptxVersion` reports.
    virtual = [
        re.findall(r"(?i)virtual.?sm\W+(\w+)", cuobjdump("-elf", o)) for o in (shared, separate)
    ]
    assert virtual[0] == virtual[1] != []


def tile(chance, name, bounds):
    """A kernel with enough live values for the front end to weigh registers against work."""
    rows, columns, depth = (chance.randint(1, 8) for _ in range(3))
    number = chance.choice(["float", "double", "int"])
    finish = chance.choice(["", "sqrtf", "__expf", "tanhf", "rintf"])
    return f"""
extern "C" __global__ void {bounds} {name}(const {number}* __restrict__ a, {number}* c, int n, int step) {{
  __shared__ {number} s[1024];
  {number} sum[{rows}][{columns}] = {{}};
  int x = threadIdx.x % 16, y = threadIdx.x / 16;
  for (int k = 0; k < n; k += {depth}) {{
    _Pragma("unroll") for (int i = 0; i < {chance.randint(1, 8)}; i++)
      s[(threadIdx.x + i * 256) % 1024] = a[size_t(blockIdx.y * 128 + y + i * 16) * step + k + x];
    __syncthreads();
    _Pragma("unroll") for (int d = 0; d < {depth}; d++)
      _Pragma("unroll") for (int i = 0; i < {rows}; i++)
        _Pragma("unroll") for (int j = 0; j < {columns}; j++)
          sum[i][j] += s[d * 64 + y * {rows} + i] * s[512 + d * 48 + x * {columns} + j];
    __syncthreads();
  }}
  _Pragma("unroll") for (int i = 0; i < {rows}; i++)
    _Pragma("unroll") for (int j = 0; j < {columns}; j++)
      if (y + i < n) c[size_t(y * {rows} + i) * step + x * {columns} + j] = {finish}(sum[i][j]);
}}"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags", [[], ["--use_fast_math"], ["--fmad=false", "--ftz=true"]], ids=str
)
def test_the_sweep_behind_the_rule(tmp_path, flags):
    """Kernels that may share have the same PTX throughout the family; some with bounds do not."""
    assert ".".join(map(str, TOOLKIT.version)) in families.SWEPT_VERSIONS
    chance = random.Random(len(flags))
    threads = (32, 64, 96, 128, 192, 256, 384, 512, 768, 1024)
    choices = [f"__launch_bounds__({n}{blocks})" for n in threads for blocks in ("", ", 1", ", 2")]
    choices += [f"__maxnreg__({n})" for n in (32, 64, 128, 255)]
    bounds = [""] * 120 + choices * 2
    write(tmp_path / "k.cu", "".join(tile(chance, f"k{n}", one) for n, one in enumerate(bounds)))
    entries = []
    for arch in families.FAMILY:
        run(TOOLKIT.compiler, *flags, f"-arch={arch}", "-ptx", "k.cu", cwd=tmp_path)
        entries.append((tmp_path / "k.ptx").read_bytes().split(b".entry ")[1:])
    verdicts = [
        (families.can_share(same[0]), len(set(same)) == 1) for same in zip(*entries, strict=True)
    ]
    assert [is_equal for may_share, is_equal in verdicts if may_share] == [True] * 120
    assert (False, False) in verdicts
