"""Inputs that a command does not spell out, and inputs that change while it runs."""

import ctypes
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import run, script, write

from cudabackend.build import build_extensions
from cudabackend.console import Reporter

GCC = shutil.which("gcc")
USES_HEADER = '#include "v.h"\nint f(void) { return V; }'
USES_LIBRARY = "int g(void); int f(void) { return g(); }"


class Library(Reporter):
    """One C file, built by the core with no pyproject.toml."""

    def __init__(self, root):
        super().__init__()
        self.root, self.keys, self.top, self.variables, self.said = root, {}, {}, {}, []
        root.mkdir()

    def write(self, text, style="", error=False):
        self.said.append(text)

    def put(self, name, text):
        write(self.root / name, text)

    def shell(self, command):
        return run("sh", "-c", command, cwd=self.root).stdout

    def value(self):
        self.said = []
        keys = {"sources": ["a.c"], "python-abi": "none", **self.keys}
        (library,) = build_extensions(
            {"one": keys},
            self.root,
            {"framework": "none", **self.top},
            environment={**os.environ, **self.variables},
            reporter=self,
        )
        self.file = library.file
        return self.loaded()

    def loaded(self):
        copy = shutil.copy(self.file, self.root.parent / f"{os.urandom(8).hex()}.so")
        return ctypes.CDLL(copy).f()

    def values(self):
        """From the next build, and from the cache alone."""
        first = self.value()
        shutil.rmtree(self.root / "build")
        return first, self.value()


@pytest.fixture
def library(tmp_path):
    return Library(tmp_path / "project")


# The source, its flags, and a command that makes the value what is in $V.
COMPILES = {
    "incbin": ('__asm__(".data\\nv: .incbin \\"v.bin\\"\\n.text"); extern char v __attribute__((visibility("hidden"))); int f(void) { return v - 48; }', [], "printf $V > v.bin"),
    "precompiled header": (USES_HEADER, [], "touch v.h; echo \"#define V $V\" > p.h; gcc -O3 -fPIC -fwrapv -DNDEBUG -x c-header p.h -o v.h.gch"),
    "has_include of a macro": ('#define N "two.h"\nint f(void) { return 1\n#if __has_include(N)\n+ 1\n#endif\n; }', [], "[ $V = 1 ] || touch two.h"),
    "system header with -MMD": (USES_HEADER, ["-MMD", "-isystem", "sys"], 'mkdir -p sys; echo "#define V $V" > sys/v.h'),
    "alias of has_include": ('#define HAS __has_include\nint f(void) { return 1\n#if HAS("two.h")\n+ 1\n#endif\n; }', [], "[ $V = 1 ] || touch two.h"),
    "has_include in a flag": ("int f(void) { return 1\n#if HAS\n+ 1\n#endif\n; }", ['-DHAS=__has_include("two.h")'], "[ $V = 1 ] || touch two.h"),
    "assembler's include": ('__asm__(R"(.INCLUDE "v.s")"); extern char v __attribute__((visibility("hidden"))); int f(void) { return v; }', [], 'printf ".data\\nv: .byte $V\\n.text\\n" > v.s'),
    "link deep in a system folder": ("#include <a/long/way/down/v.h>\nint f(void) { return V; }", ["-isystem", "{project.dir}/s"], 'mkdir -p s/a/long/way/down; echo "#define V $V" > s/$V.h; ln -sf $PWD/s/$V.h s/a/long/way/down/v.h'),
    "spec file": ("int f(void) { return V; }", ["-specs=v.specs"], 'printf "*cpp:\\n+ -DV=$V\\n\\n" > v.specs'),
}  # fmt: skip


@pytest.mark.parametrize("name", COMPILES)
def test_what_a_compile_reads_unnamed(library, name):
    source, library.keys["c-flags"], change = COMPILES[name]
    library.put("a.c", source)
    library.shell(f"V=1; {change}")
    assert library.value() == 1
    library.shell(f"V=2; {change}")
    assert library.values() == (2, 2)


def test_a_wrapper_whose_real_compiler_changes(library, tmp_path):
    library.put("a.c", "int f(void) { return (char)-1 > 0 ? 2 : 1; }")
    library.variables["CC"] = str(
        script(tmp_path / "cc", f'exec {GCC} $(cat {tmp_path}/chosen) "$@"')
    )
    write(tmp_path / "chosen", "-fsigned-char")
    assert library.value() == 1
    write(tmp_path / "chosen", "-funsigned-char")
    assert library.values() == (2, 2)


LINKS = {
    "response file": ["@link.rsp"],
    "linker script": ["in.ld"],
    "static beside shared": ["-Llib", "-Wl,-Bstatic", "-lg", "-Wl,-Bdynamic"],
    "thin archive": ["-Llib", "-lthin"],
    "gold": ["-fuse-ld=gold", "in.ld"],
}


@pytest.mark.parametrize("name", LINKS)
def test_what_a_link_reads_unnamed(library, name):
    def archive(value):
        library.put("g.c", f"int g(void) {{ return {value}; }}")
        library.shell("gcc -fPIC -c g.c; ar rcs lib/libg.a g.o; touch -d 2001-01-01 lib/libg.a")

    library.put("a.c", USES_LIBRARY)
    library.shell("mkdir lib; echo lib/libg.a > link.rsp; echo 'INPUT(lib/libg.a)' > in.ld")
    archive(1)
    library.shell("gcc -shared g.o -o lib/libg.so; ar rcsT lib/libthin.a g.o")
    library.keys["link-flags"] = LINKS[name]
    assert library.value() == 1
    archive(2)
    assert library.value() == 2


def test_a_library_that_is_now_found_first(library):
    library.put("a.c", USES_LIBRARY)
    library.keys["link-flags"] = ["-Lfirst", "-Lsecond", "-lg"]
    library.shell("mkdir first second")
    for value, folder in enumerate(("second", "first")):
        library.put("g.c", f"int g(void) {{ return {value}; }}")
        library.shell(f"gcc -fPIC -c g.c; ar rcs {folder}/libg.a g.o")
        assert library.value() == library.value() == value
        assert "no work to do" in library.said[-1]


# What makes the value 1, and what makes it 2 just after the compiler has read it.
DURING = {
    "edit": ("cp one v.h", "cp two v.h"),
    "link": ("ln -s one v.h", "ln -sfn two v.h"),
    "folder": ("mkdir inc new; cp one inc/v.h; cp two new/v.h", "mv inc old; mv new inc"),
    "shadow": ("mkdir inc; cp one inc/v.h", "cp two v.h"),
}


@pytest.mark.parametrize("name", DURING)
def test_a_change_during_the_compile(library, tmp_path, name):
    before, during = DURING[name]
    library.put("a.c", USES_HEADER)
    library.shell(f"echo '#define V 1' > one; echo '#define V 2' > two; {before}")
    library.keys["include-dirs"] = ["inc"]
    body = f'{GCC} "$@" || exit\ncase "$*" in *" -c "*) if mkdir {tmp_path}/once 2>/dev/null; then {during}; fi;; esac'
    library.variables["CC"] = str(script(tmp_path / "cc", body))
    assert library.value() == 1
    assert library.values() == (2, 2)


def test_a_generator_with_no_inputs_always_runs_and_the_same_output_costs_nothing(library):
    library.put("a.c", USES_HEADER)
    library.put(
        "gen.py",
        "import sys, helper\nopen(sys.argv[1] + '/v.h', 'w').write(f'#define V {helper.V}')",
    )
    library.top["dependencies"] = {
        "made": {"run": ["python", "gen.py", "{made.dir}"], "include-dirs": ["{made.dir}"]}
    }
    library.keys["use"] = ["made"]
    library.put("helper.py", "V = 1")
    assert library.value() == library.value() == 1
    assert "no work to do" in library.said[-1]
    library.put("helper.py", "V = 2")
    assert library.value() == 2


def test_ninja_by_hand_judges_as_a_build_does(library):
    library.put("a.c", USES_HEADER)
    library.put("v.h", "#define V 1")
    library.value()
    ninja = (f"{os.path.dirname(sys.executable)}/ninja", "-C", library.file.parents[1])
    assert "no work to do" in run(*ninja).stdout
    library.shell("echo '#define V 2' > v.h; touch -d 2001-01-01 v.h")
    assert "compiling a.c" in run(*ninja).stdout
    assert library.loaded() == library.value() == 2 and "no work to do" in library.said[-1]


def test_the_core_builds_from_several_threads_each_with_its_own_reporter(tmp_path, capfd):
    def build(number):
        library = Library(tmp_path / f"p{number}")
        library.put("a.c", f"#warning from{number}\nint f(void) {{ return {number}; }}")
        return library.value(), {n for n in range(4) if f"from{n}" in "".join(library.said)}

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(build, range(4))) == [(n, {n}) for n in range(4)]
    assert capfd.readouterr() == ("", "")


def test_an_optional_library_that_fails_is_left_out_and_another_failure_still_counts(plain):
    plain.write("bad.c", "this is not C")
    plain.write("lacking.c", USES_LIBRARY)
    for name in ("bad", "lacking"):
        plain.change("extensions", f"plain.{name}", sources=[f"{name}.c"], optional=True)
    built = plain.build()
    assert "plain.bad is left out" in built.output and "plain.lacking is left out" in built.output
    assert built.library().name.startswith("_core")
    plain.write("csrc/answer.cpp", "nor is this")
    assert "the build failed" in plain.error()
