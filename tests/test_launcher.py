"""`cudabackend-cc` by itself, with command lines as other builds write them."""

import os
import shutil
import subprocess
import sys
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from launching import LAUNCHER, NVCC, SM_90, launch
from support import CHECKOUT, KERNEL, run, script, targets_in, write

from cudabackend import system
from cudabackend.cache.version import modules_behind
from cudabackend.compilers.nvcc import steps

GCC = shutil.which("gcc")


@pytest.fixture
def folder(tmp_path):
    write(
        tmp_path / "work/a.c",
        '#include "v.h"\n#include <stddef.h>\nint f(void) { int idle; return V; }',
    )
    write(tmp_path / "work/v.h", "#define V 1")
    return tmp_path / "work"


@pytest.mark.parametrize(
    "flags", ["-MD", "-MMD -MF deps.d", "-MD -MT x.o -MP -MFdeps.d", "-MMD -o sub/b.o -MQ a$b"]
)
def test_the_object_messages_and_dependencies_are_the_compilers(folder, flags):
    def made():
        paths = [path for path in folder.rglob("*") if path.suffix in (".o", ".d")]
        found = {path: path.read_bytes() for path in paths}
        list(map(os.unlink, paths))
        return {
            p: c if p.suffix == ".o" else c.replace(b"\\\n", b"").split() for p, c in found.items()
        }

    (folder / "sub").mkdir()
    command = ["gcc", "-O2", "-Wall", *flags.split(), "-c", "a.c"]
    said, expected = run(*command, cwd=folder).stdout, made()
    for how in ("compiled", "cached"):
        result = launch(folder, *command)
        assert (result.how, result.stdout, made()) == (how, said, expected)


@pytest.mark.parametrize(
    "arguments",
    [
        "--version",
        "-E a.c",
        "-c a.c a.c",
        "-shared a.c -o a.so",
        "-c missing.c",
        "-c",
        "-c a.c -o a.c",
        "-c a.c -MD -MF -",
    ],
)
def test_anything_else_is_the_compilers_own_affair(folder, arguments):
    plain = run("gcc", *arguments.split(), cwd=folder, check=False)
    ours = launch(folder, "gcc", *arguments.split(), check=False)
    assert (ours.returncode, ours.stdout) == (plain.returncode, plain.stdout)
    assert (folder / "a.c").read_text().startswith("#include")


def test_a_source_from_a_pipe(folder):
    run("sh", "-c", f"echo 'int piped;' | {LAUNCHER} gcc -xc -c /dev/stdin -o p.o", cwd=folder)
    assert b"piped" in (folder / "p.o").read_bytes()


def test_a_users_header_inside_a_system_folder_is_a_dependency(folder):
    (folder / "tp/mine").mkdir(parents=True)
    (folder / "v.h").rename(folder / "tp/mine/v.h")
    launch(folder, "gcc", "-MMD", "-isystem", "tp", "-Itp/mine", "-c", "a.c")
    assert "tp/mine/v.h" in (folder / "a.d").read_text()


def test_a_flag_that_is_not_known_is_never_cached(folder):
    for _ in range(2):
        result = launch(folder, "gcc", "-fstack-usage", "-c", "a.c")
        assert result.how == "compiled" and "-fstack-usage" in result.not_cached
        (folder / "a.su").unlink()


def test_bad_options_and_a_missing_compiler(folder):
    assert "such as 500M" in launch(folder, "--memory=lots", "gcc", check=False).stdout
    result = launch(folder, "no-such-compiler", "-c", "a.c", check=False)
    assert result.returncode == 127 and "Traceback" not in result.stdout


def test_nvcc_as_torch_and_cmake_call_it(folder):
    write(folder / "k.cu", f'#include "v.h"\n{KERNEL}')
    write(folder / "includes.rsp", '-I"."')
    for words in (
        "--generate-dependencies-with-compile --dependency-output k.o.d -c k.cu -o k.o --compiler-options '-fPIC'",
        "-forward-unknown-to-host-compiler --options-file includes.rsp -fPIC -MD -MT k.o -MF k.o.d -x cu -c k.cu -o k.o",
    ):
        assert not launch(folder, *NVCC, *words.split()).not_cached
        (folder / "k.o.d").unlink()
        assert launch(folder, *NVCC, *words.split()).how == "cached"
        assert "v.h" in (folder / "k.o.d").read_text() and targets_in(folder / "k.o") == {"sm_80"}


def test_nvccs_steps_give_nvccs_own_object(folder):
    write(folder / "k.cu", f"namespace {{ {KERNEL} }}\nvoid f(int* p) {{ kernel<<<1, 1>>>(p); }}")
    command = [*NVCC, SM_90, "--frandom-seed=s1", "-c", "k.cu"]
    launch(folder, *command, "-o", "ours.o")
    run(*command, "-o", "plain.o", cwd=folder)
    sections = [
        run("objdump", "-s", n, cwd=folder).stdout.partition("\n\n")[2]
        for n in ("ours.o", "plain.o")
    ]
    assert sections[0] == sections[1] and ".nv_fatbin" in sections[0]


def test_launchers_of_separate_builds_share_one_memory_budget(folder, tmp_path):
    grow = "import time\nheld = []\nfor _ in range(20): held.append(b'x' * 2**24); time.sleep(0.03)"
    body = f'case "$*" in *" -c "*) {sys.executable} {write(tmp_path / "grow.py", grow)};; esac; exec {GCC} "$@"'
    command = [
        LAUNCHER,
        "--memory=600M",
        f"--run-dir={tmp_path}/run",
        script(tmp_path / "gcc", body),
    ]
    processes = [
        subprocess.Popen([*command, f"-DN={n}", "-c", "a.c", "-o", f"{n}.o"], cwd=folder)
        for n in range(3)
    ]
    peak = 0
    while any(process.poll() is None for process in processes):
        everyone = [pid for process in processes for pid in system.descendants(process.pid)]
        peak = max(peak, system.resident_bytes(everyone))
        time.sleep(0.01)
    assert [process.returncode for process in processes] == [0, 0, 0]
    assert 300 * 2**20 < peak < 600 * 2**20


def test_the_caches_version_follows_the_code_that_makes_an_object():
    program = "import sys, cudabackend.launcher.trimming, cudabackend.compilers.nvcc.pipeline, cudabackend.compilers.nvcc.invocation, cudabackend.compilers.hipcc.invocation\nprint(*(m.__file__ for n, m in sys.modules.items() if n.startswith('cudabackend.')))"
    loaded = {
        p.removesuffix(".py").removesuffix("/__init__")
        for p in run(sys.executable, "-c", program).stdout.split()
    }
    behind = set(modules_behind("launcher"))
    assert {path for path in loaded - behind if not os.path.isdir(path)} == set()
    assert str(CHECKOUT / "src/cudabackend/graph/progress") not in behind


@given(st.lists(st.text("ab -=/,.'\"\\", min_size=1), max_size=4))
def test_quoted_words_of_a_dry_run_are_read_as_a_shell_would(words):
    quoted = " ".join('"' + w.replace("\\", "\\\\").replace('"', '\\"') + '"' for w in words)
    listing = f"#$ gcc -E\n#$ gcc -E\n#$ cudafe++ {quoted}\n#$ gcc -c\n"
    assert steps.steps_in(listing)[2].command == ["cudafe++", *words]
    assert steps.steps_in(listing.replace("gcc -c", "gcc -c; more")) is None
