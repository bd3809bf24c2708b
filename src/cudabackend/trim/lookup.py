"""Follows the names in kept code to every declaration that C++ might find for them.

It establishes these facts: a symbol `(namespace, name)` is used; a member `(class symbol, name)`
is used; members of any class are used as `(strength, name)`.
"""

from __future__ import annotations

import re
from collections import defaultdict
from functools import cache
from typing import NamedTuple

from . import opaque
from .declarations import Declaration
from .facts import Condition, Facts
from .heads import ALIAS, CLASS, FUNCTION, USING
from .namespaces import Namespace, Scope, enter
from .symbols import Symbol, Symbols
from .uses import CALLED, MENTIONED, Use, uses_in, variables_in

GIVEN_ARGUMENTS = "given template arguments"
CALLED_ON_OBJECT = "called on an object"
_HAS_A_TYPE = "has a type that is used"
_LOCAL_DERIVED_CLASS = re.compile(r"(?:struct|class)\s[\w\s]*:(?!:)")


class Context(NamedTuple):
    """Where code stands, as far as that decides what its unqualified names can mean."""

    scope: Scope
    owner: Symbol | None = None  # the outermost class that it is in
    inherits: bool = False  # whether it may see the members of other classes
    members: frozenset[str] = frozenset()  # its class's own, which hide outer names
    is_project: bool = False


class Lookup:
    def __init__(self, code: str, symbols: Symbols, facts: Facts) -> None:
        self._code = code
        self._symbols = symbols
        self._facts = facts
        self._followed: defaultdict[Context, set[Use]] = defaultdict(set)
        self._searched: set[Namespace] = set()
        self._awaiting_type: defaultdict[Namespace, list[tuple[str, bool]]] = defaultdict(list)
        self._enter = cache(enter)
        self.scanned: list[str] = []
        self.pointed_at: list[Declaration] = []
        self.first_overloads: dict[Declaration, str] = {}  # of each name that may be looked up

    def scan(self, text: str, namespace: Namespace, context: Context) -> None:
        self.scanned.append(text)
        if "using" in text or "namespace" in text or "struct" in text or "class" in text:
            context = self._with_local_declarations(text, namespace, context)
        followed = self._followed[context]
        if not followed:
            self.search(context.scope)
        for use in uses_in(text) - followed:
            if self._follow(use, context, text):
                followed.add(use)

    def scan_uncalled(self, text: str, position: int, context: Context) -> None:
        """Scans code that nothing calls: a class that is incomplete there may stay incomplete."""
        self.scanned.append(text)
        for use in uses_in(text):
            found = self._symbols.find_path(context.scope, use.spelling()) if use.is_free() else []
            declarations = [d for symbol in found for d in self._symbols.declarations(symbol)]
            earlier = [d for d in declarations if d.start < position]
            if earlier and all(_is_only_a_name(declaration) for declaration in earlier):
                for declaration in earlier:
                    self._keep_uncalled(declaration)
            else:
                self._follow(use, context, text)

    def _keep_uncalled(self, declaration: Declaration) -> None:
        if not declaration.kept:
            declaration.kept = True
            text = self._code[declaration.start : declaration.end]
            self.scan_uncalled(text, declaration.end, Context(declaration.namespace.visible()))

    def use_symbol(self, symbol: Symbol, plain_call: bool = False) -> None:
        """A plain call has no braces or template arguments with which to make up a type."""
        if symbol in self._facts.known:
            return
        declarations = self._symbols.declarations(symbol)
        plain_call = plain_call and all(d.head.kind in (FUNCTION, USING) for d in declarations)
        if self._facts.establish(("called", symbol) if plain_call else symbol):
            if plain_call:
                self.first_overloads[declarations[0]] = symbol[1]
            for declaration in declarations:
                if plain_call and declaration.head.kind == USING:
                    self._call_through(declaration)
                else:
                    self._offer(declaration, by_parameters=plain_call)

    def _call_through(self, using: Declaration) -> None:
        targets = self._symbols.imported_by(using)
        if not targets:
            self._facts.keep(using)
        using.kept = True
        for symbol in targets:
            self.use_symbol(symbol, plain_call=True)

    def _offer(self, declaration: Declaration, by_parameters: bool) -> None:
        if opaque.may_be_opaque(declaration, self._symbols):
            self.pointed_at.append(declaration)
        elif (by_parameters or declaration.head.arguments) and not declaration.used:
            required = self._symbols.required_types(declaration, by_parameters)
            self._facts.keep_when(declaration, required)
        else:
            self._facts.keep(declaration)

    def note_type_in(self, home: Namespace) -> None:
        """Argument-dependent lookup goes only where some argument's type may be from."""
        for namespace in home.with_transparent():
            self._facts.establish((_HAS_A_TYPE, namespace))
            for name, plain_call in self._awaiting_type.pop(namespace, ()):
                self.use_symbol((namespace, name), plain_call)

    def search(self, scope: Scope) -> None:
        """Kept code is in or sees these namespaces, so their operators can be found."""
        for namespace in scope - self._searched:
            self._searched.add(namespace)
            for name, operators in self._symbols.operators.get(namespace, {}).items():
                self.first_overloads[operators[0]] = name
                for declaration in operators:
                    self._offer(declaration, by_parameters=True)

    def _with_local_declarations(
        self, text: str, namespace: Namespace, context: Context
    ) -> Context:
        scope = context.scope
        if "namespace" in text:
            scope = namespace.with_local_directives(text, scope)
            self._enter.cache_clear()
        inherits = context.inherits or bool(_LOCAL_DERIVED_CLASS.search(text, text.find("{") + 1))
        # A using-declaration in a body brings back what a member of the same name would hide.
        members = frozenset() if "using" in text else context.members
        context = Context(scope, context.owner, inherits, members, context.is_project)
        if "namespace" in text:
            self._followed.pop(context, None)
        return context

    def _follow(self, use: Use, context: Context, text: str) -> bool:
        """Says whether the same use elsewhere in this context needs no second look."""
        access, path, strength, has_angle, _, _ = use
        name = path[-1]
        if (access in (".", "->") and strength and not has_angle) or use.may_be_address:
            self._facts.establish((CALLED_ON_OBJECT, name))  # or later, through its address
        if access == ">":
            self._use_qualified_member(use, context)
        if access in ("::", ">"):
            self._follow_path(use, context, self._enter(context.scope, ""))
        elif len(path) > 1:
            self._follow_path(use, context, context.scope)
        elif access:
            self._use_member(name, MENTIONED if has_angle else strength)
            if has_angle:  # a template's arguments, or a comparison
                self._facts.establish((GIVEN_ARGUMENTS, name))
            if access == "->" and (has_angle or strength == MENTIONED):  # a return type, perhaps
                self._use_unless_function(name, context.scope)
        elif (strength == MENTIONED or has_angle) and name in variables_in(text):
            self._use_unless_function(name, context.scope)
            return False
        else:
            self._follow_name(use, context)
        return True

    def _follow_name(self, use: Use, context: Context) -> None:
        name = use.path[0]
        if use.strength == MENTIONED:
            self._use_member(name, MENTIONED)
        else:
            if context.owner:
                self._facts.establish((context.owner, name))
            if context.inherits:
                self._use_member(name, use.strength if context.owner else CALLED)
            if name in context.members:
                return
        found = self._symbols.find(context.scope, name)
        if use.strength == CALLED:
            self._look_up_by_arguments(name, use.plain_call, bool(found) and not context.is_project)
        for symbol in found:
            self.use_symbol(symbol, use.plain_call)

    def _follow_path(self, use: Use, context: Context, scope: Scope) -> None:
        *qualifiers, name = use.path
        for index, qualifier in enumerate(qualifiers):
            types = self._use_unless_function(qualifier, scope)
            scope = self._enter(scope, qualifier)
            if index and index == len(qualifiers) - 1 and types and self._have_no_bases(types):
                for symbol in types:
                    self._facts.establish((symbol, name))
            elif types or not scope:
                self._use_qualified_member(use, context)
        if name == "operator":
            self.search(scope)
        for symbol in self._symbols.find(scope, name):
            self.use_symbol(symbol, use.plain_call)

    def _have_no_bases(self, symbols: list[Symbol]) -> bool:
        declarations = [d for symbol in symbols for d in self._symbols.declarations(symbol)]
        return all(d.head.kind == CLASS and not d.head.bases_at for d in declarations)

    def _use_qualified_member(self, use: Use, context: Context) -> None:
        """With no object, `T::f()` calls a static function, or one of this class or its bases."""
        name = use.path[-1]
        if context.owner:
            self._facts.establish((context.owner, name))
        has_object = use.access in (".", "->") or (context.inherits and use.strength != MENTIONED)
        self._use_member(
            name, CALLED if use.may_be_address else use.strength if has_object else MENTIONED
        )

    def _use_unless_function(self, name: str, scope: Scope) -> list[Symbol]:
        found = [
            symbol
            for symbol in self._symbols.find(scope, name)
            if any(d.head.kind != FUNCTION for d in self._symbols.declarations(symbol))
        ]
        for symbol in found:
            self.use_symbol(symbol)
        return found

    def _use_member(self, name: str, strength: int) -> None:
        if (strength, name) not in self._facts.known:
            for level in range(strength + 1):
                self._facts.establish((level, name))

    def _look_up_by_arguments(self, name: str, plain_call: bool, has_own_function: bool) -> None:
        if not self._facts.establish(("by arguments", name, plain_call, has_own_function)):
            return
        for namespace, declarations in self._symbols.by_name.get(name, {}).items():
            kinds = {declaration.head.kind for declaration in declarations}
            if (
                CLASS in kinds
                or kinds.isdisjoint((FUNCTION, USING))
                or self._symbols.is_type(frozenset([namespace]), name)
            ):
                continue
            if has_own_function and kinds == {FUNCTION}:
                for declaration in declarations:
                    self._offer_as_customisation(declaration, plain_call)
            elif (_HAS_A_TYPE, namespace) in self._facts.known:
                self.use_symbol((namespace, name), plain_call)
            else:
                self._awaiting_type[namespace].append((name, plain_call))

    def _offer_as_customisation(self, function: Declaration, plain_call: bool) -> None:
        """Another library's function of the same name, if it is generic or for a class in use."""
        conditions: list[Condition] = [[(_HAS_A_TYPE, function.namespace)]]
        conditions += filter(None, [self._symbols.parameter_classes(function)])
        conditions += self._symbols.required_types(function, by_parameters=plain_call)
        self._facts.keep_when(function, conditions)


def _is_only_a_name(declaration: Declaration) -> bool:
    head = declaration.head
    return head.kind in (CLASS, ALIAS, USING) and not declaration.body and not head.is_template
