"""The oracle for header trimming: `python -m cudabackend.compare`, in any project's folder."""
