"""A team's tasks, from assigning to merging. docs/tasks.md gives the rules."""
