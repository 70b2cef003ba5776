"""The conversation, and the composer below it."""
