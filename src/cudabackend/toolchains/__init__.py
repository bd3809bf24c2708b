"""Finds and describes what is on this machine: Python, compilers, toolkits, libraries."""

CUDA_VARIABLES = ("CUDA_HOME", "CUDA_PATH")
ROCM_VARIABLES = ("ROCM_HOME", "ROCM_PATH", "HIP_PATH")
CUDNN_VARIABLES = ("CUDNN_HOME", "CUDNN_PATH")
CUDA_HEADERS_VARIABLE = "CUDA_INC_PATH"
# Those by which a user chooses the tools. What the tools read is in `compilers.variables`.
CHOOSING_VARIABLES = (
    *CUDA_VARIABLES,
    *ROCM_VARIABLES,
    *CUDNN_VARIABLES,
    CUDA_HEADERS_VARIABLE,
    "CC",
    "CXX",
)
