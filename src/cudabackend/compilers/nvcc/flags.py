"""nvcc's flags that are known to affect only the object. Any other flag is unknown."""

from __future__ import annotations

# Each long name and its short one.
_WITH_VALUE = """
    output-file o  pre-include include  define-macro D  undefine-macro U  include-path I
    system-include isystem  compiler-bindir ccbin  optimize O  x x  std std  machine m  library l
    library-path L  compiler-options Xcompiler  linker-options Xlinker  ptxas-options Xptxas
    nvlink-options Xnvlink  Xcudafe Xcudafe  Xfatbin Xfatbin  Xcicc Xcicc  threads t  cudart cudart
    gpu-architecture arch  gpu-code code  generate-code gencode  relocatable-device-code rdc
    maxrregcount maxrregcount  ftz ftz  prec-div prec-div  prec-sqrt prec-sqrt  fmad fmad
    default-stream default-stream  Werror Werror  diag-error diag-error  diag-warn diag-warn
    diag-suppress diag-suppress  dependency-output MF  dependency-target-name MT  dopt dopt
    ftemplate-backtrace-limit ftemplate-backtrace-limit  ftemplate-depth ftemplate-depth
    split-compile split-compile  compress-mode compress-mode  frandom-seed frandom-seed
    Ofast-compile Ofc  jump-table-density jtd  brief-diagnostics brief-diag  options-file optf
    static-global-template-stub static-global-template-stub  cudadevrt cudadevrt
    device-entity-has-hidden-visibility device-entity-has-hidden-visibility
    device-stack-protector device-stack-protector
""".split()
_SWITCHES = """
    compile c  device-c dc  device-w dw  debug g  device-debug G  generate-line-info lineinfo
    generate-dependencies-with-compile MD  generate-nonsystem-dependencies-with-compile MMD
    generate-dependency-targets MP  allow-unsupported-compiler allow-unsupported-compiler
    expt-relaxed-constexpr expt-relaxed-constexpr  extended-lambda extended-lambda  m64 m64
    expt-extended-lambda expt-extended-lambda  use_fast_math use_fast_math  dlink-time-opt dlto
    extra-device-vectorization extra-device-vectorization  disable-warnings w  restrict restrict
    Wreorder Wreorder  Wno-deprecated-declarations Wno-deprecated-declarations  shared shared
    Wno-deprecated-gpu-targets Wno-deprecated-gpu-targets  resource-usage res-usage
    no-compress no-compress  no-exceptions noeh  objdir-as-tempdir objtemp  source-in-ptx src-in-ptx
    display-error-number err-no  keep-device-functions keep-device-functions
    forward-unknown-to-host-compiler forward-unknown-to-host-compiler
    forward-unknown-to-host-linker forward-unknown-to-host-linker
    Wdefault-stream-launch Wdefault-stream-launch  Wmissing-launch-bounds Wmissing-launch-bounds
    Wext-lambda-captures-this Wext-lambda-captures-this  use-local-env use-local-env
""".split()


def _short_names(pairs: list[str]) -> dict[str, str]:
    return {
        spelling: f"-{short}"
        for long, short in zip(pairs[::2], pairs[1::2], strict=True)
        for spelling in (f"--{long}", f"-{short}")
    }


WITH_VALUE, SWITCHES = _short_names(_WITH_VALUE), _short_names(_SWITCHES)


def canonical(option: str, value: str) -> tuple[str, str] | None:
    """Its short name and its value, however it was spelt. None if it is not known."""
    name, equals, attached = option.partition("=")
    if option in SWITCHES:
        return SWITCHES[option], ""
    if name in WITH_VALUE:
        return WITH_VALUE[name], attached if equals else value
    is_joined = option[1] in "DUILl" or (option[1] in "Ot" and option[2:].isdigit())
    return (option[:2], option[2:]) if is_joined and option not in ("-lib", "-link") else None
