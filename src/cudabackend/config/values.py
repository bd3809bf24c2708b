"""Single values as people type them, in TOML, on a command line or in a variable."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from ..messages import did_you_mean

CXX_STANDARDS = (11, 14, 17, 20, 23, 26)
LANGUAGES = {".c": "c", ".cu": "cuda", ".hip": "hip"} | dict.fromkeys(
    (".cc", ".cpp", ".cxx", ".c++", ".C"), "c++"
)
_SWITCH = {"1": True, "true": True, "on": True, "yes": True}
_SWITCH |= {"0": False, "false": False, "off": False, "no": False}
_ARCH_NAME = r"(?:sm_)?(?:\d{1,2}\.\d|\d{1,3})[af]?(?:\+ptx)?|gfx[\w:+-]+"
_UNITS = {"": 0, "k": 10, "m": 20, "g": 30, "t": 40}


@dataclass(frozen=True, eq=False)
class Typed:
    """How a value is read (a ValueError says what is wrong), documented and described in JSON."""

    parse: Callable[[Any], Any]
    label: str
    schema: dict[str, Any]


def text(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError(f"must be a string, so put it in quotes (it is {value!r})")
    if "\n" in value or "\r" in value or "\0" in value:
        raise ValueError("must be on one line")
    return value


def switch(value: object) -> bool:
    if (word := str(value).strip().lower()) in _SWITCH:
        return _SWITCH[word]
    raise ValueError(f"must be true or false (also 1, on, yes; 0, off, no), not {value!r}")


def count(value: object) -> int:
    if re.fullmatch(r"\s*0*[1-9][0-9]{0,5}\s*", str(value)):
        return int(str(value))
    raise ValueError(f"must be a whole number from 1 up, not {value!r}")


def size(value: object) -> int:
    found = re.fullmatch(
        r"\s*([0-9]{1,18}(?:\.[0-9]+)?)\s*([kmgt]?)(?:i?b)?\s*", str(value).lower()
    )
    number = int(float(found[1]) * 2 ** _UNITS[found[2]]) if found else 0
    if number < 1024:
        raise ValueError(f"must be a size with its unit, such as 500M or 8G, not {value!r}")
    return number


def _words(value: object) -> tuple[str, ...]:
    items = value if isinstance(value, list) else [value]
    if any(isinstance(item, bool | dict | list) for item in items):
        raise ValueError(f"must be a string or a list of strings, not {value!r}")
    return tuple(word for item in items for word in re.findall(r"""[^\s;,"']+""", str(item)))


def _arch_names(value: object) -> tuple[str, ...]:
    """Only their form is checked: a project may name one that this machine's compiler lacks."""
    names = tuple(word.lower() for word in _words(value))
    for name in names:
        if not re.fullmatch(_ARCH_NAME, name, re.ASCII):
            raise ValueError(f'must hold names like "8.0", "9.0a" or "gfx90a", not {name!r}')
    return names


def _cxx_standard(value: object) -> int:
    number = str(value).lower().removeprefix("c++")
    if number not in map(str, CXX_STANDARDS):
        raise ValueError(f"must be one of {', '.join(map(str, CXX_STANDARDS))}, not {value!r}")
    return int(number)


def _option_value(value: object) -> bool | int | str:
    return value if isinstance(value, bool | int) else text(value)


def _url_or_switch(value: object) -> str | bool:
    if (word := str(value).strip().lower()) in _SWITCH:
        return _SWITCH[word]
    if re.match(r"[^/]*//[^/]*@", url := text(value).strip()):
        raise ValueError("cannot hold a user name or a password, as the log shows it")
    return url


def _matching(pattern: str, example: str) -> Typed:
    def parse(value: object) -> str:
        if not re.fullmatch(pattern, text(value)):
            raise ValueError(f"must be like {example}, not {value!r}")
        return str(value)

    return Typed(parse, "string", {"type": "string", "pattern": f"^(?:{pattern})$"})


def _one_of(*choices: str) -> Typed:
    def parse(value: object) -> str:
        if (word := text(value).strip().lower()) in choices:
            return word
        raise ValueError(f"cannot be {value!r}; {did_you_mean(word, choices)}")

    return Typed(parse, ", ".join(f'`"{choice}"`' for choice in choices), {"enum": list(choices)})


_WORD = {"type": ["string", "number"]}

Text = Annotated[str, Typed(text, "string", {"type": "string"})]
Condition = Annotated[str, Typed(lambda value: _condition(value), "condition", {"type": "string"})]
Switch = Annotated[bool, Typed(switch, "boolean", {"type": "boolean"})]
Count = Annotated[int, Typed(count, "integer", {"type": "integer", "minimum": 1})]
Size = Annotated[int, Typed(size, "size", {"type": ["string", "integer"]})]
_WORDS = {"anyOf": [_WORD, {"type": "array", "items": _WORD}]}
Words = Annotated[tuple[str, ...], Typed(_words, "list or string", _WORDS)]
ArchNames = Annotated[tuple[str, ...], Typed(_arch_names, "list or string", _WORDS)]
Patterns = Annotated[
    tuple[str, ...],
    Typed(
        lambda value: tuple(map(text, value if isinstance(value, list) else [value])),
        "glob or list",
        {"type": ["string", "array"], "items": {"type": "string"}},
    ),
]
CxxStandard = Annotated[int, Typed(_cxx_standard, "integer", {"type": ["integer", "string"]})]
OptionValue = Annotated[
    bool | int | str,
    Typed(_option_value, "boolean, integer or string", {"type": ["boolean", "integer", "string"]}),
]
UrlOrSwitch = Annotated[
    str | bool, Typed(_url_or_switch, "string or boolean", {"type": ["string", "boolean"]})
]
Define = Annotated[
    str, _matching(r"[A-Za-z_{][\w{}.-]*(?:\([\w\s,.]*\))?(?:=.*)?", '"A" or "B=1", with no -D')
]
Suffix = Annotated[str, _matching(r"\.[\w.-]+", '".so"')]
PythonAbi = Annotated[str, _matching(r"none|3\.[0-9]{1,2}", '"3.10" or "none"')]
TorchAbi = Annotated[str, _matching(r"[0-9]{1,2}\.[0-9]{1,2}", '"2.10"')]
FrameworkName = Annotated[str, _one_of("torch", "paddle", "none")]
Language = Annotated[str, _one_of("c", "c++", "cuda", "hip")]
Gpu = Annotated[str, _one_of("auto", "cuda", "rocm", "none")]


def _condition(value: object) -> str:
    return text(" ".join(value.splitlines()) if isinstance(value, str) else value)
