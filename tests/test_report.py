"""`cudabackend report`."""

from html.parser import HTMLParser
from pathlib import Path

from command_line import as_json, cudabackend

from cudabackend.cli.report.analysis import Analysis
from cudabackend.cli.report.page import page
from cudabackend.graph.history import History, Step


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


def test_a_real_build_with_markup_in_a_files_name(cuda):
    name = "csrc/<script>&amp;\" onclick='x'.cpp"
    cuda.write(name, "")
    cuda.build(CUDABACKEND_TRIM_ALWAYS="true")
    cuda.build(CUDABACKEND_TRIM_ALWAYS="true")  # one with nothing to do leaves the record alone
    result = as_json("report", cwd=cuda.root)
    steps = {step["name"]: step for step in result["steps"]}
    kernel = steps["csrc/kernel.cu"]
    assert len(steps) == 5 and kernel["how"] == "trimmed" and kernel["memory"] > 2**24
    assert kernel["text_before"] > kernel["text_after"] > 0
    assert result["critical_path"][0] == result["fix_first"]["name"] == "csrc/kernel.cu"
    assert result["critical_path"][1].startswith("plain/_core")
    parsed = Parsed(Path(result["report"]).read_text())
    assert name in parsed.text and "% removed" in parsed.text
    assert "script" not in parsed.tags and not parsed.attributes & {"onclick", "src", "href"}


def test_a_failed_build_cache_hits_and_a_file_in_the_way(fixture):
    fixture("plain", "first").build()
    project = fixture("plain")
    project.write("z.cpp", "#error")
    project.change(sources=["z.cpp"])
    project.error({"jobs": "3"})
    result = as_json("report", "-o", "out/page.html", cwd=project.root)
    assert (result["succeeded"], result["cache_hits"]) == (False, 2)
    assert result["fix_first"]["name"] == "z.cpp"
    assert "wrote" in cudabackend("report", "-o", "out/page.html", cwd=project.root)
    assert "not a report" in cudabackend("report", "-o", "z.cpp", cwd=project.root, status=1)
    assert (project / "z.cpp").read_text() == "#error"
    next(project.root.glob("build/*/last-build.json")).write_text("[1]")
    assert "no record of a build" in cudabackend("report", cwd=project.root, status=1)


def test_jobs_memory_and_the_critical_path():
    steps = [
        Step("engine", "engine", "dependency", "built", 0, 1),
        Step("a.o", "a.cpp", "c++", "full headers", 1, 7, memory=300, why_untrimmed="a <reason>"),
        Step("b.o", "b.cu", "cuda", "trimmed", 1, 5, memory=200),
        Step("c.o", "c.cu", "cuda", "trimmed", 5, 10, memory=100),
        Step("d.o", "d.o", "link", "linked", 10, 12, inputs=("b.o", "c.o", "up-to-date.o")),
        Step("x.so", "x.so", "link", "linked", 12, 13, inputs=("a.o", "b.o", "c.o", "d.o")),
    ]
    analysis = Analysis(History("x 1", True, [], 2, 1000, 1, steps))
    assert [step.name for step in analysis.critical_path] == ["engine", "c.cu", "d.o", "x.so"]
    assert (len(analysis.lanes), analysis.peak_memory) == (2, 500)
    text = Parsed(page(analysis)).text
    assert "Fix first: a.cpp" in text and "not possible: a <reason>" in text
