"""The view of a task's change, where the person reads it, comments on it and lands it."""
