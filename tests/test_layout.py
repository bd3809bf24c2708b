"""Data flows one way."""

import ast
from importlib.util import resolve_name

from support import CHECKOUT

ORDER = """
    shipped files system console messages trim config cache compilers launcher toolchains
    frameworks facts plan graph dependencies symbols build dist
    pipeline hooks jit setuptools compare migrate cli __init__ __main__
""".split()


def test_no_stage_imports_a_later_one():
    source = CHECKOUT / "src"
    backwards = []
    for path in source.rglob("*.py"):
        parts = path.relative_to(source).with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                module = resolve_name("." * node.level + (node.module or ""), ".".join(parts[:-1]))
                names = [f"{module}.{alias.name}" for alias in node.names]
            else:
                names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            stages = {name.split(".")[1] for name in names if name.startswith("cudabackend.")}
            allowed = [*ORDER[: ORDER.index(parts[1]) + 1], "__version__"]
            backwards += [f"{'/'.join(parts)} imports {stage}" for stage in stages - set(allowed)]
    assert backwards == []
