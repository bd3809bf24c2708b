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
from support import CHECKOUT, KERNEL, Project, run, script, wait_for, write

from cudabackend import files
from cudabackend.compilers import comparable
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
    def __init__(self, project, *words, status=0, **variables):
        result = migrate(project, "--write", "--json", *words, status=status, **variables)
        answer = json.loads(result.stdout)
        self.text = answer["pyproject"]
        self.document = tomllib.loads(self.text)
        self.table = self.document["tool"]["cudabackend"]
        self.extensions = self.table.get("extensions", {})
        self.notes = "\n".join(note["message"] for note in answer["notes"])
        self.differences = answer["differences"]

    def lists(self, *words):
        """Whether the differences are those with these words, and no others."""
        found = [[line for line in self.differences if one in line] for one in words]
        assert all(found) and sum(map(len, found)) == len(self.differences), self.differences
        return True


def built(project, settings=None, **variables):
    return [library.name for library in project.plan(settings, **variables).libraries]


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
    assert notes in result.stderr
    assert len(project.plan().compiles) == 3
    assert [step.source for step in project.plan({"gpu": "none"}).compiles] == ["csrc/ops.cpp"]


@pytest.mark.slow
def test_torch_extensions_with_no_gpu_and_no_nvcc(legacy, tmp_path):
    project = legacy(
        """
        from torch.utils.cpp_extension import include_paths
        shared = dict(include_dirs=[os.path.abspath("csrc"), *include_paths()], libraries=["m"])
        host = ["-O3", "-std=c++20", "-fopenmp", "-D_GLIBCXX_USE_CXX11_ABI=1", "-Wno-sign-compare"]
        shared = lambda keys=shared: {name: list(value) for name, value in keys.items()}
        modules = [CppExtension("ops._cpu", ["csrc/a.cpp", "csrc/c.c"], extra_compile_args=host, **shared())]
        if torch.cuda.is_available() and torch.cuda.get_device_capability() >= (7, 0):
            assert b"release" in subprocess.check_output([CUDA_HOME + "/bin/nvcc", "-V"])
            half = "HALF_OPERATORS HALF_CONVERSIONS HALF2_OPERATORS BFLOAT16_CONVERSIONS BFLOAT162_OPERATORS"
            nvcc = ["--threads", "4", "--expt-relaxed-constexpr", "-Xptxas", "-O3", "-Xcompiler", "-fPIC"]
            nvcc += [f"-U__CUDA_NO_{name}__" for name in half.split()] + [f"-I{CUDA_HOME}/include"]
            for name, arch in (("any", "80"), ("hopper", "90a")):
                flags = {"cxx": host, "nvcc": nvcc + ["-gencode", f"arch=compute_{arch},code=sm_{arch}"]}
                modules.append(CUDAExtension(f"ops._{name}", [f"csrc/{name}.cu", "csrc/a.cpp"],
                                             extra_compile_args=flags, dlink=name == "any", **shared()))
            modules.append(CUDAExtension("ops._stable", ["csrc/b.cpp"], py_limited_api=True, **shared(),
                extra_compile_args=[*host, "-DPy_LIMITED_API=0x030A0000", "-DTORCH_TARGET_VERSION=0x020a000000000000"]))
        else:
            modules.append(CppExtension("ops._fallback", ["csrc/b.cpp"], extra_compile_args=host, **shared()))
        setup(name="ops", version="1", ext_modules=modules,
              cmdclass={"build_ext": BuildExtension.with_options(no_python_abi_suffix=True)})
        """,
        *"csrc/a.cpp csrc/b.cpp csrc/c.c csrc/any.cu csrc/hopper.cu".split(),
        imports=TORCH_IMPORTS,
    )
    result = Migrated(project, CUDA_HOME=tmp_path / "no-toolkit")
    assert result.table["include-dirs"] == ["csrc"] and result.table["cxx-standard"] == 20
    assert result.table["half-operators"] and result.table["nvcc-flags"] == ["-Xptxas=-O3"]
    assert all(keys["suffix"] == ".so" for keys in result.extensions.values())
    cpu, hopper, stable = (result.extensions[f"ops._{n}"] for n in ("cpu", "hopper", "stable"))
    assert cpu["overrides"] == [{"files": ["csrc/c.c"], "language": "c++"}]
    assert hopper["archs"] == ["9.0a"]
    assert (stable["python-abi"], stable["torch-abi"], stable["gpu"]) == ("3.10", "2.10", True)
    assert built(project) == ["ops._any", "ops._cpu", "ops._hopper", "ops._stable"]
    assert built(project, {"gpu": "none"}) == ["ops._cpu", "ops._fallback"]


@pytest.mark.slow
def test_what_rocm_and_versions_change(legacy):
    project = legacy(
        """
        source, flags, macros = "k.cu", ["--use_fast_math"], [("MINOR", torch.__version__.split(".")[1])]
        if torch.version.hip:
            assert b"HIP version" in subprocess.check_output(["hipcc", "--version"])
            source, flags = "other.cu", ["--offload-arch=gfx90a", "-ffast-math"]
            macros += [("WAVE", 64)]
        elif int(torch.version.cuda.split(".")[0]) >= 13:
            flags += ["-DHAVE_CUDA13"]
        extension = CUDAExtension("k", [source], define_macros=macros, extra_compile_args={"nvcc": flags})
        setup(name="k", version="1", ext_modules=[extension], cmdclass={"build_ext": BuildExtension})
        """,
        "k.cu",
        "other.cu",
        imports=TORCH_IMPORTS,
    )
    keys = Migrated(project).extensions["k"]
    assert keys.pop("overrides") == [
        {"when": "cuda", "sources": ["k.cu"]},
        {"when": "rocm", "sources": ["other.cu"], "defines": ["WAVE=64"]},
        {"when": "cuda >= '13.0'", "defines": ["HAVE_CUDA13"]},
    ]
    assert keys == {
        "defines": ["MINOR={torch.minor}"],
        "nvcc-flags": ["--use_fast_math"],
        "hipcc-flags": ["-ffast-math"],
    }


def test_architectures_of_a_replaced_builder_and_a_load(legacy):
    project = legacy(
        """
        import torch.utils.cpp_extension as builder
        write = builder._write_ninja_file
        def write_and_edit(path, **keys):
            write(path=path, **keys)
            text = re.sub(r"(build .*_sm80.cu)\\n", r"\\1\\n  cuda_post_cflags = OLD\\n", open(path).read())
            flags = " ".join(keys["cuda_post_cflags"])
            open(path, "w").write(text.replace("OLD", flags.replace("90a", "80")))
        builder._write_ninja_file = write_and_edit
        assert builder.load_inline("probe", "int v();", functions=["v"]).v() >= (2, 1)
        hopper = {"nvcc": ["-gencode", "arch=compute_90a,code=sm_90a"]}
        setup(name="k", version="1", cmdclass={"build_ext": BuildExtension}, ext_modules=[
            CUDAExtension("own", ["a_sm80.cu", "b_sm80.cu", "a_sm90.cu"], extra_compile_args=hopper),
            CUDAExtension("any", ["any.cu"])])
        """,
        *"a_sm80.cu b_sm80.cu a_sm90.cu any.cu".split(),
        imports=f"import re\n{TORCH_IMPORTS}",
    )
    result = Migrated(project)
    assert result.extensions["any"] == {"sources": ["any.cu"]}
    assert result.extensions["own"]["overrides"] == [
        {"files": ["*_sm80.cu"], "archs": ["8.0"]},
        {"files": ["./a_sm90.cu"], "archs": ["9.0a"]},
    ]
    assert "replaces _write_ninja_file" in result.notes and "load()" in result.notes


@pytest.mark.slow
def test_architectures_that_setup_py_narrows_or_defaults_to(legacy):
    project = legacy(
        """
        asked = os.environ.setdefault("TORCH_CUDA_ARCH_LIST", "8.0;9.0").split(";")
        known = {"8.9": "89", "9.0": "90a"}
        flags = [f"-gencode=arch=compute_{known[a[:3]]},code={kind}_{known[a[:3]]}"
                 for a in asked if a[:3] in known for kind in ("sm", "compute")[: 1 + ("PTX" in a)]]
        modules = [CUDAExtension("a", ["a.cu"]), CUDAExtension("b", ["b.cu"])]
        modules += [CUDAExtension("fp8", ["fp8.cu"], extra_compile_args={"nvcc": flags})] * bool(flags)
        setup(name="k", version="1", cmdclass={"build_ext": BuildExtension}, ext_modules=modules)
        """,
        *"a.cu b.cu fp8.cu".split(),
        imports=TORCH_IMPORTS,
    )
    result = Migrated(project)
    assert result.table["cuda-archs"] == ["8.0", "9.0"]
    assert result.extensions["fp8"]["only-archs"] == ["8.9", "9.0a"]
    assert built(project, {"cuda-archs": "7.5 8.6"}) == ["a", "b"]
    assert "-gencode=arch=compute_90a,code=sm_90a" in project.command(
        "fp8.cu", {"cuda-archs": "9.0"}
    )


def test_a_default_list_serves_a_toolkit_that_lacks_some_of_it(cuda):
    text = (cuda / "pyproject.toml").read_text()
    cuda.write(
        "pyproject.toml",
        text.replace("[tool.cudabackend]", "[tool.cudabackend]\ncuda-archs = '3.5 8.0f 9.0'"),
    )
    assert cuda.plan(TORCH_CUDA_ARCH_LIST="", CUDABACKEND_CUDA_ARCHS="").archs == ["8.0", "9.0"]


@pytest.mark.slow
def test_switches_become_options(legacy):
    project = legacy(
        """
        modules, macros = [], [("BITS", os.getenv("BITS", "32"))]
        if os.environ.get("FAST", "FALSE") == "TRUE":
            modules += [Extension("fast", ["a.c"], define_macros=macros)]
            if os.getenv("FASTER"):
                macros += [("FASTER", None)]
        if os.getenv("MODE", "auto").lower() in ("tiny",) or "--tiny" in sys.argv:
            modules += [Extension("tiny", ["a.c"], optional=True)]
        if int(os.getenv("WITH_BASE", 1)) and "--fixed" in sys.argv:
            modules += [Extension("base", ["a.c"])]
        os.getenv("IDLE"), dict(os.environ)
        sys.argv = [word for word in sys.argv if word not in ("--tiny", "--fixed")]
        setup(name="s", version="1", ext_modules=modules)
        """,
        "a.c",
    )
    result = Migrated(project, "--", "--fixed", FAST="TRUE")
    assert result.table["options"] == {
        "bits": {"default": "32", "env": "BITS"},
        "fast": {"default": False, "env": "FAST"},
        "faster": {"default": False, "env": "FASTER"},
        "mode": {"default": "auto", "env": "MODE"},
        "with-base": {"default": True, "env": "WITH_BASE"},
    }
    assert result.extensions["tiny"]["optional"] and "no option stands for IDLE:" in result.notes
    assert built(project) == ["base"]
    assert built(project, FAST="TRUE", MODE="tiny", WITH_BASE="0") == ["fast", "tiny"]
    (step,) = project.plan(FAST="1", FASTER="1", BITS="64", WITH_BASE="0").compiles
    assert {"-DBITS=64", "-DFASTER"} <= set(step.flags)


@pytest.mark.slow
def test_switches_that_act_only_together_or_through_a_set(legacy):
    project = legacy(
        """
        a, b = os.getenv("A") == "1", os.getenv("B", "0") == "1"
        macros = [("BOTH", None)] * (a and b) + [("SET", None)] * (os.getenv("C", "").upper() in {"ON", "Y"})
        link = "-Xlinker -z -Xlinker now -Xlinker -z -Xlinker relro".split()
        setup(name="s", version="1", ext_modules=[Extension("s", ["a.c"], define_macros=macros, extra_link_args=link)])
        """,
        "a.c",
    )
    keys = Migrated(project).extensions["s"]
    assert keys["link-flags"] == ["-Wl,-z,now", "-Wl,-z,relro"]
    assert keys["overrides"] == [
        {"when": "options.c", "defines": ["SET"]},
        {"when": "options.a and options.b", "defines": ["BOTH"]},
    ]


@pytest.mark.slow
def test_a_switch_that_changes_the_version_too_keeps_its_extension(legacy):
    project = legacy(
        """
        on = os.getenv("NATIVE", "0") == "1"
        macros = [("DEBUG", None)] * ("--checked" in sys.argv)
        sys.argv = [word for word in sys.argv if word != "--checked"]
        version = ("1.post1" if on else "1") + os.getenv("SUFFIX", "")
        setup(name="s", version=version, ext_modules=[Extension("s", ["a.c"], define_macros=macros)] * on)
        """,
        "a.c",
    )
    result = Migrated(project, status=1)
    assert result.lists("only setup.py has: 1.post1 (with NATIVE=1)", "only we have: 1 ")
    assert result.table["options"].keys() == {"native", "checked"}
    assert "SUFFIX no longer changes the version" in result.notes


def test_a_switch_of_the_command_line_and_a_survived_failure(legacy):
    project = legacy(
        """
        if wanted := "--speedups" in sys.argv:
            sys.argv.remove("--speedups")
        try:
            setup(name="s", version="1", ext_modules=[Extension("s", ["a.c"])] * wanted)
        except SystemExit:
            setup(name="s", version="1")
        """,
        "a.c",
    )
    result = Migrated(project)
    assert result.table["options"] == {"speedups": {"default": False}}
    assert result.extensions == {
        "s": {"when": "options.speedups", "optional": True, "sources": ["a.c"]}
    }


def test_windows_branches(legacy):
    project = legacy(
        """
        from setuptools.command.build_ext import build_ext
        class Mine(build_ext):
            def build_extensions(self):
                is_msvc = self.compiler.compiler_type == "msvc"
                flags = ["/W3", "/std:c++20", "/openmp"] if is_msvc else ["-Wextra", "-std=c++20", "-fopenmp"]
                self.extensions[0].extra_compile_args += flags
                super().build_extensions()
        keys = {"libraries": ["m"], "extra_link_args": ["-s"]}
        if os.name == "nt":
            keys = {"define_macros": [("NOMINMAX", None)]}
        sources = ["a.cpp", "win.cpp" if sys.platform == "win32" else "posix.cpp"]
        setup(name="w", version="1", ext_modules=[Extension("w", sources, **keys)], cmdclass={"build_ext": Mine})
        """,
        *"a.cpp win.cpp posix.cpp".split(),
    )
    assert Migrated(project).extensions["w"] == {
        "sources": ["a.cpp"],
        "cxx-standard": 20,
        "openmp": True,
        "cxx-flags": ["-Wextra"],
        "msvc-flags": ["/W3"],
        "link-flags": ["-s"],
        "msvc-link-flags": [],
        "overrides": [
            {"when": "platform != 'win32'", "sources": ["posix.cpp"], "libraries": ["m"]},
            {"when": "platform == 'win32'", "sources": ["win.cpp"], "defines": ["NOMINMAX"]},
        ],
    }


def test_check_lists_what_an_edit_changed(legacy):
    project = legacy(
        """
        more = [Extension("more", ["b.c"])] if os.getenv("MORE") == "1" else []
        setup(name="pkg", version="1", packages=["pkg"], install_requires=["x>1"], ext_modules=[
            Extension("pkg._C", ["a.c", "b.c"], define_macros=[("A", "2")], libraries=["m"],
                      include_dirs=["one", "two"], extra_compile_args=["-O2"]), *more])
        """,
        *"a.c b.c one/x.h two/x.h pkg/__init__.py pkg/notes.txt".split(),
    )
    assert "run migrate --write first" in migrate(project, "--check", status=1).stderr
    text = Migrated(project).text
    assert "no difference" in migrate(project, "--check").stderr
    for old, new in {
        '"*.c"': '"a.c"',
        "A=2": "A=3",
        '"-O2"': '"-O2", "-O1"',
        'libraries = ["m"]': "",
        '"one", "two"': '"two", "one"',
        "x>1": "x>2",
        'env = "MORE"': 'env = "OTHER"',
        "wheel.exclude": "wheel.include",
    }.items():
        assert old in text
        text = text.replace(old, new)
    project.write("pyproject.toml", text)
    before = snapshot(project)
    answer = json.loads(migrate(project, "--check", "--json", status=1).stdout)
    assert snapshot(project) == before
    assert answer["differences"] == [
        "pkg._C: only setup.py has libraries m",
        "pkg._C: only setup.py has flags -O2: a.c",
        "pkg._C: only setup.py has defines A=2: a.c",
        "pkg._C: only we have flags -O1: a.c",
        "pkg._C: only we have defines A=3: a.c",
        "pkg._C: only setup.py searches one before two: a.c",
        "pkg._C: only setup.py compiles: b.c",
        "only our wheel holds: pkg/notes.txt",
        "in project.dependencies, only setup.py has: x>1",
        "in project.dependencies, only we have: x>2",
        "only setup.py builds the extension more (with MORE=1)",
    ]


def test_check_where_pyproject_always_had_the_metadata(legacy):
    project = legacy("setup(ext_modules=[Extension('a', ['a.c'])])", "a.c", "pkg/__init__.py")
    project.write(
        "pyproject.toml", '[project]\nname = "pkg"\nversion = "2"\ndependencies = ["x"]\n'
    )
    Migrated(project)
    assert "no difference" in migrate(project, "--check").stderr


def test_files_that_setup_py_links_copies_and_writes(legacy):
    project = legacy(
        """
        import shutil
        os.symlink(os.path.abspath("configs"), "pkg/configs")
        shutil.copytree("third/include/cute", "pkg/include/cute")
        os.system("cp table.txt pkg/table.txt")
        version = open("VERSION").read().strip()
        open("pkg/version.py", "w").write(f"v = '{version}'  # {{a.b}}")
        setup(name="pkg", version=version, packages=["pkg"], package_data={"pkg": ["configs/*.yaml", "include/*/*", "*.txt"]})
        """,
        *"pkg/__init__.py configs/a.yaml configs/README third/include/cute/a.h build/lib/pkg/stale.py".split(),
    )
    project.write("VERSION", "1.5")
    project.write("table.txt", "numbers")
    Migrated(project)
    project.write("VERSION", "1.6")
    wheel = project.build()
    assert sorted(name for name in wheel.names if ".dist-info" not in name) == [
        f"pkg/{name}"
        for name in "__init__.py configs/a.yaml include/cute/a.h table.txt version.py".split()
    ]
    assert wheel.read("version.py") == "v = '1.6'  # {a.b}"


@pytest.mark.slow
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
        from setuptools.command.build_ext import build_ext
        class WithNvcc(build_ext):
            def build_extension(self, ext):
                output = self.get_ext_fullpath(ext.name)
                self.spawn(["nvcc", "-shared", "-lineinfo", *ext.sources, "-o", output, "-lz"])
        modules = [Extension("k", ["k.cu"])] if {test} else []
        setup(name="k", version="1", ext_modules=modules, cmdclass={{"build_ext": WithNvcc}})
        """,
        "k.cu",
    )
    expected = {"when": "gpu", "sources": ["k.cu"], "nvcc-flags": ["-lineinfo"], "libraries": ["z"]}
    assert Migrated(project).extensions == {"k": expected}


def test_globs_only_where_they_are_exact(legacy):
    deep = ["deep/a.c", "deep/x/b.c", "deep/x/y/c.c"]
    listed = [*deep, "all/a.c", "all/b.c", "some/a.c", "some/b.c", "one/a.c", "odd[1]/a.c"]
    listed += ["top/a/a.c", "top/b/b.c"]  # beside them, a submodule may be checked out later
    project = legacy(
        f"""
        import glob
        sources = {listed[3:]} + glob.glob("deep/**/*.c", recursive=True)
        setup(name='g', version='1', ext_modules=[Extension('g', sources)])
        """,
        *listed,
        "all/inner/unused.c",
        "some/unused.c",
    )
    assert Migrated(project).extensions["g"]["sources"] == (
        "all/*.c deep/**/*.c odd[1]/a.c one/a.c some/a.c some/b.c top/a/a.c top/b/b.c".split()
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
            include_dirs=[numpy.get_include(), sysconfig.get_path("include"), "/opt/vendor/include", "third/lib/include", sys.prefix + "/x/y"],
            extra_compile_args=["-include", here + "/forced.h"], extra_objects=[here + "/third/libx.a"],
            extra_link_args=["-L" + here + "/third", "-lz"], runtime_library_dirs=["$ORIGIN"])])
        """,
        "third/lib/include/x.h",
    )
    project.write(
        ".gitmodules", '[submodule "a"]\n\tpath = third/lib\n[submodule "b"]\n\tpath = web\n'
    )
    result = Migrated(project, status=1)
    assert result.lists("/x/y") and sys.prefix not in result.text
    assert result.extensions["p"] == {
        "submodules": ["third/lib"],
        "sources": ["../shared/common.c"],
        "use": ["numpy"],
        "include-dirs": ["/opt/vendor/include", "third/lib/include"],
        "c-flags": ["-include", "{project.dir}/forced.h"],
        "library-dirs": ["third"],
        "libraries": ["z"],
        "link-flags": ["{project.dir}/third/libx.a", "-Wl,-rpath,$ORIGIN"],
    }
    assert result.document["build-system"]["requires"] == ["cudabackend", "numpy"]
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


def test_a_package_that_is_moved_out_of_another(legacy):
    project = legacy(
        "setup(name='pkg', version='1', packages=['pkg', 'more', 'pkg.tool'], package_dir={'pkg.tool': 'more/tool'})",
        *"pkg/__init__.py more/__init__.py more/tool/__init__.py more/tool/run.py".split(),
    )
    Migrated(project)
    assert sorted(name for name in project.build().names if name.endswith(".py")) == (
        "more/__init__.py pkg/__init__.py pkg/tool/__init__.py pkg/tool/run.py".split()
    )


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
        import time
        from setuptools.command.sdist import sdist
        class Mine(sdist):
            pass
        if os.getenv("WITH_METIS", "0") == "1":
            import absent
        open("config.h", "w").write("#define A")
        open("made.c", "w").write("int made;")
        os.environ["CC"] = "clang"
        setup(
            name="n", version="1.0+" + "local", cmdclass={"sdist": Mine},
            install_requires=["extra"] * (os.getenv("EXTRA") == "1"),
            ext_modules=[Extension("n", ["a.c", "made.c"], define_macros=[("AT", time.time_ns())])],
        )
        """,
        "a.c",
    )
    result = Migrated(project, status=1)
    assert result.lists(
        "AT differs each time",
        "no option stands for WITH_METIS=1, with which setup.py:8 stops",
        "only setup.py has compiler clang",
        "only setup.py compiles: the generated made.c",
        "these headers; a dependency with 'run' can: config.h",
        "only setup.py has: extra (with EXTRA=1)",
    )
    assert "+local is left out" in result.notes and "the command sdist" in result.notes
    assert (project / "pyproject.toml").read_text() == result.text


def test_a_run_that_takes_too_long_is_ended(legacy, tmp_path):
    project = legacy(f"os.system('echo $$ > {tmp_path}/pid; exec sleep 600')")
    assert "--timeout" in migrate(project, "--timeout", "2", status=1).stderr
    pid = (tmp_path / "pid").read_text().strip()
    wait_for(lambda: files.read(f"/proc/{pid}/cmdline") == b"")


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
            fetch = "import urllib.request as r; r.urlopen('http://127.0.0.1:{server.getsockname()[1]}', timeout=1)"
            subprocess.call([sys.executable, "-c", fetch])
            sha = subprocess.check_output(["git", "rev-parse", "HEAD"], text=True)
            setup(name="pkg", version="1", description=sha, packages=["pkg"])
            open("after", "w")
            """,
            "pkg/__init__.py",
            "pkg/old.py",
        )
        commit = project.commit()
        before = snapshot(project)
        result = Migrated(project, status=1, PATH=f"{tmp_path}/bin:{os.environ['PATH']}")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    (project / "pyproject.toml").unlink()
    shutil.rmtree(project / "templates")
    assert snapshot(project) == before
    assert not (tmp_path / "made").exists()
    assert result.document["project"]["description"] == commit
    assert result.lists("setup.py:6: runs `make all`", "git tag added", "setup.py:10: downloads")


def test_a_download_of_a_published_wheel_finds_none(legacy):
    with socket.create_server(("127.0.0.1", 0)) as server:
        project = legacy(
            f"""
            import urllib.error, urllib.request
            try:
                urllib.request.urlretrieve("http://127.0.0.1:{server.getsockname()[1]}/a.whl")
            except urllib.error.HTTPError:
                setup(name="a", version="1")
            """
        )
        assert "'prebuilt'" in Migrated(project).notes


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
    assert 'description = "old and new"' in migrate(project, status=1).stdout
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
        setup(name="a", version="1", description=" ".join((WORD + read).split()))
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
        ("print('so far'); 1 / 0", r"setup.py:3 stops with ZeroDivisionError(?s:.*)so far"),
        ("import absent", r"setup.py:3 stops with ModuleNotFoundError.*\nInstall"),
        ("print 'old'", "setup.py:3 stops with SyntaxError"),
        ("sys.exit('no luck')", r"setup.py:3 stops with SystemExit: no luck"),
        ("os._exit(7)", "stops with status 7"),
        ("pass", r"ends without making a wheel"),
        ("setup(name='a', install_requires=['a b'])", "install_requires"),
        ("setup(name='a', ext_modules=[Extension('a-b', ['a.c'])])", "no valid pyproject.*a-b"),
    ],
)
def test_a_failing_setup_py_gives_a_clear_error(legacy, body, message):
    project = legacy(body, "a.c")
    result = migrate(project, "--write", status=1)
    assert re.search(message, result.stderr) and not result.stdout
    assert not (project / "pyproject.toml").exists()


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


_FLAGS = (
    "-O1 -O2 -DA -DA=2 -UA -DB -Ione -Itwo -fno-rtti -frtti -std=c++17 -std=c++20 -pipe".split()
)


@given(st.lists(st.sampled_from([*_FLAGS, "-D B", "-I one", "-include x.h", "-fPIC"]), max_size=8))
def test_a_command_rebuilt_from_its_settings_has_the_same(flags):
    def settings(words):
        return comparable.read(["c++", "-c", "a.cpp", "-o", "a.o", *words]).settings

    first = settings(" ".join(flags).split())
    assert (
        settings([word for one in first[1:] for word in comparable.flag_for(one, "c++")]) == first
    )
    levels = [flag for flag in flags if flag.startswith("-O")]
    assert [one.value for one in first if one.value.startswith("-O")] == ["-O0", *levels][-1:]


@given(st.lists(st.text("-DIlLoX=, '\"a.c/", max_size=6), max_size=6))
def test_any_command_can_be_read(words):
    for inputs in (["-c", "a.cu"], ["a.o"]):
        command = comparable.read(["nvcc", *inputs, "-o", "out", *words])
        assert inputs[-1] in command.inputs
