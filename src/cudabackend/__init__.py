"""A PEP 517 build backend for C++, CUDA and HIP extensions."""

__version__ = "0.1.0"

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_editable",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
    "prepare_metadata_for_build_editable",
    "prepare_metadata_for_build_wheel",
]


def __getattr__(name: str) -> object:
    """The hooks are imported when they are asked for, as every compile imports this package."""
    if name not in __all__:
        raise AttributeError(f"module 'cudabackend' has no attribute '{name}'")
    from . import hooks

    return getattr(hooks, name)
