"""Times each hook and command on a tiny project and on large ones, where compilers do not count."""

import argparse
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from generated import write_files
from harness import BUILD_SYSTEM, HERE, TORCH, measure

_PYPROJECT = f"""{BUILD_SYSTEM}[project]
name = "pkg"
version = "1.0"

[tool.cudabackend]
framework = "none"
extensions."pkg.library" = {{ sources = ["csrc/**/*.c"], include-dirs = ["csrc"], suffix = ".so" }}
"""
_SETUP = """from glob import glob
from setuptools import Extension, setup
sources = glob("csrc/**/*.c", recursive=True)
setup(name="pkg", version="1.0", packages=["pkg"], ext_modules=[Extension("pkg.library", sources)])
"""


def project(folder, sources, modules):
    shutil.rmtree(folder, ignore_errors=True)
    files = {
        "pyproject.toml": _PYPROJECT,
        "pkg/__init__.py": "",
        "csrc/common.h": "#include <stdio.h>\n",
    }
    for n in range(sources):
        files[f"csrc/{n // 50}/{n}.c"] = f'#include "common.h"\nint f{n}(void) {{ return {n}; }}\n'
    text = Path(argparse.__file__).read_text()
    for n in range(modules):
        files[f"pkg/part{n // 100}/module{n}.py"] = text[n % 90 * 1000 :][:4000]
    write_files(folder, files)
    return folder


def hook(name, *arguments):
    return ["-c", f"import cudabackend; cudabackend.{name}(*{arguments!r})"]


def interfaces(root):
    """Each label with its cost, in an order in which each finds what it needs."""
    variables = {"CUDABACKEND_CACHE_DIR": f"{root}.cache"}
    shutil.rmtree(f"{root}.cache", ignore_errors=True)

    def timed(*arguments):
        return measure([sys.executable, *arguments], root, variables)

    yield "get_requires_for_build_wheel", timed(*hook("get_requires_for_build_wheel"))
    yield (
        "prepare_metadata_for_build_wheel",
        timed(*hook("prepare_metadata_for_build_wheel", "dist")),
    )
    yield "build_sdist", timed(*hook("build_sdist", "dist"))
    yield "build_wheel, cold", timed(*hook("build_wheel", "dist"))
    for command in ("report", "explain", "cache", "--help"):
        yield f"cudabackend {command}", timed("-m", "cudabackend", command)
    yield "build_wheel, nothing to do", timed(*hook("build_wheel", "dist"))
    yield "cudabackend build, nothing to do", timed("-m", "cudabackend", "build")
    for rebuilds in ("false", "true"):
        cost = timed(*hook("build_editable", f"dist/{rebuilds}", {"editable-rebuild": rebuilds}))
        yield from [("build_editable, nothing to do", cost)] if rebuilds == "true" else []
        zipfile.ZipFile(next(root.glob(f"dist/{rebuilds}/*.whl"))).extractall(root / "dist/site")
        program = "import site; site.addsitedir('dist/site'); import pkg"
        yield f"editable import, editable-rebuild={rebuilds}", timed("-I", "-c", program)
    shutil.rmtree(root / "build")
    yield "build_wheel, warm cache", timed(*hook("build_wheel", "dist"))
    yield "cudabackend clean", timed("-m", "cudabackend", "clean")
    (root / "pyproject.toml").unlink()
    (root / "setup.py").write_text(_SETUP)
    yield "cudabackend migrate", timed("-m", "cudabackend", "migrate")


def big_library(root):
    """Real machine code, from torch's own libraries."""
    (root / "pyproject.toml").write_text(_PYPROJECT + 'wheel.include = ["pkg/big.so"]\n')
    libraries = sorted(TORCH.root.glob("lib/*.so"), key=os.path.getsize)[-2:]
    with open(root / "pkg/big.so", "wb") as big:
        while big.tell() < 2**30:
            subprocess.run(["cat", *libraries], stdout=big, check=True)
        big.truncate(2**30)
    return measure([sys.executable, *hook("build_wheel", "dist", {"cache": "false"})], root, {})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=HERE.parent / "build/benchmarks")
    parser.add_argument("--scale", type=float, default=1, help="of the large projects")
    options = parser.parse_args()
    work = options.work.resolve() / "interfaces"
    sources, modules = int(2000 * options.scale), int(20000 * options.scale)
    sizes = {"tiny": (1, 1), f"{sources} sources": (sources, 1), f"{modules} files": (1, modules)}
    columns = [
        dict(interfaces(project(work / str(n), *size))) for n, size in enumerate(sizes.values())
    ]
    print(f"| | {' | '.join(sizes)} |\n|---|---|---|---|")
    for label in columns[0]:
        print(f"| {label} | {' | '.join(f'{column[label].wall:.2f} s' for column in columns)} |")
    cost = big_library(project(work / "big", 1, 1))
    print(
        f"\nA wheel with a 1 GB library: {cost.wall:.1f} s, {cost.cpu:.1f} s of CPU, "
        f"{cost.largest * 1024:.0f} MB."
    )
    shutil.rmtree(work)


if __name__ == "__main__":
    main()
