"""Our choice of files against git's own, on random trees."""

import os
import random
import re
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import Project, run, write

from cudabackend.dist.patterns import Patterns
from cudabackend.dist.tree import Tree

NAMES = ["a", "b", "ab", "a.c", "b.c", "A1", "a b", "[a]", "!a", "#a", "a*", "a-", "é"]
PARTS = r"a b ab a.c * ** *.c a* *b* a? ?.c [ab] [!a]* [a-b].c [b-a] [[:upper:]]* []a]* [a-] a[ \[a] \!a \#a a\* é".split()
PROJECT = '[project]\nname = "p"\nversion = "1"\n'


def random_rules(chance):
    def rule():
        parts = "/".join(
            chance.choices([*PARTS, "a b", "**", "*"], k=chance.choice([1, 1, 1, 2, 3]))
        )
        start, end = (
            chance.choice(["", "", "", "!", "!", "/", "#"]),
            chance.choice(["", "", "/", " "]),
        )
        return start + parts + end

    return chance.choice(["\n", "\r\n"]).join(rule() for _ in range(chance.randrange(5)))


def random_tree(chance, folder, depth=3):
    write(folder / ".gitignore", random_rules(chance).encode())
    for name in chance.sample(NAMES, 5):
        if depth and chance.random() < 0.5:
            random_tree(chance, folder / name, depth - 1)
        else:
            write(folder / name, "")


def ours(root):
    walk = Tree(Project(root).pipeline().facts).walk("", with_ignored=False)
    return {path for path, _ in walk} - {"pyproject.toml"}


def gits(root):
    """What `git add` takes, which is not the question that we ask it."""
    run("git", "add", "-A", cwd=root)
    names = run("git", "ls-files", "-z", cwd=root).stdout.split("\0")
    return {
        name for name in names if os.path.basename(name) not in ("", ".gitignore", "pyproject.toml")
    }


@pytest.mark.parametrize("seed", range(40))
def test_with_no_repository_the_patterns_give_what_git_would(tmp_path, seed):
    random_tree(random.Random(seed), root := tmp_path / "project")
    write(root / "pyproject.toml", PROJECT)
    chosen = ours(root)
    run("git", "init", "-q", root)
    assert chosen == gits(root)


@pytest.mark.parametrize("seed", range(20))
def test_in_a_checkout_with_rules_at_every_level(tmp_path, monkeypatch, seed):
    chance, top = random.Random(seed), tmp_path / "repository"
    random_tree(chance, root := top / chance.choice(["", "a", "a/b"]))
    write(root / "pyproject.toml", PROJECT)
    run("git", "init", "-q", top)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    for path in (tmp_path / "git/ignore", top / ".git/info/exclude", top / ".gitignore"):
        write(path, random_rules(chance).encode())
    everything = sorted(
        str(p) for p in root.rglob("[!.]*") if p.is_file() and ".git" not in p.parts
    )
    tracked = [root / "pyproject.toml", *chance.sample(everything, 3)]
    run("git", "--literal-pathspecs", "add", "-f", *tracked, cwd=root)
    assert ours(root) == gits(root)


def test_a_submodule_answers_for_itself(plain, tmp_path):
    inner = Project(plain / "plain/vendored")
    inner.write("lib/tracked.py", "")
    inner.commit()
    inner.write(".gitignore", "lib/\nsecret.txt\n")
    inner.write("secret.txt", "")
    plain.write(".gitignore", "*.py\n")
    plain.commit()
    # As in one of git's hooks.
    names = plain.sdist(GIT_DIR=plain / ".git", GIT_INDEX_FILE=plain / ".git/index").names
    assert [name for name in names if "vendored" in name] == ["plain/vendored/lib/tracked.py"]


def test_an_sdist_unpacked_in_a_checkout_keeps_all_its_files(plain, tmp_path):
    plain.write("plain/lib/module.py", "")
    plain.commit()
    plain.write(".gitignore", "lib/\n")
    plain.change("sdist", include=[".gitignore"])
    unpacked = shutil.move(plain.sdist().unpack(), plain / "unpacked")
    assert "plain/lib/module.py" in Project(unpacked).sdist().names


@pytest.mark.parametrize("why", ["another owner", "no git", "a lost repository"])
def test_when_git_refuses_the_build_says_so(plain, tmp_path, why):
    plain.commit()
    write(tmp_path / "git/ignore", "global.txt")
    plain.write(".gitignore", "local.txt")
    for name in ("global.txt", "local.txt"):
        plain.write(f"plain/{name}", "")
    variables = {"XDG_CONFIG_HOME": tmp_path}
    if why == "a lost repository":
        shutil.rmtree(plain / ".git")
        plain.write(".git", "gitdir: /nowhere")
    elif why == "no git":
        variables["PATH"] = tmp_path
    else:
        variables["GIT_TEST_ASSUME_DIFFERENT_OWNER"] = 1
    sdist = plain.sdist(**variables)
    assert sdist.output.count("git refuses") == 1
    assert ("safe.directory" in sdist.output) == (why == "another owner")
    assert [name for name in sdist.names if name.startswith("plain/")] == ["plain/__init__.py"]
    plain.change(defines=["COMMIT={git.sha}"])
    assert "{git.sha}" in plain.sdist(fails=True, **variables).output


@given(st.text("ab*", min_size=1, max_size=8), st.text("ab", min_size=1, max_size=8))
def test_stars_match_as_they_would_with_backtracking(pattern, name):
    expected = re.fullmatch(pattern.replace("*", ".*"), name)
    assert Patterns([pattern]).cover(name) == bool(expected)


@given(st.text("a/*?[]!^-\\:# ", max_size=12), st.text("a/[]-\\ ", max_size=8))
def test_no_line_of_an_ignore_file_is_an_error(line, path):
    assert Patterns([line]).cover(path) in (True, False)


def test_many_stars_take_no_longer_than_few():
    assert not Patterns(["*a" * 40 + "b"]).cover("a" * 250)
    assert not Patterns(["**/a/" * 40 + "b"]).cover("a/" * 250 + "c")
