import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import TOOLKIT, TORCH, script, targets_in

from cudabackend.compilers.nvcc import archs
from cudabackend.messages import BuildError

SUPPORTED = archs.supported_by(TOOLKIT.help)


def chosen(project, settings=None, **variables):
    return " ".join(project.plan(settings, **variables).archs)


def with_gpus(tmp_path, *capabilities):
    """No test machine has the GPUs that these tests need, so nvidia-smi is played."""
    rows = "".join(
        f"echo '{n}, GPU-{n}, {capability}'\n" for n, capability in enumerate(capabilities)
    )
    return {
        "PATH": f"{script(tmp_path / 'smi/nvidia-smi', rows or 'exit 9').parent}:{TOOLKIT.root}/bin:/usr/bin:/bin"
    }


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("8.0 8.6", "8.0 8.6"),
        ("8.0; 8.6;", "8.0 8.6"),
        ("8.6,8.0,8.0", "8.0 8.6"),
        ('"8.0;9.0"', "8.0 9.0"),
        ("80", "8.0"),
        ("sm_80", "8.0"),
        ("8", "8.0"),
        ("12 100 9.0", "9.0 10.0 12.0"),
        ("8.6+ptx", "8.6+PTX"),
        ("8.6 +PTX", "8.6+PTX"),
        ("80-real;90-virtual", "8.0 9.0-virtual"),
        ("Ampere", "8.0 8.6+PTX"),
    ],
)
def test_spellings(cuda, text, expected):
    assert chosen(cuda, TORCH_CUDA_ARCH_LIST=text) == expected


def test_toml_numbers_and_all(cuda):
    cuda.change(cuda_archs=8.0)
    assert chosen(cuda, TORCH_CUDA_ARCH_LIST="") == "8.0"
    cuda.change(cuda_archs=[9.0, 80])
    assert chosen(cuda, TORCH_CUDA_ARCH_LIST="") == "8.0 9.0"
    assert {"7.5", "8.9", "12.0"} <= set(chosen(cuda, {"cuda-archs": "All"}).split())


def test_a_bad_item_is_named_with_the_valid_ones(cuda):
    message = cuda.error(TORCH_CUDA_ARCH_LIST="8.0 3.5 fast")
    assert "TORCH_CUDA_ARCH_LIST: this nvcc cannot build for '3.5', 'fast'" in message
    assert "8.9 9.0 9.0a" in message


def test_with_no_gpu_and_no_list_the_default_is_printed(cuda, tmp_path, capsys):
    variables = {**with_gpus(tmp_path), "TORCH_CUDA_ARCH_LIST": ""}
    assert chosen(cuda, **variables).startswith("7.5 8.0 9.0 10.0")
    assert "(from nvcc's major architectures, as no GPU is visible)" in capsys.readouterr().out
    cuda.change(framework="torch")
    assert chosen(cuda, **variables) == " ".join(
        archs.spelt(archs.with_ptx(archs.read(TORCH.archs)))
    )
    assert chosen(cuda, {"cuda-archs": "native"}, **variables) == chosen(cuda, **variables)


def test_visible_gpus(cuda, tmp_path):
    variables = {**with_gpus(tmp_path, "8.6", "7.5", "20.0"), "TORCH_CUDA_ARCH_LIST": "native"}
    in_order = {**variables, "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
    assert chosen(cuda, CUDA_VISIBLE_DEVICES="0,1", **in_order) == "7.5 8.6+PTX"
    assert chosen(cuda, CUDA_VISIBLE_DEVICES="2", **in_order).endswith("-virtual")
    assert chosen(cuda, CUDA_VISIBLE_DEVICES="GPU-1", **variables) == "7.5+PTX"
    # CUDA's own order is not nvidia-smi's, so a number may mean any of them.
    assert chosen(cuda, CUDA_VISIBLE_DEVICES="0", **variables) == chosen(cuda, **variables)
    assert "9.0" in chosen(cuda, CUDA_VISIBLE_DEVICES="-1", **variables)


def test_variants_are_distinct_targets(cuda):
    built = cuda.build({"cuda-archs": "9.0a 10.0 10.0a 10.0f"})
    assert targets_in(built.library()) == {"sm_90a", "sm_100.ptx", "sm_100a", "sm_100f"}


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["-Xcompiler=-march=x86-64", "-Iresearch"], "8.0"),
        (["-Xptxas", "-arch"], "8.0"),
        (["-gencode", "arch=compute_90,code=sm_90"], "9.0"),
        (["-gencode arch=compute_90,code=sm_90"], "9.0"),
        (["-arch=sm_86"], "8.6"),
    ],
)
def test_only_a_real_architecture_flag_replaces_ours(cuda, flags, expected):
    cuda.change(nvcc_flags=flags)
    assert chosen(cuda) == expected


@given(
    st.sets(
        st.tuples(st.sampled_from([a for a in SUPPORTED if a.variant != "f"]), st.booleans()),
        min_size=1,
    )
)
def test_what_is_printed_can_be_read_back(pairs):
    listed = sorted(arch._replace(ptx=ptx) for arch, ptx in pairs)
    for spelling in (archs.spelt(listed), archs.cmake_list(listed).split(";")):
        assert archs.parse_archs(spelling, "test", SUPPORTED, list) == listed


@given(st.text("0189.afsm_+PTX- ", max_size=12))
def test_any_text_is_supported_or_refused(text):
    try:
        parsed = archs.parse_archs([text], "test", SUPPORTED, list)
    except BuildError as error:
        assert "Valid architectures" in str(error)
    else:
        assert all(arch._replace(ptx=False) in SUPPORTED for arch in parsed)
