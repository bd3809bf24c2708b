"""Times `load_inline` of a small kernel, torch's and ours, each call in a new process."""

import argparse
import os
import shutil
import sys
from pathlib import Path

from harness import HERE, TOOLKIT, TORCH, measure

_PROGRAM = '''
import sys, time, torch
started = time.monotonic()
from {module} import load_inline
kernel = """
__global__ void kernel(const float* x, float* out, int count) {{
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) out[i] = x[i] * {factor};
}}
torch::Tensor {name}(torch::Tensor x) {{
  auto out = torch::empty_like(x);
  kernel<<<(x.numel() + 255) / 256, 256>>>(x.data_ptr<float>(), out.data_ptr<float>(), x.numel());
  return out;
}}"""
built = load_inline("{name}", "torch::Tensor {name}(torch::Tensor);", kernel, functions="{name}", use_pch={pch})
assert built.{name}
open("seconds", "w").write(str(time.monotonic() - started))
'''  # noqa: E501
_CASES = {
    "The first ever": ("first", 2),
    "Another kernel": ("second", 2),
    "An edit of it": ("second", 3),
    "Nothing changed": ("second", 3),
}
_LOADERS = {
    "torch": ("torch.utils.cpp_extension", False),
    "torch, `use_pch`": ("torch.utils.cpp_extension", True),
    "cudabackend": ("cudabackend.jit", False),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=HERE.parent / "build/benchmarks")
    work = parser.parse_args().work.resolve() / "jit"
    variables = {"TORCH_CUDA_ARCH_LIST": "9.0", "CUDA_HOME": str(TOOLKIT.root)}
    variables["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    variables |= {"TORCH_EXTENSIONS_DIR": f"{work}/built", "CUDABACKEND_CACHE_DIR": f"{work}/cache"}
    print("| Case | Loader | Wall | CPU |\n|---|---|---|---|")
    for loader, (module, pch) in _LOADERS.items():
        shutil.rmtree(work, ignore_errors=True)
        work.mkdir(parents=True)
        importing = min(measure([sys.executable, "-c", "import torch"], work, {}).cpu for _ in "12")
        for case, (name, factor) in _CASES.items():
            program = _PROGRAM.format(module=module, pch=pch, name=name, factor=factor)
            cpu = measure([sys.executable, "-c", program], work, variables).cpu - importing
            wall = float((work / "seconds").read_text())
            print(f"| {case} | {loader} | {wall:.2f} s | {cpu:.1f} s |", flush=True)
        if pch:  # torch keeps these among its own headers
            for path in TORCH.root.glob("include/torch/extension.h.*"):
                path.unlink()


if __name__ == "__main__":
    main()
