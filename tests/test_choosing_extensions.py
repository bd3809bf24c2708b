"""Optional extensions, narrowed architectures, and keys under conditions."""

import json
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import KERNEL, run

from cudabackend.messages import BuildError
from cudabackend.plan.archs import narrowed


def with_second(plain, **keys):
    plain.write("more/kernel.cu", KERNEL)
    plain.change("extensions", "plain._more", **{"sources": ["more/kernel.cu"], **keys})
    return plain


def test_an_optional_extension_without_a_toolkit_is_left_out_and_doctor_says_so(plain):
    with_second(plain, optional=True)
    assert plain.hook("get_requires_for_build_wheel", CUDA_HOME="/nowhere")[0] == []
    built = plain.build(CUDA_HOME="/nowhere")
    warning = "warning: the optional extension plain._more is left out: CUDA_HOME=/nowhere"
    assert warning in built.output
    assert warning in next(plain.root.glob("build/*/build.log")).read_text()
    assert built.call("import plain; print(plain.answer())") == "42"
    assert list(json.loads(built.read("cudabackend.json"))["left-out"]) == ["plain._more"]
    doctor = [sys.executable, "-m", "cudabackend", "doctor", "-C", "gpu=none"]
    said = run(*doctor, cwd=built.unpack(), check=False, PYTHONPATH=built.unpack()).stdout
    assert "plain 0.1.0 was built without its optional plain._more: CUDA_HOME" in said


@pytest.mark.parametrize(
    ("keys", "settings", "reason"),
    [
        ({}, {"gpu": "none"}, "has device code"),
        ({"use": ["absent"]}, {}, "'absent' was not found"),
        ({"submodules": ["vendor/x"]}, {}, "the submodule vendor/x is empty"),
        ({"sources": ["vendor/*.cu"]}, {}, "matches no file"),
        ({"archs": ["1.0"]}, {}, "cannot build for '1.0'"),
        ({"python_abi": "3.99"}, {}, "Python 3.99 or later"),
    ],
)
def test_what_stops_an_optional_extension_stops_the_build_of_another(plain, keys, settings, reason):
    plain.change("dependencies", "absent", header="no/such/header.h")
    plan = with_second(plain, optional=True, **keys).plan(settings)
    assert reason in plan.failed["plain._more"]
    assert [link.library for link in plan.links] == ["plain._core"]
    assert not any(step.is_device_code for step in plan.compiles)
    with pytest.raises(BuildError, match=reason):
        with_second(plain, optional=False, **keys).plan(settings)


def test_failed_compiles_and_generators_of_optional_extensions_are_recorded(plain):
    plain.write("more/bad.c", "#error not today")
    plain.change("dependencies", "made", run=["python", "-c", "raise SystemExit(1)"])
    plain.change("extensions", "plain._bad", sources=["more/bad.c"], optional=True)
    plain.change("extensions", "plain._made", use=["made"], sources=["{made.dir}/*"], optional=True)
    built = plain.build()
    left_out = json.loads(built.read("cudabackend.json"))["left-out"]
    assert "compile" in left_out["plain._bad"] and "generator" in left_out["plain._made"]
    assert "not today" in built.output and built.library().name.startswith("_core")
    plain.write("csrc/answer.cpp", "#error nor this")
    assert "nor this" in plain.error()


def test_an_optional_extension_that_is_not_wanted_has_not_failed(plain):
    plan = with_second(plain, optional=True, when="debug").plan()
    assert "plain._more" in plan.skipped and not plan.failed
    plan = plain.plan({"debug": "1"})
    assert [one.optional for one in plan.libraries] == [False, True] and not plan.skipped


@pytest.mark.parametrize(
    ("requested", "built"),
    [
        ("8.0 8.9 9.0", "8.9 9.0a"),
        ("8.9+PTX", "8.9+PTX"),
        ("9.0a", "9.0a"),
        ("10.3 10.0", "10.0f"),
        ("8.0 8.6", ""),
    ],
)
def test_only_archs(plain, requested, built):
    # No nvcc knows 99.0, which must not matter until it is requested.
    plain.change(only_archs=["8.9", "9.0a", "10.0f", "99.0", "gfx90a"])
    plan = with_second(plain).plan({"cuda-archs": requested})
    assert plan.archs == built.split()
    assert len(plan.libraries) == (2 if built else 1)
    assert (
        built or "has none of the requested architectures (8.0 8.6" in plan.skipped["plain._more"]
    )


def test_only_archs_for_some_files_and_for_rocm(cuda):
    cuda.write("csrc/hopper.cu", "")
    cuda.change_extension(overrides=[{"files": "hopper.cu", "only-archs": "9.0a gfx90a"}])
    plan = cuda.plan()
    assert [step.source for step in plan.compiles if step.is_device_code] == ["csrc/kernel.cu"]
    assert "leaves out some sources" in plan.notes[0]
    command = cuda.command("hopper.cu", {"cuda-archs": "8.0 9.0"})
    assert [flag for flag in command if "arch=" in flag] == [
        "-gencode=arch=compute_90a,code=sm_90a"
    ]
    command = cuda.command("hopper.cu", {"gpu": "rocm", "rocm-archs": "gfx908 gfx90a:xnack-"})
    assert [flag for flag in command if "arch=" in flag] == ["--offload-arch=gfx90a:xnack-"]
    cuda.change(only_archs=["Hopper"])
    with pytest.raises(BuildError, match="only-archs must hold names like"):
        cuda.plan()


ARCHS = st.lists(st.sampled_from("8.0 8.6 8.9+PTX 9.0 9.0a 12.0a 12.0+PTX".split()))


@given(ARCHS, ARCHS)
def test_narrowing_keeps_the_chips_that_both_lists_have(requested, allowed):
    def chips(names):
        return {name.removesuffix("+PTX").removesuffix("a") for name in names}

    assert chips(narrowed(requested, allowed)) == chips(requested) & chips(allowed)


def test_submodules_and_gpu_under_a_condition(plain):
    plain.change("options", "fast", default=False)
    plain.change_extension(overrides=[{"when": "options.fast", "gpu": True, "submodules": ["cub"]}])
    assert not plain.plan().libraries[0].on_gpu
    with pytest.raises(BuildError, match="the submodule cub is empty"):
        plain.plan({"options.fast": "1"})
    assert "the submodule cub is empty" in plain.build(kind="sdist", fails=True).output
    plain.write("cub/cub.h", "")
    assert plain.plan({"options.fast": "1"}).libraries[0].on_gpu


def test_generated_files_and_mapped_targets(plain):
    plain.write("make.py", "import sys; open(sys.argv[1] + '/table.py', 'w').write('N = 7')")
    plain.write("notes.txt", "")
    plain.change("dependencies", "table", run=["python", "make.py", "{table.dir}"], install="plain")
    plain.change("wheel", map={"notes.txt": "plain/v{project.version}/"})
    built = plain.build()
    assert built.call("import plain.table as t; print(t.N)") == "7"
    assert "plain/v0.1.0/notes.txt" in built.names
    plain.change("options", "where", default="../out")
    plain.change("wheel", map={"notes.txt": "{options.where}/"})
    assert "../out/notes.txt" in plain.error()


def test_a_mistaken_name_for_windows(plain):
    plain.change_extension(when="platform != 'Windows'")
    with pytest.raises(BuildError, match="platform is 'win32'"):
        plain.plan()


@pytest.mark.slow
def test_cython(fixture):
    assert fixture("cythonized").build().call("import primes; print(primes.below(30))") == "10"


@pytest.mark.slow
def test_nanobind(fixture):
    assert fixture("bound").build().call("import bound; print(bound.add(2, 3))") == "5"
