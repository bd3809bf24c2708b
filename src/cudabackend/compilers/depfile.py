"""Make-style dependency files, as gcc, clang and nvcc write them."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence


def parse(text: str) -> list[str]:
    """The prerequisites of the first rule."""
    rule = text.replace(" \\\n", " ").partition("\n")[0].partition(": ")[2]
    if "\\" not in rule and "$" not in rule:
        return list(dict.fromkeys(filter(None, rule.split(" "))))
    import re  # slow to import, and seldom needed

    def unescape(found: re.Match[str]) -> str:
        return found[3] or found[4] or "\\" * (len(found[1]) // 2) + found[2]

    words = re.findall(r"(?:\\[^\n]|[^ \t\\])+", rule)
    return list(dict.fromkeys(re.sub(r"(\\+)([ \t])|\\(#)|\$(\$)", unescape, w) for w in words))


def escaped(path: str) -> str:
    *words, last = path.replace("$", "$$").replace("#", "\\#").replace("\t", "\\\t").split(" ")
    # Backslashes count double before a space.
    doubled = (word + "\\" * (len(word) - len(word.rstrip("\\"))) for word in words)
    return "\\ ".join([*doubled, last])


def written(targets: Sequence[str], paths: Iterable[str], with_empty_rules: bool) -> str:
    """The first path is the source. `targets` are escaped already."""
    words = list(map(escaped, paths))
    rule = " ".join(targets) + ": " + " \\\n ".join(words) + "\n"
    return rule + "".join(f"{word}:\n" for word in words[1:] if with_empty_rules)
