"""What the interfaces are shown of a team, and the words that they all use for it."""
