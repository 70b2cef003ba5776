"""The side of a machine that has joined a hub."""
