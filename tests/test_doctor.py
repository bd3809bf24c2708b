"""`cudabackend doctor`. A driver has to be played."""

import json
import os
import shutil

import pytest
from command_line import Environment, as_json, cudabackend
from support import TORCH, fake_torch, run, script, write


def findings(cwd, status=1, **variables):
    """The problems and warnings, with their fixes."""
    result = as_json("doctor", cwd=cwd, status=status, **variables)
    found = [check for check in result["checks"] if check["status"] in ("problem", "warning")]
    assert result["ok"] == (status == 0) and all(check["fix"] for check in found)
    return "\n".join("{status} {name}: {detail}; {fix}".format(**check) for check in found)


def test_a_sound_machine(tmp_path):
    output = cudabackend("doctor", cwd=tmp_path, TORCH_CUDA_ARCH_LIST="")
    assert TORCH.version in output and "device code    compiles" in output


def test_every_problem_is_named_at_once(plain):
    plain.change(sorces=[])
    found = findings(plain.root, CXX="nothing++", CUDA_HOME="/nowhere")
    for expected in ("did you mean 'sources'", "toolkit: CUDA_HOME", "compiler: CXX names"):
        assert expected in found


def test_a_toolkit_that_does_not_match_torch(tmp_path):
    found = findings(tmp_path, PYTHONPATH=with_site(fake_torch(tmp_path / "site", "2.1.0", "11.8")))
    assert "problem toolkit: no CUDA 11.8 toolkit" in found and "conda install" in found


def test_a_compiler_that_is_too_new_or_too_old(tmp_path):
    gcc = shutil.which("g++")
    new = script(tmp_path / "new++", f'exec {gcc} -U__GNUC__ -D__GNUC__=99 "$@"')
    assert "too new for CUDA" in findings(tmp_path, CXX=new)
    old = script(tmp_path / "old++", f'exec {gcc} $(echo "$@" | sed s/=c++[0-9]*/=c++unknown/)')
    assert f"cannot build a C++{TORCH.cxx_standard} library" in findings(tmp_path, CXX=old)


@pytest.mark.parametrize(
    ("newest", "capability", "status", "expected"),
    [
        ("12.4", "8.6", 1, "problem driver: it supports CUDA up to 12.4, but torch has 13"),
        ("13.9", "6.1", 1, "problem gpu: Card (6.1), but torch is for"),
        ("13.9", "9.0", 0, "warning gpu: Card (9.0) cannot run code for 8.0"),
        ("", "", 0, "warning driver: nvidia-smi does not work"),
    ],
)
def test_the_driver_and_gpu(tmp_path, cuda, newest, capability, status, expected):
    cuda.change(framework="torch")
    body = f'[ $# = 0 ] && echo "| CUDA Version: {newest} |" || echo "Card, {capability}"'
    folder = script(tmp_path / "bin/nvidia-smi", body).parent
    (line,) = findings(cuda.root, status, PATH=f"{folder}:{os.environ['PATH']}").splitlines()
    assert line.startswith(expected)


def with_site(site):
    return os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")]))


def test_installed_extensions_for_another_torch(plain, tmp_path):
    plain.change(framework="torch")
    site = plain.build().unpack()
    for name, function in (("stale", "get_old_threads"), ("sound", "get_num_threads")):
        text = f"namespace at {{ int {function}(); }} int f() {{ return at::{function}(); }}"
        source, flags = write(tmp_path / "f.cpp", text), ("-Wl,--no-as-needed", "-lc10")
        run(
            "g++",
            "-shared",
            "-fPIC",
            source,
            f"-L{TORCH.root}/lib",
            *flags,
            "-o",
            site / f"{name}.so",
        )
        write(site / f"{name}-1.0.dist-info/RECORD", f"{name}.so,,\ngone.so,,\n")
    write(site / "sound-1.0.dist-info/cudabackend.json", "damaged")
    variables = {"PYTHONPATH": with_site(site), "CUDABACKEND_GPU": "none"}
    found = findings(tmp_path, **variables)
    assert "stale 1.0 was built against another torch: it needs at::get_old_threads()" in found
    assert "sound" not in found and "plain" not in found
    record = site / "plain-0.1.0.dist-info/cudabackend.json"
    record.write_text(record.read_text().replace(TORCH.version, "2.6.0"))
    expected = f"plain 0.1.0 was built against torch 2.6.0, but this is torch {TORCH.version}"
    assert expected in findings(tmp_path, **variables)
    stable = json.loads(record.read_text())
    stable["extensions"]["plain._core"]["torch-abi"] = "2.6"
    record.write_text(json.dumps(stable))
    assert "plain" not in findings(tmp_path, **variables)


def test_an_editable_install_is_judged_by_its_last_rebuild(plain, tmp_path):
    plain.change(framework="torch", gpu="none")
    environment = Environment(tmp_path / "environment")
    shutil.copytree(plain.build(kind="editable").unpack(), environment.site, dirs_exist_ok=True)
    record = environment.site / "plain-0.1.0.dist-info/cudabackend.json"
    fake_torch(environment.site, "2.99.0")
    origin = {"url": plain.root.as_uri(), "dir_info": {"editable": True}}
    write(record.with_name("direct_url.json"), json.dumps(origin))
    assert f"-e {plain.root}" in findings(plain.root, command=environment.command)
    cudabackend("build", cwd=plain.root, command=environment.command)
    assert findings(plain.root, 0, command=environment.command) == ""


def test_rocm(fixture):
    output = cudabackend("doctor", cwd=fixture("hip").root)
    assert "ROCm" in output and "compiles; builds are for gfx90a" in output
    assert "NVIDIA" not in output
