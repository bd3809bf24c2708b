"""`prebuilt`, against servers of our own on loopback."""

import io
import json
import os
import ssl
import sys
import threading
import zipfile
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest
from support import (
    CHECKOUT,
    KERNEL,
    TORCH,
    Project,
    copy_fixture,
    fake_torch,
    run,
    script,
    write,
)

from cudabackend.dist import download
from cudabackend.messages import BuildError
from cudabackend.toolchains import cuda as toolkits

pytestmark = pytest.mark.xdist_group("prebuilt")
NO_TOOLS = {"PATH": "/nowhere", "CUDA_HOME": "/nowhere"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        answer = self.server.answers.get(unquote(urlsplit(self.path).path))
        with suppress(OSError):  # the client may have given up
            if callable(answer):
                answer(self)
            elif answer is None:
                self.send_error(404)
            else:
                self.start(200, {"Content-Length": len(answer)})
                self.wfile.write(answer)

    def start(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def serving(context=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.answers, server.asked, server.ended = {}, [], threading.Event()
        server.url = f"http{'s' if context else ''}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.ended.set()
            server.shutdown()


@pytest.fixture
def server(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with serving() as server:
        yield server


def redirect_to(url):
    return lambda handler: handler.start(302, {"Location": url, "Content-Length": 0})


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """A project and its wheel, made as its release job would make it."""
    folder = tmp_path_factory.mktemp("published")
    project = copy_fixture("plain", folder / "plain")
    project.write("csrc/kernel.cu", KERNEL)
    project.write("VERSION", "0.1.0")
    project.write("NOTES.md", "")
    project.write(".gitignore", "*.scratch\n")
    project.change("project", version=None, dynamic=["version"])
    project.change(framework="torch", prebuilt="https://127.0.0.1/{wheel.name}")
    project.change(
        "version", file="VERSION", env="PLAIN_VERSION", local="cu{cuda.major}{cuda.minor}"
    )
    project.change("options", fast={"default": False}, flavour={"default": "mild"})
    overrides = [{"when": "cuda >= '13' and torch >= '2.14.1'", "defines": ["NEW"]}]
    project.change_extension(sources=["csrc/*.c*"], overrides=overrides)
    project.commit()
    project.write("left by the job.txt", "")
    settings = {"prebuilt": "false", "cuda-archs": "8.0 9.0a", "cache-dir": str(folder / "cache")}
    return project, project.build(settings)


@pytest.fixture
def user(published, server, tmp_path):
    """A clone, whose wheel is on the server."""
    project, built = published
    run("git", "clone", "-q", project.root, tmp_path / "clone")
    user = Project(tmp_path / "clone")
    user.change(prebuilt=f"{server.url}/v{{wheel.release}}/{{wheel.name}}")
    user.wheel, user.place = built.path.read_bytes(), f"/v0.1.0/{built.path.name}"
    server.answers[user.place] = user.wheel
    return user


def why_not(project, settings=None, **variables):
    """In this process. Empty if the published wheel is taken."""
    pipeline = project.pipeline(settings, **variables)
    return "" if pipeline.take_prebuilt(project.root.parent / "out") else pipeline.facts.notes[0]


def repacked(wheel, change):
    """`change` edits the members, by name. RECORD stays as it was."""
    with zipfile.ZipFile(io.BytesIO(wheel)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(members)
    with zipfile.ZipFile(result := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return result.getvalue()


def with_record(wheel, change):
    def edit(members):
        (name,) = [name for name in members if name.endswith("cudabackend.json")]
        change(record := json.loads(members[name]))
        members[name] = json.dumps(record)

    return repacked(wheel, edit)


def test_an_sdist_installs_with_no_toolkit_and_no_compiler(user, server):
    project = Project(user.sdist().unpack())
    assert project.hook("get_requires_for_build_wheel", **NO_TOOLS)[0] == []
    dist_info, _ = project.hook("prepare_metadata_for_build_wheel", user / "meta", **NO_TOOLS)
    built = project.build(**NO_TOOLS)
    assert built.path.read_bytes() == user.wheel and f"{dist_info}/METADATA" in built.names
    assert built.call("import plain; print(plain.answer())") == "42"
    (asked,) = server.asked
    assert "%2Bcu13" in asked
    assert server.url + asked in next(project.root.glob("build/*/build.log")).read_text()


def test_without_the_wheel_it_compiles_and_says_why(user, server, monkeypatch):
    server.answers.clear()
    built = user.build()
    assert "csrc/kernel.cu" in built.compiled
    assert built.output.count("the server answers 404") == 1
    assert "the server answers 404" in next(user.root.glob("build/*/build.log")).read_text()
    assert "the server answers 404" in user.error(**NO_TOOLS)
    monkeypatch.setattr(toolkits, "_USUAL_PLACES", ())
    (needed,) = user.pipeline(PATH="/nowhere", CUDA_HOME="").wheel_requirements()
    assert needed.startswith("cuda-toolkit[nvcc")


def test_when_nothing_is_even_looked_for(user, server):
    assert not user.pipeline({"prebuilt": "false"}).take_prebuilt(user / "out")
    assert "debug is set" in why_not(user, {"debug": "1"})
    assert "only is set" in why_not(user, {"only": "*"})
    for name in ("CXXFLAGS", "NVCC_APPEND_FLAGS", "LDFLAGS"):
        assert f"{name} is set" in why_not(user, **{name: "-g"})
    assert "a flag in CXX" in why_not(user, CXX="g++ -march=native")
    user.hook("get_requires_for_build_editable", CUDA_HOME="/nowhere", fails=True)
    assert user.build(kind="editable").compiled
    assert server.asked == []
    assert why_not(user, {"prebuilt": "true"}, LIBRARY_PATH="/stubs", MAX_JOBS=1) == ""


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("csrc/kernel.cu", KERNEL + "//", "csrc/kernel.cu differs"),
        ("include/answer.h", "", "include/answer.h differs"),
        ("plain/__init__.py", "", "plain/__init__.py differs"),
        ("NOTES.md", "which .incbin could name", "NOTES.md differs"),
        ("csrc/more.cpp", "", "csrc/more.cpp is new"),
        ("plain/more.py", "", "plain/more.py is new"),
        ("csrc/ignored.scratch", "", ""),
        ("my notes.txt", "", ""),
        ("csrc/answer.cpp", None, "csrc/answer.cpp is missing"),
    ],
)
def test_an_edit(user, path, text, expected):
    assert why_not(user) == ""
    (user / path).unlink() if text is None else user.write(path, text)
    assert why_not(user).partition("other sources: ")[2] == expected


def test_other_options_and_configuration(user):
    user.write(
        "pyproject.toml", (user / "pyproject.toml").read_text() + "# a comment\n[tool.other]\n"
    )
    assert why_not(user) == ""
    assert "options.fast = false" in why_not(user, {"options.fast": "1"})
    assert "or options" in why_not(user, {"options.flavour": "hot"})
    assert "it is for gpu=cuda" in why_not(user, {"gpu": "none"}, PLAIN_VERSION="0.1.0+cu130")
    user.change_extension(defines=["A"])
    assert "another pyproject.toml" in why_not(user)


@pytest.mark.parametrize("tools", [{}, NO_TOOLS])
def test_architectures(user, tmp_path, tools):
    def reason(archs, **variables):
        return why_not(user, TORCH_CUDA_ARCH_LIST=archs, **{**tools, **variables})

    assert reason("9.0a 8.0") == reason("sm_90") == ""
    assert "no code for 8.6+PTX, only for 8.0 9.0a" in reason("Ampere")
    assert "no code for 8.0-virtual" in reason("8.0+PTX")
    assert "no code for 7.5" in reason("", CUDA_VISIBLE_DEVICES="")
    for capability, is_taken in (("9.0", True), ("12.0", False)):
        smi = script(tmp_path / "bin/nvidia-smi", f"echo '0, GPU-0, {capability}'")
        path = f"{smi.parent}:{tools.get('PATH', os.environ['PATH'])}"
        assert (reason("", PATH=path) == "") == is_taken


@pytest.mark.parametrize(
    ("version", "cuda", "expected"),
    [
        ("2.14.9", "13.2", ""),
        ("2.14.0", "13.0", "the condition"),
        ("2.15.0", "13.0", f"for torch {TORCH.version}, not 2.15.0"),
        ("2.14.2.dev20260101", "13.0", "not 2.14.2.dev"),
        ("2.14.1", "12.8", "for CUDA 13.0, not CUDA 12.8"),
    ],
)
def test_another_torch(user, server, tmp_path, monkeypatch, version, cuda, expected):
    site = fake_torch(tmp_path / "site", version, cuda)
    (site / "nvidia").symlink_to(TORCH.root.parent / "nvidia")
    monkeypatch.syspath_prepend(site)
    reason = why_not(user, PLAIN_VERSION="0.1.0+cu130", **NO_TOOLS)
    assert expected in reason and bool(reason) == bool(expected)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda r: r.pop("prebuilt"), "does not say what it was built from"),
        (lambda r: r.update(prebuilt=[1]), "its record cannot be read"),
        (lambda r: r["prebuilt"].update(tag="cp39-cp39-linux_x86_64"), "it is for cp39"),
        (lambda r: r["prebuilt"]["needs"]["libc.so.6"].append("GLIBC_2.99"), "needs GLIBC_2.99"),
        (lambda r: r["prebuilt"]["needs"].update({"libstdc++.so.6": ["GLIBCXX_3.4.99"]}), "3.4.99"),
        (lambda r: r["prebuilt"]["needs"].update({"libgone.so.1": []}), "needs libgone.so.1"),
        (lambda r: r["prebuilt"].update({"framework-abi": ["OLD"]}), "another C++ ABI"),
        (lambda r: None, "cudabackend.json does not match its RECORD"),
    ],
)
def test_a_record_that_does_not_fit(user, server, change, expected):
    server.answers[user.place] = with_record(user.wheel, change)
    assert expected in why_not(user)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda m: m.update({"plain/__init__.py": b"1"}), "__init__.py does not match its RECORD"),
        (lambda m: m.update({"more.py": b""}), "does not list more.py"),
        (lambda m: m.pop("plain/__init__.py"), "lacks plain/__init__.py"),
        (lambda m: m.clear(), "it has no plain-"),
    ],
)
def test_a_damaged_wheel(user, server, change, expected):
    server.answers[user.place] = repacked(user.wheel, change)
    assert expected in why_not(user)
    assert not list(user.root.parent.rglob("*.whl"))


def test_a_wheel_built_with_flags_of_its_own_serves_nobody(plain, server):
    plain.change(prebuilt=f"{server.url}/{{wheel.name}}")
    built = plain.build({"prebuilt": "false"}, CXXFLAGS="-march=native")
    assert "installs will not take this wheel as prebuilt: CXXFLAGS is set" in built.output
    server.answers[f"/{built.path.name}"] = built.path.read_bytes()
    assert "when it was built, CXXFLAGS is set" in why_not(plain)


@pytest.mark.slow
def test_a_wheel_whose_sources_changed_while_it_was_built_serves_nobody(plain, server):
    plain.change(prebuilt=f"{server.url}/{{wheel.name}}", use=["edit"])
    plain.change("dependencies", "edit", run=["sh", "-c", "echo >> csrc/answer.cpp"])
    assert "prebuilt: csrc/answer.cpp changed during the build" in plain.build().output


def test_servers_that_fail(user, server, monkeypatch):
    def truncated(handler, length):
        handler.start(200, {"Content-Length": length} if length else {})
        handler.wfile.write(user.wheel[:1000])

    def silent(handler):
        server.ended.wait()

    def trickling(handler):
        while not server.ended.wait(0.02):
            handler.wfile.write(b"H")

    def endless(handler):
        handler.start(200, {})
        while not server.ended.is_set():
            handler.wfile.write(bytes(2**16))

    monkeypatch.setattr(download, "MAX_BYTES", 2**22)
    for answer, expected in [
        (lambda handler: truncated(handler, len(user.wheel)), "broke off after"),
        (lambda handler: truncated(handler, None), "not a sound wheel"),
        (lambda handler: truncated(handler, 2**40), "larger than 4.0 MiB"),
        (endless, "larger than 4.0 MiB"),
        (b"<html>Sign in</html>", "not a sound wheel"),
        (lambda handler: handler.send_error(503), "answers 503"),
        (lambda handler: handler.wfile.write(b"nonsense\r\n"), "the download failed"),
        (redirect_to(user.place), "answers 302"),
        (silent, "too slow|timed out"),
        (trickling, "too slow|timed out"),
    ]:
        monkeypatch.setattr(download, "PATIENCE", 0.2 if "slow" in expected else 60)
        server.answers[user.place] = answer
        reason = why_not(user)
        assert any(part in reason for part in expected.split("|")) and "\n" not in reason


def test_proxies_and_plain_http(server, tmp_path, monkeypatch):
    """This server is the proxy, so no other machine is asked, whatever the URL."""
    monkeypatch.setenv("http_proxy", server.url)
    server.answers |= {"/a": b"wheel", "/away": redirect_to("http://wheels.invalid/a")}
    download.download(f"{server.url}/a", tmp_path / "file")
    assert server.asked == [f"{server.url}/a"]  # only a proxy is sent the whole URL
    for url in ("http://wheels.invalid/a", f"{server.url}/away", (tmp_path / "file").as_uri(), "a"):
        with pytest.raises(BuildError, match="only https is allowed"):
            download.download(url, tmp_path / "other")
    assert len(server.asked) == 2


def test_https_with_a_redirect(user, server, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test"
    run(
        *request.split(),
        "-addext",
        "subjectAltName=IP:127.0.0.1",
        "-keyout",
        key,
        "-out",
        certificate,
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with serving(context) as secure:
        secure.answers["/stored"] = user.wheel
        server.answers[user.place] = redirect_to(f"{secure.url}/stored")
        assert "CERTIFICATE_VERIFY_FAILED" in why_not(user)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert why_not(user) == ""


def test_mistakes_in_the_key(plain):
    plain.change(prebuilt="https://127.0.0.1/{wheel.nmae}")
    assert "did you mean 'wheel.name'" in plain.error()
    assert "cannot hold a user name" in plain.error({"prebuilt": "https://a:b@127.0.0.1/"})


@pytest.mark.slow
def test_the_documented_route_from_a_repaired_wheel_to_pip(user, server, tmp_path):
    tools = tmp_path / "tools/bin"
    run(sys.executable, "-m", "venv", tools.parent)
    run(tools / "pip", "install", "-q", "auditwheel", "patchelf", "wheel", PYTHONPATH="")
    run(tools / "pip", "wheel", "-q", "-w", tmp_path / "backend", CHECKOUT)
    wheel = write(tmp_path / user.place.rpartition("/")[2], user.wheel)
    repair = ("repair", "-w", tmp_path / "wheelhouse", wheel, "--exclude", "lib*")
    run(tools / "auditwheel", *repair, PATH=f"{tools}:{os.environ['PATH']}")
    page = (CHECKOUT / "docs/releasing.md").read_text()
    (retag,) = [line for line in page.splitlines() if line.startswith("wheel tags")]
    run("sh", "-c", retag, cwd=tmp_path, PATH=f"{tools}:{os.environ['PATH']}")
    server.answers[user.place] = (tmp_path / "wheelhouse" / wheel.name).read_bytes()
    (site,) = tools.parent.glob("lib/*/site-packages")
    for name in ("torch", "nvidia"):
        (site / name).symlink_to(TORCH.root.parent / name)
    install = ("install", "-v", "--no-index", "-f", tmp_path / "backend", user.sdist().path)
    output = run(tools / "pip", *install, **NO_TOOLS).stdout
    assert server.url in output and "compiling" not in output
    assert run(tools / "python", "-c", "import plain; print(plain.answer())").stdout == "42\n"
