"""Every key of `[tool.cudabackend]`. Validation, the reference and the schema come from here."""

from dataclasses import dataclass, field
from typing import Any

from . import values as v

Texts = tuple[v.Text, ...]


def key(doc: str, default: Any = (), variables: tuple[str, ...] = ()) -> Any:
    """`default` may be a class, which is called for each table."""
    metadata = {"doc": doc, "variables": variables}
    if isinstance(default, type):
        return field(default_factory=default, metadata=metadata)
    return field(default=default, metadata=metadata)


@dataclass(frozen=True)
class CompileKeys:
    sources: v.Patterns = key(
        "Files to compile: `.c`, `.cc`, `.cpp`, `.cxx`, `.cu`, `.hip`. Each glob must match"
    )
    exclude: v.Patterns = key("Sources to leave out")
    include_dirs: Texts = key("Folders to search for headers")
    defines: tuple[v.Define, ...] = key('Macros for every compiler: `"A"`, `"B=1"`')
    cxx_flags: Texts = key("Flags for C++ sources")
    c_flags: Texts = key("Flags for C sources")
    msvc_flags: Texts | None = key(
        "On Windows, flags for C and C++ sources in place of this table's `c-flags` and "
        "`cxx-flags`",
        None,
    )
    nvcc_flags: Texts = key("Flags for device code in a CUDA build")
    hipcc_flags: Texts = key("Flags for device code in a ROCm build")
    hipify_exclude: v.Patterns = key("Sources and headers that a ROCm build must not translate")
    link_flags: Texts = key("Flags for the link")
    msvc_link_flags: Texts | None = key("On Windows, in place of this table's `link-flags`", None)
    libraries: Texts = key('Libraries to link: `"nccl"` finds `libnccl.so`, `.so.2` or `.a`')
    library_dirs: Texts = key("Folders to search for libraries")
    cxx_standard: v.CxxStandard | None = key("The lowest C++ standard that the sources need", None)
    openmp: v.Switch | None = key("Compile and link with OpenMP", None)
    rdc: v.Switch | None = key("Compile device code separately, and link it", None)
    half_operators: v.Switch | None = key(
        "Keep CUDA's operators and conversions for `half` and `bfloat16`, which torch turns off",
        None,
    )
    language: v.Language | None = key("Compile as this, whatever the file's suffix", None)
    archs: v.Words = key("Compile for exactly these, whatever the build settings ask")
    only_archs: v.ArchNames = key(
        'Of the requested architectures, compile only for these; `"9.0a"` answers a request for '
        "9.0. With none left, the extension is skipped, or in an override with `files`, those files"
    )
    use: Texts = key("Dependencies whose keys to take")
    submodules: Texts = key("Folders that must not be empty")


@dataclass(frozen=True)
class Override(CompileKeys):
    when: v.Condition = key("Apply only if this holds", "")
    files: v.Patterns = key("Apply only to these sources")
    gpu: v.Switch | None = key("As the extension's `gpu`", None)


@dataclass(frozen=True)
class KeySet(CompileKeys):
    overrides: tuple[Override, ...] = key(
        "Tables of compile keys, each with `when`, `files` or both"
    )


@dataclass(frozen=True)
class Extension(KeySet):
    when: v.Condition = key("Build it only if this holds", "")
    optional: v.Switch = key(
        "If it cannot be built, make the wheel without it, with a warning", False
    )
    suffix: v.Suffix = key(
        'The file name\'s ending: `".so"` for a library that is loaded by path', ""
    )
    python_abi: v.PythonAbi = key(
        '`"3.10"` for abi3 from that version on, `"none"` for no Python ABI', ""
    )
    torch_abi: v.TorchAbi = key('`"2.10"` for torch\'s stable ABI from that version on', "")
    gpu: v.Switch = key("Link the GPU runtime although no source is device code", False)


@dataclass(frozen=True)
class Dependency(KeySet):
    header: v.Text = key("Find it on the machine by this header", "")
    root_env: v.Text = key("With `header`: a variable that may name its folder", "")
    pkg_config: v.Text = key("With `header`: its name for pkg-config", "")
    python_package: v.Text = key("With `header`: the import name of a wheel that holds it", "")
    cmake: v.Text = key("Build it with CMake from this folder", "")
    args: Texts = key("With `cmake`: arguments for the configure step")
    targets: Texts = key("With `cmake`: what to build, if not everything")
    install: v.Text = key(
        "With `cmake` or `run`: the folder of the wheel that its output goes into", ""
    )
    run: Texts = key("Generate it with this command, which writes into `{NAME.dir}`")
    inputs: v.Patterns = key(
        "With `run`: all the files that it reads. With none, it runs in every build"
    )


@dataclass(frozen=True)
class Option:
    default: v.OptionValue = key("Its value unless one is given, and so its type", False)
    env: v.Text = key("A variable that sets it", "")
    help: v.Text = key("What it is for", "")


@dataclass(frozen=True)
class SdistFiles:
    include: Texts = key("gitignore-style patterns for files to add")
    exclude: Texts = key("gitignore-style patterns for files to leave out")


@dataclass(frozen=True)
class WheelFiles(SdistFiles):
    map: dict[str, v.Text] = key(
        '`{ "path/in/project" = "path/in/wheel" }`, for files and folders. Both may hold '
        "placeholders",
        dict,
    )


@dataclass(frozen=True)
class VersionSource:
    file: v.Text = key(
        "A file with a bare version or `__version__ = ...`; it is never imported", ""
    )
    env: v.Text = key("A variable that replaces the whole version", "")
    local: v.Text = key('What to put after a `+`, such as `"{git.sha}"`', "")


@dataclass(frozen=True)
class Settings:
    jobs: v.Count | None = key(
        "Compilers to run at once. Default: the usable cores", None, ("MAX_JOBS",)
    )
    memory: v.Size | None = key(
        "What the compilers may use together. Default: what is free, less a tenth", None
    )
    gpu: v.Gpu = key(
        "`auto` follows the framework's build; with none, what the sources need", "auto"
    )
    cuda_archs: v.Words = key(
        "Default: the visible GPUs, else the framework's list, else nvcc's major architectures",
        (),
        ("TORCH_CUDA_ARCH_LIST", "PADDLE_CUDA_ARCH_LIST", "CUDAARCHS"),
    )
    rocm_archs: v.Words = key(
        "Default: the visible GPUs, else the framework's list, else the current architectures",
        (),
        ("PYTORCH_ROCM_ARCH",),
    )
    build_dir: v.Text = key(
        "Where to keep the build folder, `cudabackend-<python>`. Default: `build`", ""
    )
    cache: v.Switch = key("Reuse objects from earlier builds, in any folder", True)
    cache_dir: v.Text = key("Default: `cudabackend` in `XDG_CACHE_HOME` or `~/.cache`", "")
    cache_size: v.Size = key("The least recently used entries go beyond this", 5 * 2**30)
    trim_headers: v.Switch = key("Remove unused library declarations before compiling", True)
    launcher: v.Text = key("A program that runs each compile, such as `sccache` or `ccache`", "")
    debug: v.Switch = key("No optimisation, and debug information for host and device", False)
    only: v.Words = key("Build just these extensions; `*` matches any text")
    prebuilt: v.UrlOrSwitch = key(
        'Where wheels are published, as `"https://.../{wheel.name}"`. One that fits is used in '
        "place of a build; `false` always compiles",
        "",
    )
    editable_rebuild: v.Switch = key("Importing an editable install rebuilds what changed", False)


@dataclass(frozen=True)
class ProjectKeys:
    framework: v.FrameworkName = key(
        '`"none"` is plain C, C++, CUDA or HIP with Python\'s headers', "torch"
    )
    packages: Texts | None = key(
        "Package folders to ship. Default: those named like the project or its extensions, "
        "at the top or under `src/`",
        None,
    )
    wheel: WheelFiles = key("Files for the wheel", WheelFiles)
    sdist: SdistFiles = key("Files for the sdist", SdistFiles)
    version: VersionSource | None = key('Where the version is, with `dynamic = ["version"]`', None)
    templates: dict[str, v.Text] = key(
        '`{ "pkg/version.py" = "version.py.in" }`: filled with placeholders, '
        "written into the wheel",
        dict,
    )
    requires: tuple[v.Condition, ...] = key("Conditions that must hold")
    pin_framework: v.Switch = key(
        'Require the version that was built against; needs `dynamic = ["dependencies"]`', False
    )
    check_framework: v.Switch = key(
        "For Paddle: importing an extension under another version of it explains itself", True
    )
    check_module: v.Text = key(
        "For torch: a module to write, whose import explains another version of it", ""
    )
    configure: v.Text = key("A Python file whose `configure(table, facts)` edits this table", "")
    extensions: dict[str, Extension] = key("Extensions by dotted name", dict)
    dependencies: dict[str, Dependency] = key("Dependencies by name", dict)
    options: dict[str, Option] = key("Options by name", dict)


@dataclass(frozen=True)
class Config(ProjectKeys, KeySet, Settings):
    """The whole table. Once loaded, its settings include those from `-C` and the environment."""

    def key_sets(self) -> list[tuple[str, CompileKeys]]:
        """Every table of compile keys, whatever its conditions, with its place in the file."""
        tables: list[tuple[str, KeySet]] = [("", self)]
        tables += [(f'extensions."{name}".', table) for name, table in self.extensions.items()]
        tables += [(f"dependencies.{name}.", table) for name, table in self.dependencies.items()]
        overrides = [
            (f"{place}overrides[{index}].", override)
            for place, table in tables
            for index, override in enumerate(table.overrides)
        ]
        return [*tables, *overrides]

    def all_submodules(self) -> list[str]:
        return [folder for _, table in self.key_sets() for folder in table.submodules]
