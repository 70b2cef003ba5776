"""Tasks, from assigning to merging. `machine` has their life, and docs/tasks.md the rules."""
