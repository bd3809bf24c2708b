"""Random C++ in which a few names are overloaded, hidden, imported and detected in every way.

Each function adds its own number to its result, so a value tells which ones were chosen. Much of
it is invalid; each declaration has a line of its own, so that the compiler can weed those out.
"""

import random
import re
from itertools import count

# A capital word after `$` is replaced by one of its forms; the words that the class below knows
# stand for names and numbers.
GRAMMAR = {
    "F": ["f", "g"],
    "IN": ["a::", "b::", "::", "a::deep::"],
    "TYPE": ["int", "long", *["$CLASS"] * 7, "::a::Box<$CLASS>", "$CLASS::type"],
    "VALUE": ["$CLASS{}", "$CLASS{}", "$KNOWN", "$KNOWN", "$KNOWN", "($CLASS*)nullptr"],
    "ARGUMENT": ["$VALUE", "$VALUE", "$LOCAL"],
    "PARAMETER": [*["$TYPE x", "const $TYPE& x"] * 3, "$TYPE&& x", "const $CLASS* x"],
    "DEDUCED": ["T x", "T x", "const ::a::Box<T>& x", "T* x"],
    "OPERATOR": ["+", "*"],
    "EXPRESSION": [
        *["$F($ARGUMENT)"] * 3,
        "$IN$F($ARGUMENT)",
        "$F({})",
        "$F({$ARGUMENT})",
        "$F<$TYPE>($ARGUMENT)",
        "($ARGUMENT).$F($ARGUMENT)",
        "($ARGUMENT).$F()",
        "($ARGUMENT).template $F<$TYPE>()",
        "static_cast<const $CLASS&>($CLASS{}).$F($ARGUMENT)",
        "$CLASS::$F($ARGUMENT)",
        "static_cast<int (*)($TYPE)>($F)({})",
        "int($ARGUMENT $OPERATOR $ARGUMENT)",
        "int(-$ARGUMENT)",
        "int(($ARGUMENT)($ARGUMENT))",
        "::a::Box<$TYPE>::k",
        "::a::Box<decltype($ARGUMENT)>::k",
        "::a::number<$TYPE>",
        "$CLASS::k",
        "$INk",
        "k",
        "[](int f) { return f; }(int($ARGUMENT.k)) + static_cast<int (*)($TYPE)>(f)({})",
        "[] { using a = $CLASS; return a::$F(1); }()",
        "detect($ARGUMENT, 0)",
        "$INdetect($ARGUMENT, 0)",
    ],
    "IMPORT": ["", "", "", "", "using namespace a;", "using namespace b;", "using $IN$F;"],
    "BODY": [
        "{ return $N; }",
        "{ return $N; }",
        "{ $IMPORT return $N + $EXPRESSION % 999 * 999; }",
    ],
    "MEMBER": [
        "",
        "explicit constexpr $SELF($PARAMETER) {}",
        "constexpr $SELF($PARAMETER) {}",
        "constexpr operator $TYPE() const { return {}; }",
        "template <class T> constexpr operator T() const { return {}; }",
        "template <class T> constexpr $SELF(::a::Box<T>) {}",
        "using Box = $TYPE;",
        "constexpr int $F($PARAMETER) const $BODY",
        "constexpr int $F() const { auto x = 0; $BODY }",
        "constexpr int $F($TYPE x = {}) const $BODY",
        "template <class T> constexpr int $F(T x = {}) const $BODY",
        "static constexpr int $F($PARAMETER) $BODY",
        "virtual constexpr int $F(int x) const $BODY",
        "friend constexpr int $F($SELF x) $BODY",
        "constexpr int operator$OPERATOR($PARAMETER) const $BODY",
        "constexpr int operator()($PARAMETER) const $BODY",
        "using $BASE::$F;",
        "using type = $TYPE;",
        "static constexpr int k = $N;",
    ],
    "DETECTED": [
        "$F(x)",
        "$F(x)",
        "x.$F()",
        "x.$F(1)",
        "-x",
        "x + x",
        "T::k",
        "&T::$F",
        "typename T::type{}",
    ],
    "DECLARATION": [
        *["struct $NEWTYPE { constexpr $SELF() {} $MEMBER $MEMBER };"] * 4,
        *["struct $NEWTYPE : $NEWBASE { constexpr $SELF() {} $MEMBER $MEMBER };"] * 2,
        "struct $NEWTYPE { constexpr int $METHOD(int) const; };"
        " constexpr int $SELF::$SAME(int x) const $BODY",
        *["constexpr int $F($PARAMETER) $BODY"] * 5,
        *["template <class T> constexpr int $F($DEDUCED) $BODY"] * 2,
        "template <class T> constexpr int $F($DEDUCED, $TYPE = $VALUE) $BODY",
        "constexpr int $F(...) { return $N; }",
        "constexpr int $F(auto x) $BODY",
        "template <class T> requires (sizeof(T) == 1) constexpr int $F($DEDUCED) $BODY",
        "template <class T> using Boxed = ::a::Box<T>;",
        "template <class T> constexpr int $F(const Boxed<T>& x) $BODY",
        "constexpr int operator-($PARAMETER) $BODY",
        "constexpr int operator$OPERATOR($PARAMETER, $TYPE) $BODY",
        "template <class T> constexpr int operator-($DEDUCED) $BODY",
        "template <class T> constexpr int operator$OPERATOR($DEDUCED, $TYPE) $BODY",
        "template <class T> constexpr auto detect(T x, int) -> decltype($DETECTED, 0) { return $N; }"
        " constexpr int detect(...) { return $N; }",
        "template <> struct Box<$CLASS> { enum { k = $N }; };",
        "template <> constexpr int number<$CLASS> = $N;",
        "enum $NEWTYPE { $NEWVALUE };",
        "using $NEWTYPE = $TYPE;",
        "typedef $TYPE $NEWTYPE;",
        "constexpr $CLASS $NEWCALL() { return {}; }",
        "constexpr $CLASS $NEWVALUE{};",
        "constexpr int k = $N;",
        "using $IN$F;",
        "using $INoperator$OPERATOR;",
        "$IMPORT",
    ],
    "LIBRARY": ["", "a", "a", "b", "a::deep", "a::inline v1"],
    "PROJECT": ["", "", "", "a", "mine"],
}
PREAMBLE = """\
namespace b {} namespace a { namespace deep {} inline namespace v1 {} }
namespace a { template <class T> struct Box { enum { k }; constexpr Box() {} constexpr Box(T) {} }; }
namespace a { template <class T> constexpr int number = 0; }
""".splitlines()


class RandomCpp:
    def __init__(self, seed):
        self._chance = random.Random(seed)
        self._numbers = count(1)
        self._types, self._values = ["int"], ["1", "1L", "'c'"]
        self._line = {}  # what is settled for the declaration being made

    def declarations(self, owner, amount):
        return [self._made(owner, "$DECLARATION", local="x") for _ in range(amount)]

    def probe(self, number):
        """Defines the variable `result<number>`."""
        text = (
            f"constexpr int probe{number}() {{ $IMPORT return $EXPRESSION; }}"
            f" extern constexpr int result{number} = probe{number}();"
        )
        return self._made("PROJECT", text, local="1")

    def _made(self, owner, text, local):
        place = self._expanded(f"${owner}")
        self._line = {"home": place.replace("::inline v1", ""), "LOCAL": local}
        self._added = []
        text = self._expanded(text)
        for names, name in self._added:
            names.append(name)
        place = "a" if text.startswith("template <>") else place
        return f"namespace {place} {{ {text} }}" if place else text

    def _expanded(self, text):
        return re.sub(r"\$([A-Z]+)", lambda found: self._word(found[1]), text)

    def _word(self, word):
        line, choose = self._line, self._chance.choice
        if word in GRAMMAR:
            return self._expanded(choose(GRAMMAR[word]))
        if word in ("CLASS", "KNOWN"):
            name = choose(self._types if word == "CLASS" else self._values)
            return name.removeprefix(choose(["", f"{line['home']}::"]))
        if word == "N":
            return str(next(self._numbers))
        if word in ("NEWBASE", "METHOD"):
            remembered, form = ("BASE", "CLASS") if word == "NEWBASE" else ("SAME", "F")
            line[remembered] = self._word(form)
            return line[remembered]
        if word.startswith("NEW"):
            name = f"{word[3:].lower()}{next(self._numbers)}"
            names = self._types if word == "NEWTYPE" else self._values
            self._added.append((names, f"{line['home']}::{name}{'()' * (word == 'NEWCALL')}"))
            line.setdefault("SELF", name)
            return name
        return line.get(word, "missing")
