"""The environment variables that change what compilers and linkers make."""

# These hold folders to search for headers.
INCLUDE_PATHS = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH")
# nvcc adds these to its command line by itself.
NVCC_FLAGS = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS")
NVCC_HOST = "NVCC_CCBIN"
READ_BY_COMPILERS = (
    *INCLUDE_PATHS,
    *"COMPILER_PATH GCC_EXEC_PREFIX CCC_OVERRIDE_OPTIONS SOURCE_DATE_EPOCH".split(),
    NVCC_HOST,
    *"CUDAFE_FLAGS PTXAS_FLAGS INCLUDES SYSTEM_INCLUDES HIPCC_COMPILE_FLAGS_APPEND".split(),
    *"HIP_COMPILE_CXX_AS_HIP HIP_CLANG_HCC_COMPAT_MODE HIP_INCLUDE_PATH".split(),
)
READ_BY_LINKERS = ("LIBRARY_PATH", "LD_RUN_PATH", "HIPCC_LINK_FLAGS_APPEND")
# By convention, a build reads these and passes them on.
FLAGS = {"c": ("CPPFLAGS", "CFLAGS"), "c++": ("CPPFLAGS", "CXXFLAGS"), "link": ("LDFLAGS",)}
ALL = (
    *READ_BY_COMPILERS,
    *READ_BY_LINKERS,
    *NVCC_FLAGS,
    *dict.fromkeys(name for names in FLAGS.values() for name in names),
)
CMAKE_LAUNCHERS = tuple(f"CMAKE_{name}_COMPILER_LAUNCHER" for name in ("C", "CXX", "CUDA", "HIP"))
