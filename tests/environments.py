"""Other Pythons, for the slower suite."""

from support import CHECKOUT, conda_prefix, run


def environment(folder, version, *requirements):
    """With the backend installed. The interpreter comes from conda-forge."""
    package = "python-freethreading" if version.endswith("t") else "python"
    prefix = conda_prefix(f"pythons/{version}", f"{package}={version.rstrip('t')}")
    run(prefix / "bin/python", "-m", "venv", folder)
    run(folder / "bin/pip", "install", "-q", CHECKOUT, *requirements)
    return folder / "bin/python"


def install(python, project, *arguments, **variables):
    return run(
        python,
        "-m",
        "pip",
        "install",
        "-v",
        "--no-build-isolation",
        "--no-deps",
        *arguments,
        project,
        **variables,
    ).stdout


def prints(python, code):
    return run(python, "-W", "ignore", "-c", code, cwd="/").stdout.strip()
