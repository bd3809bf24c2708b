"""Projects of many small files. Each is its files by name, with its table for us as `table`."""

_TORCH_CPP = """#include <torch/extension.h>

torch::Tensor apply_on_gpu(torch::Tensor x);

torch::Tensor apply(torch::Tensor x) {
  TORCH_CHECK(x.is_contiguous(), "x must be contiguous");
  return CHOICE;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("apply", &apply); }
"""
_TORCH_CU = """#include <torch/extension.h>

template <typename T>
__global__ void kernel(const T* x, T* out, int64_t count) {
  int64_t i = blockIdx.x * int64_t(blockDim.x) + threadIdx.x;
  if (i < count) out[i] = FUNCTION(x[i]) * NUMBER;
}

torch::Tensor apply_on_gpu(torch::Tensor x) {
  auto out = torch::empty_like(x);
  AT_DISPATCH_FLOATING_TYPES(x.scalar_type(), "apply", [&] {
    kernel<<<(x.numel() + 255) / 256, 256>>>(
        x.data_ptr<scalar_t>(), out.data_ptr<scalar_t>(), x.numel());
  });
  return out;
}
"""
_TORCH_SETUP = """from glob import glob
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CppExtension, CUDAExtension

setup(name="many", version="1.0", packages=[], cmdclass={"build_ext": BuildExtension}, ext_modules=[
    (CUDAExtension if glob(f"{name}/*.cu") else CppExtension)(name, glob(f"{name}/*.c*"))
    for name in sorted(glob("op[0-9]*"))
])
"""
_PADDLE_CC = """#include <cmath>

#include "paddle/extension.h"

template <typename T>
static T function(T x) { return std::FUNCTION(x) * NUMBER; }

static std::vector<paddle::Tensor> forward(const paddle::Tensor& x) {
  auto out = paddle::empty_like(x);
  PD_DISPATCH_FLOATING_TYPES(x.type(), "forward", ([&] {
    for (int64_t i = 0; i < x.numel(); ++i) out.data<data_t>()[i] = function(x.data<data_t>()[i]);
  }));
  return {out};
}

static std::vector<paddle::Tensor> backward(const paddle::Tensor& x, const paddle::Tensor& grad) {
  auto out = paddle::empty_like(x);
  PD_DISPATCH_FLOATING_TYPES(x.type(), "backward", ([&] {
    for (int64_t i = 0; i < x.numel(); ++i) {
      data_t at = x.data<data_t>()[i], step = 1e-3;
      out.data<data_t>()[i] = grad.data<data_t>()[i] * (function(at + step) - function(at)) / step;
    }
  }));
  return {out};
}

PD_BUILD_OP(opNUMBER).Inputs({"X"}).Outputs({"Out"}).SetKernelFn(PD_KERNEL(forward));
PD_BUILD_GRAD_OP(opNUMBER)
    .Inputs({"X", paddle::Grad("Out")})
    .Outputs({paddle::Grad("X")})
    .SetKernelFn(PD_KERNEL(backward));
"""
_PADDLE_SETUP = """from glob import glob
from paddle.utils.cpp_extension import CppExtension, setup

setup(name="eight_ops", version="1.0", ext_modules=CppExtension(sources=sorted(glob("*.cc"))))
"""
_PADDLE_TABLE = '''[project]
name = "eight-ops"
version = "1.0"

[tool.cudabackend]
framework = "paddle"
extensions.eight_ops.sources = ["*.cc"]

[tool.benchmark]
check = """
import eight_ops, paddle
for number in range(1, 9):
    x = paddle.to_tensor([0.25, 0.5], stop_gradient=False)
    y = getattr(eight_ops, f"op{number}")(x)
    results += [y, *paddle.grad(y.sum(), x)]
"""
'''
_FUNCTIONS = "sin cos tanh exp sqrt log1p erf atan".split()


def _filled(text, number):
    return text.replace("FUNCTION", _FUNCTIONS[number % 8]).replace("NUMBER", str(number))


def thirty_extensions():
    """Every fifth has a kernel. No two files are the same, so each must be compiled."""
    files, table = {"setup.py": _TORCH_SETUP}, '[project]\nname = "many"\nversion = "1.0"\n'
    for number in range(1, 31):
        choice = "torch::FUNCTION(x) * NUMBER"
        if number % 5 == 0:
            files[f"op{number}/kernel.cu"] = _filled(_TORCH_CU, number)
            choice = f"x.is_cuda() ? apply_on_gpu(x) : {choice}"
        files[f"op{number}/module.cpp"] = _filled(_TORCH_CPP.replace("CHOICE", choice), number)
        table += f'[tool.cudabackend.extensions.op{number}]\nsources = ["op{number}/*.c*"]\n'
    check = "[__import__(f'op{n}').apply(torch.rand(4, device=device)) for n in range(1, 31)]"
    return {**files, "table": f'{table}[tool.benchmark]\ncheck = "results += {check}"\n'}


def eight_paddle_ops():
    files = {f"op{number}.cc": _filled(_PADDLE_CC, number) for number in range(1, 9)}
    return {**files, "setup.py": _PADDLE_SETUP, "table": _PADDLE_TABLE}


GENERATED = {"thirty-extensions": thirty_extensions, "eight-paddle-ops": eight_paddle_ops}


def write_files(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
