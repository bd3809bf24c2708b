"""Stops a build whose library could not be loaded, as it uses a symbol that nothing defines.

Where the symbol may yet be supplied in a way that the build cannot see, it only warns.
"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path

from . import files
from .cache.store import key_of
from .compilers.gnu import unresolved
from .compilers.gnu.planning import folders_in
from .facts import Facts
from .frameworks import Library
from .messages import BuildError, amount, bullets, warn
from .plan.steps import Link, Plan

_LISTED = 10
_LOADS_BY_ITSELF = re.compile(rb"RTLD_GLOBAL|RTLD_LAZY|setdlopenflags")

Shipped = Mapping[str, Path | bytes]


def check_symbols(plan: Plan, facts: Facts, shipped: Shipped) -> dict[str, str]:
    """Returns the problem of each optional library that has one."""
    stamp_file = facts.build_dir / "libraries" / "symbols-checked"
    states = [os.stat(library.file) for library in plan.libraries]
    stamp = key_of([(state.st_ino, state.st_ctime_ns) for state in states]).encode()
    if files.read(stamp_file) == stamp:
        return {}
    from .facts.runtimes import too_old_cxx_runtime, wrong_gpu_runtime

    mixed = {one: why for one in plan.libraries if (why := wrong_gpu_runtime(one.file, facts))}
    if problems := [f"{one.name} {why}" for one, why in mixed.items() if not one.optional]:
        raise BuildError("\n".join(problems))
    too_new = {one: why for one in plan.libraries if (why := too_old_cxx_runtime(one.file, facts))}
    for one, why in too_new.items():
        warn(f"{one.name} {why}")
    links = {link.output: link for link in plan.links}
    found = {one: _problem(one, links[one.file], plan, facts, shipped) for one in plan.libraries}
    if problems := [problem for one, problem in found.items() if problem and not one.optional]:
        raise BuildError(
            "\n".join(problems)
            + "\nAdd the file that defines each to 'sources', or its library to 'libraries'; or "
            "mend the declaration. If something else supplies them at run time, say so with "
            f'link-flags = ["{unresolved.ALLOW_ALL}"]'
        )
    found |= {one: f"it {why}" for one, why in mixed.items()}
    if not any(found.values()) and not too_new:
        files.write(stamp_file, stamp)
    return {one.name: problem for one, problem in found.items() if problem}


def _problem(library: Library, link: Link, plan: Plan, facts: Facts, shipped: Shipped) -> str:
    # Imported here, as a build with nothing to do has no time for them.
    from .system.elf import read_library
    from .system.libraries import libraries_of_framework
    from .system.loader import Loader

    allowed = unresolved.allowed_by(link.flags)
    binary = read_library(library.file)
    if not binary or allowed is None:
        return ""
    packed = [path for name, path in shipped.items() if isinstance(path, Path) and ".so" in name]
    folders = [*folders_in(link.flags, facts.root), *(path.parent for path in packed)]
    loader = Loader([*map(str, folders)], facts.environment)
    missing = binary.required() - set(map(os.fsencode, allowed))
    of_framework = libraries_of_framework(facts.framework.root)
    loaded_for_all = [path for path in of_framework if "global_deps" in path.name]
    missing = loader.unresolved(missing, [library.file, *loaded_for_all])
    if not missing:
        return ""
    neighbours = [*(other.file for other in plan.libraries if other != library), *packed]
    outside = loader.unresolved(missing, neighbours)
    nowhere = loader.unresolved(outside, of_framework)
    loads_by_itself = _loads_by_itself(plan, facts, shipped)
    if not nowhere and loads_by_itself:
        return ""
    symbols = amount(len(nowhere or missing), "symbol")
    listing = _listing(nowhere or missing, binary.defined, link, plan, facts)
    if outside and not nowhere:
        doubt = f"one that {facts.framework.name} loads does, so add that to 'libraries'"
    elif not nowhere:
        doubt = "another library of this project does, which must be loaded with RTLD_GLOBAL first"
    elif loader.not_found:
        doubt = f"{min(loader.not_found)} may, which was not found here"
    elif loads_by_itself:
        doubt = "a library that the project loads by itself may"
    elif facts.config.only and plan.skipped:
        doubt = "an extension that was left out may"
    else:
        return (
            f"{library.name} could not be loaded: it uses {symbols} that nothing defines:{listing}"
        )
    warn(f"{library.name} uses {symbols} that its libraries do not define; {doubt}:{listing}")
    return ""


def _loads_by_itself(plan: Plan, facts: Facts, shipped: Shipped) -> bool:
    sources = [content for name, content in shipped.items() if name.endswith(".py")]
    sources += [facts.root / step.source for step in plan.compiles]
    return any(
        _LOADS_BY_ITSELF.search(source if isinstance(source, bytes) else files.read(source))
        for source in sources
    )


def _listing(missing: set[bytes], defined: set[bytes], link: Link, plan: Plan, facts: Facts) -> str:
    from .system.loader import demangled

    symbols = sorted(missing)[:_LISTED]
    users: dict[bytes, str] = {}
    for step in plan.compiles:
        content = files.read(step.output) if step.output in link.objects else b""
        users |= {symbol: step.source for symbol in symbols if symbol + b"\0" in content}
    lines = []
    for symbol, name in zip(symbols, demangled(symbols, facts.environment), strict=True):
        line = f"{name}, in {users[symbol]}" if symbol in users else name
        # Most often the definition has other parameters, or differs in `extern "C"`.
        function = name.partition("(")[0]
        word = os.fsencode(function.rpartition("::")[2])
        alike = sorted(other for other in defined if word in other)[: _LISTED * 10]
        for other in demangled(alike, facts.environment) if alike else ():
            if other.partition("(")[0] == function:
                linkage = "" if "(" in other else ' as extern "C"'
                line += f"; {other} is defined{linkage}"
                break
        lines.append(line)
    more = [f"and {len(missing) - _LISTED} more"] if len(missing) > _LISTED else []
    return bullets([*lines, *more])
