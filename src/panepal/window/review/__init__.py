"""The view of a task's change, where the user reads it, comments on it and lands it."""
