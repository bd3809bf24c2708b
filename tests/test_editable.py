"""Editable installs: the files beside the sources, rebuilds, and environments that share a tree."""

import json
import shutil
import subprocess
import sys

import pytest
from command_line import Environment, cudabackend
from support import TORCH, fake_torch, run, script, write

ANSWER = "import plain; print(plain.answer())"
SEVEN = 'extern "C" long answer() { return 7; }'


class Installed(Environment):
    """With the project's editable wheel unpacked in it, which is quicker than pip."""

    def __init__(self, project, settings=None, name="environment", **variables):
        super().__init__(project.root.parent / name)
        self.project = project
        wheel = project.build(settings, "editable", **variables)
        shutil.copytree(wheel.unpack(), self.site, dirs_exist_ok=True)

    def run(self, *arguments, **keywords):
        return cudabackend(*arguments, cwd=self.project.root, command=self.command, **keywords)


def sources(project):
    paths = (path for path in project.root.rglob("*") if "__pycache__" not in path.parts)
    return {path: path.is_file() and path.read_bytes() for path in paths}


def test_the_install_needs_no_build_folder_and_nothing_is_rebuilt_unasked(plain):
    installed = Installed(plain)
    plain.write("csrc/answer.cpp", "#error")
    shutil.rmtree(plain / "build")
    assert installed.prints(ANSWER) == "42"
    shutil.rmtree(plain / ".cudabackend-editable")
    assert "-m cudabackend build" in installed.fails(ANSWER)


def test_the_hook_imports_nothing_while_it_holds_pythons_import_lock(plain):
    """A thread that was importing the same module would deadlock with it."""
    plain.change(framework="torch", gpu="none")
    code = "import sys; before = set(sys.modules); import plain; print(*sorted(sys.modules.keys() - before))"
    assert Installed(plain, {"editable-rebuild": "true"}).prints(code) == "plain plain._core"


def test_only_files_that_we_wrote_are_replaced_or_removed(plain):
    before = sources(plain)
    plain.write("note.in", "{project.name}")
    plain.change(templates={f"plain/made/{name}.txt": "note.in" for name in ("gone", "edited")})
    installed = Installed(plain)
    mine = [plain.write(f"plain/{n}", "mine") for n in ("made/edited.txt", "a.so", ".nfs01")]
    plain.write("csrc/answer.cpp", SEVEN)
    assert "made/edited.txt" in installed.run("build", status=1)
    assert installed.prints(ANSWER) == "42"
    plain.change(templates=None)
    plain.change_extension(python_abi="3.10")
    installed.run("build")
    assert installed.prints(ANSWER) == "7"
    assert [path.name for path in plain.root.glob("plain/_core*")] == ["_core.abi3.so"]
    assert not (plain / "plain/made/gone.txt").exists()
    installed.run("clean", "--all")
    assert all(path.read_text() == "mine" for path in mine)
    added = {plain / "note.in", plain / "plain/made", *mine}
    assert sources(plain).keys() == before.keys() | added


@pytest.mark.parametrize("suffix", [".abi3.so", ".cpython"])
def test_an_old_build_of_the_users_is_in_the_way_even_if_it_would_only_hide_ours(plain, suffix):
    plain.change_extension(python_abi="3.10")
    suffix = plain.pipeline().facts.python.extension_suffix if suffix == ".cpython" else suffix
    old = plain.write(f"plain/_core{suffix}", "old")
    output = plain.build(kind="editable", fails=True).output
    assert str(old) in output and "Move or delete" in output and old.read_text() == "old"


def test_the_archives_are_the_same_before_and_after(plain):
    plain.write("note.in", "")
    plain.write("extra/more.c", "int more;")
    plain.change(templates={"plain/version.py": "note.in", "plain.py": "note.in"})
    plain.change("wheel", include=["*.so", "plain/"], map={"extra/more.c": "plain/extra/"})
    plain.change("sdist", include=["*", ".*", "plain/version.py"])
    plain.change_extension(sources=["**/*.c", "csrc/*.cpp"])

    def archives():
        return plain.build().path.read_bytes(), plain.sdist().path.read_bytes()

    before = archives()
    plain.change("extensions", "plain.other", sources=["extra/more.c"], when="debug")
    plain.build({"debug": "true"}, "editable")
    assert list(plain.root.glob("plain/other.*.so")) and (plain / "plain/extra/more.c").exists()
    plain.change("extensions", **{"plain.other": None})
    assert archives() == before


def test_only_leaves_the_other_extensions_alone(plain):
    plain.change("extensions", "other", sources=["csrc/answer.cpp"], python_abi="none")
    plain.change(include_dirs=["include"])
    installed = Installed(plain)
    plain.write("csrc/answer.cpp", SEVEN)
    installed.run("build", "-C", "only=plain._core")
    other = f"import ctypes; print(ctypes.CDLL('{plain / 'other.so'}').answer())"
    assert (installed.prints(ANSWER), installed.prints(other)) == ("7", "42")


@pytest.mark.parametrize("install", ["thin", None])
def test_a_cmake_library_is_the_installs_own(fixture, install):
    project = fixture("thin")
    if not install:
        project.change("dependencies", "engine", install=None)
    installed = Installed(project, THIN_VERSION="2.0")
    wheel = project.build({"options.base": "5"})
    assert ("libengine.so, which is not in the wheel" in wheel.output) == (not install)
    project.change(library_dirs=["thin/lib"])  # where the install has its copy
    installed.run("build", "-C", "options.base=1")
    assert installed.prints("import thin; print(thin.value())") == "3"
    installed.run("build")
    project.build({"options.base": "5"})
    installed.run("clean")
    assert installed.prints("import thin; print(thin.value(), thin.__version__)") == "42 2.0"


def test_mapped_python_is_imported_from_where_it_is(plain):
    (plain / "plain").rename(plain / "lib")
    plain.write("assets/table.txt", "table")
    plain.write("tools/tool.py", "")
    plain.write("far/__init__.py", "")
    targets = {"lib": "plain", "assets": "plain/data", "tools/tool.py": "plain/", "far": "ns/far"}
    plain.change("wheel", map=targets)
    installed = Installed(plain)
    code = """if True:
        import pathlib, plain.tool, ns.far
        table = pathlib.Path(plain.__file__).with_name("data") / "table.txt"
        print(plain.answer(), table.read_text(), plain.__file__, plain.tool.__file__, ns.far.__file__)"""
    real = [str(plain / name) for name in ("lib/__init__.py", "tools/tool.py", "far/__init__.py")]
    assert installed.prints(code).split() == ["42", "table", *real]


def test_a_folder_with_an_odd_name_under_an_ascii_locale(fixture):
    installed = Installed(fixture("plain", "café "))
    assert run(installed.python, "-c", ANSWER, cwd="/", LC_ALL="C").stdout == "42\n"


def test_eight_ranks_cause_one_rebuild_and_a_running_process_is_unharmed(plain, tmp_path):
    compiler = script(
        tmp_path / "g++", f'echo "$@" >> {tmp_path}/calls; exec {shutil.which("g++")} "$@"'
    )
    python = Installed(
        plain, {"editable-rebuild": "true"}, CXX=compiler, CXXFLAGS="-DMORE=1"
    ).python
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    code = f"{ANSWER}; input(); print(plain.answer())"
    with subprocess.Popen([python, "-uc", code], **pipes) as old:
        assert old.stdout.readline() == "42\n"
        plain.write("csrc/answer.cpp", 'extern "C" long answer() { return 6 + MORE; }')
        (tmp_path / "calls").unlink()
        ranks = [subprocess.Popen([python, "-c", ANSWER], **pipes) for _ in range(8)]
        assert [rank.communicate()[0] for rank in ranks] == ["7\n"] * 8
        assert old.communicate("\n")[0] == "42\n"
    assert (tmp_path / "calls").read_text().count("answer.cpp") == 1


def test_a_failed_rebuild_is_an_import_error_with_the_compilers_message(plain):
    installed = Installed(plain, {"editable-rebuild": "true"})
    plain.write("csrc/answer.cpp", "#error not today")
    output = installed.fails(ANSWER)
    assert "ImportError: rebuilding" in output and "not today" in output


def test_a_generator_and_configure_may_import_the_package(plain):
    installed = Installed(plain, {"editable-rebuild": "true"})
    plain.write("tools/generate.py", "import plain; print('generated', plain.answer())")
    plain.write("configure.py", "import plain\ndef configure(table, facts): pass")
    plain.change(use=["one"], dependencies={"one": {"run": ["python", "tools/generate.py"]}})
    plain.change(configure="configure.py")
    command = ("timeout", 60, *installed.command)
    assert "generated 42" in cudabackend("build", cwd=plain.root, command=command)


@pytest.mark.parametrize("keys", [{}, {"python_abi": "none"}, {"torch_abi": "2.10"}], ids=str)
def test_environments_with_different_torches_never_load_each_others_library(plain, keys):
    plain.change(framework="torch", gpu="none", defines=["ANSWER={torch.minor}"])
    plain.change_extension(
        **keys, **({"sources": ["csrc/answer.cpp"]} if "python_abi" in keys else {})
    )
    by_path = "import ctypes, glob\nanswer = ctypes.CDLL(*glob.glob(__path__[0] + '/*.so')).answer"
    plain.write("plain/__init__.py", by_path)
    first, second = (Installed(plain, name=name) for name in ("first", "second"))
    minor = TORCH.version.split(".")[1]
    assert first.prints(ANSWER) == second.prints(ANSWER) == minor
    fake_torch(second.site, "2.99.0")
    assert f"against torch {TORCH.version}" in second.fails(ANSWER)
    second.run("build")
    assert second.prints(ANSWER) == "99"
    *_, message, command = first.fails(ANSWER).splitlines()
    assert "against torch 2.99.0" in message
    run("sh", "-c", command, cwd="/")
    assert first.prints(ANSWER) == minor


def test_another_pythons_library_stays_if_its_name_says_so_and_is_refused_if_not(plain):
    installed = Installed(plain)
    record = plain / ".cudabackend-editable/record.json"
    tag, other = plain.pipeline().facts.python.extension_suffix, ".cpython-39-other.so"
    theirs = (plain / f"plain/_core{tag}").rename(plain / f"plain/_core{other}")
    record.write_text(record.read_text().replace(tag, other))
    installed.run("build")
    assert theirs.exists() and installed.prints(ANSWER) == "42"
    plain.change_extension(suffix=".so")
    installed.run("build")
    record.write_text(record.read_text().replace(tag, other))
    assert "another version of Python" in installed.fails(ANSWER)


def test_an_install_of_an_earlier_version_is_left_alone_and_says_to_reinstall(plain, tmp_path):
    folder = plain / f"build/cudabackend-{sys.implementation.cache_tag}"
    write(folder / "cudabackend.lock", "")
    saved = write(folder / "editable-0123abcd/plain/tuned.json", "mine")
    environment = Environment(tmp_path / "environment")
    install = {"root": str(plain.root), "folder": str(saved.parents[1]), "settings": "{}"}
    write(environment.site / "_plain_editable.py", f"INSTALL = {install}")
    write(environment.site / "_plain_editable.pth", "import _plain_editable")
    on_import = f"from cudabackend.hooks import *; rebuild_editable('{plain.root}', '{{}}')"
    assert "pip install -e" in environment.fails(on_import)
    here = {"cwd": plain.root, "command": environment.command}
    assert "pip install -e" in cudabackend("build", status=1, **here)
    cudabackend("build", "--wheel", **here)
    cudabackend("clean", "--all", **here)
    assert saved.read_text() == "mine"


@pytest.mark.slow
def test_pyright_sees_the_package(plain, tmp_path):
    plain.write("plain/_core.pyi", "def answer() -> int: ...")
    user = write(tmp_path / "user/use.py", "import plain\nreveal_type(plain.answer())")
    command = (sys.executable, "-m", "pyright", "--outputjson", "--pythonpath")
    output = run(*command, Installed(plain).python, user, cwd=user.parent).stdout
    (diagnostic,) = json.loads(output)["generalDiagnostics"]
    assert diagnostic["message"].endswith('is "int"')
