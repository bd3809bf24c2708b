"""Real ccache, sccache and sccache-dist, the last on loopback."""

import json
import os
import re
import shutil
import socket
import subprocess
from contextlib import ExitStack

import pytest
from support import KERNEL, run, wait_for, write

pytestmark = pytest.mark.slow


@pytest.fixture
def services():
    with ExitStack() as stack:

        def start(*command, **variables):
            environment = {
                **os.environ,
                "SCCACHE_NO_DAEMON": "1",
                **{k: str(v) for k, v in variables.items()},
            }
            process = subprocess.Popen(list(map(str, command)), env=environment)
            stack.callback(process.wait)
            stack.callback(process.terminate)

        yield start


def start_sccache(services, tmp_path, config=""):
    variables = {
        "SCCACHE_DIR": tmp_path / "sccache",
        "SCCACHE_SERVER_UDS": tmp_path / "socket",
        "SCCACHE_CONF": write(tmp_path / "client.toml", config),
    }
    services("sccache", SCCACHE_START_SERVER=1, **variables)
    wait_for((tmp_path / "socket").exists)
    return variables


def sccache_counters(variables):
    return json.loads(run("sccache", "--show-stats", "--stats-format=json", **variables).stdout)[
        "stats"
    ]


def build(fixture, folder, launcher, variables):
    project = fixture("plain", folder)
    project.write("csrc/kernel.cu", f"#include <string>\n{KERNEL}")
    project.change_extension(sources=["csrc/*.c*"])
    project.change(framework="torch", check_framework=False)
    built = project.build(
        {"launcher": launcher, "cache": "false", "cuda-archs": "8.0 9.0"},
        CUDABACKEND_TRIM_ALWAYS="true",
        **variables,
    )
    assert "2 compiled with trimmed headers" in built.output
    assert built.call("import plain; print(plain.answer())") == "42"
    return built


def test_ccache_hits_across_folders(fixture, tmp_path):
    variables = {"CCACHE_DIR": tmp_path / "ccache"}
    for folder in ("one", "two"):
        run("ccache", "--zero-stats", **variables)
        build(fixture, folder, "ccache", variables)
    counters = dict(re.findall(r"(\w+)\t(\d+)", run("ccache", "--print-stats", **variables).stdout))
    assert int(counters["direct_cache_hit"]) + int(counters["preprocessed_cache_hit"]) == 3


def test_sccache_hits_across_folders(fixture, services, tmp_path):
    variables = start_sccache(services, tmp_path)
    for folder in ("one", "two"):
        run("sccache", "--zero-stats", **variables)
        build(fixture, folder, "sccache", variables)
    counters = sccache_counters(variables)
    assert counters["cache_misses"]["counts"] == {}
    assert counters["cache_hits"]["counts"]["C/C++"] == 3  # with the host part of the .cu
    assert any("CUDA" in kind for kind in counters["cache_hits"]["counts"])


def is_listening(address):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(address.partition(":")[2]))) == 0


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def test_sccache_dist_compiles_the_cuda_work_remotely(fixture, services, tmp_path):
    scheduler, server = (f"127.0.0.1:{free_port()}" for _ in range(2))
    token = 'type = "token", token = "for this test"'
    scheduler_config = (
        f'public_addr = "{scheduler}"\nclient_auth = {{ {token} }}\nserver_auth = {{ {token} }}'
    )
    server_config = f"""
        cache_dir = "{tmp_path}/toolchains"
        public_addr = "{server}"
        scheduler_url = "http://{scheduler}"
        scheduler_auth = {{ {token} }}
        builder = {{ type = "overlay", build_dir = "{tmp_path}/remote", bwrap_path = "{shutil.which("bwrap")}" }}
    """
    services(
        "sccache-dist",
        "scheduler",
        "--config",
        write(tmp_path / "scheduler.toml", scheduler_config),
    )
    wait_for(lambda: is_listening(scheduler))
    services("sccache-dist", "server", "--config", write(tmp_path / "server.toml", server_config))
    client = f'[dist]\nscheduler_url = "http://{scheduler}"\ncache_dir = "{tmp_path}/client"\nauth = {{ {token} }}'
    variables = start_sccache(services, tmp_path, client)
    wait_for(
        lambda: re.search(r'"num_servers": *1', run("sccache", "--dist-status", **variables).stdout)
    )
    built = build(fixture, "one", "sccache", variables)
    counters = sccache_counters(variables)
    assert counters["dist_errors"] == 0
    # cicc and ptxas for each architecture, and the C and C++ files, at least.
    assert counters["dist_compiles"][server] >= 6
    assert "more on other machines" in built.output
