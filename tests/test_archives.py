import email
import os
import random
import re
import sys
import tarfile
import zipfile

import pytest
from packaging.metadata import Metadata
from packaging.tags import parse_tag, sys_tags
from support import TORCH, Project, run, write
from wheel.wheelfile import WheelFile

CLUTTER = [
    "plain/_core.so",
    "plain/_core.cpython-39-x86_64-linux-gnu.so",
    "plain/__pycache__/x.pyc",
    "plain/.env",
    ".env",
    ".env.local",
    "build/lib/old.py",
    "dist/old.whl",
    "myenv/pyvenv.cfg",
    "myenv/lib/x.py",
    "plain/out/CMakeCache.txt",
    "plain.egg-info/PKG-INFO",
]


def payload(built):
    return sorted(
        re.sub(r"\.cpython.*", ".so", name) for name in built.names if ".dist-info/" not in name
    )


def test_metadata_tags_and_record(plain, tmp_path):
    plain.write("README.md", "# Café\n")
    plain.write("LICENSE", "terms")
    plain.change(
        "project",
        name="Plain.Ops",
        readme="README.md",
        license="MIT",
        license_files=["LICENSE"],
        optional_dependencies={"more": ["numpy"]},
        scripts={"plain": "plain:answer"},
    )
    built = plain.build()
    assert built.path.name.startswith("plain_ops-0.1.0-cp3")
    with WheelFile(built.path) as wheel:  # it checks each member against RECORD
        assert all(wheel.read(name) for name in wheel.namelist())
    assert parse_tag(email.message_from_string(built.read("/WHEEL"))["Tag"]) <= set(sys_tags())
    metadata = Metadata.from_email(built.read("METADATA"))
    assert (metadata.license_expression, metadata.license_files, metadata.description) == (
        "MIT",
        ["LICENSE"],
        "# Café\n",
    )
    assert built.read(".dist-info/licenses/LICENSE") == "terms"
    assert built.read("entry_points.txt") == "[console_scripts]\nplain = plain:answer\n"
    name, _ = plain.hook("prepare_metadata_for_build_wheel", tmp_path)
    assert (tmp_path / name / "METADATA").read_text() == built.read("METADATA")
    assert (plain.sdist().unpack() / "PKG-INFO").read_text() == built.read("METADATA")


def test_archives_are_reproducible(plain):
    first = plain.sdist().path.read_bytes(), plain.build().path.read_bytes()
    for path in plain.root.glob("[cip]*/*"):
        os.utime(path, (1, 1))
        path.chmod(0o664)
    assert (plain.sdist().path.read_bytes(), plain.build().path.read_bytes()) == first
    with zipfile.ZipFile(plain.build(SOURCE_DATE_EPOCH=1700000000).path) as wheel:
        assert {info.date_time[0] for info in wheel.infolist()} == {2023}
    with tarfile.open(plain.sdist(SOURCE_DATE_EPOCH=1700000000).path) as sdist:
        assert {info.mtime for info in sdist} == {1700000000}


def test_clutter_is_in_neither_archive(plain, tmp_path):
    clean = plain.sdist().names
    for name in CLUTTER:
        plain.write(name, "x")
    (plain / "plain/outside.txt").symlink_to(write(tmp_path / "secret.txt", "x"))
    (plain / "plain/settings.txt").symlink_to("../.env")
    built = plain.build({"build-dir": "plain/work"})
    assert payload(built) == ["plain/__init__.py", "plain/_core.so"]
    assert plain.sdist().names == clean


def test_gitignore_is_honoured_at_every_level(fixture, tmp_path):
    project = fixture("plain", "repository/python")
    run("git", "init", "-q", tmp_path / "repository")
    write(tmp_path / "repository/.gitignore", "*.key\n")
    project.write(".gitignore", b"\xef\xbb\xbf*.log\r\n")
    project.write("plain/.gitignore", "!kept.log\ndata/\n")
    for name in ("a.key", "b.log", "kept.log", "data/c.txt", "build/__init__.py"):
        project.write(f"plain/{name}", "")
    assert payload(project.build()) == [
        "plain/__init__.py",
        "plain/_core.so",
        "plain/build/__init__.py",
        "plain/kept.log",
    ]
    assert not {"plain/a.key", "plain/b.log"} & set(project.sdist().names)


def test_an_sdist_holds_what_the_build_needs_even_if_git_ignores_it(plain):
    plain.write("csrc/detail/unlisted.inc", "1")
    plain.write("third_party/vendored/v.h", "#define VENDORED 10")
    plain.write("third_party/vendored/.git", "gitdir: ../../.git/modules/vendored")
    plain.write(
        "csrc/answer.cpp",
        '#include <v.h>\nextern "C" long answer() { return VENDORED +\n#include "detail/unlisted.inc"\n; }',
    )
    plain.write(".gitignore", "third_party/\ndetail/\n*.cpp\n")
    plain.change(include_dirs=["third_party/vendored"])
    assert (
        Project(plain.sdist().unpack()).build().call("import plain; print(plain.answer())") == "11"
    )


def test_a_source_outside_the_project_cannot_go_into_an_sdist(plain, tmp_path):
    write(tmp_path / "shared.c", "int shared;")
    plain.change(sources=["../shared.c"])
    assert plain.build().path
    assert "../shared.c is outside the project" in plain.build(kind="sdist", fails=True).output


def test_include_exclude_and_map(plain):
    for name in (
        "plain/libs/libvendored.so",
        "plain/tests/test_a.py",
        "assets/table.bin",
        "notes/a.md",
        ".clang-format",
    ):
        plain.write(name, "x")
    plain.change(
        "wheel",
        include=["plain/libs/*.so"],
        exclude=["tests/"],
        map={"assets": "plain/data", "include/answer.h": "plain/include/"},
    )
    plain.change("sdist", include=[".clang-format"], exclude=["/notes"])
    expected = [
        "plain/__init__.py",
        "plain/_core.so",
        "plain/data/table.bin",
        "plain/include/answer.h",
        "plain/libs/libvendored.so",
    ]
    assert payload(plain.build()) == expected
    sdist = plain.sdist()
    assert ".clang-format" in sdist.names and "notes/a.md" not in sdist.names
    assert payload(Project(sdist.unpack()).build()) == expected


def test_package_discovery(plain):
    (plain / "src").mkdir()
    (plain / "plain").rename(plain / "src/plain")
    plain.write("tests/__init__.py", "")
    plain.change("project", name="another-name")
    assert payload(plain.build()) == ["plain/__init__.py", "plain/_core.so"]
    plain.change(packages=[])
    assert payload(plain.build()) == ["plain/_core.so"]
    plain.change(packages=["plain"])
    assert "tool.cudabackend.packages: 'plain'" in plain.error()


def test_with_nothing_compiled_the_wheel_is_pure(plain):
    plain.change_extension(when="debug")
    assert plain.build(CXX="missing").path.name == "plain-0.1.0-py3-none-any.whl"


@pytest.mark.parametrize(
    "text",
    [b"1.2.3\n", b"\xef\xbb\xbf1.2.3\r\n", b"raise SystemExit\n__version__: str = '1.2.3'  # x\n"],
)
def test_a_local_version_is_the_same_everywhere(plain, text):
    plain.write("VERSION", text)
    plain.change("project", version=None, dynamic=["version"])
    plain.change(version={"file": "VERSION", "local": "Py-{python.major}"})
    built = plain.build()
    assert built.path.name.startswith("plain-1.2.3+py.3-")
    assert "Version: 1.2.3+py.3\n" in built.read("plain-1.2.3+py.3.dist-info/METADATA")


def test_pin_framework(plain):
    plain.change("project", dependencies=["numpy"], dynamic=["dependencies"])
    plain.change(framework="torch", pin_framework=True)
    required = email.message_from_string(plain.build().read("METADATA")).get_all("Requires-Dist")
    assert required == ["numpy", f"torch=={TORCH.version.partition('+')[0]}"]
    info = (plain.sdist().unpack() / "PKG-INFO").read_text()
    assert "Dynamic: Requires-Dist" in info and "torch" not in info


@pytest.mark.slow
def test_a_member_over_2_gib_streams(plain):
    with open(plain / "plain/weights.bin", "wb") as file:
        file.truncate(2**31 + 2**20)
    program = "import cudabackend, resource; cudabackend.build_wheel('dist'); print(resource.getrusage(0).ru_maxrss)"
    assert int(run(sys.executable, "-c", program, cwd=plain.root).stdout.split()[-1]) < 300_000
    with zipfile.ZipFile(next(plain.root.glob("dist/*.whl"))) as wheel:
        assert wheel.getinfo("plain/weights.bin").file_size > 2**31
        assert wheel.testzip() is None


def test_many_blocks_unpack_whole_and_give_the_same_bytes_on_any_number_of_cores(plain):
    chance = random.Random(0)
    words = [chance.randbytes(12) for _ in range(500)]
    data = {
        f"plain/{size}.bin": b"".join(chance.choices(words, k=size))[:size]
        for size in (0, 2**19, 2**21 + 5)
    }
    for name, content in data.items():
        plain.write(name, content)
    for kind in ("wheel", "sdist"):
        one, many = (plain.build({"jobs": jobs}, kind) for jobs in ("1", "5"))
        assert one.path.read_bytes() == many.path.read_bytes()
        assert {name: (one.unpack() / name).read_bytes() for name in data} == data
