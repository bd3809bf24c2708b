"""What each flag of gcc and clang means for caching and trimming. Any other flag is unknown."""

from __future__ import annotations

# Only the preprocessor reads it; it acts alike on trimmed text; the file must be compiled whole.
PREPROCESSOR, SAFE, WHOLE, UNKNOWN = range(4)

INCLUDE_OPTIONS = ("-I", "-iquote")
SYSTEM_OPTIONS = ("-isystem", "-idirafter")
FORCING_OPTIONS = ("-include", "-imacros")
PATH_MAPS = ("-fmacro-prefix-map=", "-ffile-prefix-map=")
_PREPROCESSOR = (*INCLUDE_OPTIONS, *SYSTEM_OPTIONS, *FORCING_OPTIONS, "-D", "-U", "-x")
_SAFE_WITH_VALUE = ("-isysroot", "--sysroot", "-target", "--param", "-B", "-L", "-l")
WITH_VALUE = frozenset(
    (
        *_PREPROCESSOR,
        *_SAFE_WITH_VALUE,
        *"-o -MF -MT -MQ -Xclang -Xassembler -Xpreprocessor -Xlinker -mllvm -include-pch".split(),
        *"-iprefix -iwithprefix -iwithprefixbefore -imultilib -specs -wrapper -arch -z".split(),
        *"-dumpbase -dumpbase-ext -dumpdir -aux-info -MJ -u -e -T".split(),
        *"-Xarch_host -Xarch_device".split(),
    )
)
_SAFE = frozenset("-w -pipe -pthread -pedantic -ansi -nostdinc -nostdinc++ -shared -s".split())
_SAFE_STARTS = (
    *_SAFE_WITH_VALUE,
    *PATH_MAPS,
    *"-O -std= --std= -stdlib= --target= --gcc-toolchain= -fdebug-prefix-map= -Qunused".split(),
    *"-Wl, -Wa,--noexecstack -Wa,-m".split(),
)
_DEBUG = "0 1 2 gdb gdb1 gdb2 dwarf dwarf-4 dwarf-5 z line-tables-only strict-dwarf".split()
# Each `-fNAME`, `-fno-NAME` and `-fNAME=VALUE`. None reads or writes a file of its own.
_FEATURES = frozenset(
    """
    PIC pic PIE pie plt wrapv trapv exceptions rtti common lto fat-lto-objects openmp openmp-simd
    visibility visibility-inlines-hidden semantic-interposition strict-aliasing strict-overflow
    omit-frame-pointer function-sections data-sections asynchronous-unwind-tables unwind-tables
    cf-protection fast-math math-errno finite-math-only unsafe-math-optimizations trapping-math
    associative-math reciprocal-math signed-zeros rounding-math fp-contract cx-limited-range
    excess-precision signed-char unsigned-char permissive abi-version random-seed builtin inline
    vectorize slp-vectorize vect-cost-model color-diagnostics message-length max-errors error-limit
    sized-deallocation aligned-new aligned-allocation char8_t concepts gnu-unique gnu-keywords
    threadsafe-statics non-call-exceptions delete-null-pointer-checks optimize-sibling-calls
    merge-constants use-ld use-linker-plugin ident tls-model lax-vector-conversions peel-loops
    ms-extensions strict-enums elide-constructors devirtualize prefetch-loop-arrays gcse
    """.split()
)
_FEATURE_FAMILIES = (
    *"stack-protector stack-clash- tree- loop- ipa- inline- unroll- align- schedule- lto-".split(),
    *"builtin- template- constexpr- diagnostics-color diagnostics-show- graphite reorder-".split(),
)
# These act twice on preprocessed text, or show what the file does not use.
_WHOLE_FEATURES = frozenset(
    """
    input-charset exec-charset wide-exec-charset sanitize sanitize-recover sanitize-trap coroutines
    keep-inline-functions keep-static-functions keep-static-consts record-gcc-switches
    implicit-templates eliminate-unused-debug-types instrument-functions toplevel-reorder
    """.split()
)
# The Pythons of Debian and Fedora pass these to every extension.
_TOLERATED_ERRORS = ("-Werror=format-security", "-Werror=implicit-function-declaration")


def effect_of(option: str) -> int:
    letter = option[1:2]
    if option.startswith(_PREPROCESSOR) or option.startswith(("-Wp,-D", "-Wp,-U")):
        is_more = option.startswith("-include-") or (",-" in option[5:] and letter == "W")
        return UNKNOWN if is_more or option == "-I-" else PREPROCESSOR
    if option in _SAFE or option.startswith(_SAFE_STARTS):
        return SAFE
    if option == "-pedantic-errors" or option.startswith("-Werror"):
        return SAFE if option in _TOLERATED_ERRORS else WHOLE
    if letter == "W":
        return UNKNOWN if "," in option else SAFE
    if letter == "m":
        return UNKNOWN if option == "-mllvm" else SAFE
    if letter == "g":
        return SAFE if option[2:] in ("", *_DEBUG) else WHOLE if option[-1] == "3" else UNKNOWN
    if letter == "f":
        name = option[2:].removeprefix("no-").partition("=")[0]
        if name in _FEATURES or name.startswith(_FEATURE_FAMILIES):
            return SAFE
        return WHOLE if name in _WHOLE_FEATURES else UNKNOWN
    return UNKNOWN


def value_of(option: str, value: str, names: tuple[str, ...]) -> list[str]:
    """The value, in a list, if it is one of these options, written in one word or in two."""
    return [option[len(name) :] or value for name in names if option.startswith(name)]
