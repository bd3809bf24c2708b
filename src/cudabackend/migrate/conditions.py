"""Finds a short condition that holds in some runs and not in others."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache, reduce
from operator import and_, or_
from typing import Any

from ..config import conditions
from ..config.conditions import Release
from .explore import Exploration, truth
from .model import ANY_TEXT, Keys, Scenario

_MOST_TESTS = 24  # a longer condition would list the runs, and explain nothing


def option_name(key: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", key.lower()).strip("-")


class Conditions:
    """A set of runs is a number, with a bit for each."""

    def __init__(self, exploration: Exploration) -> None:
        self.options: dict[str, Keys] = {}
        self._keys: dict[str, str] = {}  # the scenario's key for each option
        for key, values in exploration.choices.items():
            if key[0] in "$-":
                truths = set(map(truth, values))
                is_switch = truths in ({True}, {False})
                default = not truths.pop() if is_switch else exploration.defaults[key] or ""
                name = option_name(key)
                self._keys[name] = key
                self.options[name] = {"default": default} | (
                    {"env": key[1:]} if key[0] == "$" else {}
                )
        scenarios = [run.scenario for run in exploration.runs]
        self._tests = {
            text: sum(self._holds(text, one) << n for n, one in enumerate(scenarios))
            for text in self._candidates(exploration.choices, scenarios)
        }
        self.find = cache(self._find)

    def _candidates(self, choices: dict[str, list[str]], runs: list[Scenario]) -> Iterator[str]:
        """Of two that fit equally well, the earlier is taken."""
        yield from ("gpu", "not gpu", "cuda", "rocm", "not rocm")
        for name, option in self.options.items():
            default = option["default"]
            for value in choices[self._keys[name]]:
                if isinstance(default, bool) or (value == ANY_TEXT and not default):
                    yield from (f"options.{name}", f"not options.{name}")
                elif "'" not in (text := default if value == ANY_TEXT else value):
                    yield from (f"options.{name} == '{text}'", f"options.{name} != '{text}'")
        for fact, value in ("platform", "win32"), ("machine", "aarch64"):
            yield from (f"{fact} == '{value}'", f"{fact} != '{value}'")
        for fact in (fact for fact in ("cuda", "torch", "python") if fact in choices):
            for value in dict.fromkeys(scenario[fact] for scenario in runs):
                yield from (f"{fact} >= '{value}'", f"{fact} < '{value}'")
        for arch in dict.fromkeys(one for scenario in runs for one in self.fact("archs", scenario)):
            yield from (f"'{arch}' in archs", f"'{arch}' not in archs")

    def fact(self, name: str, scenario: Scenario) -> Any:
        gpu = scenario["gpu"]
        if option := name.partition("options.")[2]:
            default, value = self.options[option]["default"], scenario.get(self._keys[option])
            return default if value is None else truth(value) if type(default) is bool else value
        if name in ("cuda", "torch", "python"):
            return Release.parse(scenario[name]) if name != "cuda" or gpu == "cuda" else None
        archs = tuple(scenario["archs"].replace("+PTX", "").split(";")) if gpu == "cuda" else ()
        return {**scenario, "gpu": gpu != "none", "rocm": gpu == "rocm", "archs": archs}[name]

    def _holds(self, text: str, scenario: Scenario) -> bool:
        return bool(conditions.parse(text).evaluate(lambda name: self.fact(name, scenario)))

    def _find(self, true: int, false: int) -> str | None:
        """Empty if it always holds, and None if no short condition fits."""
        terms: list[list[str]] = []
        left = true
        while left and false:
            # Most runs request one architecture, so that "none of the others" fits too easily.
            positive = [test for test in self._tests if "not in" not in test]
            term = self._term(left & -left, true, false, positive)
            term = term or self._term(left & -left, true, false, list(self._tests))
            if not term:
                return None
            terms.append(term)
            left &= ~self._where(term)
        for term in terms[::-1]:
            if not true & ~reduce(
                or_, (self._where(other) for other in terms if other is not term), 0
            ):
                terms.remove(term)
        # What one term needs, and every true run has, the others most likely need as well.
        used = {test for term in terms for test in term}
        shared = [one for one, runs in self._tests.items() if one in used and not true & ~runs]
        rests = [[test for test in term if test not in shared] for term in terms]
        if len(shared) + sum(map(len, rests)) > _MOST_TESTS:
            return None
        either = " or ".join(map(" and ".join, rests)) if all(rests) else ""
        return " and ".join(
            [f"({either})" if shared and rests[1:] else either] * bool(either) + shared
        )

    def _term(self, run: int, true: int, false: int, usable: list[str]) -> list[str]:
        """Tests that hold for that run, for many that are like it, and for no false one."""
        tests, term = self._tests, list[str]()
        while rest := false & self._where(term):
            kept = true & self._where(term)
            scores = {
                test: (kept & tests[test]).bit_count() ** 2 * (rest & ~tests[test]).bit_count()
                for test in usable
                if tests[test] & run
            }
            best = max(scores, key=scores.__getitem__)
            if not scores[best]:
                return []
            term.append(best)
        for test in term[::-1]:
            others = [other for other in term if other != test]
            # A test of CUDA's version may serve only to tell CUDA from the rest.
            for weaker in ([], ["cuda"])[: 1 + test.startswith("cuda ")][::-1]:
                term = [*others, *weaker] if not false & self._where([*others, *weaker]) else term
        return term

    def _where(self, term: list[str]) -> int:
        return reduce(and_, (self._tests[test] for test in term), -1)
