"""Whatever happens, the result is the wheel of a clean build, or a clear error and no wheel."""

import os
import random
import re
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from support import KERNEL, Project, run, script

BUILD = "import cudabackend, sys; cudabackend.build_wheel(sys.argv[1], dict(a.split('=') for a in sys.argv[2:]))"


def rounds(quick, thorough):
    return pytest.mark.parametrize("count", [quick, pytest.param(thorough, marks=pytest.mark.slow)])


def clean_wheel(project, settings=None, **variables):
    """Of a copy, with no build folder and no cache."""
    copy = project.root.parent / "clean" / "copy"
    shutil.rmtree(copy.parent, ignore_errors=True)
    shutil.copytree(project.root, copy, ignore=shutil.ignore_patterns("build"))
    return (
        Project(copy).build({**(settings or {}), "cache": "false"}, **variables).path.read_bytes()
    )


def set_answer(project, value):
    header = (project / "include/answer.h").read_text().partition("#pragma once")[2]
    project.write(
        "include/answer.h", f"#undef ANSWER\n#define ANSWER {value}\n#pragma once{header}"
    )


def wheels_by_answer(project):
    wheels = []
    for answer in range(3):
        set_answer(project, answer)
        wheels.append(clean_wheel(project))
    assert len(set(wheels)) == 3
    return wheels


@rounds(5, 100)
def test_killed_at_random_moments(plain, tmp_path, count):
    chance, started = random.Random(count), time.monotonic()
    wheels = wheels_by_answer(plain)
    usual_seconds = (time.monotonic() - started) / 3
    for number in range(count):
        set_answer(plain, number % 3)
        if chance.random() < 0.3:
            shutil.rmtree(chance.choice([plain / "build", tmp_path / "cache"]), ignore_errors=True)
        out = tmp_path / f"out{number}"
        command = [sys.executable, "-c", BUILD, out]
        with subprocess.Popen(
            command, cwd=plain.root, stdout=subprocess.DEVNULL, start_new_session=True
        ) as process:
            time.sleep(usual_seconds * chance.uniform(0.25, 1))
            # ninja gives each step a group of its own, so only the session holds them all.
            listed = run("ps", "-o", "pid=", "-s", process.pid, check=False).stdout
            everyone = list(map(int, listed.split())) or [process.pid]
            ending = chance.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
            for victim in chance.choice([everyone, everyone[:1], [chance.choice(everyone)]]):
                with suppress(ProcessLookupError):
                    os.kill(victim, ending)
        assert all(path.read_bytes() == wheels[number % 3] for path in out.glob("*.whl"))
        assert plain.build().path.read_bytes() == wheels[number % 3]


@rounds(4, 60)
def test_damage_anywhere_in_the_cache_or_the_build_folder(plain, tmp_path, count):
    chance, wheels = random.Random(count), wheels_by_answer(plain)
    plain.build()
    answer = 2
    for _ in range(count):
        made = sorted(
            p
            for top in (plain / "build", tmp_path / "cache")
            for p in top.rglob("*")
            if p.is_file()
        )
        in_build_folder = [path for path in made if plain.root in path.parents]
        for path in {*chance.sample(made, 3), *chance.sample(in_build_folder, 3)}:
            content, before = bytearray(path.read_bytes() or b"x"), path.stat()
            at = chance.randrange(len(content))
            flipped = content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]
            path.write_bytes(
                chance.choice([content[:at], flipped, chance.randbytes(99), b"{}", b"[]"])
            )
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
            if chance.random() < 0.2:
                path.unlink()
        if chance.random() < 0.5:
            set_answer(plain, answer := chance.randrange(3))
        assert plain.build().path.read_bytes() == wheels[answer]


@rounds(4, 24)
def test_builds_at_once_on_one_cache_that_is_too_small(fixture, count):
    wheels = wheels_by_answer(fixture("plain"))

    def build(number):
        project = fixture("plain", f"p{number}")
        set_answer(project, number % 3)
        return project.build({"cache-size": "20K"}).path.read_bytes()

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(build, range(count))) == [wheels[n % 3] for n in range(count)]


@rounds(6, 200)
def test_after_random_edits_the_wheel_is_that_of_a_clean_build(plain, count):
    chance, settings, variables = random.Random(count), {}, {}
    plain.change_extension(sources=["csrc/*.c*"], include_dirs=["first", "include"])
    plain.write("first/empty", "")
    plain.write("include/level.h", "#define LEVEL 0\n")
    shared = '#include "level.h"\n#ifndef X\n#define X 0\n#endif\n#if __has_include("probe.h")\nlong NAME_probed;\n#endif\n'
    archive = "echo 'long g(void) { return %d; }' | gcc -fPIC -c -xc - -o g.o && ar rcs libg.a g.o"
    plain.write("g.ld", "EXTERN(g) INPUT(libg.a)")
    plain.write("blob", "0")
    run("sh", "-c", archive % 0, cwd=plain.root)
    # While `late` exists, each compile is followed at once by an edit of the header that it read.
    late = '[ -e late ] && case "$*" in *" -c "*) cp late include/level.h;; esac; exit 0'
    variables["CC"] = script(plain.root.parent / "cc", f'gcc $(cat machine) "$@" || exit\n{late}')
    plain.write("machine", "")
    unnamed = {
        "csrc/blob.c": '__asm__(".data\\n.incbin \\"blob\\"\\n.text");',
        "csrc/macro.c": '#define N "probe.h"\n#if __has_include(N)\nlong by_macro;\n#endif\n',
    }

    def edit_during_a_build():
        plain.write("late", level())
        put("csrc/a.c", source("a.c"))
        plain.build(settings, **variables)
        (plain / "late").unlink()

    def source(name):
        stem = name.replace(".", "_")
        body = f"long {stem}(void) {{ return LEVEL * X + {chance.randrange(3)}; }}\n"
        return shared.replace("NAME", stem) + body + (KERNEL if name.endswith(".cu") else "")

    def put(name, text):
        """Often with the timestamp that it had."""
        before = (plain / name).exists() and (plain / name).stat()
        plain.write(name, text)
        if before and chance.random() < 0.5:
            os.utime(plain / name, ns=(before.st_atime_ns, before.st_mtime_ns))

    def toggle(name, text):
        (plain / name).unlink() if (plain / name).exists() else put(name, text)

    def level():
        return f"#define LEVEL {chance.randrange(4)}\n"

    edits = [
        edit_during_a_build,
        lambda: toggle(*chance.choice(list(unnamed.items()))),
        lambda: put("blob", str(chance.randrange(9))),
        lambda: put("machine", chance.choice(["", "-march=haswell", "-fno-ident"])),
        lambda: run("sh", "-c", archive % chance.randrange(9), cwd=plain.root),
        lambda: plain.change_extension(c_flags=chance.choice([[], ["-MMD", "-isystem", "first"]])),
        lambda: put(f"csrc/{(name := chance.choice(['a.c', 'a.cpp']))}", source(name)),
        lambda: toggle(f"csrc/{(name := chance.choice(['b.c', 'b.cpp']))}", source(name)),
        lambda: (
            put("csrc/k.cu", source("k.cu"))
            if chance.random() < 0.1
            else (plain / "csrc/k.cu").unlink(True)
        ),
        lambda: put("include/level.h", level()),
        lambda: toggle(chance.choice(["first/level.h", "csrc/level.h"]), level()),
        lambda: toggle(chance.choice(["first/probe.h", "csrc/probe.h"]), ""),
        lambda: toggle("plain/extra.py", "x = 1\n"),
        lambda: plain.change_extension(defines=chance.choice([[], ["X=1"], ["X=2"], ["ANSWER=1"]])),
        lambda: plain.change_extension(
            cxx_flags=chance.choice([[], ["-O1"], ["-fvisibility=hidden"]])
        ),
        lambda: plain.change_extension(
            link_flags=chance.choice([[], ["-s"], ["-Wl,-z,now"], ["g.ld"]])
        ),
        lambda: plain.change_extension(include_dirs=chance.sample(["first", "include"], 2)),
        lambda: plain.change_extension(python_abi=chance.choice(["3.10", "3.11"])),
        lambda: variables.update(
            {chance.choice(["CFLAGS", "CXXFLAGS", "LDFLAGS"]): chance.choice(["", "-fno-plt"])}
        ),
        lambda: settings.update(
            {chance.choice(["cache", "trim-headers"]): chance.choice(["true", "false"])}
        ),
        lambda: settings.update({"cuda-archs": chance.choice(["8.0", "9.0"])}),
    ]
    put("csrc/a.c", source("a.c"))
    plain.build(**variables)
    for number in range(count):
        chance.choice(edits)()
        built = plain.build(settings, **variables)
        assert built.path.read_bytes() == clean_wheel(plain, settings, **variables), number


@pytest.mark.parametrize("saved", ["crlf", "bom", "latin-1", "link"])
def test_files_as_people_save_them(cuda, tmp_path, saved):
    expected = clean_wheel(cuda)
    for path in (cuda / "pyproject.toml", *cuda.root.glob("csrc/*"), cuda / "include/answer.h"):
        content = path.read_bytes()
        if saved == "link":
            path.symlink_to(path.rename(tmp_path / f"real-{path.name}"))
        elif saved != "latin-1" or path.suffix != ".toml":
            as_saved = {"crlf": content.replace(b"\n", b"\r\n"), "bom": b"\xef\xbb\xbf" + content}
            path.write_bytes(as_saved.get(saved, content + b"// caf\xe9\n"))
    assert cuda.build().path.read_bytes() == expected


def sandboxed(project, mounts, out, *settings, **variables):
    """The wheel or nothing, from a build with these folders mounted anew."""
    keep = f'"$@"; status=$?; cp {out}/* {project.root.parent}/kept 2>/dev/null; exit $status'
    kept = project.root.parent / "kept"
    shutil.rmtree(kept, ignore_errors=True)
    kept.mkdir()
    command = [
        "bwrap",
        "--dev-bind",
        "/",
        "/",
        *mounts,
        "sh",
        "-c",
        keep,
        "sh",
        sys.executable,
        "-c",
        BUILD,
        out,
        *settings,
    ]
    result = run(*command, cwd=project.root, check=False, **variables)
    assert "Traceback" not in result.stdout, result.stdout
    assert len(list(kept.iterdir())) == (result.returncode == 0), result.stdout
    return [path.read_bytes() for path in kept.iterdir()], result.stdout


@pytest.mark.slow
@pytest.mark.parametrize("full", ["build-dir", "cache-dir", "output", "TMPDIR"])
def test_a_disk_that_fills_up(plain, tmp_path, full):
    plain.write("plain/data", random.Random(0).randbytes(50_000))
    expected, small = clean_wheel(plain), tmp_path / "small"
    small.mkdir()
    outcomes = set()
    for kibibytes in (4, 8, *range(16, 240, 12), 4096):
        shutil.rmtree(plain / "build", ignore_errors=True)
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
        wheels, output = sandboxed(
            plain,
            ["--size", kibibytes * 1024, "--tmpfs", small],
            small if full == "output" else tmp_path / "out",
            f"{full}={small}" if full.endswith("-dir") else "cache=false",
            **({full: small} if full == "TMPDIR" else {}),
        )
        assert wheels == [expected] or (
            not wheels and re.search("No space left|disk is full", output)
        ), output
        outcomes.add(bool(wheels))
    assert outcomes == ({True} if full == "cache-dir" else {True, False})


@pytest.mark.slow
def test_a_read_only_source_tree_and_home(cuda, tmp_path):
    expected, home = clean_wheel(cuda), tmp_path / "home"
    home.mkdir()
    mounts = [word for folder in (cuda.root, home) for word in ("--ro-bind", folder, folder)]
    wheels, output = sandboxed(
        cuda, mounts, tmp_path / "out", HOME=home, XDG_CACHE_HOME="", CUDABACKEND_CACHE_DIR=""
    )
    assert wheels == [expected] and "building without the cache" in output
