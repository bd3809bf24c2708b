import os
import shutil
import sys

import pytest
from support import TOOLKIT, TORCH, fake_torch, run, script, write

from cudabackend import system
from cudabackend.frameworks.torch import find_torch
from cudabackend.messages import BuildError
from cudabackend.toolchains import cuda as toolkits

GXX = shutil.which("g++")


def other_major(folder):
    """The real nvcc, passed off as CUDA 11."""
    body = f'case "$1" in --version) echo "release 11.8, V11.8.89";; *) exec {TOOLKIT.compiler} "$@";; esac'
    return script(folder / "bin/nvcc", body)


def relocated(folder, without=()):
    """The real toolkit under another root. nvcc takes its root from where its own file is."""
    for source in TOOLKIT.root.rglob("*"):
        name = source.relative_to(TOOLKIT.root)
        if (source.is_file() or source.is_symlink()) and source.name not in without:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            if source.name == "nvcc":
                shutil.copy(source, folder / name)
            else:
                (folder / name).symlink_to(source.readlink() if source.is_symlink() else source)
    return folder


def find(sites=(), **variables):
    return toolkits.find_toolkit(
        TORCH.cuda, sites, {"PATH": "/usr/bin:/bin", **{k: str(v) for k, v in variables.items()}}
    )


@pytest.fixture
def no_system_toolkit(monkeypatch):
    monkeypatch.setattr(toolkits, "_USUAL_PLACES", ())


def test_the_toolkit_that_matches_torch_wins_unless_the_user_chose(tmp_path):
    old = other_major(tmp_path / "old")
    assert find(PATH=f"{old.parent}:{TOOLKIT.root}/bin:/usr/bin").version == TOOLKIT.version
    with pytest.raises(
        BuildError,
        match=rf"CUDA 11.8 \({old}, from CUDA_HOME\): the framework was built with CUDA 13",
    ):
        find(CUDA_HOME=tmp_path / "old")


def test_with_no_usable_toolkit_each_candidate_and_way_out_is_named(tmp_path, no_system_toolkit):
    old = other_major(tmp_path / "old")
    with pytest.raises(toolkits.NoToolkit) as caught:
        find(PATH=f"{old.parent}:/usr/bin")
    for part in (
        f"{old}, from PATH",
        "pip install 'cuda-toolkit[",
        "conda install",
        "CUDA_HOME",
        "gpu=none",
    ):
        assert part in str(caught.value)


@pytest.mark.parametrize(
    ("cmake", "standard"),
    [("PROPERTY CXX_STANDARD 17)", 17), ("(torch INTERFACE cxx_std_20)", 20)],
)
def test_the_standard_that_torch_needs_in_each_spelling(tmp_path, cmake, standard):
    write(tmp_path / "torch/version.py", "__version__ = '2.0'")
    write(tmp_path / "torch/share/cmake/Torch/TorchConfig.cmake", cmake)
    (tmp_path / "torch/include/ATen").mkdir(parents=True)
    assert find_torch([tmp_path]).cxx_standard == standard


def test_nvcc_as_a_link_a_wrapper_a_wheel_or_in_conda(tmp_path, no_system_toolkit):
    real = TOOLKIT.root / "bin/nvcc"
    (tmp_path / "link").mkdir()
    (tmp_path / "link/nvcc").symlink_to(real)
    script(tmp_path / "wrapper/bin/nvcc", f'exec {real} "$@"')
    wheel = relocated(tmp_path / "site/nvidia/cu13")
    assert find(PATH=f"{tmp_path}/link:/usr/bin").root == TOOLKIT.root
    assert find(PATH=f"{tmp_path}/wrapper/bin:/usr/bin").root == TOOLKIT.root
    assert find(CONDA_PREFIX=tmp_path / "wrapper").root == TOOLKIT.root
    assert find([tmp_path / "site"]).root == wheel


@pytest.mark.parametrize(
    ("part", "package"), [("cicc", "nvidia-nvvm"), ("host_config.h", "nvidia-cuda-crt")]
)
def test_a_partial_toolkit_names_the_missing_package(tmp_path, part, package):
    with pytest.raises(BuildError, match=package):
        find(CUDA_HOME=relocated(tmp_path / "partial", without=[part]))


def test_cuda_home_as_people_set_it(tmp_path):
    for value in (f"{TOOLKIT.root}/", f":/nowhere:{TOOLKIT.root}", f"{TOOLKIT.root}/bin"):
        assert find(CUDA_HOME=value).root == TOOLKIT.root
    assert find(CUDA_PATH=TOOLKIT.root).origin == "CUDA_PATH"
    with pytest.raises(BuildError, match=f"there is no folder {tmp_path}/gone"):
        find(CUDA_HOME=tmp_path / "gone")


def test_one_host_compiler_serves_everything(cuda, tmp_path):
    compiler = script(tmp_path / "g++-77", f'echo "$@" >> {tmp_path}/calls; exec {GXX} "$@"')
    launcher = script(tmp_path / "ccache", f'echo "$@" >> {tmp_path}/launched; exec "$@"')
    built = cuda.build(CXX=f"{launcher} {compiler}")
    assert built.call("import plain; print(plain.answer())") == "42"
    calls = (tmp_path / "calls").read_text()
    assert "answer.cpp" in calls and "cudafe1.cpp" in calls and "-shared" in calls
    launched = (tmp_path / "launched").read_text().splitlines()
    assert any(line.startswith(str(compiler)) and "cudafe1.cpp" in line for line in launched)
    assert "CXX names 'g++-0', which was not found" in cuda.error(CXX="g++-0")


def test_a_gcc_too_new_for_nvcc_is_explained_before_compiling(cuda, tmp_path):
    future = script(tmp_path / "g++", f'exec {GXX} -w -U__GNUC__ -D__GNUC__=99 "$@"')
    message = cuda.error(CXX=future)
    assert "is too new for CUDA" in message and "accepts gcc up to" in message
    assert "compiling" not in message
    assert cuda.plan(CXX=future, NVCC_APPEND_FLAGS="-allow-unsupported-compiler").compiles


def test_ninja_is_found_off_the_path(plain, tmp_path):
    (tmp_path / "bin").mkdir()
    for name in ("c++", "cc", "as", "ld", "sh", "mv"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    assert plain.build(PATH=tmp_path / "bin").call("import plain; print(plain.answer())") == "42"


def test_device_code_is_never_dropped_silently(cuda, tmp_path):
    cuda.change(framework="torch")
    message = cuda.error(PYTHONPATH=fake_torch(tmp_path / "site", "2.13.0+cpu"))
    assert "has device code (csrc/kernel.cu), but torch 2.13.0+cpu has no CUDA" in message
    assert 'when = "gpu"' in message
    assert "the setting gpu is none" in cuda.error({"gpu": "none"})


def test_requirements_hold_only_what_is_missing(cuda, monkeypatch, no_system_toolkit, tmp_path):
    cuda.change(framework="torch")
    cuda.change("project", dependencies=["torch>=2.9"])
    assert cuda.hook("get_requires_for_build_wheel")[0] == []
    bare = {"PATH": "/usr/bin", "CUDA_HOME": ""}
    monkeypatch.setattr(sys, "path", [str(fake_torch(tmp_path / "site", "2.14.1", "13.0"))])
    assert cuda.pipeline(**bare).wheel_requirements() == [
        "cuda-toolkit[nvcc,cudart,cccl,crt,nvvm]==13.0.*"
    ]
    monkeypatch.setattr(sys, "path", [])
    assert cuda.pipeline(CUDA_HOME=TOOLKIT.root).wheel_requirements() == ["torch>=2.9"]
    # An nvcc on the machine may not suit the torch that is yet to come.
    assert cuda.pipeline(
        CUDA_HOME="", PATH=f"{TOOLKIT.root}/bin:/usr/bin"
    ).wheel_requirements() == [
        "torch>=2.9",
        "cuda-toolkit[nvcc,cudart,cccl,crt,nvvm]",
    ]
    assert cuda.pipeline(**bare).wheel_requirements() == [
        "torch>=2.9",
        "cuda-toolkit[nvcc,cudart,cccl,crt,nvvm]>=13",
    ]


def test_metadata_and_sdists_need_no_tools(fixture, tmp_path):
    project = fixture("myops")
    broken = {"PATH": "/nowhere", "CXX": "missing", "CUDA_HOME": "/nowhere"}
    assert "csrc/module.cpp" in project.sdist(**broken).names
    assert project.hook("get_requires_for_build_sdist", **broken)[0] == []
    assert (
        project.hook("prepare_metadata_for_build_wheel", tmp_path, **broken)[0]
        == "myops-0.1.0.dist-info"
    )


def test_planning_does_not_import_torch(fixture):
    program = "import sys; from cudabackend.hooks import pipeline\nwith pipeline({}) as p, p.planned(): assert 'torch' not in sys.modules"
    assert (
        f"torch {TORCH.version}"
        in run(sys.executable, "-c", program, cwd=fixture("myops").root).stdout
    )


def test_another_platform_is_refused_at_once(plain, monkeypatch, tmp_path):
    monkeypatch.setattr("cudabackend.system.machine", lambda: "riscv64")
    with pytest.raises(BuildError, match="is not supported"):
        plain.pipeline().build_wheel(tmp_path)
    assert plain.pipeline().build_sdist(tmp_path) == "plain-0.1.0.tar.gz"


@pytest.mark.parametrize(
    "files",
    [
        {
            "proc/self/cgroup": "0::/a/b",
            "a/memory.max": 2**33,
            "a/b/memory.max": "max",
            "a/memory.stat": f"anon {2**30}",
            "a/cpu.max": "50000 100000",
        },
        {
            "proc/self/cgroup": "4:memory:/docker/x\n3:cpu,cpuacct:/docker/x",
            "memory/memory.limit_in_bytes": 2**33,
            "memory/memory.stat": f"total_rss {2**30}",
            "cpu/cpu.cfs_quota_us": 100000,
            "cpu/cpu.cfs_period_us": 100000,
        },
    ],
)
def test_a_containers_limits_count(tmp_path, monkeypatch, files):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    write(tmp_path / "proc/meminfo", "MemAvailable: 500000000 kB")
    for name, value in files.items():
        write(tmp_path / ("" if name.startswith("proc") else "sys/fs/cgroup") / name, str(value))
    assert system.usable_cores(str(tmp_path)) == 1
    assert system.free_memory(str(tmp_path)) == 7 * 2**30


# Takes away what Python lacks on Windows or macOS, and then calls a hook.
WITHOUT_LINUX = """
import os, select, signal, sys, time
for name in "fcntl resource pwd grp termios".split():
    sys.modules[name] = None
for name in "getuid geteuid sched_getaffinity sysconf posix_spawn fork killpg O_NOFOLLOW".split():
    delattr(os, name)
del select.poll, signal.SIGHUP, signal.SIGKILL, time.clock_gettime_ns
import sysconfig; sysconfig.get_config_vars()
sys.platform = "darwin"
import cudabackend
print(cudabackend.get_requires_for_build_sdist(), cudabackend.build_sdist(sys.argv[1]))
print(cudabackend.prepare_metadata_for_build_wheel(sys.argv[1]))
"""


def test_sdists_and_metadata_need_none_of_linuxs_calls(fixture, tmp_path):
    project = fixture("thin")
    project.commit()
    output = run(sys.executable, "-c", WITHOUT_LINUX, tmp_path / "out", cwd=project.root).stdout
    *_, requirements, sdist, dist_info = output.split()
    assert requirements == "[]" and (tmp_path / "out" / sdist).is_file()
    assert "Name: thin" in (tmp_path / "out" / dist_info / "METADATA").read_text()
