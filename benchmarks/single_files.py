"""Files that have little to gain, compiled plainly and through the launcher, never before seen."""

import argparse
import shutil
import sys
import sysconfig
import tarfile
from pathlib import Path

from harness import HERE, TOOLKIT, TORCH, downloaded_sdist, measure

from cudabackend.compare.sass import kernels_in
from cudabackend.launcher import start_command

_SORT = """#include <thrust/device_vector.h>
#include <thrust/sort.h>
void sort(thrust::device_vector<float>& values) { thrust::sort(values.begin(), values.end()); }
"""
_FLASH_FILES = ("flash_fwd_hdim64_fp16_sm80.cu", "flash_bwd_hdim32_fp16_sm80.cu")


def cases(work):
    includes = [TORCH.root / "include", TORCH.root / "include/torch/csrc/api/include"]
    includes += [*TORCH.root.parent.glob("nvidia/cu[0-9]*/include"), sysconfig.get_path("include")]
    nvcc = [TOOLKIT.compiler, "-std=c++20", "-O3", "-gencode=arch=compute_80,code=sm_80"]
    nvcc += [f"-I{folder}" for folder in (*TOOLKIT.include_dirs, *includes)]
    nvcc += ["--expt-relaxed-constexpr"]
    (work / "sort.cu").write_text(_SORT)
    yield "thrust's sort", [*nvcc, "sort.cu"]
    (work / "tensor.cu").write_text(f"#include <ATen/Tensor.h>\n{_SORT}")
    yield "The same after `ATen/Tensor.h`", [*nvcc, "tensor.cu"]
    with tarfile.open(downloaded_sdist("flash-attn", "2.8.3", work.parent)) as archive:
        archive.extractall(work, filter="data")
    (sources,) = work.glob("flash_attn-*/csrc")
    nvcc += [
        f"-I{sources}/{folder}" for folder in ("flash_attn", "flash_attn/src", "cutlass/include")
    ]
    for name in _FLASH_FILES:
        flags = ["--expt-extended-lambda", "--use_fast_math"]
        yield f"flash-attn 2.8.3, `{name}`", [*nvcc, *flags, f"{sources}/flash_attn/src/{name}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=HERE.parent / "build/benchmarks")
    work = parser.parse_args().work.resolve() / "single-files"
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir(parents=True)
    print("| File | Plain | Ours | Ratio |\n|---|---|---|---|")
    for number, (label, command) in enumerate(cases(work)):
        launcher = [*start_command(), f"--cache-dir={work}/cache{number}"]
        (work / "empty.cu").touch()  # so that the cache has read the compilers once
        measure([*launcher, *command[:-1], "empty.cu", "-c"], work, {})
        plain = measure([*command, "-c", "-o", "plain.o"], work, {}).cpu
        ours = measure([*launcher, *command, "-c", "-o", "ours.o"], work, {}).cpu
        if kernels_in(work / "plain.o") != kernels_in(work / "ours.o"):
            sys.exit(f"{label}: the SASS differs")
        print(f"| {label} | {plain:.1f} s | {ours:.1f} s | {ours / plain:.2f} |", flush=True)
    (work / "a.c").write_text("int a(void) { return 1; }\n")
    costs = []
    for start in ([], [*start_command(), f"--cache-dir={work}/cache"]):
        loop = 'for n in $(seq 100); do "$@" -DN=$n -c a.c; done'
        costs.append(measure(["sh", "-c", loop, "sh", *start, "cc"], work, {}).cpu * 10)
    print(
        f"\nA trivial C file takes {costs[0]:.0f} ms of CPU plainly, and {costs[1]:.0f} ms with us."
    )


if __name__ == "__main__":
    main()
