import json
import os
import re
import shutil
import socket
import subprocess
import sys
import textwrap
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import CHECKOUT, KERNEL, Project, run, script, write

from cudabackend.config.project import tomllib
from cudabackend.dist.patterns import Patterns
from cudabackend.migrate.patterns import ignore_patterns

IMPORTS = "import os, subprocess, sys\nfrom setuptools import Extension, find_packages, setup\n"
TORCH_IMPORTS = (
    f"{IMPORTS}import torch\n"
    "from torch.utils.cpp_extension import CUDA_HOME, BuildExtension, CppExtension, CUDAExtension\n"
)


def migrate(project, *flags, status=0, **variables):
    result = subprocess.run(
        [sys.executable, "-m", "cudabackend", "migrate", *flags],
        cwd=project.root,
        env={**os.environ, **{name: str(value) for name, value in variables.items()}},
        capture_output=True,
        text=True,
    )
    assert result.returncode == status and "Traceback" not in result.stderr, result.stderr
    return result


class Migrated:
    def __init__(self, project, **variables):
        answer = json.loads(migrate(project, "--write", "--json", **variables).stdout)
        self.document = tomllib.loads(answer["pyproject"])
        self.table = self.document["tool"]["cudabackend"]
        self.extensions = self.table.get("extensions", {})
        self.notes = answer["notes"]

    def place_of(self, words):
        (note,) = [note for note in self.notes if words in note["message"]]
        return note["file"], *note["lines"]


def snapshot(project):
    return {path: path.is_file() and path.read_bytes() for path in project.root.rglob("*")}


@pytest.fixture
def legacy(tmp_path):
    """Makes a project from the body of its setup.py, and empty files."""

    def make(body, *names, imports=IMPORTS):
        project = Project(tmp_path / "legacy")
        project.write("setup.py", imports + textwrap.dedent(body).lstrip("\n"))
        for name in names:
            project.write(name, KERNEL if name.endswith(".cu") else "")
        return project

    return make


@pytest.fixture
def plain_legacy(plain):
    (plain / "pyproject.toml").unlink()
    plain.write("csrc/own.c", "#include <Python.h>\n" + OWN_MODULE)
    plain.write(
        "setup.py",
        f"""{IMPORTS}
here = os.path.dirname(os.path.abspath(__file__))
setup(name="plain", version="1.0", packages=["plain"], ext_modules=[
    Extension("plain._own", [here + "/csrc/own.c"], define_macros=[("WORD", '"{{a.b}} c"')],
              include_dirs=[here + "/include"], extra_compile_args=["-std=c11", "-DTIMES=3", "-fPIC"])])
""",
    )
    plain.write("plain/__init__.py", "")
    return plain


OWN_MODULE = """
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "_own"};
PyMODINIT_FUNC PyInit__own(void) {
  PyObject* made = PyModule_Create(&module);
  PyModule_AddStringConstant(made, "word", WORD);
  PyModule_AddIntConstant(made, "times", TIMES);
  return made;
}
"""


def test_prints_without_writing_and_then_writes_what_builds(plain_legacy):
    before = snapshot(plain_legacy)
    printed = migrate(plain_legacy)
    assert re.search(r"running \S+/setup.py", printed.stderr)
    assert snapshot(plain_legacy) == before

    assert migrate(plain_legacy, "--write").stdout == printed.stdout
    assert snapshot(plain_legacy) == before | {
        plain_legacy / "pyproject.toml": printed.stdout.encode()
    }
    assert tomllib.loads(printed.stdout)["tool"]["cudabackend"] == {
        "framework": "none",
        "extensions": {
            "plain._own": {
                "sources": ["csrc/own.c"],
                "include-dirs": ["include"],
                "defines": ['WORD="{{a.b}} c"', "TIMES=3"],
                "c-flags": ["-std=c11"],
            }
        },
    }
    called = plain_legacy.build().call("from plain import _own; print(_own.word, _own.times)")
    assert called == "{a.b} c 3"
    assert "already has [tool.cudabackend]" in migrate(plain_legacy, "--write", status=1).stderr


def test_the_example_in_the_docs(legacy):
    page = (CHECKOUT / "docs/migrating.md").read_text()
    setup, expected, notes = re.findall(r"```(?:python|toml|text)\n(.*?)```", page, re.DOTALL)
    names = "csrc/ops.cpp csrc/cuda/add.cu csrc/cuda/mul.cu".split()
    project = legacy(setup, *names, imports="")
    project.write("myops/__init__.py", '__version__ = "0.3.0"\n')
    result = migrate(project, "--write")
    assert result.stdout == expected
    assert notes in result.stderr and 'check-module = "myops._check"' in result.stderr
    assert len(project.plan().compiles) == 3
    assert [step.source for step in project.plan({"gpu": "none"}).compiles] == ["csrc/ops.cpp"]


def test_torch_extensions_with_no_gpu_and_no_nvcc(legacy, tmp_path):
    project = legacy(
        """
        from torch.utils.cpp_extension import include_paths
        shared = dict(include_dirs=[os.path.abspath("csrc"), *include_paths()], libraries=["m"])
        host = ["-O3", "-std=c++20", "-fopenmp", "-D_GLIBCXX_USE_CXX11_ABI=1", "-Wno-sign-compare"]
        modules = [CppExtension("ops._cpu", ["csrc/a.cpp", "csrc/c.c"], extra_compile_args=host, **shared)]
        if torch.cuda.is_available() and torch.cuda.get_device_capability() >= (7, 0):
            assert b"release" in subprocess.check_output([CUDA_HOME + "/bin/nvcc", "-V"])
            half = "HALF_OPERATORS HALF_CONVERSIONS HALF2_OPERATORS BFLOAT16_CONVERSIONS BFLOAT162_OPERATORS"
            nvcc = ["--threads", "4", "--expt-relaxed-constexpr", "-Xptxas", "-O3", "-Xcompiler", "-fPIC"]
            nvcc += [f"-U__CUDA_NO_{name}__" for name in half.split()] + [f"-I{CUDA_HOME}/include"]
            for name, arch in (("any", "80"), ("hopper", "90a")):
                flags = {"cxx": host, "nvcc": nvcc + ["-gencode", f"arch=compute_{arch},code=sm_{arch}"]}
                modules.append(CUDAExtension(f"ops._{name}", [f"csrc/{name}.cu", "csrc/a.cpp"],
                                             extra_compile_args=flags, dlink=name == "any", **shared))
            modules.append(CUDAExtension("ops._stable", ["csrc/b.cpp"], py_limited_api=True, **shared,
                extra_compile_args=[*host, "-DPy_LIMITED_API=0x030A0000", "-DTORCH_TARGET_VERSION=0x020a000000000000"]))
        else:
            modules.append(CppExtension("ops._fallback", ["csrc/b.cpp"], extra_compile_args=host, **shared))
        setup(name="ops", version="1", ext_modules=modules,
              cmdclass={"build_ext": BuildExtension.with_options(no_python_abi_suffix=True)})
        """,
        *"csrc/a.cpp csrc/b.cpp csrc/c.c csrc/any.cu csrc/hopper.cu".split(),
        imports=TORCH_IMPORTS,
    )
    result = Migrated(project, CUDA_HOME=tmp_path / "no-toolkit")
    assert {key: value for key, value in result.table.items() if key != "extensions"} == {
        "include-dirs": ["csrc"],
        "cxx-standard": 20,
        "openmp": True,
        "half-operators": True,
        "cxx-flags": ["-Wno-sign-compare"],
        "nvcc-flags": ["-Xptxas=-O3"],
        "libraries": ["m"],
    }
    assert all(keys.pop("suffix") == ".so" for keys in result.extensions.values())
    assert result.extensions == {
        "ops._cpu": {
            "sources": ["csrc/c.c", "csrc/a.cpp"],
            "overrides": [{"files": "*.c", "language": "c++"}],
        },
        "ops._any": {"when": "gpu", "sources": ["csrc/a.cpp", "csrc/any.cu"], "rdc": True},
        "ops._hopper": {
            "when": "gpu",
            "sources": ["csrc/a.cpp", "csrc/hopper.cu"],
            "archs": ["9.0a"],
        },
        "ops._stable": {
            "when": "gpu",
            "sources": ["csrc/b.cpp"],
            "python-abi": "3.10",
            "torch-abi": "2.10",
            "gpu": True,
        },
        "ops._fallback": {"when": "not gpu", "sources": ["csrc/b.cpp"]},
    }
    assert result.place_of("-C cuda-archs=8.0") == ("setup.py", 16)
    assert result.place_of("kind of GPU") == ("setup.py", 9)
    assert len(project.plan().libraries) == 4


@pytest.fixture
def light_torch(tmp_path):
    """Variables for a torch with no CUDA, which imports at once."""
    site = tmp_path / "site"
    write(site / "torch/version.py", "__version__, cuda, hip = '2.13.0+cpu', None, None\n")
    write(site / "torch/__init__.py", "from . import version, cuda, backends\n")
    write(site / "torch/cuda.py", "def is_available(): return False\n")
    write(site / "torch/backends.py", "from . import cuda\n")
    write(site / "torch/utils/cpp_extension.py", "CUDA_HOME = BuildExtension = None\n")
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(site), os.getenv("PYTHONPATH")]))}


@pytest.mark.parametrize("source_for_rocm", ["k.cu", "other.cu"])
def test_what_rocm_adds(legacy, light_torch, source_for_rocm):
    project = legacy(
        f"""
        source, flags, macros = "k.cu", ["--use_fast_math"], [("BOTH", None)]
        if torch.version.hip:
            assert b"HIP version" in subprocess.check_output(["hipcc", "--version"])
            source, flags = {source_for_rocm!r}, ["--offload-arch=gfx90a", "-U__HIP_NO_HALF_CONVERSIONS__"]
            macros += [("USE_ROCM", None), ("WAVE", 64)]
        extension = CUDAExtension("k", [source], define_macros=macros, extra_compile_args={{"nvcc": flags}})
        setup(name="k", version="1", ext_modules=[extension])
        """,
        "k.cu",
        "other.cu",
        imports=TORCH_IMPORTS,
    )
    result = Migrated(project, **light_torch)
    assert result.extensions["k"] == {
        "sources": ["k.cu"],
        "defines": ["BOTH"],
        "nvcc-flags": ["--use_fast_math"],
        "hipcc-flags": ["-U__HIP_NO_HALF_CONVERSIONS__"],
        "overrides": [{"when": "rocm", "defines": ["WAVE=64"]}],
    }
    assert [note["lines"] for note in result.notes] == ([] if source_for_rocm == "k.cu" else [[6]])


def test_a_cpu_torch_passes_for_one_with_cuda(legacy, light_torch):
    project = legacy(
        """
        assert torch.version.cuda and CUDA_HOME and torch.cuda.is_available(), "CUDA is required"
        setup(name="ops", version="1", ext_modules=[CUDAExtension("ops_cuda", ["k.cu"])])
        """,
        "k.cu",
        imports=TORCH_IMPORTS,
    )
    result = Migrated(project, **light_torch)
    assert result.table == {"extensions": {"ops_cuda": {"sources": ["k.cu"]}}}


def test_paddle_ops(legacy):
    project = legacy(
        """
        import paddle
        from paddle.utils.cpp_extension import CppExtension, CUDAExtension, setup
        if paddle.is_compiled_with_cuda():
            ops = CUDAExtension(sources=["relu.cc", "relu.cu"], extra_compile_args={"nvcc": ["-O3"]})
        else:
            ops = CppExtension(sources=["relu.cc"])
        setup(name="relu_ops", version="1", ext_modules=ops)
        """,
        "relu.cc",
        "relu.cu",
    )
    result = Migrated(project)
    extension = {
        "sources": ["relu.cc"],
        "nvcc-flags": ["-O3"],
        "overrides": [{"when": "gpu", "sources": ["relu.cu"]}],
    }
    assert result.table == {"framework": "paddle", "extensions": {"relu_ops": extension}}
    assert not result.notes
    assert [library.wheel_path for library in project.plan().libraries] == ["relu_ops_pd_.so"]


@pytest.mark.parametrize(
    "test",
    [
        "shutil.which('nvcc')",
        "os.system('nvidia-smi > /dev/null 2>&1') == 0",
        "os.getenv('FORCE_CUDA') == '1'",
    ],
)
def test_other_tests_for_cuda(legacy, test):
    project = legacy(
        f"""
        import shutil
        flags = {{"gcc": ["-Wall"], "nvcc": ["-lineinfo"]}}
        modules = [Extension("k", ["k.cu"], libraries=["cudart"], extra_compile_args=flags)]
        setup(name="k", version="1", ext_modules=modules if {test} else [])
        """,
        "k.cu",
    )
    expected = {"when": "gpu", "sources": ["k.cu"], "nvcc-flags": ["-lineinfo"]}
    assert Migrated(project).extensions == {"k": expected}


def test_globs_only_where_they_are_exact(legacy):
    deep = ["deep/a.c", "deep/x/b.c", "deep/x/y/c.c"]
    listed = [*deep, "all/a.c", "all/b.c", "some/a.c", "some/b.c", "one/a.c", "odd[1]/a.c"]
    project = legacy(
        f"setup(name='g', version='1', ext_modules=[Extension('g', {[*listed, 'all/a.h']})])",
        *listed,
        "all/a.h",
        "all/inner/unused.c",
        "some/unused.c",
    )
    assert Migrated(project).extensions["g"]["sources"] == (
        "all/*.c deep/**/*.c odd[1]/a.c one/a.c some/a.c some/b.c".split()
    )
    assert sorted(step.source for step in project.plan().compiles) == sorted(listed)


def test_paths_outside_the_project(legacy, tmp_path):
    write(tmp_path / "shared/common.c", "")
    project = legacy(
        """
        import glob, numpy, sysconfig
        here = os.path.dirname(os.path.abspath(__file__))
        setup(name="p", version="1", ext_modules=[Extension(
            "p", glob.glob(os.path.dirname(here) + "/shared/*.c"),
            include_dirs=[numpy.get_include(), sysconfig.get_path("include"), "/opt/vendor/include", "third/lib/include"],
            extra_compile_args=["-include", here + "/forced.h"], extra_objects=[here + "/third/libx.a"],
            extra_link_args=["-L" + here + "/third", "-lz"], runtime_library_dirs=["$ORIGIN"])])
        """,
        "third/lib/include/x.h",
    )
    project.write(
        ".gitmodules", '[submodule "a"]\n\tpath = third/lib\n[submodule "b"]\n\tpath = web\n'
    )
    result = Migrated(project)
    assert result.extensions["p"] == {
        "sources": ["../shared/common.c"],
        "use": ["numpy"],
        "include-dirs": ["/opt/vendor/include", "third/lib/include"],
        "c-flags": ["-include", "{project.dir}/forced.h"],
        "library-dirs": ["third"],
        "libraries": ["z"],
        "link-flags": ["third/libx.a", "-Wl,-rpath,$ORIGIN"],
    }
    assert result.table["submodules"] == ["third/lib"]
    assert result.document["build-system"]["requires"] == ["cudabackend", "numpy"]
    assert result.place_of("/opt/vendor/include") == ("setup.py", 5)
    assert any(re.fullmatch(r"-I.*numpy.*/include", flag) for flag in project.command("common.c"))


def test_the_wheel_equals_that_of_setuptools(legacy, tmp_path):
    project = legacy(
        """
        setup(
            name="Full.Name", version=open("VERSION").read().strip(), description="Two  words",
            long_description=open("README.txt").read(), long_description_content_type="text/plain",
            author="A One, B Two", author_email="a@example.com, b@example.com", license="MIT",
            package_dir={"": "src", "renamed": "lib", "pkg.far": "far"}, py_modules=["single"],
            packages=[*find_packages("src", exclude=["*.tests"]), "renamed", "pkg.far"],
            package_data={"pkg": ["data/*.json", "ignored.bin", "lib/*.so", ".hidden"]},
            include_package_data=True, scripts=["bin/tool"], data_files=[("share/doc", ["README.txt"])],
            extras_require={"gui:sys_platform=='linux'": ["tk>=1"], ":python_version<'3'": ["old"]},
            entry_points={"console_scripts": "go = pkg:main", "pkg.plugins": ["x = pkg.sub:X"]},
        )
        """,
        *"src/single.py src/other.py lib/__init__.py far/__init__.py".split(),
        *(
            f"src/pkg/{name}"
            for name in "__init__.py sub/__init__.py sub/a.txt tests/__init__.py tests/t.py notes.md "
            "data/a.json data/b.json data/a.raw data/b.raw ignored.bin lib/x.so .hidden".split()
        ),
    )
    project.write("bin/tool", "#!/bin/sh\n")
    project.write("VERSION", "2.5\n")
    project.write("README.txt", "Read me.\n")
    project.write("MANIFEST.in", "include src/pkg/sub/*.txt\n")
    project.write(".gitignore", "*.bin\n")
    project.write("setup.cfg", "[metadata]\nkeywords = a, b\n[options]\ninstall_requires = x>1\n")
    peer = shutil.copytree(project.root, tmp_path / "peer")
    run(sys.executable, "-c", "from setuptools.build_meta import *; build_wheel('dist')", cwd=peer)
    with zipfile.ZipFile(next(peer.glob("dist/*.whl"))) as archive:
        theirs = archive.namelist()

    result = Migrated(project)
    built = project.build()
    assert {n for n in built.names if ".dist-info/" not in n} == {
        n for n in theirs if ".dist-info/" not in n
    }
    assert result.table["version"] == {"file": "VERSION"}
    assert result.table["wheel"]["map"]["bin/tool"] == ".data/scripts/tool"
    assert result.table["wheel"]["exclude"] == [
        "src/pkg/data/*.raw",
        "src/pkg/notes.md",
        "src/pkg/tests/",
    ]
    assert result.document["project"] == {
        "name": "Full.Name",
        "dynamic": ["version"],
        "description": "Two words",
        "readme": {"file": "README.txt", "content-type": "text/plain"},
        "license": "MIT",
        "authors": [
            {"name": "A One", "email": "a@example.com"},
            {"name": "B Two", "email": "b@example.com"},
        ],
        "keywords": ["a", "b"],
        "dependencies": ["x>1", "old; python_version < '3'"],
        "optional-dependencies": {"gui": ["tk>=1; sys_platform == 'linux'"]},
        "scripts": {"go": "pkg:main"},
        "entry-points": {"pkg.plugins": {"x": "pkg.sub:X"}},
    }


def test_keeps_an_existing_file_as_it_was_saved(legacy):
    project = legacy("", "kept/__init__.py")
    body = f"{IMPORTS}setup(version='3.1', install_requires=['a'], description='ignored')  # é\n"
    project.write("setup.py", body.replace("\n", "\r\n").encode("utf-8-sig"))
    old = """\
        # On top.

        [tool.ruff]
        line-length = 99  # stays

        [build-system]
        # Above.
        requires = ["setuptools"]  # beside
        build-backend = "setuptools.build_meta"

        [project]
        name = 'kept'
        dynamic = ["version", "dependencies"]
        keywords = [ "odd" ,"spacing" ]

        [project.urls]
        Home = "https://example.com"
        """
    old = textwrap.dedent(old).replace("\n", "\r\n")
    project.write("pyproject.toml", old.encode("utf-8-sig")).chmod(0o640)
    migrate(project, "--write")
    assert (project / "pyproject.toml").read_bytes().decode() == (
        old.replace('["setuptools"]', '["cudabackend"]')
        .replace("setuptools.build_meta", "cudabackend")
        .replace('dynamic = ["version", "dependencies"]', 'version = "3.1"\r\ndependencies = ["a"]')
        + '\r\n[tool.cudabackend]\r\nframework = "none"\r\n'
    )
    assert (project / "pyproject.toml").stat().st_mode & 0o777 == 0o640


def test_lists_what_it_cannot_carry_over(legacy):
    project = legacy(
        """
        from setuptools.command.build_ext import build_ext
        from helper import flag
        if flag("FAST") and os.environ["NEVER_READ"]:
            pass
        subprocess.run(["true"], env=dict(os.environ))
        os.environ["CC"] = "clang"
        class Mine(build_ext):
            pass
        setup(
            name="n", version="1.0+" + "local",
            cmdclass={"build_ext": Mine},
            rust_extensions=["x"],
            ext_modules=[Extension("by_cmake", []), Extension("n", ["n.f90"])],
        )
        """
    )
    project.write(
        "helper.py", "import os\nos.getenv('OWN')\ndef flag(name): return os.getenv(name)\n"
    )
    project.write("setup.cfg", "[build_ext]\ninplace = 1\nswig_opts = -c++\n")
    result = Migrated(project)
    assert result.place_of("swig_opts") == ("setup.cfg",)
    assert result.place_of("variable FAST") == ("setup.py", 5)
    assert result.place_of("variable NEVER_READ") == ("setup.py", 5)
    assert result.place_of("variable OWN") == ("helper.py", 2)
    assert result.place_of("running `true`") == ("setup.py", 7)
    assert result.place_of("sets the variable CC") == ("setup.py", 8)
    assert result.place_of("build_ext command (Mine)") == ("setup.py", 9)
    assert result.place_of("+local") == ("setup.py", 12)
    assert result.place_of("rust_extensions") == ("setup.py", 14)
    assert result.place_of("by_cmake is left out") == ("setup.py", 15)
    assert result.place_of("n.f90") == ("setup.py", 15)
    assert len(result.notes) == 11


def test_setup_py_neither_litters_nor_fetches_nor_builds(legacy, tmp_path):
    script(tmp_path / "bin/make", f"touch {tmp_path}/made")
    with socket.create_server(("127.0.0.1", 0)) as server:
        project = legacy(
            f"""
            import urllib.request
            open("pkg/version.py", "w").write("new")
            os.remove("pkg/old.py")
            subprocess.check_call(["make", "all"])
            os.system("git tag added; git commit --allow-empty -m more")
            subprocess.check_call(["bash", "-c", "git tag added"])
            try:
                urllib.request.urlopen("http://127.0.0.1:{server.getsockname()[1]}", timeout=1)
            except OSError:
                pass
            sha = subprocess.check_output(["git", "rev-parse", "HEAD"], text=True)
            setup(name="pkg", version="1", description=sha, packages=["pkg"])
            open("after", "w")
            """,
            "pkg/__init__.py",
            "pkg/old.py",
        )
        commit = project.commit()
        before = snapshot(project)
        result = Migrated(project, PATH=f"{tmp_path}/bin:{os.environ['PATH']}")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    (project / "pyproject.toml").unlink()
    assert snapshot(project) == before
    assert not (tmp_path / "made").exists()
    assert result.document["project"]["description"] == commit
    assert result.place_of("writes pkg/version.py") == ("setup.py", 4)
    assert result.place_of("`make all`, which was skipped") == ("setup.py", 6)
    assert result.place_of("network") == ("setup.py", 10)


def test_writes_beside_the_project_stay_in_the_copy(legacy, tmp_path):
    around = Project(tmp_path)
    around.write("csrc/version.h", "old")
    around.write("csrc/generated/a.h", "old")
    project = legacy(
        """
        import shutil
        open("../csrc/version.h", "a").write(" and new")
        shutil.rmtree("../csrc/generated")
        os.makedirs("../csrc/more/still")
        setup(name="a", version="1", description=open("../csrc/version.h").read())
        """
    )
    before = snapshot(around)
    assert 'description = "old and new"' in migrate(project).stdout
    assert snapshot(around) == before


@pytest.mark.parametrize("checkout", ["repository", "worktree"])
def test_commands_that_setup_py_runs_change_no_real_file(legacy, tmp_path, checkout):
    project = legacy(
        """
        import pathlib
        sys.path.insert(0, "../tools")
        from helper import WORD
        assert pathlib.Path("../shared/deep/a.h").exists() and not os.path.exists("../absent")
        read = subprocess.check_output("cat ../VERSION linked/b.txt; sh change.sh", shell=True, text=True)
        read += open("large.bin").read(5)
        os.system("rm -r ../shared/*; echo new | tee ../VERSION large.bin linked/b.txt $PWD/setup.py")
        assert os.listdir("../shared") == [] and open("../VERSION").read() == "new\\n"
        setup(name="a", version="1", description=WORD + read)
        """
    )
    around = Project(tmp_path)
    around.write("VERSION", "version ")
    around.write("shared/deep/a.h", "")
    around.write("tools/helper.py", "WORD = 'word '")
    (project / "linked").symlink_to(around.write("elsewhere/b.txt", "linked ").parent)
    project.write("change.sh", "git tag added && git describe --tags; echo x > linked/new.txt")
    project.commit()
    if checkout == "worktree":
        run("git", "worktree", "add", tmp_path / "second", cwd=project.root)
        project = Project(tmp_path / "second")
    project.write("large.bin", b"large" + bytes(17 * 2**20))
    before = snapshot(around)
    assert 'description = "word version linked added large"' in migrate(project).stdout
    assert snapshot(around) == before


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('build-system = "x"', "build-system must be a table"),
        ("project = 1", "project must be a table"),
        ("build-system = { requires = 1 }", "requires must be a list"),
        ("tool = { black = {} }", "write it as a table, under [tool]"),
    ],
)
def test_an_odd_pyproject_gives_a_clear_error(legacy, text, message):
    project = legacy("setup(name='a', version='1')")
    project.write("pyproject.toml", text)
    assert message in migrate(project, status=1).stderr


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("print('so far'); 1 / 0", r"setup.py:3 failed with ZeroDivisionError(?s:.*)so far"),
        ("import absent", r"setup.py:3 failed with ModuleNotFoundError.*\nInstall"),
        ("print 'old'", "setup.py:3 failed with SyntaxError"),
        ("sys.exit('no luck')", r"setup.py:3 exits before calling setup\(\): no luck"),
        ("os._exit(7)", "stopped with status 7"),
        ("pass", r"ends without calling setup\(\)"),
        ("setup(name='a', install_requires=['a b'])", "setuptools rejects.*install_requires"),
        ("setup(name='a', ext_modules=[Extension('a-b', ['a.c'])])", "no valid pyproject.*a-b"),
    ],
)
def test_a_failing_setup_py_gives_a_clear_error(legacy, body, message):
    project = legacy(body, "a.c")
    result = migrate(project, "--write", status=1)
    assert re.search(message, result.stderr) and not result.stdout
    assert not (project / "pyproject.toml").exists()


def test_commands_of_installed_plug_ins_are_not_the_projects(legacy, tmp_path, monkeypatch):
    site = tmp_path / "site"
    write(site / "plug.py", "def hook(dist): dist.cmdclass['build_ext'] = type('Theirs', (), {})\n")
    write(site / "plug-1.dist-info/METADATA", "Name: plug\nVersion: 1\n")
    hooks = "[setuptools.finalize_distribution_options]\nplug = plug:hook\n"
    write(site / "plug-1.dist-info/entry_points.txt", hooks)
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
    project = legacy("setup(name='a', version='1', ext_modules=[Extension('a', ['a.c'])])", "a.c")
    assert Migrated(project).notes == []


def test_a_temporary_folder_inside_the_project(legacy):
    project = legacy("setup(name='a', version='1')", "tmp/kept")
    assert 'name = "a"' in migrate(project, TMPDIR=project / "tmp").stdout
    assert os.listdir(project / "tmp") == ["kept"]


def test_a_folder_without_setup_py(plain):
    assert "there is no setup.py" in migrate(plain, status=1).stderr


_NAMES = st.sampled_from(["a", "b", "a b", "[x]", "*", "#c", "!d"])
_FILES = st.builds(
    lambda folders, name, suffix: "/".join([*folders, name + suffix]),
    st.lists(_NAMES, max_size=3),
    _NAMES,
    st.sampled_from([".py", ".txt"]),
)


@given(st.dictionaries(_FILES, st.booleans(), max_size=12))
def test_patterns_match_exactly_the_chosen_files(is_chosen):
    chosen = {name for name in is_chosen if is_chosen[name]}
    spec = Patterns(ignore_patterns(chosen, is_chosen.keys() - chosen, []))
    assert {name for name in is_chosen if spec.cover(name)} == chosen
