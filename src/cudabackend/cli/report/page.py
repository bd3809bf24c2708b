"""The report as HTML, with no script and nothing to fetch.

It is built as a tree, whose serialiser escapes every text, so that a file's name is never markup.
"""

from __future__ import annotations

import time
from itertools import pairwise
from pathlib import Path
from xml.etree.ElementTree import Element, tostring

from ...graph.history import Step
from ...messages import amount, duration, size
from .analysis import Analysis

SIGNATURE = "cudabackend report"
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_TICKS = 5


def _tag(tag: str, /, *children: Element | str, **attributes: str) -> Element:
    """A trailing `_` is dropped from an attribute's name, and any other becomes `-`."""
    element = Element(tag, {k.rstrip("_").replace("_", "-"): v for k, v in attributes.items()})
    for child in children:
        if not isinstance(child, str):
            element.append(child)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + child
        else:
            element.text = (element.text or "") + child
    return element


def page(analysis: Analysis) -> str:
    history = analysis.history
    head = _tag(
        "head",
        _tag("meta", charset="utf-8"),
        _tag("meta", name="generator", content=SIGNATURE),
        _tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        _tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        _tag("title", f"Build of {history.project}"),
        _tag("style", Path(__file__).with_name("style.css").read_text(encoding="utf-8")),
    )
    moment = time.strftime("%Y-%m-%d %H:%M", time.localtime(analysis.start))
    verdict = "Built" if history.succeeded else "Failed or was stopped"
    body = _tag(
        "body",
        _tag("h1", history.project),
        _tag("p", f"{verdict} on {moment}, with {amount(history.jobs, 'job')}", class_="aside"),
        _figures(analysis),
        *_first_to_fix(analysis),
        *_timeline(analysis),
        *_memory(analysis),
        *_critical_path(analysis),
        *_files(analysis),
        _tag("h2", "Toolchain"),
        _tag("ul", *(_tag("li", line) for line in history.choices)),
    )
    tree = _tag("html", head, body, lang="en")
    return f"<!doctype html>\n{tostring(tree, encoding='unicode', method='html')}\n"


def _removed(before: int, after: int) -> str:
    return f"{1 - after / before:.0%}" if before else "none"


def _figures(analysis: Analysis) -> Element:
    current = analysis.history.up_to_date
    figures = {
        "from first step to last": duration(analysis.seconds),
        "critical path": duration(sum(step.seconds for step in analysis.critical_path)),
        "memory at most": size(analysis.peak_memory),
        f"cache hits{f', and {current} up to date' if current else ''}": (
            f"{analysis.cache_hits} of {len(analysis.compiles)}"
        ),
        "of the text trimmed": _removed(analysis.text_before, analysis.text_after),
    }
    cards = (_tag("div", _tag("b", value), label) for label, value in figures.items())
    return _tag("div", *cards, class_="figures")


def _first_to_fix(analysis: Analysis) -> list[Element]:
    if not analysis.first_to_fix:
        return []
    step, advice = analysis.first_to_fix
    start = (_tag("b", "Fix first: "), _tag("code", step.name))
    return [_tag("p", *start, f", {duration(step.seconds)}. {advice}", class_="advice")]


def _class_of(step: Step) -> str:
    return step.how.replace(" ", "-")


def _span(start: float, end: float, analysis: Analysis) -> str:
    left, width = (start - analysis.start) / analysis.seconds, (end - start) / analysis.seconds
    return f"left:{left:.3%};width:{width:.3%}"


def _row(label: str, *content: Element, class_: str) -> Element:
    return _tag("div", _tag("span", label), _tag("div", *content, class_=class_), class_="row")


def _timeline(analysis: Analysis) -> list[Element]:
    def bar(step: Step) -> Element:
        return _tag(
            "div",
            step.name.rpartition("/")[2],
            class_=f"{_class_of(step)}{' critical' if step in analysis.critical_path else ''}",
            style=_span(step.start, step.end, analysis),
            title=f"{step.name}: {step.how}, {duration(step.seconds)}",
        )

    rows = [
        _row(f"job {number}", *map(bar, lane), class_="lane")
        for number, lane in enumerate(analysis.lanes, 1)
    ]
    ticks = (_tag("span", duration(analysis.seconds * n / _TICKS)) for n in range(_TICKS + 1))
    kinds = {step.how: _class_of(step) for step in analysis.steps}
    kinds["critical path"] = "critical"
    legend = (_tag("span", _tag("i", class_=style), label) for label, style in kinds.items())
    return [
        _tag("h2", "Timeline"),
        *rows,
        _row("", *ticks, class_="axis"),
        _row("", *legend, class_="legend"),
    ]


def _memory(analysis: Analysis) -> list[Element]:
    peak = analysis.peak_memory
    if not peak:
        return []
    columns = [
        _tag(
            "div",
            style=f"{_span(start, end, analysis)};height:{total / peak:.1%}",
            title=size(total),
        )
        for (start, total), (end, _) in pairwise(analysis.memory)
        if total > 0
    ]
    note = (
        "The sum of the running compiles' peaks. "
        f"The budget was {size(analysis.history.memory_budget)}."
    )
    return [
        _tag("h2", "Memory"),
        _row(size(peak), *columns, class_="memory"),
        _tag("p", note, class_="aside"),
    ]


def _critical_path(analysis: Analysis) -> list[Element]:
    chain = (
        _tag("li", _tag("code", step.name), f" {duration(step.seconds)}")
        for step in analysis.critical_path
    )
    return [
        _tag("h2", "Critical path"),
        _tag("ol", *chain),
        _tag("p", "Each of these waits for the one before.", class_="aside"),
    ]


def _trimming(step: Step) -> str:
    if step.why_untrimmed:
        return f"not possible: {step.why_untrimmed}"
    if step.text_before:
        sizes = f"{size(step.text_before)} to {size(step.text_after)}"
        return f"{_removed(step.text_before, step.text_after)} removed: {sizes}"
    return "not tried: turned off, or no large headers" if step.how == "compiled" else ""


def _files(analysis: Analysis) -> list[Element]:
    titles = ("File", "Result", "Time", "Waited", "Memory", "Trimming")
    rows = [
        _tag(
            "tr",
            _tag("td", _tag("code", step.name)),
            _tag("td", _tag("i", class_=_class_of(step)), step.how),
            _tag("td", duration(step.seconds)),
            _tag("td", duration(step.waited)),
            _tag("td", size(step.memory) if step.memory else ""),
            _tag("td", _trimming(step)),
        )
        for step in analysis.compiles
    ]
    table = _tag("table", _tag("tr", *(_tag("th", title) for title in titles)), *rows)
    return [_tag("h2", "Files"), _tag("div", table, class_="scrolls")] if rows else []
