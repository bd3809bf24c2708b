"""What a frontend must install for a build: only what cannot be found on the machine."""

from __future__ import annotations

from ..toolchains.cuda import NoToolkit, wheel_requirement
from ..toolchains.programs import find_bundled_program
from ..toolchains.python import is_temporary, require_supported_platform
from .findings import Findings, NoFramework


def for_sdist(facts: Findings) -> list[str]:
    version = facts.config.version
    needs_facts = version and ("{torch." in version.local or "{cuda." in version.local)
    return for_wheel(facts) if needs_facts else []


def for_wheel(facts: Findings) -> list[str]:
    require_supported_platform()
    requirements = []
    if any(d.cmake for d in facts.config.dependencies.values()) and not find_bundled_program(
        "cmake", facts.environment
    ):
        requirements.append("cmake")
    try:
        if facts.config.extensions or facts.config.pin_framework:
            wanted = facts.framework.cuda
            if facts.declares_device_code and facts.gpu:
                facts.toolkit  # noqa: B018
    except NoFramework:
        requirements.append(str(facts.requirement_on_torch(facts.project.metadata.dependencies)))
        if (
            facts.declares_device_code
            and facts.config.gpu != "none"
            and not facts.has_any_toolkit()
        ):
            requirements += filter(None, [wheel_requirement(None)])
    except NoToolkit:
        requirements += filter(None, [wheel_requirement(wanted)])
    return requirements


def for_rebuilding(facts: Findings) -> list[str]:
    """What isolation lent to an editable build must be there for the next."""
    needs = ["cudabackend"]
    if facts.declares_device_code and facts.gpu and is_temporary(facts.toolkit.root):
        needs += filter(None, [wheel_requirement(facts.toolkit.version)])
    return needs
