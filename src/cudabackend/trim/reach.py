"""Decides which of the library's declarations the project's code can reach."""

from __future__ import annotations

import re
from functools import cache

from . import device, heads, opaque, roots
from .declarations import Declaration, Unit
from .facts import Condition, Facts
from .heads import ALIAS, ASSERTION, CLASS, ENUM, FUNCTION, OPERATOR, UNKNOWN, VARIABLE
from .instantiators import instantiators
from .lookup import Context, Lookup
from .members import EVERY_MEMBER, MAY_BE_A_BASE, Members, is_ordinary_function
from .namespaces import Namespace, Scope, enter, resolve
from .symbols import Symbols
from .text import SYSTEM
from .uses import CALLED, uses_in

_EXPLICIT_INSTANTIATION = re.compile(r"template\s+(?:class|struct)\s+([\w:]+)")
_TYPEDEF = re.compile(r"(?:__extension__\s+)?typedef\b")
_EXTERN_ONLY = re.compile(r"extern\s+(?!template\b)[^={:]*")
_OPERATOR_IMPORT = re.compile(r"using\s+([\w\s:]+)::\s*operator\b")
_ENUMERATOR = re.compile(r"[{,]\s*(\w+)")


class Reach:
    """Marks what is reached as `kept`. In a device pass, host bodies go to `emptied`."""

    def __init__(self, unit: Unit, device_pass: bool) -> None:
        self._unit = unit
        self._code = unit.source.code
        self._device_pass = device_pass
        self._symbols = Symbols(unit)
        self._facts = Facts()
        self.lookup = Lookup(self._code, self._symbols, self._facts)
        self._visible = cache(Namespace.visible)
        self._launchers = instantiators(unit)
        self.members = Members(unit, self._symbols, self._facts, self.lookup, self._text_of)
        self._imported_from: Scope = frozenset()
        self.emptied: set[Declaration] = set()

    def run(self, also_used: str) -> None:
        unit, facts = self._unit, self._facts
        for declaration in unit.library:
            self._register(declaration)
        self.lookup.search(self._imported_from)
        for declaration in [d for d in self._launchers if not roots.is_generic(d, self._code)]:
            facts.establish((EVERY_MEMBER, (declaration.namespace, declaration.head.name)))
            facts.keep(declaration)
        self.lookup.scan(
            roots.IMPLICIT_USES + also_used, unit.root, Context(self._visible(unit.root))
        )
        if self._device_pass:
            self.emptied |= device.idle_project_functions(unit, self._launchers, self._symbols)
        for declaration in unit.project:
            self._scan_whole(declaration)
        while facts.unvisited:
            self._visit(facts.unvisited.pop())
            if not facts.unvisited:
                self._complete_structs()

    def _complete_structs(self) -> None:
        for struct in self.lookup.pointed_at:
            if not struct.used and opaque.needs_layout(struct, self._unit, self.lookup.scanned):
                self._facts.keep(struct)

    def release(self) -> None:
        """Breaks the cycles through this object, so that no garbage collection is needed."""
        vars(self).clear()

    def _register(self, declaration: Declaration) -> None:
        head = declaration.head
        if head.kind == UNKNOWN:
            if not (
                self._add_typedef(declaration)
                or self._add_externs(declaration)
                or self._add_operator_import(declaration)
            ):
                self._facts.keep(declaration)
            return
        if head.kind == ASSERTION:
            return
        if roots.acts_unnamed(declaration, self._code, self._symbols):
            self._facts.keep(declaration)
        if head.qualifier and not self._move_to_its_namespace(declaration):
            self._register_member_definition(declaration)
        elif head.kind == OPERATOR:
            self._symbols.add_operator(declaration)
        else:
            if head.name:
                self._symbols.add(head.name, declaration)
            if head.kind == ENUM and declaration.body and head.specifiers == {"enum"}:
                for name in _ENUMERATOR.findall(self._code, declaration.body, declaration.end):
                    self._symbols.add(name, declaration)

    def _add_typedef(self, declaration: Declaration) -> bool:
        code, body = self._code, declaration.body
        if not _TYPEDEF.match(code, declaration.start):
            return False
        outside, inside = code[declaration.start : declaration.end], ""
        if body:
            close = self._unit.source.closing[body]
            outside = f"{code[declaration.start : body]} {code[close + 1 : declaration.end]}"
            inside = code[body:close]
        names = heads.declarator_names(outside)
        if names:
            declaration.head = heads.Head(heads.ALIAS, names[0])
            if re.search(r"\benum\b", outside):
                names += _ENUMERATOR.findall(inside)
            for name in set(names):
                self._symbols.add(name, declaration)
        return bool(names)

    def _add_externs(self, declaration: Declaration) -> bool:
        """`extern T a, b;` and `extern T (*f)();` only declare names."""
        text = self._code[declaration.start : declaration.end]
        names = heads.declarator_names(text) if _EXTERN_ONLY.fullmatch(text) else []
        for name in set(names):
            self._symbols.add(name, declaration)
        return bool(names)

    def _add_operator_import(self, declaration: Declaration) -> bool:
        """`using n::operator+;` stays, and so n's operators can be found."""
        found = _OPERATOR_IMPORT.match(self._code, declaration.start)
        scope = resolve(self._visible(declaration.namespace), found[1]) if found else frozenset()
        self._imported_from |= scope
        declaration.kept = bool(scope)
        return bool(scope)

    def _move_to_its_namespace(self, declaration: Declaration) -> bool:
        scope = resolve(self._visible(declaration.namespace), declaration.head.qualifier)
        homes = self._symbols.find(scope, declaration.head.name)
        if len(homes) == 1:
            declaration.namespace = homes[0][0]
        return len(homes) == 1

    def _register_member_definition(self, declaration: Declaration) -> None:
        head = declaration.head
        owners = self._symbols.enclosing_classes(
            self._visible(declaration.namespace), head.qualifier
        )
        if len(owners) != 1:
            declaration.head = heads.Head(UNKNOWN, qualifier=head.qualifier)
            self._facts.keep(declaration)
            return
        owner = owners[0]
        declaration.namespace = owner[0]
        class_name = head.qualifier.rpartition("::")[2]
        classes = self._symbols.declarations(owner)
        inherits = class_name != owner[1] or any(other.head.bases_at for other in classes)
        self.members.contexts[declaration] = Context(self._visible(owner[0]), owner, inherits)
        conditions: list[Condition] = [[owner]]
        # With no body and no `template <>`, `T C::name(x);` defines a static variable.
        is_specialisation = head.is_template and not roots.is_generic(declaration, self._code)
        if (declaration.body or is_specialisation) and is_ordinary_function(
            declaration, class_name
        ):
            self._symbols.defined_outside[owner].add(head.name)
            conditions.append([(owner, head.name), (CALLED, head.name), (EVERY_MEMBER, owner)])
        if head.arguments:
            conditions += self._symbols.required_types(declaration, by_parameters=False)
        self._facts.keep_when(declaration, conditions)

    def _visit(self, declaration: Declaration) -> None:
        head = declaration.head
        context = self.members.contexts.get(declaration)
        if context is None:
            if head.kind in (CLASS, ENUM) or (head.kind == ALIAS and declaration.body):
                self.lookup.note_type_in(declaration.namespace)
            if head.kind == UNKNOWN:
                self._scan_whole(declaration)
                return
            context = Context(self._visible(declaration.namespace))
            if head.name and head.kind not in (OPERATOR, FUNCTION):
                self.lookup.use_symbol((declaration.namespace, head.name))
        elif head.kind == FUNCTION:  # its overloads and its definition stay with it
            self._facts.establish((context.owner, head.name))
        if head.kind == CLASS and declaration.body:
            if head.bases_at:
                self._note_bases(
                    self._code[declaration.start + head.bases_at : declaration.body], context.scope
                )
            members = self.members.register(declaration, context)
            self._launchers.update(members if declaration in self._launchers else ())
        self.lookup.scan(self._text_of(declaration), declaration.namespace, context)

    def _text_of(self, declaration: Declaration) -> str:
        """The code whose names it uses. Declaring a name is not using it."""
        head, code = declaration.head, self._code
        start, end = declaration.start, declaration.end
        if head.kind == CLASS:
            return code[start : declaration.body or end]
        if head.kind == ENUM:
            return _ENUMERATOR.sub(" ", code[start:end])
        if self._device_pass and declaration not in self._launchers:
            context = self.members.contexts.get(declaration)
            if device.is_host_only(declaration, context and context.owner, code, self._symbols):
                self.emptied.add(declaration)
                end = declaration.last_block
        if head.kind in (FUNCTION, VARIABLE) and "friend" not in head.specifiers:
            name_at = start + head.name_at
            return f"{code[start:name_at]}0{code[name_at + len(head.name) : end]}"
        return code[start:end]

    def _scan_whole(self, declaration: Declaration) -> None:
        """Scans code whose structure is not looked into: any class may be the one it is in."""
        end = declaration.last_block if declaration in self.emptied else declaration.end
        text = self._code[declaration.start : end]
        scope = self._visible(declaration.namespace)
        # It may hold a type, if only a local one.
        if declaration.origin >= SYSTEM or declaration.body:
            self.lookup.note_type_in(declaration.namespace)
        for name in filter(None, declaration.head.qualifier.split("::")):
            scope |= enter(scope, name)
        if found := _EXPLICIT_INSTANTIATION.match(text):
            for symbol in self._symbols.find_path(scope, found[1]):
                self._facts.establish((EVERY_MEMBER, symbol))
        self._note_bases(text, scope)
        self.lookup.scan(
            text, declaration.namespace, Context(scope, inherits=True, is_project=True)
        )

    def _note_bases(self, text: str, scope: Scope) -> None:
        for use in uses_in(text):
            for length in range(len(use.path)) if use.access in ("", "::") else ():
                path = use.access + "::".join(use.path[: length + 1])
                for symbol in self._symbols.targets(scope, path):
                    self._facts.establish((MAY_BE_A_BASE, symbol))
