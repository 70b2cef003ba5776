"""The operations on a team as a whole."""
