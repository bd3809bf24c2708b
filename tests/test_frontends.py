"""pip, build and uv, with the backend installed from its own wheel and no index."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from support import CHECKOUT, TORCH, Built, Project, fake_torch, run, run_paths, write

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
    paths = run_paths(next(environment.site.glob("plain/*.so")))
    assert "$ORIGIN/../torch/lib" in paths and all(path.startswith("$ORIGIN") for path in paths)


def other_torch_wheel(folder, version="2.6.0"):
    """No second torch can be had offline, so this is one with only the files that are read."""
    tree = folder / version
    write(tree / "torch/version.py", f"__version__ = '{version}+cpu'\ncuda = None")
    write(tree / "torch/include/ATen/ATen.h", "")
    info = tree / f"torch-{version}.dist-info"
    write(info / "METADATA", f"Metadata-Version: 2.1\nName: torch\nVersion: {version}\n")
    write(info / "WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
    run(sys.executable, "-m", "wheel", "pack", tree, "-d", folder)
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


def framework_of(project):
    """The torch of the last build, from its log."""
    log = next(project.root.glob("build/*/build.log")).read_text()
    return re.search(r"framework: torch (\S+) \((.*)/torch\)", log).groups()


@pytest.fixture(scope="module")
def newest_pip(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pip")
    run(sys.executable, "-m", "pip", "install", "-q", "--target", folder, "pip>=26.2")
    return folder / "pip"


@pytest.mark.parametrize(
    "options", [(), pytest.param(("--use-feature=venv-isolation",), marks=pytest.mark.slow)]
)
def test_pip_builds_against_the_torch_that_its_python_imports(
    plain, environment, offline, newest_pip, tmp_path, options
):
    plain.change(framework="torch")
    environment.lend_torch()
    (environment.site / "pip").symlink_to(newest_pip)
    module = fake_torch(tmp_path / "module", "2.13.7")
    pip = ("python", "-m", "pip", "wheel", "--no-deps", *options, plain.root)
    variables = {**offline, "PATH": f"{environment.python.parent}:{os.environ['PATH']}"}
    run(*pip, cwd=tmp_path, PYTHONPATH="module", **variables)
    assert framework_of(plain) == ("2.13.7", str(module))
    if options:
        run(*pip, cwd=tmp_path, **variables)
        assert framework_of(plain) == (TORCH.version, str(environment.site))


@pytest.mark.slow
def test_the_users_own_site_counts_unless_it_is_turned_off(plain, offline, tmp_path):
    plain.change(framework="torch")
    run(sys.executable, "-m", "venv", "--system-site-packages", tmp_path / "open")
    python, variables = tmp_path / "open/bin/python", {"PYTHONUSERBASE": tmp_path / "user"}
    user_site = Path(run(python, "-m", "site", "--user-site", **variables).stdout.strip())
    fake_torch(user_site, "2.13.7")
    pip = (python, "-m", "pip", "wheel", "--no-deps", "-w", tmp_path, plain.root)
    run(*pip, **offline, **variables)
    assert framework_of(plain) == ("2.13.7", str(user_site))
    result = run(*pip, check=False, PYTHONNOUSERSITE=1, **offline, **variables)
    assert "No matching distribution found for torch" in result.stdout


def test_uv_pip_builds_against_the_torch_that_it_installs_beside(plain, environment, offline):
    environment.lend_torch()
    plain.change(framework="torch")
    run(*UV, "pip", "install", "--python", environment.python, "-e", plain.root, **offline)
    assert framework_of(plain) == (TORCH.version, str(environment.site))
    assert environment.prints(ANSWER) == "42"


def test_uv_sync_fails_where_isolation_strays_from_the_lock(plain, offline, tmp_path):
    for version in ("2.6.0", "2.7.0"):
        other_torch_wheel(tmp_path / "other", version)
    offline["UV_FIND_LINKS"] = f"{offline['UV_FIND_LINKS']},{tmp_path / 'other'}"
    plain.change(framework="torch")
    plain.change("project", dependencies=["torch"], requires_python=">=3.10")
    sync = (*UV, "sync", "--no-index", "--python", os.path.realpath(sys.executable))
    run(*sync, "-P", "torch==2.6.0", "--no-install-project", cwd=plain.root, **offline)
    output = " ".join(run(*sync, cwd=plain.root, check=False, **offline).stdout.split())
    assert "isolation installed torch 2.7.0+cpu" in output
    assert "uv.lock has torch 2.6.0" in output and "match-runtime" in output


@pytest.mark.slow
def test_a_torch_that_the_install_will_replace_is_not_built_against(plain, environment, offline):
    environment.lend_torch()
    plain.change(framework="torch")
    plain.change("project", dependencies=["torch>=99"])
    install = (*UV, "pip", "install", "--python", environment.python, plain.root)
    output = run(*install, check=False, **offline).stdout
    assert "torch>=99" in output and not (plain / "build").exists()
    run(*install, "--no-deps", **offline)
    assert framework_of(plain) == (TORCH.version, str(environment.site))
