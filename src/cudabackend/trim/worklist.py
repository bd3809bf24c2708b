"""What is known about the kept code so far, and the work that waits until more is known."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial

from .declarations import Declaration

# Any one fact of a condition meets it.
Condition = Sequence[Hashable]
Action = Callable[[], object]


class Worklist:
    """Facts only ever become true, so the order in which they are found does not matter."""

    def __init__(self) -> None:
        self.known: set[Hashable] = set()
        self.unvisited: list[Declaration] = []
        self._waiting: defaultdict[Hashable, list[tuple[Action, set[int], int]]] = defaultdict(list)

    def keep(self, declaration: Declaration) -> None:
        if not declaration.used:
            declaration.used = declaration.kept = True
            self.unvisited.append(declaration)

    def keep_when(self, declaration: Declaration, conditions: Iterable[Condition]) -> None:
        """Keeps it once all these conditions, or all those of another call, are met."""
        self.when_all(conditions, partial(self.keep, declaration))

    def when(self, fact: Hashable, action: Action) -> None:
        self.when_all([[fact]], action)

    def when_all(self, conditions: Iterable[Condition], action: Action) -> None:
        unmet = [facts for facts in conditions if self.known.isdisjoint(facts)]
        if not unmet:
            action()
            return
        remaining = set(range(len(unmet)))
        for index, facts in enumerate(unmet):
            for fact in facts:
                self._waiting[fact].append((action, remaining, index))

    def establish(self, fact: Hashable) -> bool:
        """Says whether the fact is new."""
        if fact in self.known:
            return False
        self.known.add(fact)
        for action, remaining, index in self._waiting.pop(fact, ()):
            if index in remaining:
                remaining.remove(index)
                if not remaining:
                    action()
        return True
