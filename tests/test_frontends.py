"""pip, build and uv, with the backend installed from its own wheel and no index."""

import shutil
import sys

import pytest
from support import CHECKOUT, TORCH, Built, Project, run, run_paths, write

ANSWER = "import plain; print(plain.answer())"
UV = (sys.executable, "-m", "uv")

pytestmark = pytest.mark.xdist_group("frontends")


@pytest.fixture(scope="module")
def wheelhouse(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheelhouse")
    run(sys.executable, "-m", "pip", "wheel", "-q", "-w", folder, CHECKOUT, "flit_core")
    return folder


@pytest.fixture
def offline(wheelhouse):
    """Any attempt to fetch torch fails."""
    return {
        "PIP_NO_INDEX": 1,
        "PIP_FIND_LINKS": wheelhouse,
        "PIP_CONFIG_FILE": "/dev/null",
        "UV_FIND_LINKS": wheelhouse,
        "UV_OFFLINE": 1,
        "UV_NO_CACHE": 1,
    }


class Environment:
    def __init__(self, folder, python=sys.executable):
        run(python, "-m", "venv", "--without-pip", folder)
        self.python = folder / "bin/python"
        (self.site,) = folder.glob("lib/*/site-packages")

    def pip(self, *arguments, **keywords):
        return run(sys.executable, "-m", "pip", "--python", self.python, *arguments, **keywords)

    def lend_torch(self):
        for name in ("torch", "nvidia"):
            (self.site / name).symlink_to(TORCH.root.parent / name)

    def prints(self, code):
        return run(self.python, "-c", code, cwd="/").stdout.strip()


@pytest.fixture
def environment(tmp_path):
    return Environment(tmp_path / "environment")


def test_pip_without_isolation(plain, environment, offline):
    environment.pip("install", "cudabackend", **offline)
    environment.pip(
        "install",
        "--no-build-isolation",
        "-C",
        "jobs=1",
        plain.root,
        CXXFLAGS="-DANSWER=3",
        **offline,
    )
    assert environment.prints(ANSWER) == "3"


def test_the_backend_from_a_git_url(plain, environment, offline, tmp_path):
    clone = tmp_path / "clone"
    shutil.copytree(CHECKOUT / "src", clone / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(CHECKOUT / name, clone)
    Project(clone).commit()
    plain.change("build-system", requires=[f"cudabackend @ git+file://localhost{clone}"])
    environment.pip("wheel", "-w", tmp_path / "out", plain.root, **offline)
    assert Built(next((tmp_path / "out").iterdir()), "").call(ANSWER) == "42"


def test_build_makes_a_wheel_from_the_sdist(cuda, offline):
    run(sys.executable, "-m", "build", "--installer", "uv", cwd=cuda.root, **offline)
    assert Built(next(cuda.root.glob("dist/*.whl")), "").call(ANSWER) == "42"


def test_uv(plain, environment, offline):
    plain.change("project", dependencies=["tomlkit"], dynamic=["dependencies"])
    run(*UV, "build", "--python", sys.executable, cwd=plain.root, **offline)
    assert len(list(plain.root.glob("dist/plain-*"))) == 2
    run(
        *UV,
        "pip",
        "install",
        "--python",
        environment.python,
        "-C",
        "debug=true",
        plain.root,
        **offline,
    )
    assert environment.prints(f"import tomlkit; {ANSWER}") == "42"


def test_isolated_pip_builds_against_the_torch_it_installs_beside(cuda, environment, offline):
    environment.lend_torch()
    cuda.change(framework="torch", check_framework=False)
    output = environment.pip("install", "-v", cuda.root, **offline).stdout
    assert f"torch {TORCH.version} ({environment.site}/torch)" in output
    assert environment.prints(ANSWER) == "42"
    assert all(
        path.startswith("$ORIGIN") for path in run_paths(next(environment.site.glob("plain/*.so")))
    )


def other_torch_wheel(folder):
    """No second torch can be had offline, so this is one with only the files that are read."""
    write(folder / "tree/torch/version.py", "__version__ = '2.6.0+cpu'\ncuda = None")
    write(folder / "tree/torch/include/ATen/ATen.h", "")
    info = folder / "tree/torch-2.6.0.dist-info"
    write(info / "METADATA", "Metadata-Version: 2.1\nName: torch\nVersion: 2.6.0\n")
    write(info / "WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
    run(sys.executable, "-m", "wheel", "pack", folder / "tree", "-d", folder)
    return folder


def test_isolation_that_brings_another_torch_names_both(plain, environment, offline, tmp_path):
    environment.lend_torch()
    offline["PIP_FIND_LINKS"] = (
        f"{offline['PIP_FIND_LINKS']} {other_torch_wheel(tmp_path / 'other')}"
    )
    plain.change(framework="torch")
    both = f"isolation installed torch 2.6.0+cpu, but this environment has torch {TORCH.version}"
    plain.change("build-system", requires=["cudabackend", "torch"])
    assert (
        f"{both}; building against {TORCH.version}"
        in environment.pip("install", "-v", plain.root, **offline).stdout
    )
    plain.change("build-system", requires=["cudabackend", "torch==2.6.0"])
    result = environment.pip("install", plain.root, check=False, **offline)
    assert result.returncode and both in result.stdout


def test_an_isolated_editable_install_keeps_no_temporary_path(plain, environment, offline):
    environment.lend_torch()
    plain.change(framework="torch", check_framework=False)
    environment.pip("install", "-e", plain.root, "-C", "editable-rebuild=true", **offline)
    kept = [
        *environment.site.glob("_plain_editable.*"),
        *plain.root.glob("plain/*.so"),
    ]
    assert len(kept) == 3 and not any(b"pip-build-env" in path.read_bytes() for path in kept)
    plain.write("csrc/answer.cpp", 'extern "C" long answer() { return 9; }')
    assert environment.prints(ANSWER) == "9"
    environment.pip("uninstall", "-y", "plain")
    assert environment.prints("import importlib.util as u; print(u.find_spec('plain'))") == "None"
