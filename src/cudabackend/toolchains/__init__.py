"""Finds and describes what is on this machine: Python, compilers, toolkits, libraries."""

CUDA_VARIABLES = ("CUDA_HOME", "CUDA_PATH")
ROCM_VARIABLES = ("ROCM_HOME", "ROCM_PATH", "HIP_PATH")
# Those by which a user chooses the tools. What the tools read is in `compilers.variables`.
CHOOSING_VARIABLES = (*CUDA_VARIABLES, *ROCM_VARIABLES, "CC", "CXX")
