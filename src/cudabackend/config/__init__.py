"""pyproject.toml, `-C` and the environment, read into one checked model."""
