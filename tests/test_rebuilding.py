"""Exactly the affected steps run again, and the cache is never stale."""

import os
import shutil
import stat

import pytest
from support import TOOLKIT, TORCH, Project, run, script

ANSWER = "import plain; print(plain.answer())"
BOTH = ["csrc/answer.cpp", "csrc/module.c"]


def answer(built):
    return int(built.call(ANSWER))


def replace_quietly(path, old, new):
    """The same size and the same timestamp."""
    before = path.stat()
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_nothing_changed_nothing_runs(cuda):
    first = cuda.build()
    second = cuda.build()
    assert "no work to do" in second.output
    assert second.path.read_bytes() == first.path.read_bytes()


def test_a_header_with_its_old_timestamp(cuda):
    cuda.build()
    replace_quietly(cuda / "include/answer.h", "42", "43")
    built = cuda.build()
    assert (answer(built), built.compiled) == (43, BOTH)


@pytest.mark.parametrize("folder", ["csrc", "earlier"])
def test_a_new_header_that_is_found_first(plain, folder):
    plain.change(include_dirs=["earlier"])
    plain.build()
    plain.write(f"{folder}/unrelated.h", "")
    assert plain.build().compiled == []
    plain.write(f"{folder}/answer.h", (plain / "include/answer.h").read_text().replace("42", "7"))
    assert answer(plain.build()) == 7


def test_a_header_that_has_include_now_finds(plain):
    plain.write(
        "csrc/answer.cpp",
        '#if __has_include(<extra/x.h>)\n#define ANSWER 1\n#endif\n#include "answer.h"\nlong answer() { return ANSWER; }',
    )
    assert answer(plain.build()) == 42
    plain.write("include/extra/x.h", "")
    assert answer(plain.build()) == 1


def test_flags_and_flag_variables(cuda):
    cuda.build()
    built = cuda.build(CXXFLAGS="-DANSWER=5")
    assert (answer(built), built.compiled) == (5, ["csrc/answer.cpp"])
    assert answer(cuda.build()) == 42
    assert cuda.build(NVCC_APPEND_FLAGS="-DX").compiled == ["csrc/kernel.cu"]
    cuda.build()
    linked = cuda.build(LDFLAGS="-s")
    assert linked.compiled == [] and "linking" in linked.output


@pytest.mark.parametrize(
    "keys",
    [{"libraries": ["extra"], "library_dirs": ["."]}, {"link_flags": ["-L", ".", "-Wl,-l,extra"]}],
    ids=["keys", "flags"],
)
def test_a_response_file_and_a_static_library(plain, tmp_path, keys):
    def archive(number):
        source = plain.write("extra.txt", f"int extra(void) {{ return {number}; }}")
        run("gcc", "-c", "-fPIC", "-x", "c", source, "-o", tmp_path / "x.o")
        run("ar", "rc", plain / "libextra.a", tmp_path / "x.o")
        os.utime(plain / "libextra.a", (1, 1))

    archive(1)
    plain.write("flags.txt", "-DTENS=10")
    plain.write(
        "csrc/answer.cpp", 'extern "C" { int extra(); long answer() { return TENS + extra(); } }'
    )
    plain.change(cxx_flags=["@flags.txt"], **keys)
    assert answer(plain.build()) == 11
    archive(2)
    assert answer(plain.build()) == 12
    replace_quietly(plain / "flags.txt", "10", "20")
    assert answer(plain.build()) == 22


def test_a_compiler_or_toolkit_replaced_in_place(cuda, tmp_path):
    compiler = script(tmp_path / "g++", f'exec {shutil.which("g++")} -DANSWER=10 "$@"')
    nvcc = script(tmp_path / "cuda/bin/nvcc", f'exec {TOOLKIT.compiler} "$@" # one')
    variables = {"CXX": compiler, "CUDA_HOME": tmp_path / "cuda"}
    assert answer(cuda.build(**variables)) == 10
    replace_quietly(nvcc, "one", "two")
    assert cuda.build(**variables).compiled == ["csrc/kernel.cu"]
    replace_quietly(compiler, "=10", "=20")
    assert answer(cuda.build(**variables)) == 20


def test_torch_in_a_new_environment_and_replaced_in_place(fixture, tmp_path):
    def environment(name):
        torch = tmp_path / name / "torch"
        (torch / "include/ATen").mkdir(parents=True)
        (torch / "lib").symlink_to(TORCH.root / "lib")
        shutil.copy(TORCH.root / "version.py", torch)
        (torch / "include/marker.h").write_text(
            "#define MARKER 11\ninline const char* where() { return __FILE__; }"
        )
        project = fixture("plain", f"{name}-project")
        project.change(framework="torch", check_framework=False)
        project.write(
            "csrc/answer.cpp",
            '#include <marker.h>\nextern "C" long answer() { return MARKER + !where(); }',
        )
        return project, torch

    project, torch = environment("first")
    project.build(PYTHONPATH=torch.parent)
    project, torch = environment("second")
    assert "objects: 2 from the cache" in project.build(PYTHONPATH=torch.parent).output
    replace_quietly(torch / "include/marker.h", "11", "12")
    built = project.build(PYTHONPATH=torch.parent)
    assert built.compiled == ["csrc/answer.cpp"]
    assert (
        built.call(
            f"import ctypes; print(ctypes.CDLL('{next(built.install().glob('plain/*.so'))}').answer())"
        )
        == "12"
    )


def test_the_cache_hits_from_an_sdist_and_replays_warnings(cuda):
    cuda.write("csrc/kernel.cu", "__global__ void k() { int idle_variable; }")
    first = cuda.build()
    second = Project(cuda.sdist().unpack()).build()
    assert "objects: 3 from the cache" in second.output
    assert "idle_variable" in first.output and "idle_variable" in second.output
    assert second.path.read_bytes() == first.path.read_bytes()


def test_the_cache_hits_after_switching_branches_and_back(plain):
    plain.build()
    replace_quietly(plain / "include/answer.h", "42", "43")
    plain.build()
    replace_quietly(plain / "include/answer.h", "43", "42")
    built = plain.build()
    assert "objects: 2 from the cache" in built.output and answer(built) == 42


def test_text_that_comes_out_the_same_is_not_compiled_again(cuda):
    cuda.build()
    cuda.change(nvcc_flags=["-DNEVER_TESTED"])
    assert "1 from the cache" in cuda.build().output
    cuda.write("csrc/kernel.cu", "\n" + (cuda / "csrc/kernel.cu").read_text())
    assert "1 compiled" in cuda.build().output


def test_the_time_of_day_is_not_cached(fixture):
    for folder in ("one", "two"):
        project = fixture("plain", folder)
        project.write("csrc/stamp.cpp", "const char* stamp() { return __TIME__; }")
        built = project.build()
    assert "1 compiled, 2 from the cache" in built.output


def test_debug_information_names_its_own_folder(fixture):
    fixture("plain", "one").build({"debug": "1"})
    project = fixture("plain", "two")
    assert str(project.root).encode() in project.build({"debug": "1"}).library().read_bytes()


def test_a_source_edited_during_its_compile_is_compiled_again(plain, tmp_path):
    edit = f'case "$*" in *answer.cpp*) sed -i s/42/43/ {plain}/include/answer.h;; esac'.replace(
        str(plain), str(plain.root)
    )
    compiler = script(tmp_path / "g++", f'{shutil.which("g++")} "$@" || exit\n{edit}')
    assert answer(plain.build(CXX=compiler)) == 42
    assert answer(plain.build(CXX=compiler)) == 43


def test_damage_is_a_miss(fixture, tmp_path):
    project = fixture("plain")
    good = project.build().path.read_bytes()
    for folder in (tmp_path / "cache", project / "build"):
        for path in folder.rglob("*"):
            if path.is_file() and path.name != "version":
                content = path.read_bytes()
                path.write_bytes(content[:-9] + bytes(byte ^ 1 for byte in content[-9:]))
    built = project.build()
    assert "objects: 2 compiled" in built.output
    assert built.path.read_bytes() == good


def test_the_cache_is_private_bounded_and_optional(plain, tmp_path):
    plain.build({"cache": "false"})
    assert not (tmp_path / "cache").exists()
    for number in range(4):
        plain.build({"cache-size": "20k"}, CFLAGS=f"-DN={number}")
    (folder,) = (tmp_path / "cache").iterdir()
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert 0 < sum(path.stat().st_size for path in folder.rglob("??/*")) <= 20 * 1024
    built = plain.build({"cache-dir": "/proc/nowhere"})
    assert "building without the cache" in built.output and answer(built) == 42


def test_the_default_cache_is_in_the_users_cache_folder(plain, tmp_path):
    plain.build(CUDABACKEND_CACHE_DIR="", XDG_CACHE_HOME=tmp_path / "xdg")
    assert list((tmp_path / "xdg/cudabackend").glob("*/*/*"))


@pytest.mark.parametrize("name", ["where.cpp", "where.cu"])
def test_a_path_in_a_define_is_never_another_folders(fixture, name):
    for folder in ("one", "two"):
        project = fixture("plain", folder)
        project.write(name, "const char* where() { return HERE; }")
        project.change(sources=[name], defines=['HERE="{project.dir}/data"'])
        library = project.build().library()
    assert f"{project.root}/data".encode() in library.read_bytes()
