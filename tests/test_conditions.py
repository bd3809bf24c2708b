import pytest
from hypothesis import given
from hypothesis import strategies as st

from cudabackend.config.conditions import MAX_LENGTH, MAX_NESTING, ConditionError, Release, parse

FACTS = {
    "a": True,
    "b": False,
    "torch": Release((2, 14, 1)),
    "cuda": None,
    "archs": ("8.0", "9.0a"),
    "machine": "x86_64",
    "options.head-size": 64,
}


def holds(text):
    return bool(parse(text).evaluate(FACTS.get))


@pytest.mark.parametrize(
    "text",
    [
        "torch > '2.9'",
        "torch == '2.14' and torch <= '2.14' and torch != '2.14.0'",
        "'2.9' < torch",
        "torch >= 2.10",
        "torch in ['2.13', '2.14']",
        "not cuda and not cuda < '13' and not cuda != '13'",
        "'9.0a' in archs and '9.0' not in archs",
        "machine in ('aarch64', \"x86_64\",)",
        "options.head-size > 8 and options.head-size == '64'",
        "a == true or b and b",
    ],
)
def test_true_conditions(text):
    assert holds(text)
    assert not holds(f"not ({text})")


@pytest.mark.parametrize(
    "text",
    [
        "",
        "a and",
        "a b",
        "(a",
        "a = 1",
        "a && b",
        "__import__('os')",
        "torch > 'new'",
        "'8' in machine",
        "'a",
        "archs == '8.0'",
    ],
)
def test_bad_conditions(text):
    with pytest.raises(ConditionError):
        holds(text)


def test_limits():
    assert holds("(" * MAX_NESTING + "a" + ")" * MAX_NESTING)
    for opening in ("(", "not "):
        with pytest.raises(ConditionError, match="nests"):
            parse(opening * (MAX_NESTING + 1) + "a")
    with pytest.raises(ConditionError, match="longer"):
        parse("a or " * MAX_LENGTH + "a")


expressions = st.recursive(
    st.sampled_from(["a", "b"]),
    lambda inner: st.one_of(
        inner.map("not {}".format),
        inner.map("({})".format),
        st.builds("{} {} {}".format, inner, st.sampled_from(["and", "or"]), inner),
    ),
    max_leaves=12,
)


@given(expressions)
def test_logic_agrees_with_pythons(text):
    assert holds(text) == eval(text, {"a": True, "b": False})


versions = st.tuples(st.integers(0, 30), st.integers(0, 30))


@given(versions, versions, st.sampled_from(["<", "<=", "==", "!=", ">=", ">"]))
def test_versions_compare_as_numbers(fact, other, symbol):
    result = parse(f"v {symbol} '{other[0]}.{other[1]}'").evaluate(lambda _: Release((*fact, 7)))
    assert result == eval(f"{fact} {symbol} {other}")


@given(
    st.lists(
        st.sampled_from([*FACTS, *"not and or in ( ) [ ] , == < 'x' '1.2' 3 ' = é".split()])
    ).map(" ".join)
)
def test_any_text_is_decided_or_refused(text):
    try:
        assert holds(text) != holds(f"not ({text})")
    except ConditionError as error:
        assert str(error)
