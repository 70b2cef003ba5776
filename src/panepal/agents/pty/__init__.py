"""A program on a pseudo-terminal, with its screen and its processes."""
