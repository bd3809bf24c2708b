import os
import shutil
import subprocess
import sys

from support import run, script

ANSWER = "import plain; print(plain.answer())"


def python(site, code):
    return [sys.executable, "-c", f"import site; site.addsitedir({str(site)!r})\n{code}"]


def test_python_edits_show_at_once_and_the_tree_stays_clean(plain):
    plain.write("plain/_core.so", "an old build")
    plain.commit()
    site = plain.build(kind="editable").install()
    assert run(*python(site, ANSWER)).stdout == "42\n"
    assert run("git", "status", "--porcelain", cwd=plain.root).stdout == ""
    plain.write("plain/__init__.py", "from .new.module import value")
    plain.write("plain/new/module.py", "value = 5")
    code = "import pathlib, plain; print(plain.value, len(list(pathlib.Path(plain.__file__).parent.glob('*.so'))))"
    assert run(*python(site, code)).stdout == "5 1\n"


def test_without_editable_rebuild_nothing_is_rebuilt(plain):
    site = plain.build(kind="editable").install()
    plain.write("csrc/answer.cpp", "#error")
    assert run(*python(site, ANSWER)).stdout == "42\n"
    shutil.rmtree(plain / "build")
    assert "pip install -e" in run(*python(site, ANSWER), check=False).stdout


def test_eight_ranks_cause_one_rebuild_and_a_running_process_is_unharmed(plain, tmp_path):
    compiler = script(
        tmp_path / "g++", f'echo "$@" >> {tmp_path}/calls; exec {shutil.which("g++")} "$@"'
    )
    site = plain.build(
        {"editable-rebuild": "true"}, "editable", CXX=compiler, CXXFLAGS="-DMORE=1"
    ).install()
    code = f"{ANSWER}; input(); print(plain.answer())"
    with subprocess.Popen(
        python(site, code),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env={**os.environ, "PYTHONUNBUFFERED": "1"},
    ) as old:
        assert old.stdout.readline() == "42\n"
        plain.write("csrc/answer.cpp", 'extern "C" long answer() { return 6 + MORE; }')
        (tmp_path / "calls").unlink()
        ranks = [
            subprocess.Popen(python(site, ANSWER), stdout=subprocess.PIPE, text=True)
            for _ in range(8)
        ]
        assert [rank.communicate()[0] for rank in ranks] == ["7\n"] * 8
        assert old.communicate("\n")[0] == "42\n"
    assert (tmp_path / "calls").read_text().count("answer.cpp") == 1


def test_a_failed_rebuild_is_an_import_error_with_the_compilers_message(plain):
    site = plain.build({"editable-rebuild": "true"}, "editable").install()
    plain.write("csrc/answer.cpp", "#error not today")
    output = run(*python(site, ANSWER), check=False).stdout
    assert "ImportError: rebuilding" in output and "not today" in output


def test_torch_cmake_and_templates_work_in_place(fixture):
    project = fixture("thin")
    built = project.build(kind="editable", THIN_VERSION="2.0")
    assert built.call("import thin; print(thin.value(), thin.__version__)") == "42 2.0"
