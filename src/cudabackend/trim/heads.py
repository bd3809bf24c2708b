"""What one declaration declares, read from its text up to the body.

Anything that these patterns do not match is UNKNOWN, and what is unknown is never removed.
"""

from __future__ import annotations

import re
from functools import cache
from typing import NamedTuple

from .memo import remembered

UNKNOWN, CLASS, ENUM, ALIAS, USING, FUNCTION, OPERATOR, VARIABLE, ASSERTION = range(9)


def nested(pattern: str, depth: int) -> str:
    """`pattern` with itself in place of its `@`, that many times over."""
    result = "(?!)"
    for _ in range(depth):
        result = pattern.replace("@", result)
    return result


PARENS = nested(r"\([^()]*(?:@[^()]*)*\)", 10)
_PARENS = re.compile(PARENS)
# Angle brackets are matched after parentheses have been emptied and operators blanked.
_ANGLES = nested(r"<[^<>;]*(?:@[^<>;]*)*>", 10)
_ANGLE_OPERATOR = re.compile(r"->|<<|<=|>=(?<=\s>=)|<(?<=\b[A-Z]<)(?=\d)")
_ATTRIBUTE = re.compile(
    r"(?:__attribute_*|__declspec|alignas|_Alignas|__asm_*|asm(?<!\wasm))\s*\( *\)"
    r"|\[\[.*?\]\]|__extension__\b",
    re.DOTALL,
)
_PART = rf"(?:~\s*)?\w+(?:\s*{_ANGLES})?"
_PATH = rf"(?:::\s*)?(?!operator\b){_PART}(?:\s*::\s*(?:template\s+)?(?!operator\b){_PART})*"
_BRACES = nested(r"\{[^{}]*(?:@[^{}]*)*\}", 4)
_CONSTRAINT = rf"(?:\( *\)|requires\s*(?:\( *\)\s*)?{_BRACES}|(?!requires\b){_PATH})"
_REQUIRES_CLAUSE = rf"\s*requires\b\s*{_CONSTRAINT}(?:\s*(?:&&|\|\|)\s*{_CONSTRAINT})*"
_TEMPLATE = re.compile(rf"(?:\s*template\s*{_ANGLES}(?:{_REQUIRES_CLAUSE})?)*\s*")
_CLASS = re.compile(
    r"(?:(?:extern\s+)?template\s+)?"
    rf"(?:class|struct|union|(?P<enum>enum(?:\s+class|\s+struct)?))\s+(?P<path>{_PATH})"
    r"\s*(?:final\s*)?(?P<bases>:(?!:).*)?$",
    re.DOTALL,
)
_TYPE_OF = r"(?:decltype|__decltype|typeof|__typeof__|__typeof|explicit)"
# Specifiers, type and name. The group holds the last path, which is the declared name.
_DECLARATOR = re.compile(
    rf"""(?:[\s*&|!"]+|{_TYPE_OF}\s*\(\ *\)|(?P<path>{_PATH}))*"""
    r"(?:(?P<member>::\s*)?(?P<operator>operator\b))?"
)
_ALIAS = re.compile(r"(?:using|concept)\s+(\w+)\s*=")
_USING = re.compile(r"using\s+(?!enum\b|namespace\b)[\w\s:]*::\s*(?!operator\b)(\w+)\s*$")
_UNNAMED_ENUM = re.compile(r"enum\s*(?::[\w\s:]*)?$")
_ANY_ANGLES = re.compile(_ANGLES)
_OPERATOR_PARAMETERS = re.compile(r"operator\s*(?:\(\s*\))?[^(]*\(")
_OPERATOR_SYMBOL = re.compile(r"(?<=\boperator)\s*[<>=-]+")
_MORE_DECLARATORS = re.compile(r"\( *\)\s*[(\[,]")
_POINTER = re.compile(r"\(\s*[*&]")
_WORD = re.compile(r"\w+")
_TYPE_WORDS = frozenset(
    "void bool char short int long float double signed unsigned const volatile auto".split()
)
_PATTERN = re.compile(
    r"\s*(?:(?:const|volatile|struct|class|enum)\s+)*((?:::)?\w+(?:::\w+)*)\s*"
    rf"({_ANGLES})?\s*(?:const\b\s*)?([*&]*)\s*(?:\w+\s*)?(?:,|$)"
)
_SURE_PARAMETER = re.compile(
    r"(?:^|,)\s*(?:(?:const|volatile|struct|enum|void)\b|(?!new\b|sizeof\b|not\b)[\w:]+\s+\w+\s*(?:[,=\[]|$)"
    r"|[\w:]+\s*[*&]+\s*(?:,|$)|(?:bool|char|short|int|long|float|double|unsigned)\b\s*(?![\s({]))"
)
_TEMPLATE_LIST = re.compile(rf"\btemplate\s*({_ANGLES})")
_TEMPLATE_PARAMETER = re.compile(
    rf"\s*(?!const\b)(?:template\s*{_ANGLES}\s*)?[\w:]+(?:\s*\.\.\.\s*|\s+)(\w+)\s*(?:[,=]|$)"
)
_LIST_ITEM = re.compile(rf"[^,<]*(?:{_ANGLES}[^,<]*)*,?")


class Head(NamedTuple):
    kind: int
    name: str = ""
    qualifier: str = ""  # `a::B` in `void a::B<T>::f()`
    name_at: int = 0
    specifiers: frozenset[str] = frozenset()
    is_template: bool = False
    bases_at: int = 0
    arguments: str = ""  # template arguments of a specialisation, separated by commas
    parameters_at: int = 0


UNKNOWN_HEAD = Head(UNKNOWN)


def _spaces(match: re.Match[str]) -> str:
    return " " * len(match[0])


def _emptied(match: re.Match[str]) -> str:
    return "(".ljust(len(match[0]) - 1) + ")"


def outline(text: str) -> str:
    """`text` with nothing inside parentheses and no attributes, each character in its place."""
    text = _PARENS.sub(_emptied, text)
    if "__" in text or "[[" in text or "lignas" in text or "asm" in text:
        text = _ATTRIBUTE.sub(_spaces, text)
    if "operator" in text:
        text = _OPERATOR_SYMBOL.sub(_spaces, text)
    return _ANGLE_OPERATOR.sub(_spaces, text) if "<" in text or ">" in text else text


@remembered
def read_head(text: str) -> Head:
    flat = outline(text)
    template = _TEMPLATE.match(flat)
    assert template
    start = template.end()
    is_template = ">" in template[0]
    if flat.startswith(("using", "concept"), start):
        if found := _ALIAS.match(flat, start):
            return Head(ALIAS, found[1], name_at=found.start(1), is_template=is_template)
        if found := _USING.match(flat, start):
            return Head(USING, found[1])
        if re.match(r"using\b", flat[start:]):
            return UNKNOWN_HEAD
    if flat.startswith(("static_assert", "_Static_assert"), start):
        return Head(ASSERTION)
    if re.match(r"requires\b", flat[start : start + 9]):
        return UNKNOWN_HEAD
    if flat.startswith(("struct", "class", "enum", "union", "template", "extern"), start):
        if _UNNAMED_ENUM.match(flat, start):
            return Head(ENUM, specifiers=frozenset(["enum"]))
        if found := _CLASS.match(flat, start):
            name, qualifier, arguments, _ = _split_path(found["path"])
            words = _specifiers(flat[start : found.start("path")])
            kind = ENUM if found["enum"] else CLASS
            bases_at = max(found.start("bases"), 0)
            return Head(kind, name, qualifier, 0, words, is_template, bases_at, arguments)
    head = _read_declarator(text, flat, start, is_template)
    return _with_auto_parameters(text, head) if head.parameters_at and "auto" in text else head


def _with_auto_parameters(text: str, head: Head) -> Head:
    """`void f(auto x)` is a template. `void f(auto (*g)() -> int)` is not, but looks like one."""
    declared = [item.partition("=")[0] for item in listed(parameters(text, head))]
    deduced = [item for item in declared if "auto" in _WORD.findall(item)]
    if not deduced or head.is_template:
        return head
    return UNKNOWN_HEAD if "(" in "".join(deduced) else head._replace(is_template=True)


def _read_declarator(text: str, flat: str, start: int, is_template: bool) -> Head:
    found = _DECLARATOR.match(flat, start)
    assert found
    if found["operator"]:
        parameters = _OPERATOR_PARAMETERS.match(text, found.start("operator"))
        if not parameters or (found["member"] and not found["path"]):
            return UNKNOWN_HEAD
        path_at = found.start("path" if found["member"] else "operator")
        name, qualifier, arguments, offset = _split_path(flat[path_at : found.end()])
        words = _specifiers(flat[start:path_at])
        name_at, list_at = path_at + offset, parameters.end()
        return Head(OPERATOR, name, qualifier, name_at, words, is_template, 0, arguments, list_at)
    path_at, path_end = found.span("path")
    if path_at < 0 or flat[path_end : found.end()].strip():
        return UNKNOWN_HEAD
    name, qualifier, arguments, offset = _split_path(found["path"])
    words = _specifiers(flat[start:path_at])
    rest = flat[found.end() :]
    if name in _TYPE_WORDS:
        return UNKNOWN_HEAD
    if rest.startswith("("):
        # `T (*name)(...)` and `T (name)(...)` are not functions named T.
        if _MORE_DECLARATORS.match(rest) or _POINTER.match(text, found.end()):
            return UNKNOWN_HEAD
        kind, parameters_at = FUNCTION, found.end() + 1
    elif words and rest[:1] in ("", "=", "[") and "," not in _ANY_ANGLES.sub("", rest):
        kind, parameters_at = VARIABLE, 0
    else:
        return UNKNOWN_HEAD
    kind = ALIAS if "typedef" in words else kind
    return Head(
        kind, name, qualifier, path_at + offset, words, is_template, 0, arguments, parameters_at
    )


@cache
def _specifiers(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(_ANY_ANGLES.sub("", text)))


def _split_path(path: str) -> tuple[str, str, str, int]:
    """`a<T>::b<U>` as its name, its qualifier, its template arguments and where the name is."""
    if path.isidentifier():
        return path, "", "", 0
    arguments = ",".join(found[1:-1] for found in _ANY_ANGLES.findall(path))
    bare = _ANY_ANGLES.sub(_spaces, path)
    qualifier, separator, last = bare.rpartition("::")
    qualifier = "".join(word for word in qualifier.split() if word != "template")
    name = last.replace("template ", "").strip()
    return name, qualifier or separator, arguments, bare.rindex(name)


def parameters(text: str, head: Head) -> str:
    found = _PARENS.match(text, head.parameters_at - 1)
    return found[0][1:-1] if found else ""


def listed(text: str) -> list[str]:
    """The items of a parameter or argument list."""
    return [item for item in _LIST_ITEM.findall(outline(text)) if item.strip()]


class Pattern(NamedTuple):
    """A type that is spelt out as a whole, such as `const a::B<T>&`."""

    name: str
    arguments: str
    indirection: str
    is_const: bool


@remembered
def patterns(text: str) -> list[Pattern]:
    """The items of a list that are plain types. `B<T>::type` and expressions are not."""
    return [
        Pattern(found[1], (found[2] or "")[1:-1], found[3], "const" in item)
        for item in listed(text)
        if (found := _PATTERN.match(item))
    ]


@remembered
def has_sure_parameter(text: str) -> bool:
    """Whether this list holds something that can be a parameter but cannot be an argument."""
    return bool(_SURE_PARAMETER.search(_ANY_ANGLES.sub("", outline(text))))


def declarator_names(text: str) -> list[str]:
    """What a list of declarators declares, given without any braces and what is in them."""
    flat = _ANY_ANGLES.sub("", outline(text))
    return [
        *re.findall(r"\b(?:struct|class|union|enum)\s+(\w+)", flat),
        *re.findall(r"(\w+)\s*[,;\[]", flat),
        *re.findall(r"\([\w\s:]*[*&]*\s*\b(\w+)\s*\)\s*[(\[]", text),
    ]


@remembered
def template_parameters(text: str) -> set[str]:
    """Every word in the template header, which includes its parameters' names."""
    template = _TEMPLATE.match(outline(text))
    assert template
    return {"auto", *_WORD.findall(template[0])}


@remembered
def declared_parameters(text: str) -> frozenset[str]:
    """Names that are sure to be parameters of this template."""
    header = _TEMPLATE.match(outline(text.partition("{")[0]))
    assert header
    lists = (found[1:-1] for found in _TEMPLATE_LIST.findall(header[0]))
    items = (_TEMPLATE_PARAMETER.match(item) for one in lists for item in listed(one))
    return frozenset(found[1] for found in items if found) - _TYPE_WORDS


def is_deduced(pattern: Pattern, text: str) -> bool:
    """Whether one of its template arguments is a parameter of the template `text`."""
    return any(one.name in declared_parameters(text) for one in patterns(pattern.arguments))


@remembered
def takes_no_arguments(text: str) -> bool:
    """Whether `name()` could call this function."""
    items = listed(parameters(text, read_head(text)))
    return not items or "=" in items[0] or "..." in items[0] or items[0].strip() == "void"
