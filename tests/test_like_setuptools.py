"""The same projects, built by setuptools and by us, answer the same questions in the same way."""

import json
import shutil
import sys

import pytest
from command_line import Environment
from support import Built, copy_fixture, run, write

PROBES = """
import importlib, importlib.resources, importlib.util, json, pathlib, pkgutil, sys
from concurrent.futures import ThreadPoolExecutor
import ns.other
name, source = sys.argv[1:]
threads = list(ThreadPoolExecutor(4).map(lambda _: importlib.import_module(name + "._core").answer(), range(4)))
package = sys.modules[name]
here = pathlib.Path(package.__file__)
here.with_name("meanwhile.py").write_text("value = 5")
importlib.invalidate_caches()
print(json.dumps({
    "threads": threads,
    "is the real source": here == pathlib.Path(source, "__init__.py"),
    "beside it": [path.name for path in here.resolve().parent.glob("*.so")],
    "origin": str(pathlib.Path(importlib.util.find_spec(name + "._core").origin).relative_to(here.parent)),
    "modules": [(one.name, one.ispkg) for one in pkgutil.iter_modules(package.__path__)],
    "resource": importlib.resources.files(name).joinpath("data/table.txt").read_text(),
    "meanwhile": importlib.import_module(name + ".meanwhile").value,
}))
"""
SETUP = """
from setuptools import Extension, setup
core = Extension("{0}._core", ["csrc/module.c", "csrc/answer.cpp"], include_dirs=["include"])
setup(name="plain", version="0.1.0", packages=["{0}"], package_dir={1}, ext_modules=[core],
      package_data={{"{0}": ["data/*", "*.pyi", "py.typed"]}}, scripts=["bin/tool"])
"""
LAYOUTS = {"flat": "plain", "src": "src/plain", "namespace": "src/ns/plain"}


def installed(folder, layout, kind, backend):
    """The environment, the project, the package's name and the wheel."""
    project, source = copy_fixture("plain", folder / "project"), LAYOUTS[layout]
    name = source.removeprefix("src/").replace("/", ".")
    shutil.rmtree(project / "plain")
    project.write(f"{source}/__init__.py", "from ._core import answer as answer")
    project.write(f"{source}/_core.pyi", "def answer() -> int: ...")
    project.write(f"{source}/py.typed", "")
    project.write(f"{source}/data/table.txt", "table")
    project.write("bin/tool", "#!/usr/bin/env python3\nprint('tool')\n")
    project.write("LICENSE", "terms")
    if backend == "setuptools":
        (project / "pyproject.toml").unlink()
        project.write("setup.py", SETUP.format(name, {"": "src"} if layout != "flat" else {}))
        hook = f"from setuptools.build_meta import *; build_{kind}('{folder}/out')"
        run(sys.executable, "-c", hook, cwd=project.root)
        wheel = Built(*folder.glob("out/*.whl"), "")
    else:
        core = {"sources": ["csrc/*.c*"], "include-dirs": ["include"]}
        project.change(framework="torch", packages=[source], extensions={f"{name}._core": core})
        project.change("wheel", map={"bin/tool": ".data/scripts/"})
        wheel = project.build(kind=kind)
    environment = Environment(folder / "environment")
    shutil.copytree(wheel.unpack(), environment.site, dirs_exist_ok=True)
    write(environment.site / "ns/other/__init__.py", "")
    return environment, project, name, wheel


@pytest.mark.parametrize("kind", ["wheel", "editable"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_same_answers(tmp_path, layout, kind):
    def answers(backend):
        environment, project, name, wheel = installed(tmp_path / backend, layout, kind, backend)
        source = project / LAYOUTS[layout]
        found = json.loads(run(environment.python, "-c", PROBES, name, source, cwd="/").stdout)
        found["script"] = wheel.read("plain-0.1.0.data/scripts/tool")
        found["licence"] = "License-File: LICENSE\n" in wheel.read("METADATA")
        if kind == "wheel":
            found["name"] = wheel.path.name
            found["files"] = sorted(one for one in wheel.names if ".dist-info/" not in one)
        return found

    assert answers("cudabackend") == answers("setuptools")


@pytest.mark.parametrize(("layout", "kind"), [("flat", "editable"), ("namespace", "wheel")])
def test_mypy_sees_the_stub(tmp_path, layout, kind):
    environment, _, name, _ = installed(tmp_path, layout, kind, "cudabackend")
    user = write(tmp_path / "user/use.py", f"from {name} import answer\nreveal_type(answer())")
    mypy = (sys.executable, "-m", "mypy", "--python-executable", environment.python)
    assert 'int"' in run(*mypy, user, cwd=user.parent).stdout


@pytest.mark.parametrize("layout", ["flat", "src"])
def test_pytest_in_each_import_mode(tmp_path, layout):
    environment, project, _, _ = installed(tmp_path, layout, "editable", "cudabackend")
    test = "import plain\ndef test(): assert plain.answer() == 42"
    project.write("tests/test_outside.py", test)
    project.write(f"{LAYOUTS[layout]}/test_inside.py", test)
    for mode in ("prepend", "append", "importlib"):
        command = (environment.python, "-Pm" if sys.version_info >= (3, 11) else "-m", "pytest")
        output = run(
            *command, f"--import-mode={mode}", cwd=project.root, PYTEST_DISABLE_PLUGIN_AUTOLOAD=1
        )
        assert "2 passed" in output.stdout
