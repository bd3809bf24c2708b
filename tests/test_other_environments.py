"""Other Pythons, and a real CPU torch."""

import shlex
import sys

import pytest
from environments import environment, install, prints
from support import CHECKOUT, TOOLKIT, TORCH, conda_prefix, run, script, targets_in

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def trimming_small_files_too(monkeypatch):
    monkeypatch.setenv("CUDABACKEND_TRIM_ALWAYS", "true")


def test_abi3_built_on_one_python_imports_on_others(plain, tmp_path):
    plain.change_extension(python_abi="3.10")
    wheel = plain.build().path
    for version in ("3.10", "3.13"):
        python = environment(tmp_path / version, version)
        install(python, wheel)
        assert prints(python, "import plain; print(plain.answer())") == "42"


def test_the_oldest_python_builds_and_trims(cuda, tmp_path):
    python = environment(tmp_path / "old", "3.10")
    assert "2 compiled with trimmed headers" in install(python, cuda.root, CUDA_HOME=TOOLKIT.root)
    assert prints(python, "import plain; print(plain.answer())") == "42"


def test_abi3_on_a_free_threaded_python(plain, tmp_path):
    plain.change_extension(python_abi="3.10")
    python = environment(tmp_path / "free", "3.13t")
    assert "plain-0.1.0-cp313-cp313t-linux" in install(python, plain.root)
    assert ".cpython-313t-" in prints(
        python, "import plain; plain.answer(); print(plain._core.__file__)"
    )


def test_device_code_is_reused_by_another_python(fixture, tmp_path):
    first, second = fixture("myops", "first"), fixture("myops", "second")
    first.build(CUDA_HOME=TOOLKIT.root)
    python = environment(tmp_path / "other", "3.13")
    (site,) = python.parent.parent.glob("lib/*/site-packages")
    for name in ("torch", "nvidia"):
        (site / name).symlink_to(TORCH.root.parent / name)
    output = install(python, second.root, CUDA_HOME=TOOLKIT.root)
    assert "1 compiled with trimmed headers, 1 from the cache" in output


def test_cpu_fallback_with_a_cpu_torch(fixture, tmp_path):
    run(sys.executable, "-m", "venv", tmp_path / "cpu")
    python = tmp_path / "cpu/bin/python"
    run(python, "-m", "pip", "install", "-q", CHECKOUT, "torch==2.13.0")
    assert prints(python, "import torch; print(torch.version.cuda)") == "None", (
        "pip must be pointed at torch's CPU builds"
    )
    install(python, fixture("fallback").root)
    assert prints(python, "import fallback; print(fallback.value())") == "0"
    install(python, fixture("stable").build().path)
    assert prints(python, "import stable, torch; print(stable.count(torch.ones(4)))") == "4"


def test_a_conda_toolkit_of_another_major_version(cuda):
    prefix = conda_prefix("cuda-12", "cuda-nvcc-impl=12.8", "cuda-cudart-dev")
    cuda.write(
        "csrc/kernel.cu", "#include <cuda_fp16.h>\n__global__ void k(__half* x) { *x = hexp(*x); }"
    )
    built = cuda.build(CUDA_HOME=prefix)
    assert (
        "toolkit: CUDA 12.8" in built.output and "2 compiled with trimmed headers" in built.output
    )
    assert built.call("import plain; print(plain.answer())") == "42"
    cuda.change(framework="torch")
    assert "the framework was built with CUDA 13" in cuda.error(CUDA_HOME=prefix)


def test_a_cuda_op_for_paddle_with_debians_toolkit(fixture, tmp_path):
    python = environment(tmp_path / "paddle", "3.10", "paddlepaddle-gpu==2.6.2", "setuptools")
    # Both commands see the unpacked toolkit where Debian would install it.
    with_toolkit = ["bwrap", "--dev-bind", "/", "/"]
    for top in ("usr", "etc"):
        with_toolkit += [
            "--overlay-src",
            f"/{top}",
            "--overlay-src",
            CHECKOUT / "build/debian-cuda" / top,
            "--ro-overlay",
            f"/{top}",
        ]
    inside = script(tmp_path / "python", f'exec {shlex.join(map(str, with_toolkit))} {python} "$@"')
    project = fixture("paddle_ops")
    output = install(inside, project.root, CUDA_HOME="")
    assert "toolkit: CUDA 11.8 (/usr/bin/nvcc" in output and "compiler: gcc 11" in output
    assert "objects: 3 compiled with trimmed headers" in output
    code = (
        "import leaky_ops, paddle; print(leaky_ops.leaky(paddle.to_tensor([-2.0]), 0.5).tolist())"
    )
    assert prints(inside, code).endswith("[-1.0]")
    (library,) = tmp_path.glob("paddle/lib/*/site-packages/leaky_ops_pd_.so")
    assert targets_in(library) == {"sm_80"}
