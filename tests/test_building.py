import json
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import KERNEL, run, targets_in

from cudabackend.compilers import depfile

ANSWER = "import plain; print(plain.answer())"


def test_c_cxx_and_cuda_in_one_library(cuda):
    built = cuda.build({"cuda-archs": "8.0;9.0+PTX", "jobs": "3"})
    assert built.call(ANSWER) == "42"
    assert targets_in(built.library()) == {"sm_80", "sm_90", "sm_90.ptx"}
    for part in (
        "toolkit: CUDA 13",
        "compiler: gcc",
        "8.0 9.0+PTX (from -C cuda-archs)",
        "jobs: 3",
        "[4/4]",
        "built plain._core",
    ):
        assert part in built.output
    assert sorted(os.listdir(cuda.root)) == ["build", "csrc", "include", "plain", "pyproject.toml"]


def test_compile_commands_can_be_run(cuda):
    cuda.build()
    (path,) = cuda.root.glob("build/*/compile_commands.json")
    entries = json.loads(path.read_text())
    assert sorted(os.path.basename(entry["file"]) for entry in entries) == [
        "answer.cpp",
        "kernel.cu",
        "module.c",
    ]
    for entry in entries:
        os.unlink(entry["output"])
        run(*entry["arguments"], cwd=entry["directory"])
        assert os.path.exists(entry["output"])


def test_the_build_folder_ignores_itself_and_spares_what_it_finds(plain, tmp_path):
    plain.commit()
    plain.build()
    assert run("git", "status", "--porcelain", cwd=plain.root).stdout == ""
    precious = plain.write("csrc/objects/precious.txt", "kept")
    plain.build({"build-dir": "csrc"})
    assert precious.read_text() == "kept"
    assert not (plain / "csrc/.gitignore").exists()


@pytest.mark.parametrize("source", ["csrc/answer.cpp", "csrc/kernel.cu"])
def test_a_failed_compile_shows_its_message_once_and_leaves_no_wheel(cuda, source):
    cuda.build()
    cuda.write(source, b"int f() { return undeclared_name; } // caf\xe9\n")
    message = cuda.error()
    assert (
        len(
            [line for line in message.splitlines() if "error" in line and "undeclared_name" in line]
        )
        == 1
    )
    assert source in message


def test_sources_of_one_name_have_their_own_objects(plain):
    plain.write(
        "csrc/answer.cpp",
        'long one(), ten(), hundred();\nextern "C" long answer() { return one() + ten() + hundred(); }',
    )
    plain.write("a.cpp", "long one() { return 1; }")
    plain.write("a.cu", "long ten() { return 10; }")
    plain.write("sub/a.cu", "long hundred() { return 100; }")
    plain.change_extension(sources=["csrc/*.c*", "a.c*", "sub/a.cu"])
    assert plain.build().call(ANSWER) == "111"


def test_a_shared_source_is_compiled_once_for_each_set_of_flags(plain):
    plain.change(sources=["csrc/answer.cpp"], include_dirs=["include"])
    library = {"suffix": ".so", "python-abi": "none"}
    plain.change(extensions={"a": library, "b": library, "c": {**library, "defines": ["ANSWER=7"]}})
    built = plain.build({"cache": "false"})
    assert built.compiled == ["csrc/answer.cpp"] * 2
    code = "import ctypes, plain_site; print([ctypes.CDLL(f'{plain_site}/{n}.so').answer() for n in 'abc'])"
    assert (
        built.call(code.replace(", plain_site", "").replace("{plain_site}", str(built.install())))
        == "[42, 42, 7]"
    )


@pytest.mark.parametrize("trim", ["true", "false"])
def test_odd_text_stays_text(fixture, tmp_path, trim):
    project = fixture("plain", 'my $HOME\'s "é" dir: a|b `touch hacked` #1')
    folder = "in c$lude, 'x' \"é\":"
    text = "a b,c $HOME $(touch hacked) `touch hacked` 'é' #;|&\\\\ \\\"%"
    project.write(f"{folder}/odd.h", "#define FROM_HEADER 1\n")
    for name, function in (("k $x 'é':.cu", "from_cuda"), ("c $x 'é':.cpp", "from_cxx")):
        project.write(
            f"csrc/{name}",
            f'#include <odd.h>\nextern "C" const char* {function}() {{ return FROM_HEADER ? TEXT : 0; }}\n',
        )
    project.change_extension(
        sources=["csrc/*.c*"], include_dirs=["include", folder], defines=[f'TEXT="{text}"']
    )
    built = project.build({"trim-headers": trim})
    code = "import ctypes, plain._core as m; l = ctypes.CDLL(m.__file__)\nfor f in l.from_cuda, l.from_cxx: f.restype = ctypes.c_char_p; print(f().decode())"
    assert built.call(code).splitlines() == [text.replace("\\\\", "\\").replace('\\"', '"')] * 2
    assert not list(tmp_path.rglob("hacked"))
    assert project.build({"trim-headers": trim}).compiled == []
    project.write(f"{folder}/odd.h", "#define FROM_HEADER 2\n")
    assert len(project.build({"trim-headers": trim}).compiled) == 2


def test_warnings_that_are_not_utf8_are_shown(plain):
    plain.write("csrc/warn.cpp", b"#warning caf\xe9 ouvert\r\n")
    assert "ouvert" in plain.build().output


def test_language_compiles_a_cpp_as_device_code(plain):
    plain.write("csrc/device.cpp", KERNEL)
    plain.change_extension(overrides=[{"files": "device.cpp", "language": "cuda"}])
    assert targets_in(plain.build().library()) == {"sm_80"}


def test_openmp_and_debug(plain):
    plain.write(
        "csrc/answer.cpp",
        '#include <omp.h>\nextern "C" long answer() { return _OPENMP && omp_get_max_threads() == 3; }',
    )
    plain.change(openmp=True)
    built = plain.build()
    assert built.call(ANSWER, OMP_NUM_THREADS=3) == "1"
    assert ".debug_info" not in run("readelf", "-S", built.library()).stdout
    assert ".debug_info" in run("readelf", "-S", plain.build({"debug": "1"}).library()).stdout


@pytest.mark.parametrize("flag", ["-rdc=true", "-dc"])
def test_a_raw_rdc_flag_brings_the_device_link(cuda, flag):
    cuda.write(
        "csrc/kernel.cu",
        "__device__ int other();\n__global__ void kernel(int* out) { *out = other(); }",
    )
    cuda.write("csrc/other.cu", "__device__ int other() { return 1; }")
    cuda.change(nvcc_flags=[flag])
    assert cuda.build().call(ANSWER) == "42"


@pytest.mark.parametrize("keys", [{}, {"trim-headers": "false"}, {"rdc": True}], ids=str)
def test_two_folders_give_the_same_bytes(fixture, keys):
    wheels = []
    for folder in ("one", "another/deeper"):
        project = fixture("plain", folder)
        project.write(
            "csrc/kernel.cu",
            f"#include <cassert>\nnamespace {{ {KERNEL} }}\nvoid f(int* p) {{ assert(p); kernel<<<1, 1>>>(p); }}",
        )
        project.change_extension(sources=["csrc/*.c*"])
        project.change(**keys)
        wheels.append(project.build({"cache": "false"}).path.read_bytes())
    assert wheels[0] == wheels[1]


@given(
    st.lists(
        st.text("ab /.#$:é'", min_size=1).filter(lambda name: name.strip(" :") == name),
        min_size=1,
        unique=True,
    )
)
def test_depfiles_are_read_as_compilers_write_them(names):
    escaped = [name.replace("$", "$$").replace("#", "\\#").replace(" ", "\\ ") for name in names]
    assert depfile.parse("unit: " + " \\\n ".join(escaped) + "\n\nother:\n") == names


@given(st.lists(st.text("ab .#$:é'\\\t%", min_size=1).map("{}.h".format), min_size=1, unique=True))
@settings(max_examples=60)
def test_the_depfile_of_a_real_compiler_gives_the_names_back(tmp_path_factory, names):
    folder = tmp_path_factory.mktemp("names")
    for name in names:
        (folder / name).touch()
    (folder / "main.c").write_text("".join(f'#include "{name}"\n' for name in names))
    text = run("gcc", "-MM", "-MT", "unit", "main.c", cwd=folder).stdout
    assert depfile.parse(text) == ["main.c", *names]
