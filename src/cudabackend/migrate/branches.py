"""Finds what setup.py's text depends on, also in the branches that did not run."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterator
from pathlib import Path

from .recording import Note, reads_variable

_READERS = re.compile(r"(?:\w+\.)?(?:getenv|environ(?:\.get)?)")
_ROCM = "whether this is a ROCm build"
ON_ROCM = f"depends on {_ROCM}"
_FACTS = {
    r"torch\.__version__": "the version of torch",
    r"paddle\.__version__": "the version of Paddle",
    r"torch\.version\.hip|(?:[\w.]+\.)?(?:ROCM_HOME|IS_HIP_EXTENSION|is_compiled_with_rocm)": _ROCM,
    r"sys\.version_info": "the version of Python",
    r"sys\.argv": "the command line",
    r"platform\.machine": "the kind of processor",
}


def branches_in(script: Path) -> Iterator[Note]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about setup.py's own escape sequences
        syntax = ast.parse(script.read_bytes())
    for node in ast.walk(syntax):
        if not isinstance(node, ast.expr):
            continue
        if variable := _variable_read_by(node):
            yield Note(reads_variable(variable), node.lineno)
        elif isinstance(node, ast.Attribute | ast.Name):
            for pattern, fact in _FACTS.items():
                if re.fullmatch(pattern, ast.unparse(node)):
                    yield Note(f"depends on {fact}", node.lineno)


def _variable_read_by(node: ast.expr) -> str | None:
    match node:
        case (
            ast.Call(func=reader, args=[ast.Constant(value=str(name)), *_])
            | ast.Subscript(value=reader, slice=ast.Constant(value=str(name)), ctx=ast.Load())
            | ast.Compare(left=ast.Constant(value=str(name)), comparators=[reader])
        ) if _READERS.fullmatch(ast.unparse(reader)):
            return name
    return None
