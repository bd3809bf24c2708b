"""`cudabackend doctor`: checks the parts of the toolchain against each other."""

from __future__ import annotations

import os
from argparse import Namespace
from collections import Counter

from ...console import console, styled
from ...facts import Facts
from ...facts.framework import FRAMEWORKS, NoFramework
from ...messages import BuildError, amount
from ..locating import NoProject, facts_without_project, find_root, open_project
from ..output import messages_aside, print_json
from .check import OK, PROBLEM, WARNING, Check, failed
from .driver import check_driver
from .extensions import check_extensions
from .left_out import check_left_out
from .toolchain import check_toolchain

_STYLES = {OK: "green", WARNING: "yellow", PROBLEM: "red"}


def run(arguments: Namespace) -> int:
    checks = []
    with messages_aside(arguments.json):
        facts = None
        try:
            facts = open_project(find_root(arguments.project), arguments).facts
            checks.append(Check("project", OK, f"{facts.project.metadata.name} ({facts.root})"))
        except NoProject:
            pass
        except BuildError as error:
            if arguments.project and not os.path.isdir(arguments.project):
                raise
            checks.append(failed("project", error, "mend pyproject.toml or the setting"))
        frameworks = _for_each_framework(arguments)
        for one in [facts] if facts else frameworks:
            checks += [*check_toolchain(one, in_project=bool(facts)), *check_driver(one)]
        for one in frameworks:
            checks += check_extensions(one)
        checks += check_left_out(frameworks[0].python.sites)
    checks = list(dict.fromkeys(checks))
    counts = Counter(check.status for check in checks)
    if arguments.json:
        print_json({"ok": not counts[PROBLEM], "checks": [check._asdict() for check in checks]})
    else:
        for check in checks:
            _print(check)
        found = [amount(counts[status], status) for status in (PROBLEM, WARNING) if counts[status]]
        console.write(f"\n{' and '.join(found) or 'No problems'} found.", "bold")
    return 1 if counts[PROBLEM] else 0


def _for_each_framework(arguments: Namespace) -> list[Facts]:
    """For those that are installed, or else the first. A project's options mean nothing there."""
    settings = [pair for pair in arguments.settings if not pair[0].startswith("options.")]
    candidates = [facts_without_project(Namespace(settings=settings), f) for f in FRAMEWORKS]
    return [*filter(_has_framework, candidates)] or candidates[:1]


def _has_framework(facts: Facts) -> bool:
    try:
        return bool(facts.framework.root)
    except BuildError as error:
        return not isinstance(error, NoFramework)


def _print(check: Check) -> None:
    status = styled(f"{check.status:7}", _STYLES.get(check.status, "dim"))
    text = check.detail + (f"\nfix: {check.fix}" if check.fix else "")
    console.write(f"{status}  {check.name:13}  " + text.replace("\n", "\n" + " " * 24))
