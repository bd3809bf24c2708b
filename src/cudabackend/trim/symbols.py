"""The library's declarations by name, and the types without which one cannot be chosen."""

from __future__ import annotations

import re
from collections import defaultdict

from . import heads
from .declarations import Declaration, Unit
from .heads import ALIAS, CLASS, ENUM, FUNCTION, UNKNOWN, USING, Pattern
from .namespaces import Namespace, Scope, enter, resolve
from .text import STANDARD
from .uses import uses_in

Symbol = tuple[Namespace, str]

_USING_TARGET = re.compile(r"using\s+(?:typename\s+)?([\w\s:]+)")
_CONDITIONALLY_EXPLICIT = re.compile(r"explicit\s*\(")
_ALIASED_TEMPLATE = re.compile(r"using\s+\w+\s*=\s*([\w:]+)\s*<[^;<>]*>\s*;")
# Without any template arguments that follow it.
_OPERATOR_NAME = re.compile(r"operator(?:<=>|<<=?|<=?|[^<]+)")
_PROBE = re.compile(r"\b(?:declval|requires|concept|void_t)\b")


class Symbols:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._code = unit.source.code
        self.by_name: defaultdict[str, dict[Namespace, list[Declaration]]] = defaultdict(dict)
        self.operators: defaultdict[Namespace, dict[str, list[Declaration]]] = defaultdict(dict)
        self.defined_outside: defaultdict[Symbol, set[str]] = defaultdict(set)
        self.is_probed = any(_PROBE.search(self._code, d.start, d.end) for d in unit.project)
        self._project_names = {declaration.head.name for declaration in unit.project}
        self._converts: dict[Declaration, bool] = {}

    def add(self, name: str, declaration: Declaration) -> None:
        self.by_name[name].setdefault(declaration.namespace, []).append(declaration)

    def add_operator(self, declaration: Declaration) -> None:
        start, head = declaration.start, declaration.head
        spelling = self._code[start + head.name_at : start + head.parameters_at - 1]
        found = _OPERATOR_NAME.match("".join(spelling.split()))
        name = found[0] if found else spelling
        self.operators[declaration.namespace].setdefault(name, []).append(declaration)

    def declarations(self, symbol: Symbol) -> list[Declaration]:
        return self.by_name[symbol[1]][symbol[0]]

    def find(self, scope: Scope, name: str) -> list[Symbol]:
        return [(namespace, name) for namespace in self.by_name.get(name, ()) if namespace in scope]

    def find_path(self, scope: Scope, path: str) -> list[Symbol]:
        qualifier, separator, name = path.rpartition("::")
        return self.find(resolve(scope, qualifier) if separator else scope, name.strip())

    def enclosing_classes(self, scope: Scope, qualifier: str) -> list[Symbol]:
        """The outermost class that `qualifier` names, if it names one that the library defines."""
        for name in qualifier.split("::"):
            classes = [
                symbol
                for symbol in self.find(scope, name)
                if any(d.head.kind == CLASS and d.body for d in self.declarations(symbol))
            ]
            if classes:
                return classes
            scope = enter(scope, name)
        return []

    def is_type(self, scope: Scope, path: str) -> bool:
        kinds = {
            declaration.head.kind
            for symbol in self.targets(scope, path)
            for declaration in self.declarations(symbol)
        }
        return bool(kinds) and kinds <= {CLASS, ENUM, ALIAS}

    def is_c_type(self, scope: Scope, name: str) -> bool:
        found = [d for symbol in self.find(scope, name) for d in self.declarations(symbol)]
        return bool(found) and all(declaration.is_c for declaration in found)

    def parameter_classes(self, function: Declaration) -> list[Symbol]:
        """Those that its required parameters mention, through aliases too; not the standard's."""
        text = self._code[function.start : function.body or function.end]
        variables = heads.template_parameters(text)
        classes = []
        seen: set[Symbol] = set()
        parameters = heads.listed(heads.parameters(text, function.head))
        pending = [(item, function.namespace) for item in parameters if "=" not in item]
        while pending:
            text, namespace = pending.pop()
            scope = namespace.visible()
            for use in uses_in(text):
                found = [] if use.path[0] in variables else self.find_path(scope, use.spelling())
                for symbol in set(found) - seen:
                    seen.add(symbol)
                    for named in self.declarations(symbol):
                        if named.head.kind in (ALIAS, USING) and not named.body:
                            pending.append((self._code[named.start : named.end], named.namespace))
                        elif named.head.kind in (CLASS, ENUM, ALIAS) and (
                            named.origin != STANDARD or function.origin == STANDARD
                        ):
                            classes.append(symbol)
        return classes

    def required_types(self, declaration: Declaration, by_parameters: bool) -> list[list[Symbol]]:
        """Types that the program must use for this specialisation or operator to ever apply.

        Each entry lists what one type's name may mean.
        """
        head = declaration.head
        text = self._code[declaration.start : declaration.body or declaration.end]
        scope = declaration.namespace.visible()
        variables = heads.template_parameters(text)
        required = self._in_arguments(head.arguments, scope, variables)
        if not by_parameters:
            return required
        exact: list[list[Symbol]] = []
        convertible: list[Symbol] = []
        for pattern in heads.patterns(heads.parameters(text, head)):
            symbols = self._class_or_enum(pattern, scope, variables)
            if not symbols or pattern.indirection.startswith("*"):
                continue
            if self._admits_no_conversion(pattern, symbols, variables):
                exact += [symbols, *self._in_arguments(pattern.arguments, scope, variables)]
            else:
                convertible += symbols
        if convertible and not exact and head.kind == heads.OPERATOR and not self.is_probed:
            exact = [convertible]
        if head.kind == FUNCTION and not exact and not self.is_probed:
            exact = self._behind_only_parameter(declaration, text, scope)
        return required + exact

    def _behind_only_parameter(
        self, function: Declaration, text: str, scope: Scope
    ) -> list[list[Symbol]]:
        """The class template in `f(Alias)`, if losing this overload can only be a compile error.

        With the template unused, only a conversion reaches it. Another overload that needed one
        would have made the call ambiguous, unless that one is a template or takes `...`.
        """
        name, parameters = function.head.name, heads.parameters(text, function.head)
        patterns = heads.patterns(parameters)
        if len(patterns) != 1 or "," in parameters or name in self._project_names:
            return []
        overloads = [
            d for group in self.by_name[name].values() for d in group if d.head.kind != USING
        ]
        aliases = [
            d for symbol in self.targets(scope, patterns[0].name) for d in self.declarations(symbol)
        ]
        aliased = {
            found[1] if (found := _ALIASED_TEMPLATE.match(self._code, d.start)) else ""
            for d in aliases
        }
        # With few overloads, this is too likely the one that is meant.
        if (
            len(aliased) != 1
            or "" in aliased
            or len(self.declarations((function.namespace, name))) < 3
        ):
            return []
        if any(
            d.head.is_template or "..." in self._code[d.start : d.body or d.end] for d in overloads
        ):
            return []
        template = Pattern(aliased.pop(), "", "", is_const=False)
        symbols = self._class_or_enum(template, aliases[0].namespace.visible(), set())
        return [symbols] if symbols else []

    def _in_arguments(self, text: str, scope: Scope, variables: set[str]) -> list[list[Symbol]]:
        required = []
        for pattern in heads.patterns(text) if text else ():
            if symbols := self._class_or_enum(pattern, scope, variables):
                required.append(symbols)
                required += self._in_arguments(pattern.arguments, scope, variables)
        return required

    def _class_or_enum(self, pattern: Pattern, scope: Scope, variables: set[str]) -> list[Symbol]:
        if pattern.name.partition("::")[0] in variables:
            return []
        symbols = self.targets(scope, pattern.name)
        for symbol in symbols:
            kinds = {declaration.head.kind for declaration in self.declarations(symbol)}
            # Functions that share a class's name are its deduction guides.
            if not kinds & {CLASS, ENUM} or not kinds <= {CLASS, ENUM, USING, FUNCTION}:
                return []
        return symbols

    def imported_by(self, using: Declaration) -> list[Symbol]:
        found = _USING_TARGET.match(self._code, using.start)
        targets = self.find_path(using.namespace.visible(), found[1]) if found else []
        return [target for target in targets if target[0] is not using.namespace]

    def targets(self, scope: Scope, path: str) -> list[Symbol]:
        """What `path` may mean, seen through using-declarations."""
        seen: list[Symbol] = []
        targets = []
        pending = self.find_path(scope, path)
        while pending:
            symbol = pending.pop()
            if symbol not in seen:
                seen.append(symbol)
                declarations = self.declarations(symbol)
                only_imports = all(d.head.kind == USING for d in declarations)
                imported = self.imported_by(declarations[0]) if only_imports else []
                pending += imported
                targets += [] if imported else [symbol]
        return targets

    def _admits_no_conversion(
        self, pattern: Pattern, symbols: list[Symbol], variables: set[str]
    ) -> bool:
        if pattern.indirection == "&" and not pattern.is_const:
            return True
        if pattern.arguments:
            deduced = {argument.name for argument in heads.patterns(pattern.arguments)}
            if deduced & variables:
                return True
        return not any(
            self._has_converting_constructor(declaration)
            for symbol in symbols
            for declaration in self.declarations(symbol)
            if declaration.head.kind == CLASS and declaration.body
        )

    def _has_converting_constructor(self, owner: Declaration) -> bool:
        if owner not in self._converts:
            self._converts[owner] = any(
                self._may_convert(member, owner.head.name) for member in self._unit.members(owner)
            )
        return self._converts[owner]

    def _may_convert(self, member: Declaration, class_name: str) -> bool:
        head = member.head
        text = self._code[member.start : member.body or member.end]
        if head.kind == UNKNOWN:
            return bool(re.search(rf"\busing\b|\b{class_name}\s*\(", text))
        if head.kind == USING:
            return True  # it may inherit constructors
        if head.kind != FUNCTION or head.name != class_name or not member.is_public:
            return False
        if "explicit" in head.specifiers and not _CONDITIONALLY_EXPLICIT.search(text):
            return False
        items = heads.listed(heads.parameters(text, head))
        if not items or any("=" not in item and "..." not in item for item in items[1:]):
            return False
        return [pattern.name for pattern in heads.patterns(items[0])] != [class_name]
