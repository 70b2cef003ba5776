"""The list of tasks and agents: beside a pane, at full width, or for all projects."""
