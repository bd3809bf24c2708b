import os
import shutil
import subprocess
import sys
import textwrap
import zipfile
from pathlib import Path

import pytest

FIXTURES = Path(__file__).parents[2] / "fixtures"


class Project:
    def __init__(self, name, folder):
        self.root = folder / "my projéct 日本"
        self.site = folder / "site"
        shutil.copytree(FIXTURES / name, self.root, ignore=shutil.ignore_patterns("build"))

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(textwrap.dedent(text), encoding="utf-8")

    def add(self, text):
        """To the last table of pyproject.toml."""
        with open(self.root / "pyproject.toml", "a", encoding="utf-8") as file:
            file.write(textwrap.dedent(text) + "\n")

    def python(self, *arguments, fails=False, cwd=None, **variables):
        result = subprocess.run(
            [variables.pop("program", sys.executable), *map(str, arguments)],
            cwd=cwd or self.root,
            env={**os.environ, **{name: str(value) for name, value in variables.items()}},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        )
        assert bool(result.returncode) == fails and "Traceback" not in result.stdout, result.stdout
        return result.stdout

    def command(self, *arguments, **options):
        return self.python("-m", "cudabackend", *arguments, **options)

    def build(self, *arguments, **variables):
        """Builds a wheel, and unpacks it for `call`."""
        shutil.rmtree(self.root / "dist", ignore_errors=True)
        output = self.command("build", "--wheel", *arguments, **variables)
        self.unpack()
        return output

    def unpack(self):
        (self.wheel,) = self.root.glob("dist/*.whl")
        shutil.rmtree(self.site, ignore_errors=True)
        with zipfile.ZipFile(self.wheel) as archive:
            archive.extractall(self.site)
            self.names = archive.namelist()

    def call(self, code):
        return self.python("-W", "ignore", "-c", code, cwd=self.site).strip()


@pytest.fixture(autouse=True)
def own_environment(monkeypatch, tmp_path):
    monkeypatch.setenv("CUDABACKEND_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", "8.0")


@pytest.fixture
def fixture(tmp_path):
    return lambda name: Project(name, tmp_path)


@pytest.fixture
def plain(fixture):
    return fixture("plain")
