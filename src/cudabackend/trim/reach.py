"""Decides which of the library's declarations the project's code can reach."""

from __future__ import annotations

import re
from collections.abc import Hashable
from functools import cache

from . import device, heads, roots
from .declarations import Declaration, Unit
from .facts import Condition, Facts
from .heads import ASSERTION, CLASS, ENUM, FUNCTION, OPERATOR, UNKNOWN, VARIABLE
from .lookup import Context, Lookup
from .namespaces import Namespace, enter, resolve
from .symbols import Symbols
from .uses import CALLED, CALLED_EMPTY, MENTIONED

_OVERRIDDEN = "overridden"
_EVERY_MEMBER = "every member"
_VIRTUAL = re.compile(r"\b(?:virtual|override|final)\b")
_EXPLICIT_INSTANTIATION = re.compile(r"template\s+(?:class|struct)\s+([\w:]+)")
_FRIEND_CLASS = re.compile(r"(?:template\s*<[^;]*>\s*)?friend\s+(?:class|struct)\s+([\w:]+)\s*;")
_TYPEDEF = re.compile(r"(?:__extension__\s+)?typedef\b")
_EXTERN_ONLY = re.compile(r"extern\s+(?!template\b)[^={:]*")
_ENUMERATOR = re.compile(r"[{,]\s*(\w+)")


class Reach:
    """Marks what is reached as `kept`. In a device pass, host bodies go to `emptied`."""

    def __init__(self, unit: Unit, device_pass: bool) -> None:
        self._unit = unit
        self._code = unit.source.code
        self._device_pass = device_pass
        self._symbols = Symbols(unit)
        self._facts = Facts()
        self._lookup = Lookup(self._code, self._symbols, self._facts)
        self._visible = cache(Namespace.visible)
        self._contexts: dict[Declaration, Context] = {}
        self._launchers = set(device.kernel_launchers(unit))
        self.members: list[Declaration] = []
        self.emptied: set[Declaration] = set()

    def run(self, also_used: str) -> None:
        unit, facts = self._unit, self._facts
        for declaration in unit.library:
            self._register(declaration)
        for declaration in self._launchers:
            facts.establish((_EVERY_MEMBER, (declaration.namespace, declaration.head.name)))
            facts.keep(declaration)
        self._lookup.scan(
            roots.IMPLICIT_USES + also_used, unit.root, Context(self._visible(unit.root))
        )
        if self._device_pass:
            self.emptied |= device.idle_project_functions(unit, self._launchers, self._symbols)
        for declaration in unit.project:
            self._scan_whole(declaration)
        while facts.unvisited:
            self._visit(facts.unvisited.pop())

    def _register(self, declaration: Declaration) -> None:
        head = declaration.head
        if head.kind == UNKNOWN:
            if not self._add_typedef(declaration) and not self._add_externs(declaration):
                self._facts.keep(declaration)
            return
        if head.kind == ASSERTION:
            return
        if roots.acts_unnamed(declaration, self._code, self._symbols):
            self._facts.keep(declaration)
        if head.qualifier and not self._move_to_its_namespace(declaration):
            self._register_member_definition(declaration)
        elif head.kind == OPERATOR:
            self._symbols.operators[declaration.namespace].append(declaration)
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
        inherits = class_name != owner[1] or any(other.head.has_bases for other in classes)
        self._contexts[declaration] = Context(self._visible(owner[0]), owner, inherits)
        conditions: list[Condition] = [[owner]]
        # With no body, `T C::name(x);` defines a static variable, unless it declares a specialisation.
        if (
            declaration.body
            or (
                self._code.startswith("template", declaration.start)
                and not roots.is_generic(declaration, self._code)
            )
        ) and _is_ordinary_function(declaration, class_name):
            self._symbols.defined_outside[owner].add(head.name)
            conditions.append([(owner, head.name), (CALLED, head.name), (_EVERY_MEMBER, owner)])
        if head.arguments:
            conditions += self._symbols.required_types(declaration, by_parameters=False)
        self._facts.keep_when(declaration, conditions)

    def _register_members(self, owner: Declaration, outer: Context) -> None:
        name = owner.head.name
        members = list(self._unit.members(owner))
        methods = {member for member in members if _is_ordinary_function(member, name)}
        context = Context(
            outer.scope,
            outer.owner or (owner.namespace, name),
            outer.inherits or owner.head.has_bases,
            frozenset(member.head.name for member in methods),
        )
        self.members += members
        for member in members:
            self._contexts[member] = context
            if owner in self._launchers:
                self._launchers.add(member)
            text = self._code[member.start : member.body or member.end]
            if member in methods:
                self._register_method(member, text, context)
                continue
            friend = _FRIEND_CLASS.match(text) if "friend" in text else None
            befriended = self._symbols.find_path(context.scope, friend[1]) if friend else []
            self._facts.keep_when(member, [befriended] if befriended else [])

    def _register_method(self, member: Declaration, text: str, context: Context) -> None:
        name = member.head.name
        reasons: list[Hashable] = [(CALLED, name), (_EVERY_MEMBER, context.owner)]
        if "static" in member.head.specifiers:
            reasons.append((MENTIONED, name))
        elif _takes_no_arguments(text):
            reasons.append((CALLED_EMPTY, name))
        reasons.append((context.owner, name))
        if _VIRTUAL.search(text):
            self._keep_virtual(member, context)
        elif context.inherits:
            reasons.append((_OVERRIDDEN, name))
        self._facts.keep_when(member, [] if roots.is_self_acting(text) else [reasons])

    def _keep_virtual(self, member: Declaration, context: Context) -> None:
        """It has a place in the table of virtual functions, called or not."""
        member.kept = True
        self._facts.establish((_OVERRIDDEN, member.head.name))
        assert context.owner
        if member.in_template or member.head.name in self._symbols.defined_outside[context.owner]:
            self._facts.keep(member)
        else:
            self._lookup.scan_uncalled(self._text_of(member), member.start, context)

    def _visit(self, declaration: Declaration) -> None:
        head = declaration.head
        context = self._contexts.get(declaration)
        if context is None:
            if head.kind == UNKNOWN:
                self._scan_whole(declaration)
                return
            context = Context(self._visible(declaration.namespace))
            if head.name and head.kind not in (OPERATOR, FUNCTION):
                self._lookup.use_symbol((declaration.namespace, head.name))
        elif head.kind == FUNCTION:  # its overloads and its definition stay with it
            self._facts.establish((context.owner, head.name))
        if head.kind == CLASS and declaration.body:
            self._register_members(declaration, context)
        self._lookup.scan(self._text_of(declaration), declaration.namespace, context)

    def _text_of(self, declaration: Declaration) -> str:
        """The code whose names it uses. Declaring a name is not using it."""
        head, code = declaration.head, self._code
        start, end = declaration.start, declaration.end
        if head.kind == CLASS:
            return code[start : declaration.body or end]
        if head.kind == ENUM:
            return _ENUMERATOR.sub(" ", code[start:end])
        if self._device_pass and declaration not in self._launchers:
            context = self._contexts.get(declaration)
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
        for name in filter(None, declaration.head.qualifier.split("::")):
            scope |= enter(scope, name)
        if found := _EXPLICIT_INSTANTIATION.match(text):
            for symbol in self._symbols.find_path(scope, found[1]):
                self._facts.establish((_EVERY_MEMBER, symbol))
        self._lookup.scan(text, declaration.namespace, Context(scope, inherits=True))


def _is_ordinary_function(member: Declaration, class_name: str) -> bool:
    """Whether it is a member function that is only ever called by its name."""
    head = member.head
    return (
        head.kind == FUNCTION
        and head.name != class_name
        and not head.name.startswith("~")
        and "friend" not in head.specifiers
    )


@cache
def _takes_no_arguments(text: str) -> bool:
    return heads.takes_no_arguments(text, heads.read_head(text))
