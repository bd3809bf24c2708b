"""CUDA architectures: the many ways people write them, and the flags that nvcc takes."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from ...messages import BuildError

# torch's names for them.
_NAMED = {
    "maxwell": "5.0 5.2+ptx",
    "maxwell+tegra": "5.3",
    "pascal": "6.0 6.1+ptx",
    "volta": "7.0+ptx",
    "volta+tegra": "7.2",
    "turing": "7.5+ptx",
    "ampere": "8.0 8.6+ptx",
    "ampere+tegra": "8.7",
    "ada": "8.9+ptx",
    "hopper": "9.0+ptx",
    "blackwell": "10.0 10.3 12.0 12.1+ptx",
    "blackwell+tegra": "11.0",
    "rubin": "10.7+ptx",
}
_ITEM = re.compile(
    r"(?P<prefix>sm_?|compute_)?(?:(?P<major>[0-9]{1,2})\.(?P<minor>[0-9])|(?P<digits>[0-9]{1,3}))"
    r"(?P<variant>[af]?)(?P<form>\+ptx|-real|-virtual)?"
)
_SMALLEST_TWO_PART = 30  # `12` is 12.0, and `75` is 7.5


class Arch(NamedTuple):
    major: int
    minor: int
    variant: str = ""  # "a" for one chip's own features, "f" for its family's
    ptx: bool = False  # as PTX for the driver to compile, not as machine code

    @property
    def name(self) -> str:
        return f"{self.major}.{self.minor}{self.variant}"

    @property
    def digits(self) -> str:
        return f"{self.major}{self.minor}{self.variant}"


def parse_item(item: str) -> list[Arch]:
    found = _ITEM.fullmatch(item.lower())
    if not found:
        return []
    if found["digits"]:
        number = int(found["digits"])
        major, minor = divmod(number, 10) if number >= _SMALLEST_TWO_PART else (number, 0)
    else:
        major, minor = int(found["major"]), int(found["minor"])
    only_ptx = found["form"] == "-virtual" or found["prefix"] == "compute_"
    forms = [True] if only_ptx else [False, True] if found["form"] == "+ptx" else [False]
    return [Arch(major, minor, found["variant"], ptx) for ptx in forms]


def supported_by(nvcc_help: str) -> list[Arch]:
    """`--list-gpu-code` leaves out the a and f variants, which the help has."""
    return sorted(
        {arch for name in re.findall(r"'(sm_\d+[af]?)'", nvcc_help) for arch in parse_item(name)}
    )


def major_archs(supported: Sequence[Arch]) -> list[Arch]:
    plain = [arch for arch in supported if not arch.variant]
    return with_ptx([arch for arch in plain if not arch.minor or arch == plain[0]])


def with_ptx(archs: Sequence[Arch]) -> list[Arch]:
    """With PTX for the newest, so that later GPUs work too."""
    plain = [arch for arch in archs if not arch.variant]
    return sorted({*archs, *(arch._replace(ptx=True) for arch in sorted(plain)[-1:])})


def parse_archs(
    items: Iterable[str], origin: str, supported: Sequence[Arch], visible: Callable[[], list[Arch]]
) -> list[Arch]:
    archs: set[Arch] = set()
    bad = []
    # `8.6 +PTX` is how some people type `8.6+PTX`.
    for item in re.sub(r"\s*\+\s*", "+", " ".join(items)).split():
        word = item.lower()
        if word == "all":
            parsed = with_ptx([arch for arch in supported if not arch.variant])
        elif word in ("all-major", "common"):
            parsed = major_archs(supported)
        elif word in ("native", "auto"):
            parsed = visible()
        elif members := _NAMED.get(word.removesuffix("+ptx")):
            named = read(members.split())
            parsed = [arch for arch in named if arch._replace(ptx=False) in supported]
        else:
            parsed = parse_item(word)
        if not parsed or any(arch._replace(ptx=False) not in supported for arch in parsed):
            bad.append(f"'{item}'")
        archs.update(parsed)
    if bad:
        raise BuildError(
            f"{origin}: this nvcc cannot build for {', '.join(bad)}. Valid architectures are "
            f"{' '.join(arch.name for arch in supported)}, each with or without +PTX; "
            "or all, all-major, native, or a name such as Ampere"
        )
    # nvcc refuses machine code for both 10.0 and 10.0f. The family's code runs on 10.0 too.
    covered = {arch for arch in archs if not arch.variant and arch._replace(variant="f") in archs}
    return sorted((archs - covered) | {arch._replace(ptx=True) for arch in covered})


def read(names: Iterable[str]) -> list[Arch]:
    return sorted({arch for name in names for arch in parse_item(name)})


def spelt(archs: Sequence[Arch]) -> list[str]:
    def spelling(name: str) -> str:
        forms = {arch.ptx for arch in archs if arch.name == name}
        return name + ("+PTX" if len(forms) == 2 else "-virtual" if True in forms else "")

    return list(map(spelling, dict.fromkeys(arch.name for arch in archs)))


def gencode_flags(archs: Sequence[Arch]) -> list[str]:
    return [
        f"-gencode=arch=compute_{arch.digits},code={'compute' if arch.ptx else 'sm'}_{arch.digits}"
        for arch in archs
    ]


def archs_in(flags: Iterable[str]) -> list[Arch]:
    codes = " ".join(flag.rpartition("code=")[2] for flag in flags)
    return read(re.findall(r"(?:sm|compute)_\d+[af]?", codes))


def cmake_list(archs: Sequence[Arch]) -> str:
    return ";".join(f"{arch.digits}-{'virtual' if arch.ptx else 'real'}" for arch in archs)
