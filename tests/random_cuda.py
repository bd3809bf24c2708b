"""Random device programs: kernels that are launched only through chains of other code."""

import random

# Each wraps the call `NEXT(p)` in something that `NAME(p)` then reaches.
LINKS = [
    "template <class T> void NAME(T* p) { NEXT(p); }",
    "inline void NAME(auto* p) { NEXT(p); }",
    "inline void NAME(TYPE* p) { NEXT(p); }",
    "template <class T> requires (sizeof(T) > 0) void NAME(T* p) { NEXT(p); }",
    "template <class T> void NAME(T* p) { [&](auto* q) { NEXT(q); }(p); }",
    "inline constexpr auto NAME = [](auto* p) { NEXT(p); };",
    "struct NAME_s { template <class T> static void go(T* p) { NEXT(p); } };\n"
    "inline void NAME(TYPE* p) { NAME_s::go(p); }",
    "template <class T> struct NAME_s { void operator()(T* p) const { NEXT(p); } };\n"
    "template <class T> using NAME_t = NAME_s<T>;\ninline void NAME(TYPE* p) { NAME_t<TYPE>{}(p); }",
    "template <class T> struct NAME_s { NAME_s(T* p) { NEXT(p); } };\n"
    "struct NAME_d : NAME_s<TYPE> { using NAME_s::NAME_s; };\ninline void NAME(TYPE* p) { NAME_d d(p); }",
    "template <class T> void NAME_f(T* p);\ninline void NAME(TYPE* p) { NAME_f(p); }\n"
    "template <class T> void NAME_f(T* p) { NEXT(p); }",
    "template <class T> void NAME_f(T* p) { NEXT(p); }\ninline void (*NAME)(TYPE*) = NAME_f<TYPE>;",
    "struct NAME_s { virtual void go(TYPE* p) { NEXT(p); } };\ninline void NAME(TYPE* p) { NAME_s s; s.go(p); }",
    "template <class T> struct NAME_s { T* p; ~NAME_s() { NEXT(p); } };\n"
    "inline void NAME(TYPE* p) { NAME_s<TYPE> s{p}; }",
]
KERNELS = [
    "template <class T> __global__ void NAME_k(T* p) { *p = NUMBER; }\n"
    "template <class T> void NAME(T* p) { NAME_k<<<1, 1>>>(p); }",
    "template <class T> __global__ void NAME_k(T* p) { *p += NUMBER; }\n"
    "template <class T> void NAME(T* p) { void* a[] = {&p}; cudaLaunchKernel((void*)NAME_k<T>, 1, 1, a); }",
    "template <class T> struct NAME_o { __device__ T operator()() const { return NUMBER; } };\n"
    "template <class O, class T> __global__ void NAME_k(O o, T* p) { *p = o(); }\n"
    "template <class T> void NAME(T* p) { NAME_k<<<1, 1>>>(NAME_o<T>{}, p); }",
]
VARIABLE = (
    "template <class T> __device__ T NAME_v;\n"
    "template <class T> void NAME(T* p) { cudaMemcpyToSymbol(NAME_v<T>, p, sizeof(T)); }"
)


def generated(seed, chains):
    """Two libraries, and a program that calls into most of their chains."""
    chance = random.Random(seed)
    parts, calls = ([], [], []), []
    for chain in range(chains):
        type_, callee, place = chance.choice(["int", "float", "double"]), "", 0
        first = VARIABLE if chance.random() < 0.01 else chance.choice(KERNELS)
        for step, text in enumerate([first, *chance.choices(LINKS, k=chance.randint(0, 3))]):
            place = min(place + (chance.random() < 0.3), 2)
            name = f"c{chain}_{step}"
            for old, new in (("NAME", name), ("NEXT", callee), ("TYPE", type_), ("NUMBER", chain)):
                text = text.replace(old, str(new))
            parts[place].append(f"namespace n{place} {{\n{text}\n}}")
            callee = f"n{place}::{name}"
        calls += [f"{callee}(static_cast<{type_}*>(p));"] * (chance.random() < 0.8)
    program = ["#include <l.h>", *parts[2], "void run(void* p) {", *calls, "}"]
    return "\n".join([*parts[0], *parts[1]]), "\n".join(program)
