"""The operations that show a team."""
