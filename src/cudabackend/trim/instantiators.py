"""Library code that acts by being compiled: it instantiates a kernel or a start-up initialiser.

The search starts at the templates of such things. It follows their names outwards, through other
templates, to the plain functions and variables that instantiate them. Those must stay whole.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator

from .declarations import Declaration, Unit
from .heads import ALIAS, CLASS, FUNCTION, OPERATOR, USING, VARIABLE
from .memo import remembered
from .roots import KERNEL, initialiser_calls, is_generic
from .text import LIBRARY, Untrimmable

_KERNEL = re.compile(re.escape(KERNEL))
_STATIC_MEMBER = re.compile(r"static(?:\s+inline|(?<=inline static))\s[^;(){}]*[;={]")
_PLAIN_DATA = re.compile(r"\b(?:constexpr|constinit|operator)\b")
_WORD = re.compile(r"\w+")


@remembered
def words_in(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text))


class Instantiators:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._code = unit.source.code
        self._starts = [declaration.start for declaration in unit.library]
        self._mentioned_by: defaultdict[str, list[Declaration]] = defaultdict(list)
        self.whole: set[int] = set()  # where each declaration or member that must stay starts
        self.holders: dict[Declaration, None] = {}  # those declarations, or the members' classes
        self._follow(self._kernels(), to_kernels=True)
        self._follow(self._initialisers(), to_kernels=False)

    def _holding(self, pattern: re.Pattern[str]) -> Iterator[tuple[Declaration, int]]:
        for found in pattern.finditer(self._code) if self._starts else ():
            declaration = self._unit.library[bisect_right(self._starts, found.start()) - 1]
            if declaration.start <= found.start() < declaration.end:
                yield declaration, found.start()

    def _kernels(self) -> list[tuple[Declaration, str]]:
        kernels = dict.fromkeys(declaration for declaration, _ in self._holding(_KERNEL))
        return [(one, one.head.name) for one in kernels if is_generic(one, self._code)]

    def _initialisers(self) -> list[tuple[Declaration, str]]:
        """Not the standard library's own, which register nothing that a program could see."""
        code, found = self._code, []
        for one, position in self._holding(_STATIC_MEMBER):
            is_data = not _PLAIN_DATA.search(code, position, code.index(";", position))
            if is_data and (one.origin, one.head.kind) == (LIBRARY, CLASS):
                if not is_generic(one, code):
                    self.holders[one] = None
                found.append((one, one.head.name))
        for one in self._unit.library:
            head = one.head
            is_template = head.is_template and head.kind == VARIABLE and one.origin == LIBRARY
            is_data = is_template and "constexpr" not in head.specifiers
            if is_data and (head.qualifier or initialiser_calls(one, code)):
                found.append((one, head.qualifier.rpartition("::")[2] or head.name))
        return found

    def _follow(self, pending: list[tuple[Declaration, str]], to_kernels: bool) -> None:
        """Each pending name, declared by the declaration beside it, leads to such a template."""
        if pending and not self._mentioned_by:
            for declaration in self._unit.library:
                for word in words_in(self._code[declaration.start : declaration.end]):
                    self._mentioned_by[word].append(declaration)
        seen = set()
        while pending:
            holder, name = pending.pop()
            library = holder.namespace.outermost()
            if (library, name) in seen:
                continue
            seen.add((library, name))
            spelt_out = re.compile(rf"\b{library.name}\s*::[\w\s:]*\b{name}\b")
            for user in self._mentioned_by.get(name, ()):
                # A lost kernel is noticed later, so for those the likely users are enough.
                is_likely = not library.parent or user.namespace.outermost() is library
                if (
                    not to_kernels
                    or is_likely
                    or spelt_out.search(self._code, user.start, user.end)
                ):
                    names = set(self._leads_on(user, user, name, is_generic(user, self._code)))
                    if "" in names and not to_kernels:
                        raise Untrimmable(f"an operator may run the initialiser of {name}")
                    pending += [(user, other) for other in names if other]

    def _leads_on(
        self, holder: Declaration, part: Declaration, name: str, is_template: bool
    ) -> Iterator[str]:
        """The names through which others can reach `name` by way of this part of `holder`."""
        code, head = self._code, part.head
        owner = head.qualifier.rpartition("::")[2]
        if head.kind == CLASS and part.body:
            if name in words_in(code[part.start + (head.bases_at or part.body) : part.body]):
                yield head.name
            for member in self._unit.members(part):
                if name in words_in(code[member.start : member.end]):
                    is_inner_template = is_template or is_generic(member, code)
                    for other in self._leads_on(holder, member, name, is_inner_template):
                        # Data members, operators and constructors are used without being named.
                        is_named = other and member.head.kind != VARIABLE and other[0] != "~"
                        yield other if is_named and not is_template else head.name
                        yield other or head.name
        elif head.kind in (ALIAS, USING, CLASS):
            yield head.name
        elif is_template:
            yield owner if head.kind == OPERATOR else head.name
        else:
            self.whole.add(part.start)
            self.holders[holder] = None
            # Its body is compiled here and now, but its type may pass the template on.
            signature = words_in(code[part.start : part.body or part.end])
            is_function = head.kind in (FUNCTION, OPERATOR)
            if (name in signature or "auto" in signature) and (
                name != head.name or not is_function
            ):
                yield owner if head.kind == OPERATOR else head.name
