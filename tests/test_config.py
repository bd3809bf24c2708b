import json
import sys

import jsonschema
import pytest
from support import CHECKOUT, FIXTURES, run

from cudabackend.config import schema
from cudabackend.config.project import tomllib
from cudabackend.messages import BuildError


def problem(project, settings=None, **variables):
    with pytest.raises(BuildError) as caught:
        project.plan(settings, **variables)
    return str(caught.value)


def test_every_problem_is_reported_at_once_with_its_key(plain):
    plain.change(framwork="none", jobs="many", requires=["cudda > '12'"])
    plain.change_extension(
        include_dir=["x"], defines=["-DA", "V={torch.mayor}"], cxx_flags="-O2", use=["mpi"]
    )
    plain.change("project", dependancies=[], requires_python="three")
    message = plain.error({"cuda_archs": "8.0"})
    for part in (
        "tool.cudabackend.framwork is not a known key; did you mean 'framework'?",
        "tool.cudabackend.jobs must be a whole number",
        "extensions.\"plain._core\".include-dir is not a known key; did you mean 'include-dirs'?",
        'extensions."plain._core".defines[0] must be like',
        "did you mean 'torch.major'?",
        "cxx-flags must be a list",
        "no dependency is named 'mpi'",
        "unknown fact 'cudda'; did you mean 'cuda'?",
        "-C cuda_archs is not a known setting; did you mean 'cuda-archs'?",
        "project.dependancies is not a known key; did you mean 'dependencies'?",
        "project.requires-python",
    ):
        assert part in message


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ('[tool.cudabackend.extensions.a._C]\nsources = ["x.c"]', "put a dotted name in quotes"),
        ("[tool.cudabackend.extensions.a]\npython-abi = 3.10", "put it in quotes"),
        (
            '[tool.cudabackend.extensions.a]\nextra_compile_args = ["-g"]',
            "did you mean 'cxx-flags'",
        ),
        ('[tool.cudabackend.extensions."a-b"]', "named as it is imported"),
        (
            "[tool.cudabackend.extensions.a]\noverrides = [{ rdc = true }]",
            "needs 'when', 'files' or both",
        ),
        ('[tool.cudabackend.extensions.a]\ndefines = ["A=\\n"]', "must be on one line"),
        (
            '[tool.cudabackend.dependencies.a]\nheader = "a.h"\ncmake = "a"',
            "make them two dependencies",
        ),
        ('[tool.cudabackend.dependencies.a]\ninstall = "a"', "needs 'cmake'"),
        ('[tool.cudabackend.templates]\n"../x.py" = "x"', "inside the wheel"),
        ('[tool.cudabackend.version]\nfile = "v"', 'needs dynamic = ["version"]'),
        ("[tool.cudabackend.extensions.a]\nsources = [", "is not valid TOML"),
        ("x = " + "[" * 5000, "nests too deeply"),
    ],
)
def test_a_bad_table_is_explained(plain, table, expected):
    plain.write("pyproject.toml", (plain / "pyproject.toml").read_text() + f"\n{table}\n")
    assert expected in problem(plain)


def test_files_as_editors_save_them(plain):
    text = (plain / "pyproject.toml").read_text()
    clean = plain.plan()
    plain.write("pyproject.toml", b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    assert plain.plan() == clean
    plain.write("pyproject.toml", text.encode() + b"# caf\xe9\n")
    assert "is not UTF-8" in problem(plain)


def test_settings_take_the_first_match(plain):
    plain.change(jobs=4)
    assert plain.pipeline().facts.jobs == 4
    assert plain.pipeline(MAX_JOBS=" ").facts.jobs == 4
    assert plain.pipeline(MAX_JOBS=3).facts.jobs == 3
    assert plain.pipeline(MAX_JOBS=3, CUDABACKEND_JOBS=2).facts.jobs == 2
    assert plain.pipeline({"jobs": "1"}, MAX_JOBS=3, CUDABACKEND_JOBS=2).facts.jobs == 1
    assert "MAX_JOBS must be a whole number from 1 up" in problem(plain, MAX_JOBS=0)


@pytest.mark.parametrize(
    ("words", "value"), [("1 true TRUE on yes", True), ("0 false False OFF no", False)]
)
def test_switches(plain, words, value):
    for word in words.split():
        assert plain.pipeline({"debug": word}).facts.config.debug is value


def test_a_repeated_setting_forms_a_list(plain):
    config = plain.pipeline({"cuda-archs": ["8.0", "8.6;9.0"], "memory": "1.5 GiB"}).facts.config
    assert (config.cuda_archs, config.memory) == (("8.0", "8.6", "9.0"), 3 * 2**29)


def test_sources_that_match_nothing_are_an_error(plain):
    plain.change_extension(sources=["csrc/*.cc", "csrc/gone.c", "csrc"])
    message = problem(plain)
    assert "'csrc/*.cc' in sources matches no file" in message
    assert "'csrc/gone.c'" in message
    assert "as in 'csrc/*.cpp'" in message


def test_an_absent_include_folder_is_a_warning(plain):
    plain.change_extension(include_dirs=["include", "gone"])
    assert "warning: the folder 'gone' in include-dirs does not exist" in plain.build().output


def test_globs_pass_over_environments_and_build_folders(plain):
    plain.write("env/pyvenv.cfg", "")
    plain.write("env/lib/other.cpp", "#error")
    plain.write("csrc/deep/er/more.cpp", "")
    plain.write("csrc/deep/test_more.cpp", "#error")
    (plain / "csrc/deep/loop").symlink_to("..")
    plain.change_extension(sources=["**/*.cpp"], exclude=["test_*"])
    assert [step.source for step in plain.plan().compiles] == [
        "csrc/answer.cpp",
        "csrc/deep/er/more.cpp",
    ]


def test_lists_append_from_the_outside_in_and_single_values_replace(plain):
    plain.change(
        cxx_flags=["-O1"], cxx_standard=20, overrides=[{"files": "*.cpp", "cxx-flags": ["-Og"]}]
    )
    plain.change("dependencies", "shared", cxx_flags=["-Os"])
    plain.change_extension(cxx_flags=["-O2"], cxx_standard=23, use=["shared"])
    command = plain.command(".cpp", CXXFLAGS="-O0")
    assert [flag for flag in command if flag.startswith("-O")] == [
        "-O3",
        "-O0",
        "-O1",
        "-O2",
        "-Os",
        "-Og",
    ]
    assert "-std=c++23" in command


def test_placeholders_leave_other_braces_alone(plain):
    plain.change("options", "width", default=8)
    plain.change_extension(
        defines=["A={1, 2}", "B={x}", "W={options.width}", "P={python.major}", "Q={{a.b}}"]
    )
    command = plain.command(".cpp", {"options.width": "16"})
    assert {"-DA={1, 2}", "-DB={x}", "-DW=16", "-DP=3", "-DQ={a.b}"} <= set(command)


def test_configure_edits_the_table(plain):
    plain.change(configure="configure.py")
    plain.change("options", "more", default=3)
    plain.write(
        "configure.py",
        """
        def configure(table, facts):
            if facts.python >= "3.10" and not facts.cuda:
                table["defines"] = [f"ANSWER={facts.options.more}{facts['python.major']}"]
        """,
    )
    assert plain.build().call("import plain; print(plain.answer())") == "33"
    plain.write("configure.py", "def configure(table, facts):\n    table['nothing']\n")
    assert "configure.py, line 2: KeyError" in plain.error()


def test_requires_names_the_condition_and_the_facts(plain):
    plain.change(requires=["python >= '4'"])
    assert "\"python >= '4'\" is false (python is 3." in problem(plain)


def test_dependencies_may_not_use_each_other(plain):
    plain.change(dependencies={"a": {"use": ["b"]}, "b": {"use": ["a"]}}, use=["a"])
    assert "a -> b -> a" in problem(plain)


def test_the_reference_and_the_schema_are_current():
    for name, content in schema.documents().items():
        assert (CHECKOUT / "docs" / name).read_text() == content, (
            "run: python -m cudabackend.config.schema docs"
        )


def test_the_schema_accepts_every_fixture():
    validator = jsonschema.Draft7Validator(json.loads((CHECKOUT / "docs/schema.json").read_text()))
    tables = [
        tomllib.loads(path.read_text())["tool"]["cudabackend"]
        for path in FIXTURES.glob("*/pyproject.toml")
    ]
    assert len(tables) > 5
    for table in tables:
        validator.validate(table)


def test_validate_pyproject_uses_the_schema(plain):
    command = (sys.executable, "-m", "validate_pyproject", plain / "pyproject.toml")
    run(*command)
    plain.change_extension(source=["x"])
    result = run(*command, check=False)
    assert result.returncode and "source" in result.stdout


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (f"jobs = {'9' * 5000}", "thousands of digits"),
        (f"wheel = 0x{'f' * 5000}", "thousands of digits"),
        (f"{'a.' * 3000}a = 1", "pyproject.toml"),
    ],
    ids=["decimal", "hexadecimal", "deep"],
)
def test_toml_that_python_cannot_print_is_a_clear_error(plain, line, expected):
    plain.write("pyproject.toml", f"[tool.cudabackend]\n{line}\n")
    assert expected in plain.error()


def test_a_long_chain_of_dependencies(plain):
    chain = {f"d{n}": {"use": [f"d{n + 1}"]} for n in range(3000)}
    plain.change(use=["d0"], dependencies={**chain, "d3000": {"defines": ["LAST"]}})
    assert "-DLAST" in plain.command("answer.cpp")
