"""Overlap is exact: it agrees with trying every path."""

import itertools
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ensemble_git.rules import patterns

NAMES = ["".join(letters) for n in (1, 2, 3) for letters in itertools.product("ab", repeat=n)]
PATHS = ["/".join(parts) for n in (1, 2, 3) for parts in itertools.product(NAMES, repeat=n)]
segments = st.one_of(st.just("**"), st.text("ab*?", min_size=1, max_size=3))
globs = st.lists(segments, min_size=1, max_size=3).map("/".join).map(patterns.key)


def oracle(pattern, files_only):
    """A regular expression, written independently, for paths with a slash added."""
    parts = [
        "(?:[^/]+/)*" if part == "**" else part.replace("?", "[^/]").replace("*", "[^/]*") + "/"
        for part in pattern.split("/")
    ]
    expression = re.compile("".join(parts) + ("" if files_only else "(?:[^/]+/)*"))
    return lambda path: bool(expression.fullmatch(path + "/"))


def overlap(first, second):
    return patterns.overlap(
        first, patterns.looks_like_file(first), second, patterns.looks_like_file(second)
    )


@settings(max_examples=400)
@given(globs, st.booleans(), globs, st.booleans())
def test_overlap_agrees_with_brute_force(a, a_files, b, b_files):
    # What names something inside a "file" makes it a directory.
    in_a = oracle(a, a_files and not b.startswith(a + "/"))
    in_b = oracle(b, b_files and not a.startswith(b + "/"))
    common = patterns.overlap(a, a_files, b, b_files)
    if common is None:
        assert not any(in_a(path) and in_b(path) for path in PATHS)
    else:
        assert in_a(common) and in_b(common)


@settings(max_examples=400)
@given(globs.filter(patterns.is_glob), st.booleans(), st.sampled_from(PATHS))
def test_covers_agrees_with_brute_force(pattern, files_only, path):
    covered = patterns.covers(pattern, files_only, path)
    assert covered == oracle(pattern, files_only)(path)
    assert not covered or patterns.anchor(pattern) in patterns.anchors_above(path)


@pytest.mark.parametrize(
    ("first", "second", "common"),
    [
        ("src/**", "src/app.rs", "src/app.rs"),
        ("src/*.py", "src/auth*", "src/auth.py"),
        ("src/api", "src/*/x.py", "src/api/x.py"),
        ("docs/*.md", "src/*.py", None),
        ("src/a", "src/ab", None),
        ("**/*.md", "src/app.py", None),
        ("**/*.md", "**/*.py", None),
        ("conf.d", "conf.d/site.conf", "conf.d/site.conf"),
        ("app/[id]/page.tsx", "app/i/page.tsx", None),
        ("app/[id]/page.tsx", "app/*/page.tsx", "app/[id]/page.tsx"),
        ("a.{js,ts}", "a.js", None),
        ("CAFE\u0301/x.py", "caf\u00e9", "caf\u00e9/x.py"),
        ("**", "resource:db", None),
        ("resource:DB", "resource:db", "resource:db"),
        (".?", "?.", None),
    ],
)
def test_known_pairs_in_either_order(first, second, common):
    assert overlap(first, second) == overlap(second, first) == common


def test_a_wildcard_in_a_real_file_name_is_an_ordinary_character():
    assert not patterns.covers("a?.py", True, "a*b.py")
    assert not patterns.covers("src/x*/y.py", True, "src/**/y.py")
    assert patterns.covers("a*.py", True, "a?.py")


def test_the_longest_patterns_do_not_backtrack():
    assert overlap("*a" * 500 + "*b.x", "a" * 1000 + ".x") is None
    assert overlap("**/a/" * 200 + "b.x", "a/" * 500 + "c.x") is None
