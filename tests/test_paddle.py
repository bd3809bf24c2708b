"""With real Paddle."""

import json
import sys

import pytest
from support import SITES, copy_fixture, run, run_paths, write

from cudabackend.frameworks.paddle import find_paddle

PADDLE = find_paddle(SITES)
USE = """
import json, numpy, paddle, leaky_ops
x = paddle.to_tensor([-2.0, 3.0], stop_gradient=False)
y = leaky_ops.leaky(x, 0.5)
y.sum().backward()
results = {"dynamic": [y.tolist(), x.grad.tolist()], "others": [leaky_ops.doubled(x).tolist(), leaky_ops.count(x)]}
results["to_static"] = paddle.jit.to_static(leaky_ops.leaky, full_graph=True)(x, 0.5).tolist()
paddle.enable_static()
with paddle.static.program_guard(paddle.static.Program()):
    x = paddle.static.data("x", [2], "float32")
    x.stop_gradient = False
    y = leaky_ops.leaky(x, 0.5)
    fetched = [y, *paddle.static.gradients(y.sum(), x)]
    outputs = paddle.static.Executor(paddle.CPUPlace()).run(feed={"x": numpy.float32([-2, 3])}, fetch_list=fetched)
    results["static"] = [output.tolist() for output in outputs]
print(json.dumps(results))
"""


def paddle_for(site, name, **stated):
    """The files that the backend reads, for a build of Paddle that cannot be had."""
    lines = [f"{key} = {value!r}\n" for key, value in stated.items()]
    write(site / "paddle/version/__init__.py", "".join(lines))
    write(site / "paddle/__init__.py", "")
    (site / f"{name}-0.dist-info").mkdir()
    for part in ("include", "libs", "base"):
        (site / "paddle" / part).symlink_to(PADDLE.root / part)
    return site


@pytest.fixture(scope="module")
def ops(tmp_path_factory):
    project = copy_fixture("paddle_ops", tmp_path_factory.mktemp("paddle") / "ops")
    return project.build({"cache": "false"})


@pytest.mark.xdist_group("paddle")
class TestOps:
    def test_forward_and_backward_in_each_mode(self, ops):
        assert "objects: 2 compiled with trimmed headers" in ops.output
        both = [[-1, 3], [0.5, 1]]
        printed = next(line for line in ops.call(USE).splitlines() if line.startswith("{"))
        assert json.loads(printed) == {
            "dynamic": both,
            "static": both,
            "to_static": [-1, 3],
            "others": [[-4, 6], 2],
        }

    def test_the_wheel_is_laid_out_as_paddles_own(self, ops):
        assert [name for name in ops.names if "/" not in name] == [
            "leaky_ops.py",
            "leaky_ops_pd_.so",
        ]
        assert set(run_paths(ops.library())) == {"$ORIGIN/paddle/base"}

    def test_another_paddle_is_explained(self, ops, tmp_path):
        site = paddle_for(tmp_path, "paddlepaddle", full_version="2.6.2")
        code = "try: import leaky_ops\nexcept ImportError as error: print(error)"
        assert f"against Paddle {PADDLE.version}, but this is Paddle 2.6.2" in ops.call(
            code, PYTHONPATH=site
        )


def test_a_failed_compile_fails_the_build(fixture):
    project = fixture("paddle_ops")
    project.write("csrc/bad.cc", "int f() { return wrong; }")
    project.change_extension(sources=["csrc/bad.cc"])
    assert "csrc/bad.cc:1:18: error" in project.error()


def test_a_module_with_the_extensions_name_is_not_overwritten(fixture):
    project = fixture("paddle_ops")
    project.write("csrc/empty.cc", "")
    project.write("leaky_ops/__init__.py", "")
    project.change_extension(sources=["csrc/empty.cc"])
    project.change(packages=["leaky_ops"])
    assert "leaky_ops/__init__.py has the name of an extension" in project.error()


@pytest.mark.parametrize(
    ("stated", "compiler", "host", "device", "runtime"),
    [
        ({"cuda_version": "13.0"}, "nvcc", "PADDLE_WITH_CUDA", "NVCC", "cudart"),
        ({"hip_version": "5.2"}, "hipcc", "PADDLE_WITH_HIP", "EIGEN_USE_HIP", "amdhip64"),
    ],
)
def test_commands_for_a_gpu_build(
    fixture, tmp_path, monkeypatch, stated, compiler, host, device, runtime
):
    site = paddle_for(tmp_path / "site", "paddlepaddle_gpu", full_version="3.3.1", **stated)
    monkeypatch.syspath_prepend(site)
    project = fixture("paddle_ops")
    plan = project.plan(TORCH_CUDA_ARCH_LIST="", PADDLE_CUDA_ARCH_LIST="86")
    *others, kernel = plan.compiles
    assert kernel.compiler[0].endswith(compiler) and not plan.translations
    assert plan.archs == ["8.6" if compiler == "nvcc" else "gfx90a"]
    assert {f"-D{host}", f"-D{device}", "-DEIGEN_USE_GPU"} <= set(kernel.flags)
    assert all(f"-D{host}" in step.flags and "-DEIGEN_USE_GPU" not in step.flags for step in others)
    assert any(runtime in flag for flag in plan.links[0].flags)
    project.change("project", dynamic=["dependencies"])
    project.change(pin_framework=True)
    name, _ = project.hook("prepare_metadata_for_build_wheel", tmp_path, PYTHONPATH=site)
    assert "Requires-Dist: paddlepaddle-gpu==3.3.1" in (tmp_path / name / "METADATA").read_text()


@pytest.mark.slow
def test_trimming_changes_no_code(fixture):
    output = run(
        sys.executable, "-m", "cudabackend", "compare", cwd=fixture("paddle_ops").root
    ).stdout
    assert output.count("; trimmed)") == 2
