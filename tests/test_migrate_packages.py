"""Real packages from PyPI: migrated, built and imported with no edit."""

import sys
import tarfile

import pytest
from support import TORCH, Project, run, write

pytestmark = pytest.mark.slow

# What each must be able to do once installed. None of it needs a GPU.
USES = {
    "torch-scatter==2.1.2": """
import torch_scatter
assert torch_scatter.cuda_version > 0
assert torch_scatter.scatter_max(torch.tensor([1.0, 3.0]), torch.tensor([0, 0]))[0].item() == 3
""",
    "torchsort==0.1.10": """
import torchsort, torchsort.isotonic_cuda
assert torchsort.soft_rank(torch.tensor([[9.0, 0.0]])).tolist() == [[2, 1]]
""",
    "causal-conv1d==1.7.0": """
import causal_conv1d, causal_conv1d_cuda
assert causal_conv1d_cuda.causal_conv1d_fwd
""",
    "mamba-ssm==2.3.2.post1": """
import mamba_ssm, selective_scan_cuda
assert selective_scan_cuda.fwd
""",
    "gsplat==1.5.3": """
import gsplat.csrc
assert gsplat.csrc.spherical_harmonics_fwd
""",
}


@pytest.mark.parametrize("requirement", USES)
def test_migrates_builds_and_imports(requirement, tmp_path):
    name = requirement.partition("==")[0]
    download = ["download", "-q", "--no-deps", "--no-build-isolation", "--no-binary", name]
    run(sys.executable, "-m", "pip", *download, "-d", tmp_path / "sdist", requirement)
    with tarfile.open(next((tmp_path / "sdist").iterdir())) as archive:
        archive.extractall(tmp_path / "source", filter="data")
    project = Project(next((tmp_path / "source").iterdir()))

    run(sys.executable, "-m", "cudabackend", "migrate", "--write", project.root)
    wheel = project.build().path

    # An environment that sees this one's torch and pip, and takes the package's other needs.
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    (site,) = tmp_path.glob("venv/lib/*/site-packages")
    write(site / "outer.pth", f"{TORCH.root.parent}\n")
    python = tmp_path / "venv/bin/python"
    run(python, "-m", "pip", "install", "-q", "--no-compile", wheel)
    run(python, "-c", f"import torch\n{USES[requirement]}", cwd=tmp_path)
