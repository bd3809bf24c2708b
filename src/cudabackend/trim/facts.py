"""What is known so far, and which declarations wait to be kept until more is."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence

from .declarations import Declaration

# Any one fact of a condition meets it.
Condition = Sequence[Hashable]


class Facts:
    """Facts only ever become true, so the order in which they are found does not matter."""

    def __init__(self) -> None:
        self.known: set[Hashable] = set()
        self.unvisited: list[Declaration] = []
        self._waiting: defaultdict[Hashable, list[tuple[Declaration, set[int], int]]]
        self._waiting = defaultdict(list)

    def keep(self, declaration: Declaration) -> None:
        if not declaration.used:
            declaration.used = declaration.kept = True
            self.unvisited.append(declaration)

    def keep_when(self, declaration: Declaration, conditions: Iterable[Condition]) -> None:
        """Keeps it once all these conditions, or all those of another call, are met."""
        unmet = [facts for facts in conditions if self.known.isdisjoint(facts)]
        if not unmet:
            self.keep(declaration)
        remaining = set(range(len(unmet)))
        for index, facts in enumerate(unmet):
            for fact in facts:
                self._waiting[fact].append((declaration, remaining, index))

    def establish(self, fact: Hashable) -> bool:
        """Says whether the fact is new."""
        if fact in self.known:
            return False
        self.known.add(fact)
        for declaration, remaining, index in self._waiting.pop(fact, ()):
            remaining.discard(index)
            if not remaining:
                self.keep(declaration)
        return True
