"""What a frontend must install for a build: only what cannot be found on the machine."""

from __future__ import annotations

import re

from ..messages import BuildError
from ..system.programs import find_bundled_program
from ..toolchains import CUDA_VARIABLES
from ..toolchains.cuda import wheel_requirement
from ..toolchains.frontend import is_temporary
from ..toolchains.python import require_supported_platform
from ..toolchains.toolkit import NoToolkit, first_set
from .findings import Findings
from .framework import NoFramework, requirement_on


def for_sdist(facts: Findings) -> list[str]:
    version = facts.config.version
    needs_facts = version and re.search(r"\{(torch|paddle|cuda|rocm)\.", version.local)
    return for_wheel(facts) if needs_facts else []


def for_wheel(facts: Findings) -> list[str]:
    require_supported_platform()
    requirements = []
    needs_cmake = any(dependency.cmake for dependency in facts.config.dependencies.values())
    if needs_cmake and not find_bundled_program("cmake", facts.environment):
        requirements.append("cmake")
    try:
        if facts.config.extensions or facts.config.pin_framework:
            wanted = facts.framework.cuda
            if facts.may_need_toolkit and facts.gpu == "cuda":
                facts.toolkit  # noqa: B018
    except NoFramework:
        framework = facts.config.framework
        requirements.append(str(requirement_on(framework, facts.project.metadata.dependencies)))
        has_cuda_sources = facts.device_languages - {"hip"}
        is_chosen = first_set(CUDA_VARIABLES, facts.environment)
        if has_cuda_sources and facts.config.gpu in ("auto", "cuda") and not is_chosen:
            # Which CUDA that framework will bring is not known yet, so no nvcc here is sure to fit.
            requirements += filter(None, [wheel_requirement(None, not facts.has_any("cuda"))])
    except NoToolkit:
        requirements += filter(None, [wheel_requirement(wanted)])
    except BuildError:
        # The build decides whether it can do without whatever is wrong here.
        if not any(extension.optional for extension in facts.config.extensions.values()):
            raise
    return requirements


def for_rebuilding(facts: Findings) -> list[str]:
    """What isolation lent to an editable build must be there for the next."""
    needs = ["cudabackend"]
    if facts.may_need_toolkit and facts.gpu == "cuda" and is_temporary(facts.toolkit.root):
        needs += filter(None, [wheel_requirement(facts.toolkit.version)])
    return needs
