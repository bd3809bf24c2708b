"""Order, cores, memory, kills and interrupts. Compilers that hang or die have to be played."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time

import pytest
from support import script, wait_for

from cudabackend import files, system

GXX = shutil.which("g++")
ANSWER = "import plain; print(plain.answer())"


def compiler(tmp_path, pattern, action):
    return str(
        script(tmp_path / "g++", f'case "$*" in {pattern}) {action};; esac\nexec {GXX} "$@"')
    )


def start(project, **variables):
    command = [sys.executable, "-c", "import cudabackend; cudabackend.build_wheel('dist')"]
    return subprocess.Popen(
        command,
        cwd=project.root,
        env={**os.environ, **variables},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        # A suite that was started in the background inherits an ignored Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def is_running(pid):
    try:
        with open(f"/proc/{pid}/stat") as file:
            return file.read().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def held(tmp_path):
    """A compiler that waits in answer.cpp until `go` exists."""
    action = f"touch {tmp_path}/waiting; until [ -e {tmp_path}/go ]; do sleep 0.05; done"
    return compiler(tmp_path, "*answer.cpp*", action)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_build_leaves_no_child_and_keeps_finished_objects(plain, tmp_path, number):
    variables = {"CXX": held(tmp_path), "CUDABACKEND_CACHE": "false", "MAX_JOBS": "2"}
    build = start(plain, **variables)
    wait_for((tmp_path / "waiting").exists)
    while "module.c" not in build.stdout.readline():
        assert build.poll() is None
    children = system.descendants(build.pid)
    build.send_signal(number)
    assert "Traceback" not in build.communicate()[0]
    wait_for(lambda: not any(map(is_running, children)))
    assert not list(plain.root.glob("dist/*"))
    (tmp_path / "go").touch()
    built = plain.build(**variables)
    assert built.compiled == ["csrc/answer.cpp"]
    assert built.call(ANSWER) == "42"


def test_a_second_build_waits_and_says_so(plain, tmp_path):
    variables = {"CXX": held(tmp_path)}
    first = start(plain, **variables)
    wait_for((tmp_path / "waiting").exists)
    second = start(plain, **variables)
    assert "waiting for another build" in second.stdout.readline()
    (tmp_path / "go").touch()
    assert "no work to do" in second.communicate()[0]
    first.communicate()
    assert (first.returncode, second.returncode) == (0, 0)


def test_the_longest_step_starts_first(plain, tmp_path):
    plain.write("csrc/z_slow.cpp", "")
    variables = {"CXX": compiler(tmp_path, "*z_slow*", "sleep 1"), "MAX_JOBS": 1}
    assert "[1/4] compiling csrc/z_slow" not in plain.build(**variables).output
    shutil.rmtree(plain / "build")
    variables["CPATH"] = tmp_path  # so that the cache has the times and not the objects
    assert "[1/4] compiling csrc/z_slow" in plain.build(**variables).output


@pytest.mark.parametrize(("jobs", "expected"), [(1, 1), (2, 2), (8, 3)])
def test_architectures_take_cores_as_they_come_free(plain, tmp_path, jobs, expected):
    unrolled = "#pragma unroll\nfor (int i = 0; i < 200; i++) x[i] = sinf(x[i + 1]);"
    plain.write("k.cu", f"__global__ void k(float* x) {{\n{unrolled} }}")
    plain.change_extension(sources=["k.cu", "csrc/answer.cpp"], nvcc_flags=["--threads", "16"])
    build = start(plain, MAX_JOBS=str(jobs), TORCH_CUDA_ARCH_LIST="7.5 8.0 9.0")
    counts = []
    while build.poll() is None:
        states = [files.read_text(f"/proc/{pid}/stat") for pid in system.descendants(build.pid)]
        counts.append(sum(bool(re.search(r"\((cicc|ptxas)\) [RSD]", state)) for state in states))
        time.sleep(0.01)
    assert build.returncode == 0, build.communicate()[0]
    # One that has just started runs until the next look.
    assert max(count for count in counts if counts.count(count) > len(counts) / 8) == expected


def test_steps_that_outgrow_their_estimate_are_held_to_the_budget(plain, tmp_path):
    grow = "import time\nheld = []\nfor _ in range(30): held.append(b'x' * 2**24); time.sleep(0.03)"
    (tmp_path / "grow.py").write_text(grow)
    for number in range(3):
        plain.write(f"csrc/heavy{number}.cpp", "")
    variables = {"CXX": compiler(tmp_path, "*heavy*", f"{sys.executable} {tmp_path}/grow.py")}
    build = start(plain, MAX_JOBS="8", CUDABACKEND_MEMORY="900M", **variables)
    peak = 0
    while build.poll() is None:
        peak = max(peak, system.resident_bytes(system.descendants(build.pid)))
        time.sleep(0.01)
    assert build.returncode == 0, build.communicate()[0]
    assert 480 * 2**20 < peak < 900 * 2**20


def test_a_killed_compiler_is_tried_again_alone(plain, tmp_path):
    for number in range(3):
        plain.write(f"csrc/other{number}.cpp", "")
    body = f"""
        case "$*" in
          *answer.cpp*) mkdir {tmp_path}/once 2>/dev/null && kill -9 $$
                        sleep 0.3; ls {tmp_path}/busy-* >> {tmp_path}/company 2>/dev/null;;
          *other*) touch {tmp_path}/busy-$$; sleep 1; rm {tmp_path}/busy-$$;;
        esac
        exec {GXX} "$@"
    """
    built = plain.build({"jobs": "8"}, CXX=script(tmp_path / "g++", body))
    assert "csrc/answer.cpp was killed; trying it again alone" in built.output
    assert (tmp_path / "company").read_text() == ""
    assert built.call(ANSWER) == "42"


def test_a_compiler_that_is_killed_alone_is_explained(plain, tmp_path):
    action = "echo 'g++: fatal error: Killed signal terminated program cc1plus'; exit 1"
    assert "most likely it ran out of memory" in plain.error(
        CXX=compiler(tmp_path, "*answer.cpp*", action)
    )
