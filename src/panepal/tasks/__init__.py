"""A task in git: its worktree, its change, and how that lands. All of it blocks."""
