"""The examples of the tutorial and the how-tos, taken from their pages."""

import os
import re
import shlex
import sys

import pytest
from command_line import Environment
from support import CHECKOUT, TOOLKIT, TORCH, Built, run, write

from cudabackend.config.project import tomllib

DOCS = CHECKOUT / "docs"
ANSWER = "import plain; print(plain.answer())"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.M | re.S)


def shell(text, cwd, **variables):
    text = text.replace("path/to/cudabackend", shlex.quote(str(CHECKOUT)))
    return run("bash", "-ec", text, cwd=cwd, **variables).stdout


def add_to_pyproject(project, text):
    for name, table in tomllib.loads(text)["tool"].items():
        if name == "cudabackend":
            project.change(**table)
        else:
            with open(project / "pyproject.toml", "a") as file:
                file.write(f"\n{text}")


def test_the_tutorial(tmp_path):
    environment = Environment(tmp_path / "environment")
    _installing, *steps = blocks("tutorial.md", "sh")
    variables = {
        "PIP_NO_INDEX": 1,
        "TORCH_CUDA_ARCH_LIST": "8.0+PTX",
    }  # for any GPU, if there is one
    output = shell("".join(steps), tmp_path, **variables, **environment.variables)
    assert " passed" in output and "1 compiled with trimmed headers, 2 up to date" in output
    assert blocks("tutorial.md", "text")[0] in output
    assert blocks("tutorial.md", "toml")[0] in (tmp_path / "myops/pyproject.toml").read_text()
    assert list(tmp_path.glob("myops/dist/myops-0.1.0-cp310-abi3-*.whl"))


@pytest.mark.slow
def test_each_route_of_the_readme(tmp_path):
    environment = Environment(tmp_path / "environment")
    variables = {"PIP_NO_INDEX": 1, "TORCH_EXTENSIONS_DIR": tmp_path, **environment.variables}
    _installing, running, backend, _scripts = blocks("../README.md", "sh")
    builder, at_run_time = blocks("../README.md", "python")
    setup = (
        "from setuptools import setup\nfrom torch.utils.cpp_extension import *\n%s\n"
        "setup(name='p', ext_modules=[CppExtension('p', ['p.cpp'])], cmdclass={'build_ext': BuildExtension})"
    )
    write(tmp_path / "p/p.cpp", "#include <torch/library.h>\nTORCH_LIBRARY(p, m) {}")
    write(tmp_path / "p/setup.py", setup % "")
    output = shell(running.replace("some-package", "./p"), tmp_path, **variables)
    assert "1 compile: 1 compiled with trimmed headers" in output
    write(tmp_path / "p/setup.py", setup % builder)
    assert "objects: 1 " in shell("pip install -v --no-build-isolation ./p", tmp_path, **variables)
    write(tmp_path / "route.py", f"{at_run_time}import torch\nprint(module.f(torch.ones(1)))")
    assert "tensor([2.])" in shell("python route.py", tmp_path, **variables)
    shell(f"{backend}cd /; python -c 'import myops'", tmp_path, **variables)


def test_the_page_of_commands(plain, tmp_path):
    add_to_pyproject(plain, *blocks("commands.md", "toml"))
    plain.write("csrc/later.cpp", "int elsewhere(); int later() { return elsewhere(); }")
    variables = Environment(tmp_path / "environment").variables
    assert "would remove" in shell(*blocks("commands.md", "sh"), plain.root, **variables)
    assert (plain / "report.html").exists()


def stand_in_for_torch(folder, version):
    tree = folder / f"torch-{version}"
    write(tree / "torch/version.py", f"__version__ = '{version}'\ncuda = hip = None")
    write(tree / "torch/__init__.py", "from .version import __version__")
    write(tree / "torch/include/ATen/ATen.h", "")
    for name in ("c10", "torch", "torch_cpu", "torch_python"):
        write(tree / f"torch/lib/lib{name}.so", "/* a linker script */")
    info = tree / f"torch-{version}.dist-info"
    write(info / "METADATA", f"Metadata-Version: 2.1\nName: torch\nVersion: {version}\n")
    write(info / "WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
    run(sys.executable, "-m", "wheel", "pack", tree, "-d", folder)
    return f"torch-{version}-py3-none-any.whl"


@pytest.mark.slow
def test_uv(plain, tmp_path):
    wheels = plain / "wheels"
    needs = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["dependencies"]
    run(sys.executable, "-m", "pip", "download", "-q", "-d", wheels, "flit_core", *needs)
    index = tmp_path / "index"  # match-runtime does not take a wheel from find-links
    links = [stand_in_for_torch(index / "torch", version) for version in ("2.9.0", "2.10.0")]
    write(index / "torch/index.html", "".join(f'<a href="{name}">{name}</a>' for name in links))
    plain.change(framework="torch")
    plain.change("project", name="myops", dependencies=["torch"], requires_python=">=3.10")
    (tables,) = blocks("uv.md", "toml")
    older = '[tool.uv]\nconstraint-dependencies = ["torch<2.10"]'
    add_to_pyproject(plain, tables.replace("[tool.uv]", older))
    variables = {
        "PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}",
        "PYTHONPATH": "",
        "VIRTUAL_ENV": plain / ".venv",
        "UV_CACHE_DIR": tmp_path / "uv",
        "UV_DEFAULT_INDEX": index.as_uri(),
        "UV_FIND_LINKS": wheels,
        "UV_OFFLINE": 1,
        "UV_PYTHON": os.path.realpath(sys.executable),
    }

    def answer_after(commands, number):
        plain.write("csrc/answer.cpp", f'extern "C" long answer() {{ return {number}; }}')
        shell(commands, plain.root, **variables)
        return int(run(plain / ".venv/bin/python", "-c", ANSWER, cwd="/", PYTHONPATH="").stdout)

    backend, sync, with_pip = blocks("uv.md", "sh")
    assert answer_after(backend + sync, 1) == 1
    assert "framework: torch 2.9.0" in next(plain.root.glob("build/*/build.log")).read_text()
    assert answer_after(sync, 2) == 2
    variables["UV_PYTHON"] = plain / ".venv/bin/python"
    assert answer_after(with_pip, 3) == 3
    assert answer_after(".venv/bin/cudabackend build", 4) == 4


@pytest.mark.slow
def test_a_release_wheel_holds_neither_torch_nor_the_driver(cuda, tmp_path):
    tools = tmp_path / "tools/bin"
    run(sys.executable, "-m", "venv", tools.parent)
    run(tools / "pip", "install", "-q", "auditwheel", "patchelf", "cibuildwheel", PYTHONPATH="")
    variables = {"PATH": f"{tools}:{os.environ['PATH']}"}
    driver = tmp_path / "libcuda.so.1"
    source = write(tmp_path / "driver.c", "int cuInit(int flags) { return 0; }")
    run("gcc", "-shared", "-fPIC", source, "-Wl,-soname,libcuda.so.1", "-o", driver)
    cuda.write("VERSION", "0.1.0")
    cuda.change("project", version=None, dynamic=["version", "dependencies"])
    cuda.change(framework="torch", openmp=True)
    cuda.change(link_flags=["-Wl,--no-as-needed", "-lc10", "-ltorch_cuda", "-lgomp", str(driver)])
    for text in blocks("releasing.md", "toml"):
        add_to_pyproject(cuda, text)
    listed = shell(
        "cibuildwheel --platform linux --archs x86_64 --print-build-identifiers",
        cuda.root,
        **variables,
    )
    assert listed.split() == [f"cp3{minor}-manylinux_x86_64" for minor in (10, 11, 12, 13)]
    table = tomllib.loads((cuda / "pyproject.toml").read_text())["tool"]["cibuildwheel"]
    repair = table["repair-wheel-command"].format(wheel=cuda.build().path, dest_dir="out")
    shell(repair, tmp_path, LD_LIBRARY_PATH=f"{tmp_path}:{TORCH.root}/lib", **variables)
    repaired = Built(*tmp_path.glob("out/*manylinux*.whl"), "")
    local = "+torch{}.{}.cu{}{}-".format(*TORCH.version.split(".")[:2], *TOOLKIT.version[:2])
    assert local in repaired.path.name and "Requires-Dist: torch==" in repaired.read("METADATA")
    assert len([name for name in repaired.names if ".so" in name]) == 1
    assert repaired.call(ANSWER, LD_LIBRARY_PATH=tmp_path) == "42"


def test_links_between_pages_lead_somewhere():
    for page in (CHECKOUT / "README.md", *DOCS.glob("*.md")):
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name}: {name}"
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                anchors = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
                assert anchor in anchors, f"{page.name}: {name}#{anchor}"
