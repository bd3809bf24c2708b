"""What a wheel built against torch is to Python and its tools, and the check for another torch."""

import json
import shlex
import sys

import pytest
from command_line import Environment
from support import TORCH, copy_fixture, fake_torch, run, write

from cudabackend.shipped.rebuild_command import rebuild_command

THREADS = """
from concurrent.futures import ThreadPoolExecutor
def use(_):
    from plain._core import answer
    return answer()
print(list(ThreadPoolExecutor(8).map(use, range(8))))
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = copy_fixture("plain", tmp_path_factory.mktemp("imports") / "plain")
    project.change(framework="torch")
    project.write("plain/__init__.py", "")
    return project.build({"cache": "false"})


@pytest.mark.xdist_group("imports")
class TestByDefault:
    def test_the_library_is_alone_under_its_usual_name(self, built):
        library = built.library().name
        assert [name for name in built.names if "_core" in name] == [f"plain/{library}"]
        origin = "import importlib.util as u; print(u.find_spec('plain._core').origin)"
        assert built.call(origin).endswith(library)

    def test_threads_import_it_at_once(self, built):
        assert built.call(THREADS) == str([42] * 8)

    @pytest.mark.slow
    def test_pyinstaller_bundles_it(self, built, tmp_path):
        write(tmp_path / "app.py", "import plain._core; print(plain._core.answer())")
        command = (sys.executable, "-m", "PyInstaller", "--paths", built.unpack(), "app.py")
        run(*command, cwd=tmp_path, PYINSTALLER_CONFIG_DIR=tmp_path)
        assert run(tmp_path / "dist/app/app").stdout == "42\n"


def test_the_advice_of_the_check_mends_the_install(fixture, tmp_path):
    project = fixture("plain", "it's here")
    project.change(framework="torch", check_module="plain._check")
    project.write("plain/__init__.py", "import plain._check\nfrom ._core import answer")
    environment = Environment(tmp_path / "environment")
    environment.install(project.root)
    fake_torch(environment.site, "2.99.0")
    *_, message, command = environment.fails("import plain").splitlines()
    assert f"built against torch {TORCH.version}, but this is torch 2.99.0" in message
    run("sh", "-c", command, cwd="/", PIP_NO_INDEX=1)
    assert environment.prints("import plain; print(plain.answer())") == "42"


@pytest.mark.parametrize(
    ("origin", "source"),
    [
        (None, "--no-binary ops ops==1.2"),
        ({"url": "https://example.com/ops.whl", "archive_info": {}}, "--no-binary ops ops==1.2"),
        ({"url": "file:///ops.tar.gz", "archive_info": {}}, "file:///ops.tar.gz"),
        ({"url": "file:///my%20ops", "dir_info": {"editable": True}}, "-e '/my ops'"),
        (
            {"url": "file:///r", "vcs_info": {"vcs": "git", "commit_id": "c"}, "subdirectory": "p"},
            "git+file:///r@c#subdirectory=p",
        ),
    ],
)
def test_the_advice_names_where_the_install_came_from(tmp_path, monkeypatch, origin, source):
    write(tmp_path / "ops-1.2.dist-info/METADATA", "Name: ops\nVersion: 1.2+cu13\n")
    if origin:
        write(tmp_path / "ops-1.2.dist-info/direct_url.json", json.dumps(origin))
    monkeypatch.syspath_prepend(tmp_path)
    words = shlex.split(rebuild_command("ops"))
    assert words[words.index("--no-build-isolation") + 1 :] == shlex.split(source)
