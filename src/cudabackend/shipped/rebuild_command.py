"""The command that builds an installed package again, against this Python's own framework."""


def rebuild_command(project: str) -> str:
    # Imported here, as they are slow and only a broken install needs them.
    import importlib.metadata
    import importlib.util
    import json
    import shlex
    import subprocess
    import sys
    from urllib.parse import urlsplit
    from urllib.request import url2pathname

    source = ["--no-binary", project, project]
    try:
        installed = importlib.metadata.distribution(project)
        source[-1] += f"=={installed.version.partition('+')[0]}"
        origin = json.loads(installed.read_text("direct_url.json") or "")  # PEP 610
        url = origin["url"]
        inner = f"#subdirectory={origin['subdirectory']}" if "subdirectory" in origin else ""
        if "dir_info" in origin:
            source = ["-e"] if origin["dir_info"].get("editable") else []
            source.append(url2pathname(urlsplit(url).path))
        elif "vcs_info" in origin:
            source = ["{vcs}+{0}@{commit_id}{1}".format(url, inner, **origin["vcs_info"])]
        elif not urlsplit(url).path.endswith(".whl"):
            source = [url + inner]
    except (ImportError, ValueError, LookupError, TypeError, AttributeError):
        pass  # it came from an index, or nothing says from where
    installer = [sys.executable, "-m", "pip", "install"]
    if not importlib.util.find_spec("pip"):
        installer = ["uv", "pip", "install", "--python", sys.executable]
    # A cached wheel is the old one, and isolation may bring another framework.
    options = ["--force-reinstall", "--no-deps", "--no-cache-dir", "--no-build-isolation"]
    joined = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    return joined([*installer, *options, *source])
